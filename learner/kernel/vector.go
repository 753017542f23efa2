package kernel

// Add adds src to dst.
func Add(dst, src []float32) { Axpy(dst, 1, src) }

// Axpy adds a times src to dst.
func Axpy(dst []float32, a float32, src []float32) {
	need(src, len(dst))
	for i := axpySIMD(dst, src, a); i < len(dst); i++ {
		dst[i] += a * src[i]
	}
}

// Scale multiplies dst by a.
func Scale(dst []float32, a float32) { Affine(dst, dst, a, 0) }

// Affine sets dst to a times src plus b.
func Affine(dst, src []float32, a, b float32) {
	need(src, len(dst))
	for i := affineSIMD(dst, src, a, b); i < len(dst); i++ {
		dst[i] = a*src[i] + b
	}
}

// Sub sets dst to x minus y.
func Sub(dst, x, y []float32) {
	need(x, len(dst))
	need(y, len(dst))
	for i := subSIMD(dst, x, y); i < len(dst); i++ {
		dst[i] = x[i] - y[i]
	}
}

// Mul sets dst to x times y.
func Mul(dst, x, y []float32) {
	need(x, len(dst))
	need(y, len(dst))
	for i := mulSIMD(dst, x, y); i < len(dst); i++ {
		dst[i] = x[i] * y[i]
	}
}

// MulAdd adds x times y to dst.
func MulAdd(dst, x, y []float32) {
	need(x, len(dst))
	need(y, len(dst))
	for i := mulAddSIMD(dst, x, y); i < len(dst); i++ {
		dst[i] += x[i] * y[i]
	}
}

// Max sets dst to the greater of x and y, or to y if either is NaN.
func Max(dst, x, y []float32) {
	need(x, len(dst))
	need(y, len(dst))
	for i := maxSIMD(dst, x, y); i < len(dst); i++ {
		if x[i] > y[i] {
			dst[i] = x[i]
		} else {
			dst[i] = y[i]
		}
	}
}

// Sum returns the sum of x.
func Sum(x []float32) float32 {
	done, sum := sumSIMD(x)
	for _, v := range x[done:] {
		sum += v
	}
	return sum
}

// Dot returns the sum of x times y.
func Dot(x, y []float32) float32 {
	need(y, len(x))
	done, sum := dotSIMD(x, y)
	for i := done; i < len(x); i++ {
		sum += x[i] * y[i]
	}
	return sum
}

// need stands in for the bounds checks that assembly does not make.
func need[T any](s []T, n int) {
	if len(s) < n {
		panic("kernel: slice too short")
	}
}

func needAll(n int, sources ...[]float32) {
	for _, s := range sources {
		need(s, n)
	}
}
