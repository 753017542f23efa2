package kernel

// lanes is the side of the squares that are transposed in registers. A last
// square that would stick out is moved back to overlap the one before it, so
// any matrix at least this large needs no scalar tail.
const lanes = 8

func transposeSIMD(dst []float32, src Block) bool {
	if active == portable || src.Rows < lanes || src.Cols < lanes {
		return false
	}
	for i := 0; i < src.Rows; i += lanes {
		i := min(i, src.Rows-lanes)
		transposeStrip(&dst[i], src.Rows*floatBytes, src.Cols, &src.Data[i*src.Stride], src.Stride*floatBytes)
	}
	return true
}

func gatherPixelsSIMD(dst []float32, pixels []uint8, width int, rows []int) bool {
	if active == portable || len(rows) < lanes || width < lanes {
		return false
	}
	var starts [lanes]*uint8
	for j := 0; j < len(rows); j += lanes {
		j := min(j, len(rows)-lanes)
		for lane, row := range rows[j : j+lanes] {
			need(pixels, (row+1)*width)
			starts[lane] = &pixels[row*width]
		}
		gatherStrip(&dst[j], len(rows)*floatBytes, width, &starts)
	}
	return true
}

// transposeStrip sets dst[j][i] = src[i][j] for i < lanes and j < cols. Steps are in bytes.
//
//go:noescape
func transposeStrip(dst *float32, dstRow, cols int, src *float32, srcRow int)

// gatherStrip sets dst[j][i] = starts[i][j] * pixelScale for i < lanes and j < cols.
//
//go:noescape
func gatherStrip(dst *float32, dstRow, cols int, starts *[lanes]*uint8)
