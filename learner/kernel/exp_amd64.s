// The twins of the loops that take an exponential.

#include "go_asm.h"
#include "textflag.h"
#include "simd_amd64.h"

// EXP sets Y0 to exp(Y0), step for step as in Go. It uses Y1 to Y3, and the
// constants that EXP_CONSTANTS leaves in Y4 to Y15. VMAXPS and VMINPS return
// their first operand if either is NaN, which keeps a NaN a NaN.
#define EXP_CONSTANTS \
	CONSTANT(constantTable_expFloor, Y4)   \
	CONSTANT(constantTable_expCeiling, Y5) \
	CONSTANT(constantTable_log2E, Y6)      \
	CONSTANT(constantTable_rounder, Y7)    \
	CONSTANT(constantTable_ln2High, Y8)    \
	CONSTANT(constantTable_ln2Low, Y9)     \
	CONSTANT(constantTable_series+16, Y10) \
	CONSTANT(constantTable_series+12, Y11) \
	CONSTANT(constantTable_series+8, Y12)  \
	CONSTANT(constantTable_series+4, Y13)  \
	CONSTANT(constantTable_series, Y14)    \
	CONSTANT(constantTable_one, Y15)

#define HORNER(sum, coefficient) VMULPS Y0, sum, Y2; VADDPS coefficient, Y2, Y2

#define EXP \
	VMAXPS Y0, Y4, Y0  \
	VMINPS Y0, Y5, Y0  \
	VMULPS Y6, Y0, Y1  \
	VADDPS Y7, Y1, Y1  \ // rounded
	VSUBPS Y7, Y1, Y2  \ // n
	VMULPS Y8, Y2, Y3  \
	VSUBPS Y3, Y0, Y0  \
	VMULPS Y9, Y2, Y3  \
	VSUBPS Y3, Y0, Y0  \ // r
	HORNER(Y10, Y11)   \
	HORNER(Y2, Y12)    \
	HORNER(Y2, Y13)    \
	HORNER(Y2, Y14)    \
	HORNER(Y2, Y15)    \
	HORNER(Y2, Y15)    \
	VPSLLD $23, Y1, Y1 \
	VPADDD Y15, Y1, Y1 \
	VMULPS Y1, Y2, Y0

// dst[i] = exp(src[i])
TEXT ·expSIMD(SB), NOSPLIT, $0-56
	BEGIN(dst_base+0(FP), dst_len+8(FP), ret+48(FP))
	MOVQ src_base+24(FP), SI
	EXP_CONSTANTS

loop:
	VMOVUPS (SI)(AX*4), Y0
	EXP
	VMOVUPS Y0, (DI)(AX*4)
	NEXT
	END

// dst[i] = 1 - span/(exp(min(span*src[i], saturated)) + 1)
TEXT ·squashAVX2(SB), NOSPLIT, $0-64
	BEGIN(dst_base+0(FP), dst_len+8(FP), ret+56(FP))
	MOVQ src_base+24(FP), SI
	EXP_CONSTANTS
	CONSTANT(constantTable_saturated, Y5) // in place of EXP's ceiling

loop:
	VBROADCASTSS span+48(FP), Y0
	VMULPS       (SI)(AX*4), Y0, Y0
	EXP
	VADDPS       Y15, Y0, Y0
	VBROADCASTSS span+48(FP), Y1
	VDIVPS       Y0, Y1, Y0
	VSUBPS       Y0, Y15, Y0
	VMOVUPS      Y0, (DI)(AX*4)
	NEXT
	END

// The same with fused steps. They round differently from Go's, so this takes
// the tail too, under a mask.
TEXT ·squashAVX512(SB), NOSPLIT, $0-52
	MOVQ         dst_base+0(FP), DI
	MOVQ         dst_len+8(FP), CX
	MOVQ         src_base+24(FP), SI
	VBROADCASTSS span+48(FP), Z7
	CONSTANT(constantTable_expFloor, Z4)
	CONSTANT(constantTable_saturated, Z5)
	CONSTANT(constantTable_log2E, Z6)
	CONSTANT(constantTable_ln2High, Z8)
	CONSTANT(constantTable_ln2Low, Z9)
	CONSTANT(constantTable_series+16, Z10)
	CONSTANT(constantTable_series+12, Z11)
	CONSTANT(constantTable_series+8, Z12)
	CONSTANT(constantTable_series+4, Z13)
	CONSTANT(constantTable_series, Z14)
	CONSTANT(constantTable_one, Z15)
	KXNORW       K0, K0, K1

loop:
	CMPQ  CX, $16
	JGE   masked
	XORL  AX, AX
	BTSL  CX, AX
	DECL  AX
	KMOVW AX, K1

masked:
	VMULPS.Z     (SI), Z7, K1, Z0
	VMAXPS       Z0, Z4, Z0
	VMINPS       Z0, Z5, Z0
	VMULPS       Z6, Z0, Z1
	VRNDSCALEPS  $0, Z1, Z1  // n
	VFNMADD231PS Z8, Z1, Z0
	VFNMADD231PS Z9, Z1, Z0  // r
	VMOVAPS      Z10, Z2
	VFMADD213PS  Z11, Z0, Z2
	VFMADD213PS  Z12, Z0, Z2
	VFMADD213PS  Z13, Z0, Z2
	VFMADD213PS  Z14, Z0, Z2
	VFMADD213PS  Z15, Z0, Z2
	VFMADD213PS  Z15, Z0, Z2
	VSCALEFPS    Z1, Z2, Z0
	VADDPS       Z15, Z0, Z0
	VDIVPS       Z0, Z7, Z0
	VSUBPS       Z0, Z15, Z0
	VMOVUPS      Z0, K1, (DI)
	ADDQ         $64, SI
	ADDQ         $64, DI
	SUBQ         $16, CX
	JGT          loop
	END
