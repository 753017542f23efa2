package kernel

// Greatest sets dst to the greatest of a, b, c and d, and which to its place
// among them, from 0. A tie goes to the last.
func Greatest(dst []float32, which []uint8, a, b, c, d []float32) {
	need(which, len(dst))
	needAll(len(dst), a, b, c, d)
	for i := greatestSIMD(dst, which, a, b, c, d); i < len(dst); i++ {
		best, place := a[i], uint8(0)
		for k, v := range [...]float32{b[i], c[i], d[i]} {
			if !(best > v) {
				best, place = v, uint8(k+1)
			}
		}
		dst[i], which[i] = best, place
	}
}

// GreatestGrad sets dst to dy where which is place, and to zero elsewhere.
func GreatestGrad(dst, dy []float32, which []uint8, place uint8) {
	need(dy, len(dst))
	need(which, len(dst))
	for i := greatestGradSIMD(dst, dy, which, place); i < len(dst); i++ {
		if which[i] == place {
			dst[i] = dy[i]
		} else {
			dst[i] = 0
		}
	}
}
