package kernel

import (
	"math/rand/v2"
	"testing"
)

func TestNormalisationLoops(t *testing.T) {
	const operands, floor = 7, 0.25
	for name, loop := range map[string]struct {
		run  func(s [operands][]float32)
		want func(v *[operands]float64) // on the values at one index
	}{
		"Moments": {
			func(s [operands][]float32) { Moments(s[0], s[1], s[2], s[3]) },
			func(v *[operands]float64) { v[0], v[1] = v[0]+v[2]-v[3], v[1]+(v[2]-v[3])*(v[2]-v[3]) },
		},
		"Rescale": {
			func(s [operands][]float32) { Rescale(s[0], s[1], s[2], s[3], floor) },
			func(v *[operands]float64) { v[0] = max(v[1]*v[2]+v[3], floor) },
		},
		"RescaleGrad": {
			func(s [operands][]float32) { RescaleGrad(s[0], s[1], s[2], s[3], s[4], s[5], s[6], floor) },
			func(v *[operands]float64) {
				if v[3]*v[5]+v[6] <= floor {
					v[0] = 0
				}
				v[1], v[2] = v[1]+v[0], v[2]+v[0]*(v[3]-v[4])
			},
		},
		"Blend": {
			func(s [operands][]float32) { Blend(s[0], s[1], s[2], s[3], s[4]) },
			func(v *[operands]float64) { v[0] = v[0]*v[1] + v[2]*v[3] + v[4] },
		},
	} {
		t.Run(name, func(t *testing.T) {
			atEachLevel(t, func(t *testing.T, rng *rand.Rand) {
				for n := range 35 {
					var s [operands][]float32
					var checks [operands]func()
					want := make([][operands]float64, n)
					for k := range s {
						s[k], checks[k] = guarded(t, rng, n)
						for i, v := range s[k] {
							want[i][k] = float64(v)
						}
					}
					loop.run(s)
					for i := range want {
						loop.want(&want[i])
					}
					for k := range s {
						checks[k]()
						for i, got := range s[k] {
							if !near(got, want[i][k], 1e-6) {
								t.Fatalf("operand %d, value %d of %d is %v, want %v", k, i, n, got, want[i][k])
							}
						}
					}
				}
			})
		})
	}
}
