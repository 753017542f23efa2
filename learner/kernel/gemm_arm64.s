// The micro-kernels, whose Go loop is in panel's comment.
//
// One skeleton, PANEL, serves every kernel. A kernel defines GET and PUT, which
// move one row of its width, FILL, which broadcasts to one, and FMA. The sums
// are in V0 to V23, a row of b in V24 to V27, and values of a in V28 to V31.

#include "go_asm.h"
#include "textflag.h"

// R0 to R5 point into the tile's rows of a.
#define A_ROW    R6
#define A_COL    R7
#define B_ROW    R8
#define C_ROW    R9
#define BIAS_ROW R10
#define A_TILE   R11 // a, c and the bias at the tile's first row
#define C_TILE   R12
#define BIAS     R13
#define B_AT     R14 // row k of b
#define C_AT     R15
#define DEPTH    R19 // counted down
#define ROWS     R20
#define WORK     R21
#define PAIR     R22
#define LAST     R23
#define A_STRIDE R24
#define A_AT     R25
#define B        R26

// Steps for one row: a points into a, x holds the value there, and s to v hold
// the sums. f is s under its scalar name.
#define START_ROW(a, x, f, s, t, u, v) MOVD A_AT, a; ADD A_ROW, A_AT
#define FILL_ROW(a, x, f, s, t, u, v)  FILL(s, t, u, v); ADD BIAS_ROW, BIAS
#define LOAD_ROW(a, x, f, s, t, u, v)  GET(C_AT, f, s, t, u, v); ADD C_ROW, C_AT
#define FMA_ROW(a, x, f, s, t, u, v)   VLD1R.P (a)(A_COL), [x]; FMA(x, s, t, u, v)
#define STORE_ROW(a, x, f, s, t, u, v) PUT(C_TILE, f, s, t, u, v); ADD C_ROW, C_TILE

#define ROWS1(step) step(R0, V28.S4, F0, V0.S4, V1.S4, V2.S4, V3.S4)
#define ROWS2(step) ROWS1(step); step(R1, V29.S4, F4, V4.S4, V5.S4, V6.S4, V7.S4)
#define ROWS3(step) ROWS2(step); step(R2, V30.S4, F8, V8.S4, V9.S4, V10.S4, V11.S4)
#define ROWS4(step) ROWS3(step); step(R3, V31.S4, F12, V12.S4, V13.S4, V14.S4, V15.S4)
#define ROWS5(step) ROWS4(step); step(R4, V28.S4, F16, V16.S4, V17.S4, V18.S4, V19.S4)
#define ROWS6(step) ROWS5(step); step(R5, V29.S4, F20, V20.S4, V21.S4, V22.S4, V23.S4)

// TILE computes the next n rows, if that many are left, and starts over. Its
// last five arguments are labels for its own use.
#define TILE(n, rows, load, start, pair, loop, skip) \
	CMP   $n, ROWS                                 \
	BLT   skip                                     \
	MOVBU panel_accumulate(WORK), C_AT             \
	CBNZ  C_AT, load                               \
	rows(FILL_ROW)                                 \
	JMP   start                                    \
load:                                                  \
	MOVD  C_TILE, C_AT                             \
	rows(LOAD_ROW)                                 \
start:                                                 \
	MOVD  panel_first(WORK), PAIR                  \
pair:                                                  \
	LDPW  (PAIR), (A_AT, B_AT)                     \
	MADD  A_STRIDE, A_TILE, A_AT, A_AT             \
	MADD  B_ROW, B, B_AT, B_AT                     \
	rows(START_ROW)                                \
	MOVD  panel_depth(WORK), DEPTH                 \
loop:                                                  \
	GET(B_AT, F24, V24.S4, V25.S4, V26.S4, V27.S4) \
	ADD   B_ROW, B_AT                              \
	rows(FMA_ROW)                                  \
	SUBS  $1, DEPTH                                \
	BNE   loop                                     \
	CMP   LAST, PAIR                               \
	ADD   $Pair__size, PAIR                        \
	BNE   pair                                     \
	rows(STORE_ROW)                                \
	MOVD  $n, A_AT                                 \
	MADD  A_ROW, A_TILE, A_AT, A_TILE              \
	SUB   $n, ROWS                                 \
	JMP   next                                     \
skip:

#define PANEL \
	MOVD p+0(FP), WORK                                 \
	MOVD panel_aRow(WORK), A_ROW                       \
	MOVD panel_aCol(WORK), A_COL                       \
	MOVD panel_bRow(WORK), B_ROW                       \
	MOVD panel_cRow(WORK), C_ROW                       \
	MOVD panel_biasRow(WORK), BIAS_ROW                 \
	MOVD panel_a(WORK), A_TILE                         \
	MOVD panel_aStride(WORK), A_STRIDE                 \
	MOVD panel_last(WORK), LAST                        \
	MOVD panel_b(WORK), B                              \
	MOVD panel_c(WORK), C_TILE                         \
	MOVD panel_bias(WORK), BIAS                        \
	MOVD panel_rows(WORK), ROWS                        \
next:                                                      \
	TILE(6, ROWS6, load6, start6, pair6, loop6, skip6) \
	TILE(5, ROWS5, load5, start5, pair5, loop5, skip5) \
	TILE(4, ROWS4, load4, start4, pair4, loop4, skip4) \
	TILE(3, ROWS3, load3, start3, pair3, loop3, skip3) \
	TILE(2, ROWS2, load2, start2, pair2, loop2, skip2) \
	TILE(1, ROWS1, load1, start1, pair1, loop1, skip1) \
	RET

#define GET(at, f, s, t, u, v) VLD1 (at), [s, t, u, v]
#define PUT(at, f, s, t, u, v) VST1 [s, t, u, v], (at)
#define FILL(s, t, u, v)       VLD1R (BIAS), [s]; VLD1R (BIAS), [t]; VLD1R (BIAS), [u]; VLD1R (BIAS), [v]
#define FMA(x, s, t, u, v)     VFMLA V24.S4, x, s; VFMLA V25.S4, x, t; VFMLA V26.S4, x, u; VFMLA V27.S4, x, v
TEXT ·panel16NEON(SB), NOSPLIT, $0-8
	PANEL
#undef GET
#undef PUT
#undef FILL
#undef FMA

#define GET(at, f, s, t, u, v) VLD1 (at), [s]
#define PUT(at, f, s, t, u, v) VST1 [s], (at)
#define FILL(s, t, u, v)       VLD1R (BIAS), [s]
#define FMA(x, s, t, u, v)     VFMLA V24.S4, x, s
TEXT ·panel4NEON(SB), NOSPLIT, $0-8
	PANEL
#undef GET
#undef PUT

// The same arithmetic, of which only the first lane is loaded and stored.
#define GET(at, f, s, t, u, v) FMOVS (at), f
#define PUT(at, f, s, t, u, v) FMOVS f, (at)
TEXT ·panel1NEON(SB), NOSPLIT, $0-8
	PANEL
