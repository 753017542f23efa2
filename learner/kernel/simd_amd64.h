// The frame of an element-wise twin. DI is the first slice, AX the index, and
// CX where to stop.

// BEGIN reports how many values the routine will do, and returns if that is
// none, before any instruction that the processor may lack.
#define BEGIN(base, length, result) \
	XORQ    AX, AX                       \
	MOVQ    base, DI                     \
	MOVQ    length, CX                   \
	CMPQ    ·active(SB), $const_portable \
	CMOVQEQ AX, CX                       \
	ANDQ    $-8, CX                      \
	MOVQ    CX, result                   \
	JNZ     2(PC)                        \
	RET

#define NEXT ADDQ $8, AX; CMPQ AX, CX; JLT loop
#define END  VZEROUPPER; RET

#define CONSTANT(offset, to) VBROADCASTSS ·constants+offset(SB), to

// AHEAD asks early for what follows in a slice that streams from memory. The
// processor's own prefetcher starts afresh on every page. It cannot fault.
#define AHEAD(slice) PREFETCHT0 2048(slice)(AX*4)
