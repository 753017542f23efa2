package kernel

// Each loop here is one pass of a normalisation. Its input is too large for the
// cache, so it does all that it can with a value while it has it.

// Moments adds x less pivot to sums, and the square of that to squares.
func Moments(sums, squares, x, pivot []float32) {
	needAll(len(sums), squares, x, pivot)
	for i := momentsSIMD(sums, squares, x, pivot); i < len(sums); i++ {
		d := x[i] - pivot[i]
		sums[i] += d
		squares[i] += d * d
	}
}

// Rescale sets dst to x times scale plus shift, or to floor if that is more.
func Rescale(dst, x, scale, shift []float32, floor float32) {
	needAll(len(dst), x, scale, shift)
	for i := rescaleSIMD(dst, x, scale, shift, floor); i < len(dst); i++ {
		dst[i] = max(x[i]*scale[i]+shift[i], floor)
	}
}

// RescaleGrad zeroes dy where Rescale gave its floor. It then adds dy to sums,
// and dy times x less mean to products.
func RescaleGrad(dy, sums, products, x, mean, scale, shift []float32, floor float32) {
	needAll(len(dy), sums, products, x, mean, scale, shift)
	for i := rescaleGradSIMD(dy, sums, products, x, mean, scale, shift, floor); i < len(dy); i++ {
		if x[i]*scale[i]+shift[i] <= floor {
			dy[i] = 0
		}
		sums[i] += dy[i]
		products[i] += dy[i] * (x[i] - mean[i])
	}
}

// Blend sets dst to dst times scale, plus x times slope, plus shift.
func Blend(dst, scale, x, slope, shift []float32) {
	needAll(len(dst), scale, x, slope, shift)
	for i := blendSIMD(dst, scale, x, slope, shift); i < len(dst); i++ {
		dst[i] = dst[i]*scale[i] + (x[i]*slope[i] + shift[i])
	}
}
