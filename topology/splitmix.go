package topology

// SplitMix returns the n-th output, counting from zero, of the SplitMix64 generator
// that starts at seed. Stored splits and every node's draws depend on its values.
func SplitMix(seed, n uint64) uint64 {
	x := seed + (n+1)*0x9e3779b97f4a7c15
	x = (x ^ x>>30) * 0xbf58476d1ce4e5b9
	x = (x ^ x>>27) * 0x94d049bb133111eb
	return x ^ x>>31
}
