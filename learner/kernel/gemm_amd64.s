// The micro-kernels, whose Go loop is in panel's comment.
//
// One skeleton, PANEL, serves every kernel. An instruction set defines ROW0 to
// ROW5, the registers that hold each row's sums, and SCALAR, the register for a
// broadcast. A kernel then defines VECTORS, which applies a step to each vector
// of one row.

#include "go_asm.h"
#include "textflag.h"

#define WORK     R13
#define A_ROW    R8
#define A_COL    R9
#define B_ROW    R10
#define C_ROW    R11
#define A_TILE   R12 // a, c and the bias at the tile's first row
#define C_TILE   R14
#define BIAS     R15
#define A_UPPER  AX  // column k of a, at rows 0 and 3 of the tile
#define A_LOWER  BX
#define B        SI  // row k of b
#define C        DI
#define PAIR     DI  // once C has been loaded
#define DEPTH    CX  // counted down
#define ROWS     DX

#define MOVE(from, to) VMOVUPS from, to

// Steps for one vector: get and put move it, at is its offset in the row, b
// holds its part of b's row, and sum its sums.
#define FILL(get, put, at, b, sum)  VMOVAPS SCALAR, sum
#define LOAD(get, put, at, b, sum)  get(at(C), sum)
#define FETCH(get, put, at, b, sum) get(at(B), b)
#define FMA(get, put, at, b, sum)   VFMADD231PS b, SCALAR, sum
#define STORE(get, put, at, b, sum) put(sum, at(C_TILE))

// Steps for one row: a is its value in column k of a.
#define FILL_ROW(a, s, t, u, v)  VBROADCASTSS (BIAS), SCALAR; VECTORS(FILL, s, t, u, v); ADDQ panel_biasRow(WORK), BIAS
#define LOAD_ROW(a, s, t, u, v)  VECTORS(LOAD, s, t, u, v); ADDQ C_ROW, C
#define FMA_ROW(a, s, t, u, v)   VBROADCASTSS a, SCALAR; VECTORS(FMA, s, t, u, v)
#define STORE_ROW(a, s, t, u, v) VECTORS(STORE, s, t, u, v); ADDQ C_ROW, C_TILE

#define ROWS1(step) ROW0(step, (A_UPPER))
#define ROWS2(step) ROWS1(step); ROW1(step, (A_UPPER)(A_ROW*1))
#define ROWS3(step) ROWS2(step); ROW2(step, (A_UPPER)(A_ROW*2))
#define ROWS4(step) ROWS3(step); ROW3(step, (A_LOWER))
#define ROWS5(step) ROWS4(step); ROW4(step, (A_LOWER)(A_ROW*1))
#define ROWS6(step) ROWS5(step); ROW5(step, (A_LOWER)(A_ROW*2))

// TILE computes the next n rows, if that many are left, and starts over. Its
// last five arguments are labels for its own use.
#define TILE(n, rows, load, start, pair, loop, skip) \
	CMPQ    ROWS, $n                     \
	JLT     skip                         \
	CMPB    panel_accumulate(WORK), $0   \
	JNE     load                         \
	rows(FILL_ROW)                       \
	JMP     start                        \
load:                                        \
	MOVQ    C_TILE, C                    \
	rows(LOAD_ROW)                       \
start:                                       \
	MOVQ    panel_first(WORK), PAIR      \
pair:                                        \
	MOVL    Pair_A(PAIR), A_UPPER        \
	IMULQ   panel_aStride(WORK), A_UPPER \
	ADDQ    A_TILE, A_UPPER              \
	LEAQ    (A_UPPER)(A_ROW*2), A_LOWER  \
	ADDQ    A_ROW, A_LOWER               \
	MOVL    Pair_B(PAIR), B              \
	IMULQ   B_ROW, B                     \
	ADDQ    panel_b(WORK), B             \
	MOVQ    panel_depth(WORK), DEPTH     \
	PCALIGN $32                          \
loop:                                        \
	VECTORS(FETCH, _, _, _, _)           \
	rows(FMA_ROW)                        \
	ADDQ    A_COL, A_UPPER               \
	ADDQ    A_COL, A_LOWER               \
	ADDQ    B_ROW, B                     \
	DECQ    DEPTH                        \
	JNZ     loop                         \
	CMPQ    PAIR, panel_last(WORK)       \
	LEAQ    Pair__size(PAIR), PAIR       \
	JNE     pair                         \
	rows(STORE_ROW)                      \
	IMUL3Q  $n, A_ROW, AX                \
	ADDQ    AX, A_TILE                   \
	SUBQ    $n, ROWS                     \
	JNZ     next                         \
	JMP     done                         \
skip:

#define PANEL \
	MOVQ p+0(FP), WORK                                 \
	MOVQ panel_aRow(WORK), A_ROW                       \
	MOVQ panel_aCol(WORK), A_COL                       \
	MOVQ panel_bRow(WORK), B_ROW                       \
	MOVQ panel_cRow(WORK), C_ROW                       \
	MOVQ panel_a(WORK), A_TILE                         \
	MOVQ panel_c(WORK), C_TILE                         \
	MOVQ panel_bias(WORK), BIAS                        \
	MOVQ panel_rows(WORK), ROWS                        \
next:                                                      \
	TILE(6, ROWS6, load6, start6, pair6, loop6, skip6) \
	TILE(5, ROWS5, load5, start5, pair5, loop5, skip5) \
	TILE(4, ROWS4, load4, start4, pair4, loop4, skip4) \
	TILE(3, ROWS3, load3, start3, pair3, loop3, skip3) \
	TILE(2, ROWS2, load2, start2, pair2, loop2, skip2) \
	TILE(1, ROWS1, load1, start1, pair1, loop1, skip1) \
done:                                                      \
	VZEROUPPER                                         \
	RET

// AVX-512: sums in Z0 to Z23, b in Z24 to Z27, the last vector's mask in K1.

#define SCALAR Z28
#define ROW0(step, a) step(a, Z0, Z1, Z2, Z3)
#define ROW1(step, a) step(a, Z4, Z5, Z6, Z7)
#define ROW2(step, a) step(a, Z8, Z9, Z10, Z11)
#define ROW3(step, a) step(a, Z12, Z13, Z14, Z15)
#define ROW4(step, a) step(a, Z16, Z17, Z18, Z19)
#define ROW5(step, a) step(a, Z20, Z21, Z22, Z23)
#define GET_K1(from, to) VMOVUPS.Z from, K1, to
#define PUT_K1(from, to) VMOVUPS from, K1, to

#define VECTORS(step, s, t, u, v) step(MOVE, MOVE, 0, Z24, s); step(MOVE, MOVE, 64, Z25, t); step(MOVE, MOVE, 128, Z26, u); step(GET_K1, PUT_K1, 192, Z27, v)
TEXT ·panel64AVX512(SB), NOSPLIT, $0-10
	KMOVW last+8(FP), K1
	PANEL
#undef VECTORS

#define VECTORS(step, s, t, u, v) step(MOVE, MOVE, 0, Z24, s); step(MOVE, MOVE, 64, Z25, t); step(GET_K1, PUT_K1, 128, Z26, u)
TEXT ·panel48AVX512(SB), NOSPLIT, $0-10
	KMOVW last+8(FP), K1
	PANEL
#undef VECTORS

#define VECTORS(step, s, t, u, v) step(MOVE, MOVE, 0, Z24, s); step(GET_K1, PUT_K1, 64, Z25, t)
TEXT ·panel32AVX512(SB), NOSPLIT, $0-10
	KMOVW last+8(FP), K1
	PANEL
#undef VECTORS

#define VECTORS(step, s, t, u, v) step(GET_K1, PUT_K1, 0, Z24, s)
TEXT ·panel16AVX512(SB), NOSPLIT, $0-10
	KMOVW last+8(FP), K1
	PANEL
#undef VECTORS

#undef SCALAR
#undef ROW0
#undef ROW1
#undef ROW2
#undef ROW3
#undef ROW4
#undef ROW5

// AVX2: sums in Y0 to Y11, b in Y12 and Y13, the mask in Y15. Masked stores are
// slow on some processors, so only the narrow kernel has them.

#define SCALAR Y14
#define ROW0(step, a) step(a, Y0, Y1, _, _)
#define ROW1(step, a) step(a, Y2, Y3, _, _)
#define ROW2(step, a) step(a, Y4, Y5, _, _)
#define ROW3(step, a) step(a, Y6, Y7, _, _)
#define ROW4(step, a) step(a, Y8, Y9, _, _)
#define ROW5(step, a) step(a, Y10, Y11, _, _)
#define MOVE_Y15(from, to) VMASKMOVPS from, Y15, to

#define VECTORS(step, s, t, u, v) step(MOVE, MOVE, 0, Y12, s); step(MOVE, MOVE, 32, Y13, t)
TEXT ·panel16AVX2(SB), NOSPLIT, $0-8
	PANEL
#undef VECTORS

#define VECTORS(step, s, t, u, v) step(MOVE_Y15, MOVE_Y15, 0, Y12, s)
TEXT ·panel8AVX2(SB), NOSPLIT, $0-16
	MOVQ    last+8(FP), AX
	VMOVUPS (AX), Y15
	PANEL
