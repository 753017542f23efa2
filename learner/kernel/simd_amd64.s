// The twins of the element-wise loops.

#include "go_asm.h"
#include "textflag.h"
#include "simd_amd64.h"

// FOLD sums the lanes of Y0 into the first.
#define FOLD \
	VEXTRACTF128 $1, Y0, X1 \
	VADDPS       X1, X0, X0 \
	VMOVHLPS     X0, X0, X1 \
	VADDPS       X1, X0, X0 \
	VMOVSHDUP    X0, X1     \
	VADDSS       X1, X0, X0

// BINARY is dst[i] = x[i] op y[i].
#define BINARY(op) \
	BEGIN(dst_base+0(FP), dst_len+8(FP), ret+72(FP)) \
	MOVQ    x_base+24(FP), SI                        \
	MOVQ    y_base+48(FP), DX                        \
loop:                                                    \
	VMOVUPS (SI)(AX*4), Y0                           \
	op      (DX)(AX*4), Y0, Y0                       \
	VMOVUPS Y0, (DI)(AX*4)                           \
	NEXT                                             \
	END

// FLUSH zeroes the lanes of x that are smaller than tiny. It uses Y3, and the
// mask of all but the sign in Y15.
#define NOT_LESS 5
#define FLUSH(x, tiny) VANDPS Y15, x, Y3; VCMPPS $NOT_LESS, tiny, Y3, Y3; VANDPS Y3, x, x

#define SPREAD(from, x, y) MOVL from, BX; VMOVD BX, x; VPBROADCASTD x, y

// dst[i] += a * src[i]
TEXT ·axpySIMD(SB), NOSPLIT, $0-64
	BEGIN(dst_base+0(FP), dst_len+8(FP), ret+56(FP))
	MOVQ         src_base+24(FP), SI
	VBROADCASTSS a+48(FP), Y1

loop:
	VMULPS  (SI)(AX*4), Y1, Y0
	VADDPS  (DI)(AX*4), Y0, Y0
	VMOVUPS Y0, (DI)(AX*4)
	NEXT
	END

// dst[i] = a*src[i] + b
TEXT ·affineSIMD(SB), NOSPLIT, $0-64
	BEGIN(dst_base+0(FP), dst_len+8(FP), ret+56(FP))
	MOVQ         src_base+24(FP), SI
	VBROADCASTSS a+48(FP), Y1
	VBROADCASTSS b+52(FP), Y2

loop:
	VMULPS  (SI)(AX*4), Y1, Y0
	VADDPS  Y2, Y0, Y0
	VMOVUPS Y0, (DI)(AX*4)
	NEXT
	END

TEXT ·subSIMD(SB), NOSPLIT, $0-80
	BINARY(VSUBPS)

TEXT ·mulSIMD(SB), NOSPLIT, $0-80
	BINARY(VMULPS)

TEXT ·maxSIMD(SB), NOSPLIT, $0-80
	BINARY(VMAXPS)

// dst[i] += x[i] * y[i]
TEXT ·mulAddSIMD(SB), NOSPLIT, $0-80
	BEGIN(dst_base+0(FP), dst_len+8(FP), ret+72(FP))
	MOVQ x_base+24(FP), SI
	MOVQ y_base+48(FP), DX

loop:
	VMOVUPS (SI)(AX*4), Y0
	VMULPS  (DX)(AX*4), Y0, Y0
	VADDPS  (DI)(AX*4), Y0, Y0
	VMOVUPS Y0, (DI)(AX*4)
	NEXT
	END

// sum += x[i]
TEXT ·sumSIMD(SB), NOSPLIT, $0-36
	MOVL $0, sum+32(FP)
	BEGIN(x_base+0(FP), x_len+8(FP), done+24(FP))
	VXORPS Y0, Y0, Y0

loop:
	VADDPS (DI)(AX*4), Y0, Y0
	NEXT
	FOLD
	VMOVSS X0, sum+32(FP)
	END

// sum += x[i] * y[i]
TEXT ·dotSIMD(SB), NOSPLIT, $0-60
	MOVL $0, sum+56(FP)
	BEGIN(x_base+0(FP), x_len+8(FP), done+48(FP))
	MOVQ   y_base+24(FP), SI
	VXORPS Y0, Y0, Y0

loop:
	VMOVUPS (DI)(AX*4), Y1
	VMULPS  (SI)(AX*4), Y1, Y1
	VADDPS  Y1, Y0, Y0
	NEXT
	FOLD
	VMOVSS  X0, sum+56(FP)
	END

// dst[i] = max(src[i], 0)
TEXT ·reluSIMD(SB), NOSPLIT, $0-56
	BEGIN(dst_base+0(FP), dst_len+8(FP), ret+48(FP))
	MOVQ   src_base+24(FP), SI
	VXORPS Y1, Y1, Y1

loop:
	VMAXPS  (SI)(AX*4), Y1, Y0
	VMOVUPS Y0, (DI)(AX*4)
	NEXT
	END

// dst[i] = max(x[i]+y[i], 0)
TEXT ·addReLUSIMD(SB), NOSPLIT, $0-80
	BEGIN(dst_base+0(FP), dst_len+8(FP), ret+72(FP))
	MOVQ   x_base+24(FP), SI
	MOVQ   y_base+48(FP), DX
	VXORPS Y1, Y1, Y1

loop:
	VMOVUPS (SI)(AX*4), Y0
	VADDPS  (DX)(AX*4), Y0, Y0
	VMAXPS  Y0, Y1, Y0
	VMOVUPS Y0, (DI)(AX*4)
	NEXT
	END

// dst[i] = dy[i] if 0 < y[i], else 0
#define LESS 1
TEXT ·reluGradSIMD(SB), NOSPLIT, $0-80
	BEGIN(dst_base+0(FP), dst_len+8(FP), ret+72(FP))
	MOVQ   dy_base+24(FP), SI
	MOVQ   y_base+48(FP), DX
	VXORPS Y1, Y1, Y1

loop:
	VCMPPS  $LESS, (DX)(AX*4), Y1, Y0
	VANDPS  (SI)(AX*4), Y0, Y0
	VMOVUPS Y0, (DI)(AX*4)
	NEXT
	END

// dst[i] = dy[i] * (1 - y[i]*y[i])
TEXT ·tanhGradSIMD(SB), NOSPLIT, $0-80
	BEGIN(dst_base+0(FP), dst_len+8(FP), ret+72(FP))
	MOVQ dy_base+24(FP), SI
	MOVQ y_base+48(FP), DX
	CONSTANT(constantTable_one, Y1)

loop:
	VMOVUPS (DX)(AX*4), Y0
	VMULPS  Y0, Y0, Y0
	VSUBPS  Y0, Y1, Y0
	VMULPS  (SI)(AX*4), Y0, Y0
	VMOVUPS Y0, (DI)(AX*4)
	NEXT
	END

// dst[i] = dy[i] * x[i] * (gate[i] * (1 - gate[i]))
TEXT ·gateGradSIMD(SB), NOSPLIT, $0-104
	BEGIN(dst_base+0(FP), dst_len+8(FP), ret+96(FP))
	MOVQ dy_base+24(FP), SI
	MOVQ x_base+48(FP), DX
	MOVQ gate_base+72(FP), R8
	CONSTANT(constantTable_one, Y3)

loop:
	VMOVUPS (R8)(AX*4), Y1
	VSUBPS  Y1, Y3, Y2
	VMULPS  Y2, Y1, Y1
	VMOVUPS (SI)(AX*4), Y0
	VMULPS  (DX)(AX*4), Y0, Y0
	VMULPS  Y1, Y0, Y0
	VMOVUPS Y0, (DI)(AX*4)
	NEXT
	END

// See Adam. Y0 is the gradient, Y1 the mean and Y2 the variance.
#define NOT_EQUAL 4
TEXT ·adamSIMD(SB), NOSPLIT, $0-112
	BEGIN(weights_base+0(FP), weights_len+8(FP), ret+104(FP))
	MOVQ         grads_base+24(FP), SI
	MOVQ         mean_base+48(FP), R8
	MOVQ         variance_base+72(FP), R9
	MOVQ         s+96(FP), DX
	VXORPS       Y5, Y5, Y5
	CONSTANT(constantTable_one, Y0)
	VBROADCASTSS AdamStep_Beta1(DX), Y6
	VSUBPS       Y6, Y0, Y7
	VBROADCASTSS AdamStep_Beta2(DX), Y8
	VSUBPS       Y8, Y0, Y9
	VBROADCASTSS AdamStep_Rate(DX), Y10
	VBROADCASTSS AdamStep_Epsilon(DX), Y11
	VBROADCASTSS AdamStep_Shrink(DX), Y12
	CONSTANT(constantTable_tinyGradient, Y13)
	CONSTANT(constantTable_tinyVariance, Y14)
	SPREAD($0x7fffffff, X15, Y15)

loop:
	VMOVUPS (SI)(AX*4), Y0
	FLUSH(Y0, Y13)

	VMULPS  (R8)(AX*4), Y6, Y1
	VMULPS  Y0, Y7, Y3
	VADDPS  Y3, Y1, Y1
	FLUSH(Y1, Y13)
	VMOVUPS Y1, (R8)(AX*4)

	VMULPS  (R9)(AX*4), Y8, Y2
	VMULPS  Y0, Y0, Y3
	VMULPS  Y3, Y9, Y3
	VADDPS  Y3, Y2, Y2
	FLUSH(Y2, Y14)
	VMOVUPS Y2, (R9)(AX*4)

	VSQRTPS Y2, Y3
	VADDPS  Y11, Y3, Y3
	VMULPS  Y10, Y1, Y1
	VDIVPS  Y3, Y1, Y1
	VMOVUPS (DI)(AX*4), Y4
	VMULPS  Y12, Y4, Y3
	VADDPS  Y3, Y1, Y1
	VCMPPS  $NOT_EQUAL, Y5, Y2, Y2
	VANDPS  Y2, Y1, Y1
	VSUBPS  Y1, Y4, Y4
	VMOVUPS Y4, (DI)(AX*4)
	NEXT
	END

// dst[i] = float16(src[i])
#define NEAREST_EVEN 0
TEXT ·halveSIMD(SB), NOSPLIT, $0-56
	BEGIN(src_base+0(FP), src_len+8(FP), ret+48(FP))
	MOVQ dst_base+24(FP), SI

loop:
	VMOVUPS   (DI)(AX*4), Y0
	VCVTPS2PH $NEAREST_EVEN, Y0, (SI)(AX*2)
	NEXT
	END

// dst[i] = float32(src[i])
TEXT ·widenSIMD(SB), NOSPLIT, $0-56
	BEGIN(dst_base+0(FP), dst_len+8(FP), ret+48(FP))
	MOVQ src_base+24(FP), SI

loop:
	VCVTPH2PS (SI)(AX*2), Y0
	VMOVUPS   Y0, (DI)(AX*4)
	NEXT
	END
