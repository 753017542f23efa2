#include "go_asm.h"
#include "textflag.h"

// QUAD transposes the 4x4 square in each half of a, b, c and d. It uses Y8 to Y11.
#define QUAD(a, b, c, d) \
	VUNPCKLPS b, a, Y8   \
	VUNPCKHPS b, a, Y9   \
	VUNPCKLPS d, c, Y10  \
	VUNPCKHPS d, c, Y11  \
	VUNPCKLPD Y10, Y8, a \
	VUNPCKHPD Y10, Y8, b \
	VUNPCKLPD Y11, Y9, c \
	VUNPCKHPD Y11, Y9, d

// EMIT stores the lower or the upper halves of a and b as the next row of dst.
#define LOWER $0x20
#define UPPER $0x31
#define EMIT(halves, a, b) VPERM2F128 halves, b, a, Y8; VMOVUPS Y8, (DI); ADDQ R8, DI

// STRIP transposes square after square. fetch loads the one at column AX into
// Y0 to Y7. CX is the last square's column.
#define STRIP(fetch) \
	MOVQ    dstRow+8(FP), R8 \
	MOVQ    cols+16(FP), CX  \
	SUBQ    $8, CX           \
	MOVQ    $-8, AX          \
loop:                            \
	ADDQ    $8, AX           \
	CMPQ    AX, CX           \
	CMOVQGT CX, AX           \
	fetch                    \
	QUAD(Y0, Y1, Y2, Y3)     \
	QUAD(Y4, Y5, Y6, Y7)     \
	MOVQ    AX, DI           \
	IMULQ   R8, DI           \
	ADDQ    dst+0(FP), DI    \
	EMIT(LOWER, Y0, Y4)      \
	EMIT(LOWER, Y1, Y5)      \
	EMIT(LOWER, Y2, Y6)      \
	EMIT(LOWER, Y3, Y7)      \
	EMIT(UPPER, Y0, Y4)      \
	EMIT(UPPER, Y1, Y5)      \
	EMIT(UPPER, Y2, Y6)      \
	EMIT(UPPER, Y3, Y7)      \
	CMPQ    AX, CX           \
	JLT     loop             \
	VZEROUPPER               \
	RET

#define EACH(step) step(0, Y0); step(1, Y1); step(2, Y2); step(3, Y3); step(4, Y4); step(5, Y5); step(6, Y6); step(7, Y7)

#define FLOAT_ROW(i, y) VMOVUPS (BX), y; ADDQ DX, BX
#define FLOATS          LEAQ (SI)(AX*4), BX; EACH(FLOAT_ROW)

#define PIXEL_ROW(i, y) MOVQ (8*i)(SI), BX; VPMOVZXBD (BX)(AX*1), y; VCVTDQ2PS y, y; VMULPS Y12, y, y
#define PIXELS          EACH(PIXEL_ROW)

TEXT ·transposeStrip(SB), NOSPLIT, $0-40
	MOVQ src+24(FP), SI
	MOVQ srcRow+32(FP), DX
	STRIP(FLOATS)

TEXT ·gatherStrip(SB), NOSPLIT, $0-32
	MOVQ         starts+24(FP), SI
	VBROADCASTSS ·constants+constantTable_pixelScale(SB), Y12
	STRIP(PIXELS)
