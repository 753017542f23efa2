// The micro-kernels, whose Go loop is in band's comment.
//
// Each value of a tile has a whole vector of sums, which is folded at the end.
// An instruction set defines LANES, ROW0 and on, the registers of each row, and
// how to ZERO, FOLD and load a PARTIAL vector.

#include "go_asm.h"
#include "textflag.h"

#define WORK    R13
#define A_ROW   R8
#define B1      R9
#define B2      R10
#define B3      R11
#define B_TILE  R12 // b and c at the tile's first column
#define C_TILE  R14
#define MASK    R15
#define A_UPPER AX  // column k of a, at rows 0 and 3 of the tile
#define A_LOWER BX
#define B       SI  // column k of b
#define PAIR    DI
#define C       DI  // once the pairs are done
#define DEPTH   CX  // counted down
#define TILES   DX

#define WHOLE(from, to) VMOVUPS from, to

// Steps for one row: at is its place in a, x holds the vector there, s to v
// hold its sums, and low is the first four lanes of s.
#define ZERO_ROW(at, x, s, t, u, v, low)    ZERO(s); ZERO(t); ZERO(u); ZERO(v)
#define WHOLE_ROW(at, x, s, t, u, v, low)   WHOLE(at, x)
#define PARTIAL_ROW(at, x, s, t, u, v, low) PARTIAL(at, x)
#define FMA0(at, x, s, t, u, v, low)        VFMADD231PS VECTOR, x, s
#define FMA1(at, x, s, t, u, v, low)        VFMADD231PS VECTOR, x, t
#define FMA2(at, x, s, t, u, v, low)        VFMADD231PS VECTOR, x, u
#define FMA3(at, x, s, t, u, v, low)        VFMADD231PS VECTOR, x, v
#define ADD_ROW(at, x, s, t, u, v, low)     VADDPS (C), low, low; ADDQ band_cRow(WORK), C
#define STORE_ROW(at, x, s, t, u, v, low)   VMOVUPS low, (C); ADDQ band_cRow(WORK), C

// FOLD_ROW leaves the totals of s, t, u and v in low.
#define FOLD_ROW(at, x, s, t, u, v, low) \
	VSHUFPS $0x44, t, s, x \
	VSHUFPS $0xee, t, s, s \
	VADDPS  x, s, s        \
	VSHUFPS $0x44, v, u, x \
	VSHUFPS $0xee, v, u, u \
	VADDPS  x, u, u        \
	VSHUFPS $0x88, u, s, x \
	VSHUFPS $0xdd, u, s, s \
	VADDPS  x, s, s        \
	FOLD(x, s)

#define ROWS1(step) ROW0(step, (A_UPPER))
#define ROWS2(step) ROWS1(step); ROW1(step, (A_UPPER)(A_ROW*1))
#define ROWS3(step) ROWS2(step); ROW2(step, (A_UPPER)(A_ROW*2))
#define ROWS4(step) ROWS3(step); ROW3(step, (A_LOWER))
#define ROWS5(step) ROWS4(step); ROW4(step, (A_LOWER)(A_ROW*1))
#define ROWS6(step) ROWS5(step); ROW5(step, (A_LOWER)(A_ROW*2))

// MEET multiplies the vectors of a by one from each of the tile's rows of b.
#define MEET(rows, get) \
	get((B), VECTOR)       \
	rows(FMA0)             \
	get((B)(B1*1), VECTOR) \
	rows(FMA1)             \
	get((B)(B2*1), VECTOR) \
	rows(FMA2)             \
	get((B)(B3*1), VECTOR) \
	rows(FMA3)

// BAND computes every tile and returns, if the band has n rows. Its last seven
// arguments are labels for its own use.
#define BAND(n, rows, tile, pair, loop, tail, paired, store, skip) \
	CMPQ    band_rows(WORK), $n         \
	JNE     skip                        \
tile:                                       \
	rows(ZERO_ROW)                      \
	MOVQ    band_first(WORK), PAIR      \
pair:                                       \
	MOVL    Pair_A(PAIR), A_UPPER       \
	IMULQ   A_ROW, A_UPPER              \
	ADDQ    band_a(WORK), A_UPPER       \
	LEAQ    (A_UPPER)(A_ROW*2), A_LOWER \
	ADDQ    A_ROW, A_LOWER              \
	MOVL    Pair_B(PAIR), B             \
	IMULQ   band_bRow(WORK), B          \
	ADDQ    B_TILE, B                   \
	MOVQ    band_depth(WORK), DEPTH     \
	SUBQ    $LANES, DEPTH               \
	JLT     tail                        \
	PCALIGN $32                         \
loop:                                       \
	rows(WHOLE_ROW)                     \
	MEET(rows, WHOLE)                   \
	ADDQ    $(4*LANES), A_UPPER         \
	ADDQ    $(4*LANES), A_LOWER         \
	ADDQ    $(4*LANES), B               \
	SUBQ    $LANES, DEPTH               \
	JGE     loop                        \
	CMPQ    DEPTH, $-LANES              \
	JEQ     paired                      \
tail:                                       \
	rows(PARTIAL_ROW)                   \
	MEET(rows, PARTIAL)                 \
paired:                                     \
	CMPQ    PAIR, band_last(WORK)       \
	LEAQ    Pair__size(PAIR), PAIR      \
	JNE     pair                        \
	rows(FOLD_ROW)                      \
	CMPB    band_accumulate(WORK), $0   \
	JEQ     store                       \
	MOVQ    C_TILE, C                   \
	rows(ADD_ROW)                       \
store:                                      \
	MOVQ    C_TILE, C                   \
	rows(STORE_ROW)                     \
	ADDQ    $(4*const_tileCols), C_TILE \
	LEAQ    (B_TILE)(B1*4), B_TILE      \
	DECQ    TILES                       \
	JNZ     tile                        \
	VZEROUPPER                          \
	RET                                 \
skip:

#define BEGIN \
	MOVQ p+0(FP), WORK           \
	MOVQ band_aRow(WORK), A_ROW  \
	MOVQ band_b1(WORK), B1       \
	MOVQ band_b2(WORK), B2       \
	MOVQ band_b3(WORK), B3       \
	MOVQ band_b(WORK), B_TILE    \
	MOVQ band_c(WORK), C_TILE    \
	MOVQ band_tiles(WORK), TILES

// AVX-512: sums in Z0 to Z23, a in Z24 to Z29, the mask in K1. Totals end in
// the first sixteen registers, whose low lanes need no further extension.

#define LANES  16
#define VECTOR Z30
#define ROW0(step, at) step(at, Z24, Z0, Z6, Z12, Z18, X0)
#define ROW1(step, at) step(at, Z25, Z1, Z7, Z13, Z19, X1)
#define ROW2(step, at) step(at, Z26, Z2, Z8, Z14, Z20, X2)
#define ROW3(step, at) step(at, Z27, Z3, Z9, Z15, Z21, X3)
#define ROW4(step, at) step(at, Z28, Z4, Z10, Z16, Z22, X4)
#define ROW5(step, at) step(at, Z29, Z5, Z11, Z17, Z23, X5)
#define ZERO(s)           VPXORD s, s, s
#define PARTIAL(from, to) VMOVUPS.Z from, K1, to
#define FOLD(x, s)        VSHUFF32X4 $0x4e, s, s, x; VADDPS x, s, s; VSHUFF32X4 $0xb1, s, s, x; VADDPS x, s, s

TEXT ·bandAVX512(SB), NOSPLIT, $0-10
	KMOVW last+8(FP), K1
	BEGIN
	BAND(6, ROWS6, tile6, pair6, loop6, tail6, paired6, store6, skip6)
	BAND(5, ROWS5, tile5, pair5, loop5, tail5, paired5, store5, skip5)
	BAND(4, ROWS4, tile4, pair4, loop4, tail4, paired4, store4, skip4)
	BAND(3, ROWS3, tile3, pair3, loop3, tail3, paired3, store3, skip3)
	BAND(2, ROWS2, tile2, pair2, loop2, tail2, paired2, store2, skip2)
	BAND(1, ROWS1, tile1, pair1, loop1, tail1, paired1, store1, skip1)
	RET

#undef LANES
#undef VECTOR
#undef ROW0
#undef ROW1
#undef ROW2
#undef ZERO
#undef PARTIAL
#undef FOLD

// AVX2: sums in Y0 to Y11, a in Y12 to Y14. No register is left for the mask,
// so each partial load fetches it into its own destination.

#define LANES  8
#define VECTOR Y15
#define ROW0(step, at) step(at, Y12, Y0, Y3, Y6, Y9, X0)
#define ROW1(step, at) step(at, Y13, Y1, Y4, Y7, Y10, X1)
#define ROW2(step, at) step(at, Y14, Y2, Y5, Y8, Y11, X2)
#define ZERO(s)           VXORPS s, s, s
#define PARTIAL(from, to) VMOVUPS (MASK), to; VMASKMOVPS from, to, to
#define FOLD(x, s)        VPERM2F128 $1, s, s, x; VADDPS x, s, s

TEXT ·bandAVX2(SB), NOSPLIT, $0-16
	MOVQ last+8(FP), MASK
	BEGIN
	BAND(3, ROWS3, tile3, pair3, loop3, tail3, paired3, store3, skip3)
	BAND(2, ROWS2, tile2, pair2, loop2, tail2, paired2, store2, skip2)
	BAND(1, ROWS1, tile1, pair1, loop1, tail1, paired1, store1, skip1)
	RET
