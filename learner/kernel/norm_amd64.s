// The twins of the loops in norm.go.

#include "go_asm.h"
#include "textflag.h"
#include "simd_amd64.h"

#define ADD_TO(y, slice) VADDPS (slice)(AX*4), y, y; VMOVUPS y, (slice)(AX*4)

TEXT ·momentsSIMD(SB), NOSPLIT, $0-104
	BEGIN(sums_base+0(FP), sums_len+8(FP), ret+96(FP))
	MOVQ squares_base+24(FP), R8
	MOVQ x_base+48(FP), SI
	MOVQ pivot_base+72(FP), DX

loop:
	AHEAD(SI)
	VMOVUPS (SI)(AX*4), Y0
	VSUBPS  (DX)(AX*4), Y0, Y0
	VMULPS  Y0, Y0, Y1
	ADD_TO(Y0, DI)
	ADD_TO(Y1, R8)
	NEXT
	END

TEXT ·rescaleSIMD(SB), NOSPLIT, $0-112
	BEGIN(dst_base+0(FP), dst_len+8(FP), ret+104(FP))
	MOVQ         x_base+24(FP), SI
	MOVQ         scale_base+48(FP), R8
	MOVQ         shift_base+72(FP), R9
	VBROADCASTSS floor+96(FP), Y1

loop:
	AHEAD(SI)
	AHEAD(DI)
	VMOVUPS (SI)(AX*4), Y0
	VMULPS  (R8)(AX*4), Y0, Y0
	VADDPS  (R9)(AX*4), Y0, Y0
	VMAXPS  Y0, Y1, Y0
	VMOVUPS Y0, (DI)(AX*4)
	NEXT
	END

#define NOT_LESS_OR_EQUAL 6
TEXT ·rescaleGradSIMD(SB), NOSPLIT, $0-184
	BEGIN(dy_base+0(FP), dy_len+8(FP), ret+176(FP))
	MOVQ         sums_base+24(FP), R10
	MOVQ         products_base+48(FP), R11
	MOVQ         x_base+72(FP), SI
	MOVQ         mean_base+96(FP), DX
	MOVQ         scale_base+120(FP), R8
	MOVQ         shift_base+144(FP), R9
	VBROADCASTSS floor+168(FP), Y2

loop:
	AHEAD(SI)
	AHEAD(DI)
	VMOVUPS (SI)(AX*4), Y1
	VMULPS  (R8)(AX*4), Y1, Y0
	VADDPS  (R9)(AX*4), Y0, Y0
	VCMPPS  $NOT_LESS_OR_EQUAL, Y2, Y0, Y0
	VANDPS  (DI)(AX*4), Y0, Y0
	VSUBPS  (DX)(AX*4), Y1, Y1
	VMOVUPS Y0, (DI)(AX*4)
	VMULPS  Y0, Y1, Y1
	ADD_TO(Y0, R10)
	ADD_TO(Y1, R11)
	NEXT
	END

TEXT ·blendSIMD(SB), NOSPLIT, $0-128
	BEGIN(dst_base+0(FP), dst_len+8(FP), ret+120(FP))
	MOVQ scale_base+24(FP), R8
	MOVQ x_base+48(FP), SI
	MOVQ slope_base+72(FP), DX
	MOVQ shift_base+96(FP), R9

loop:
	AHEAD(SI)
	AHEAD(DI)
	VMOVUPS (SI)(AX*4), Y1
	VMULPS  (DX)(AX*4), Y1, Y1
	VADDPS  (R9)(AX*4), Y1, Y1
	VMOVUPS (DI)(AX*4), Y0
	VMULPS  (R8)(AX*4), Y0, Y0
	VADDPS  Y1, Y0, Y0
	VMOVUPS Y0, (DI)(AX*4)
	NEXT
	END
