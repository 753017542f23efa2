// The micro-kernel, whose Go loop is in band's comment.
//
// Each value of a tile has a whole vector of sums, which is folded at the end.
// The sums are in V0 to V23, b in V24 to V27, and a in V28 to V31.

#include "go_asm.h"
#include "textflag.h"

// R0 to R5 point into the tile's rows of a, and R6 to R9 into its rows of b.
#define A_ROW  R10
#define B_ROW  R11
#define C_ROW  R12
#define A      R13
#define B_TILE R14 // b and c at the tile's first column
#define C_TILE R15
#define AT     R19
#define DEPTH  R20 // counted down
#define TILES  R21
#define WORK   R22
#define PAIR   R23
#define LAST   R24

// The assembler has no names for these two, so they take register numbers.
#define FADD(m, n, d)  WORD $(0x4e20d400 | (m)<<16 | (n)<<5 | (d))
#define FADDP(m, n, d) WORD $(0x6e20d400 | (m)<<16 | (n)<<5 | (d))

// Loading a single value clears the other lanes, so the same arithmetic serves.
#define FOUR(from, x, f) VLD1.P 16(from), [x.S4]
#define ONE(from, x, f)  FMOVS.P 4(from), f

#define FMA(x, s, t, u, v) VFMLA V24.S4, x.S4, s.S4; VFMLA V25.S4, x.S4, t.S4; VFMLA V26.S4, x.S4, u.S4; VFMLA V27.S4, x.S4, v.S4
#define ZERO(s)            VEOR s.B16, s.B16, s.B16
#define FETCH(get)         get(R6, V24, F24); get(R7, V25, F25); get(R8, V26, F26); get(R9, V27, F27)

// Steps for one row: a points into a, x holds the vector there, and s to v hold
// the sums. f is x under its scalar name, and n is the number of s.
#define ZERO_ROW(a, x, f, n, s, t, u, v)  ZERO(s); ZERO(t); ZERO(u); ZERO(v)
#define START_ROW(a, x, f, n, s, t, u, v) MOVD AT, a; ADD A_ROW, AT
#define FOUR_ROW(a, x, f, n, s, t, u, v)  FOUR(a, x, f); FMA(x, s, t, u, v)
#define ONE_ROW(a, x, f, n, s, t, u, v)   ONE(a, x, f); FMA(x, s, t, u, v)
#define FOLD_ROW(a, x, f, n, s, t, u, v)  FADDP(n+1, n, n); FADDP(n+3, n+2, n+2); FADDP(n+2, n, n)
#define ADD_ROW(a, x, f, n, s, t, u, v)   VLD1.P (AT)(C_ROW), [t.S4]; FADD(n+1, n, n)
#define STORE_ROW(a, x, f, n, s, t, u, v) VST1.P [s.S4], (AT)(C_ROW)

#define ROWS1(step) step(R0, V28, F28, 0, V0, V1, V2, V3)
#define ROWS2(step) ROWS1(step); step(R1, V29, F29, 4, V4, V5, V6, V7)
#define ROWS3(step) ROWS2(step); step(R2, V30, F30, 8, V8, V9, V10, V11)
#define ROWS4(step) ROWS3(step); step(R3, V31, F31, 12, V12, V13, V14, V15)
#define ROWS5(step) ROWS4(step); step(R4, V28, F28, 16, V16, V17, V18, V19)
#define ROWS6(step) ROWS5(step); step(R5, V29, F29, 20, V20, V21, V22, V23)

// BAND computes every tile and returns, if the band has n rows. Its last seven
// arguments are labels for its own use.
#define BAND(n, rows, tile, pair, loop, tail, paired, store, skip) \
	MOVD  band_rows(WORK), AT         \
	CMP   $n, AT                      \
	BNE   skip                        \
tile:                                     \
	rows(ZERO_ROW)                    \
	MOVD  band_first(WORK), PAIR      \
pair:                                     \
	LDPW  (PAIR), (AT, R6)            \
	MADD  A_ROW, A, AT, AT            \
	rows(START_ROW)                   \
	MADD  B_ROW, B_TILE, R6, R6       \
	LDP   band_b1(WORK), (R7, R8)     \
	MOVD  band_b3(WORK), R9           \
	ADD   R6, R7                      \
	ADD   R6, R8                      \
	ADD   R6, R9                      \
	MOVD  band_depth(WORK), DEPTH     \
	CMP   $4, DEPTH                   \
	BLT   tail                        \
loop:                                     \
	FETCH(FOUR)                       \
	rows(FOUR_ROW)                    \
	SUB   $4, DEPTH                   \
	CMP   $4, DEPTH                   \
	BGE   loop                        \
	CBZ   DEPTH, paired               \
tail:                                     \
	FETCH(ONE)                        \
	rows(ONE_ROW)                     \
	SUBS  $1, DEPTH                   \
	BNE   tail                        \
paired:                                   \
	CMP   LAST, PAIR                  \
	ADD   $Pair__size, PAIR           \
	BNE   pair                        \
	rows(FOLD_ROW)                    \
	MOVBU band_accumulate(WORK), AT   \
	CBZ   AT, store                   \
	MOVD  C_TILE, AT                  \
	rows(ADD_ROW)                     \
store:                                    \
	MOVD  C_TILE, AT                  \
	rows(STORE_ROW)                   \
	ADD   $(4*const_tileCols), C_TILE \
	ADD   B_ROW<<2, B_TILE            \
	SUBS  $1, TILES                   \
	BNE   tile                        \
	RET                               \
skip:

TEXT ·bandNEON(SB), NOSPLIT, $0-8
	MOVD p+0(FP), WORK
	MOVD band_aRow(WORK), A_ROW
	MOVD band_bRow(WORK), B_ROW
	MOVD band_cRow(WORK), C_ROW
	MOVD band_a(WORK), A
	MOVD band_b(WORK), B_TILE
	MOVD band_c(WORK), C_TILE
	MOVD band_tiles(WORK), TILES
	MOVD band_last(WORK), LAST
	BAND(6, ROWS6, tile6, pair6, loop6, tail6, paired6, store6, skip6)
	BAND(5, ROWS5, tile5, pair5, loop5, tail5, paired5, store5, skip5)
	BAND(4, ROWS4, tile4, pair4, loop4, tail4, paired4, store4, skip4)
	BAND(3, ROWS3, tile3, pair3, loop3, tail3, paired3, store3, skip3)
	BAND(2, ROWS2, tile2, pair2, loop2, tail2, paired2, store2, skip2)
	BAND(1, ROWS1, tile1, pair1, loop1, tail1, paired1, store1, skip1)
	RET
