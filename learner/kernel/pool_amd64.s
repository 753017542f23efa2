// The twins of the loops in pool.go.

#include "go_asm.h"
#include "textflag.h"
#include "simd_amd64.h"

// CONTEND keeps the best so far in Y0 and its place in Y1. Places only rise.
#define NOT_GREATER 10
#define CONTEND(slice, place) \
	AHEAD(slice)                     \
	VMOVUPS (slice)(AX*4), Y2        \
	VCMPPS  $NOT_GREATER, Y2, Y0, Y3 \
	VMAXPS  Y2, Y0, Y0               \
	VPAND   place, Y3, Y3            \
	VPMAXSD Y3, Y1, Y1

TEXT ·greatestSIMD(SB), NOSPLIT, $0-152
	BEGIN(dst_base+0(FP), dst_len+8(FP), ret+144(FP))
	MOVQ which_base+24(FP), DX
	MOVQ a_base+48(FP), R8
	MOVQ b_base+72(FP), R9
	MOVQ c_base+96(FP), R10
	MOVQ d_base+120(FP), R11
	CONSTANT(constantTable_places+4, Y4)
	CONSTANT(constantTable_places+8, Y5)
	CONSTANT(constantTable_places+12, Y6)

loop:
	AHEAD(R8)
	VMOVUPS      (R8)(AX*4), Y0
	VPXOR        Y1, Y1, Y1
	CONTEND(R9, Y4)
	CONTEND(R10, Y5)
	CONTEND(R11, Y6)
	VMOVUPS      Y0, (DI)(AX*4)
	VEXTRACTI128 $1, Y1, X2
	VPACKUSDW    X2, X1, X1
	VPACKUSWB    X1, X1, X1
	VMOVQ        X1, (DX)(AX*1)
	NEXT
	END

TEXT ·greatestGradSIMD(SB), NOSPLIT, $0-88
	BEGIN(dst_base+0(FP), dst_len+8(FP), ret+80(FP))
	MOVQ         dy_base+24(FP), SI
	MOVQ         which_base+48(FP), DX
	MOVBLZX      place+72(FP), BX
	VMOVD        BX, X1
	VPBROADCASTD X1, Y1

loop:
	AHEAD(DI)
	VPMOVZXBD (DX)(AX*1), Y0
	VPCMPEQD  Y1, Y0, Y0
	VANDPS    (SI)(AX*4), Y0, Y0
	VMOVUPS   Y0, (DI)(AX*4)
	NEXT
	END
