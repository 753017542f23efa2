package frame

import (
	"bytes"
	"encoding/binary"
	"image"
	"image/jpeg"
	"iter"
	"slices"
	"sync"

	"patchwork/dataset"
)

// The markers of JPEG (ITU-T T.81, table B.1). Each follows a markerPrefix.
const (
	markerPrefix       = 0xff
	markerBaseline     = 0xc0
	markerProgressive  = 0xc2
	markerHuffman      = 0xc4
	markerFirstRestart = 0xd0
	markerStart        = 0xd8
	markerEnd          = 0xd9
	markerScan         = 0xda
	markerEXIF         = 0xe1
)

// hasSegment reports whether a length and data follow a marker.
func hasSegment(marker byte) bool {
	return marker > 1 && (marker < markerFirstRestart || marker > markerEnd)
}

// segments yields each marker before a JPEG's first scan, with its whole segment.
func segments(data []byte) iter.Seq2[byte, []byte] {
	return func(yield func(byte, []byte) bool) {
		for len(data) >= 4 {
			marker := data[1]
			if data[0] != markerPrefix || marker == markerPrefix || !hasSegment(marker) {
				data = data[1:]
				continue
			}
			end := 2 + int(binary.BigEndian.Uint16(data[2:]))
			if marker == markerScan || end > len(data) || !yield(marker, data[:end]) {
				return
			}
			data = data[end:]
		}
	}
}

// tinyJPEG is a colour image of one pixel. The encoder gives it the Huffman tables of
// T.81's annex K.
var tinyJPEG = sync.OnceValue(func() []byte {
	var data bytes.Buffer
	_ = jpeg.Encode(&data, image.NewRGBA(image.Rect(0, 0, 1, 1)), nil) // a buffer takes every write
	return data.Bytes()
})

// withSegment returns a JPEG with one more segment at its start.
func withSegment(data, segment []byte) []byte { return slices.Concat(data[:2], segment, data[2:]) }

func huffmanTables(data []byte) []byte {
	for marker, segment := range segments(data) {
		if marker == markerHuffman {
			return segment
		}
	}
	return nil
}

// withHuffmanTables completes a frame from a USB camera. MJPEG leaves the tables out,
// and means those of annex K.
func withHuffmanTables(data []byte) []byte {
	if huffmanTables(data) != nil {
		return data
	}
	return withSegment(data, huffmanTables(tinyJPEG()))
}

// jpegCost returns the bytes for each pixel that decoding a JPEG takes, and whether
// its EXIF data turns it.
func jpegCost(data []byte) (perPixel float64, turned bool) {
	const (
		firstSampling = 11 // the offset of a frame header's first sampling factors
		coefficient   = 4  // the bytes that a progressive decoder keeps for each sample
	)
	for marker, segment := range segments(data) {
		// Only the decoder knows EXIF. It returns a turned image as a copy in NRGBA.
		if marker == markerEXIF && !turned {
			probe, _ := dataset.DecodeFrame(withSegment(tinyJPEG(), segment))
			_, turned = probe.(*image.NRGBA)
		}
		if marker < markerBaseline || marker > markerProgressive {
			continue
		}
		samples, most := 0, 1
		for at := firstSampling; at < len(segment); at += 3 {
			blocks := int(segment[at]>>4) * int(segment[at]&0xf)
			samples, most = samples+blocks, max(most, blocks)
		}
		cost := max(1, float64(samples)/float64(most))
		if marker == markerProgressive {
			cost *= 1 + coefficient
		}
		perPixel = max(perPixel, cost)
	}
	return perPixel, turned
}
