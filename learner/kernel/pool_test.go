package kernel

import (
	"math/rand/v2"
	"slices"
	"testing"
)

func TestGreatestAndItsGradientFollowTheLastOfATie(t *testing.T) {
	atEachLevel(t, func(t *testing.T, rng *rand.Rand) {
		for n := range 35 {
			var corners [4][]float32
			for k := range corners {
				corners[k], _ = guarded(t, rng, n)
				for i := range n {
					corners[k][i] = float32(rng.IntN(3) - 1)
				}
			}
			const unwritten = 9
			dst, check := guarded(t, rng, n)
			which := slices.Repeat([]uint8{unwritten}, n+16)[rng.IntN(8):]
			Greatest(dst, which, corners[0], corners[1], corners[2], corners[3])
			check()
			if slices.Min(which[n:]) != unwritten {
				t.Fatalf("wrote past %d places", n)
			}
			dy, _ := guarded(t, rng, n)
			dx, check := guarded(t, rng, n)
			place := uint8(n % 4)
			GreatestGrad(dx, dy, which, place)
			check()
			for i := range n {
				backwards := []float32{corners[3][i], corners[2][i], corners[1][i], corners[0][i]}
				best := slices.Max(backwards)
				winner, grad := uint8(3-slices.Index(backwards, best)), float32(0)
				if winner == place {
					grad = dy[i]
				}
				if dst[i] != best || which[i] != winner || dx[i] != grad {
					t.Fatalf("value %d of %d: got %v %v %v, want %v %v %v",
						i, n, dst[i], which[i], dx[i], best, winner, grad)
				}
			}
		}
	})
}
