package kernel

// Transpose fills dst, src.Cols rows of src.Rows values, with the transpose of src.
func Transpose(dst []float32, src Block) {
	src.check(0)
	need(dst, src.Rows*src.Cols)
	if transposeSIMD(dst, src) {
		return
	}
	for i := range src.Rows {
		for j, v := range src.Data[i*src.Stride:][:src.Cols] {
			dst[j*src.Rows+i] = v
		}
	}
}

// GatherPixels sets column j of dst, width rows of len(rows) values, to row
// rows[j] of pixels, scaled to 0..1.
func GatherPixels(dst []float32, pixels []uint8, width int, rows []int) {
	need(dst, width*len(rows))
	if gatherPixelsSIMD(dst, pixels, width, rows) {
		return
	}
	for j, row := range rows {
		for i, p := range pixels[row*width : (row+1)*width] {
			dst[i*len(rows)+j] = float32(p) * pixelScale
		}
	}
}

const pixelScale = 1.0 / 255
