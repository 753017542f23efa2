// The twins of the loops that take an exponential. They are written once, on
// registers V0 to V15, for vectors of either width.

#include "go_asm.h"
#include "textflag.h"
#include "simd_amd64.h"

// EXP sets V0 to exp(V0), step for step as in Go. It uses V1 to V3, and the
// constants that EXP_CONSTANTS leaves in V4 to V15. VMAXPS and VMINPS return
// their first operand if either is NaN, which keeps a NaN a NaN.
#define EXP_CONSTANTS \
	CONSTANT(constantTable_expFloor, V4)   \
	CONSTANT(constantTable_expCeiling, V5) \
	CONSTANT(constantTable_log2E, V6)      \
	CONSTANT(constantTable_rounder, V7)    \
	CONSTANT(constantTable_ln2High, V8)    \
	CONSTANT(constantTable_ln2Low, V9)     \
	CONSTANT(constantTable_series+16, V10) \
	CONSTANT(constantTable_series+12, V11) \
	CONSTANT(constantTable_series+8, V12)  \
	CONSTANT(constantTable_series+4, V13)  \
	CONSTANT(constantTable_series, V14)    \
	CONSTANT(constantTable_one, V15)

#define HORNER(sum, coefficient) VMULPS V0, sum, V2; VADDPS coefficient, V2, V2

#define EXP \
	VMAXPS V0, V4, V0  \
	VMINPS V0, V5, V0  \
	VMULPS V6, V0, V1  \
	VADDPS V7, V1, V1  \ // rounded
	VSUBPS V7, V1, V2  \ // n
	VMULPS V8, V2, V3  \
	VSUBPS V3, V0, V0  \
	VMULPS V9, V2, V3  \
	VSUBPS V3, V0, V0  \ // r
	HORNER(V10, V11)   \
	HORNER(V2, V12)    \
	HORNER(V2, V13)    \
	HORNER(V2, V14)    \
	HORNER(V2, V15)    \
	HORNER(V2, V15)    \
	VPSLLD $23, V1, V1 \
	VPADDD V15, V1, V1 \
	VMULPS V1, V2, V0

// dst[i] = 1 - span/(exp(min(span*src[i], saturated)) + 1)
#define SQUASH \
	BEGIN(dst_base+0(FP), dst_len+8(FP), ret+56(FP)) \
	MOVQ         src_base+24(FP), SI                 \
	EXP_CONSTANTS                                    \
	CONSTANT(constantTable_saturated, V5)            \
loop:                                                    \
	VBROADCASTSS span+48(FP), V0                     \
	VMULPS       (SI)(AX*4), V0, V0                  \
	EXP                                              \
	VADDPS       V15, V0, V0                         \
	VBROADCASTSS span+48(FP), V1                     \
	VDIVPS       V0, V1, V0                          \
	VSUBPS       V0, V15, V0                         \
	VMOVUPS      V0, (DI)(AX*4)                      \
	NEXT                                             \
	END

#define LANES 8
#define V0 Y0
#define V1 Y1
#define V2 Y2
#define V3 Y3
#define V4 Y4
#define V5 Y5
#define V6 Y6
#define V7 Y7
#define V8 Y8
#define V9 Y9
#define V10 Y10
#define V11 Y11
#define V12 Y12
#define V13 Y13
#define V14 Y14
#define V15 Y15

// dst[i] = exp(src[i])
TEXT ·expSIMD(SB), NOSPLIT, $0-56
	BEGIN(dst_base+0(FP), dst_len+8(FP), ret+48(FP))
	MOVQ src_base+24(FP), SI
	EXP_CONSTANTS

loop:
	VMOVUPS (SI)(AX*4), V0
	EXP
	VMOVUPS V0, (DI)(AX*4)
	NEXT
	END

TEXT ·squashAVX2(SB), NOSPLIT, $0-64
	SQUASH

#undef LANES
#undef V0
#undef V1
#undef V2
#undef V3
#undef V4
#undef V5
#undef V6
#undef V7
#undef V8
#undef V9
#undef V10
#undef V11
#undef V12
#undef V13
#undef V14
#undef V15

#define LANES 16
#define V0 Z0
#define V1 Z1
#define V2 Z2
#define V3 Z3
#define V4 Z4
#define V5 Z5
#define V6 Z6
#define V7 Z7
#define V8 Z8
#define V9 Z9
#define V10 Z10
#define V11 Z11
#define V12 Z12
#define V13 Z13
#define V14 Z14
#define V15 Z15

TEXT ·squashAVX512(SB), NOSPLIT, $0-64
	SQUASH
