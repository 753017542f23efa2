package frame

import (
	"bytes"
	"encoding/binary"
	"fmt"
	"image"
	"image/color"
	"runtime/debug"
	"sync"

	"patchwork/dataset"
	"patchwork/internal/readings"
)

const (
	// maxCost caps the memory that decoding one frame takes. It admits a 12-megapixel
	// JPEG and a 4K PNG, and leaves a daemon that is flooded with them under 128 MB.
	maxCost = 48 << 20
	// maxSide caps a frame's width and height, since the decoders and the scaler also
	// keep something for each row and column.
	maxSide = 1 << 14
	// freeAbove is the cost at which a frame's memory is handed back before the next is
	// decoded. That takes a few milliseconds, which small frames are spared.
	freeAbove = 8 << 20

	// rgbaBytes is what a full-colour copy takes for each pixel, and scalerBytes what
	// the scaler takes for each row of the frame and column of the scene.
	rgbaBytes   = 4
	scalerBytes = 32
)

// decoding lets the process decode one frame at a time.
var decoding sync.Mutex

// A Camera turns encoded frames into one node's readings.
type Camera struct {
	Scene dataset.Scene
	View  dataset.View
	// Crop, if set, is the part of each frame that shows the scene.
	Crop *dataset.Patch
}

// Read decodes a frame, cuts the crop from it and scales that to the scene. It also
// returns the frame's size.
func (c Camera) Read(data []byte) (readings.Readings, image.Point, error) {
	cost, err := c.cost(data)
	if err != nil {
		return readings.Readings{}, image.Point{}, err
	}
	decoding.Lock()
	defer decoding.Unlock()
	if cost > freeAbove {
		defer debug.FreeOSMemory()
	}
	return c.decode(data)
}

func (c Camera) decode(data []byte) (r readings.Readings, size image.Point, err error) {
	if bytes.HasPrefix(data, []byte(jpegStart)) {
		data = withHuffmanTables(data)
	}
	frame, err := dataset.DecodeFrame(data)
	if err != nil {
		return r, size, err
	}
	size = frame.Bounds().Size()
	if c.Crop != nil {
		crop := image.Rect(0, 0, c.Crop.Width, c.Crop.Height).Add(image.Pt(c.Crop.X, c.Crop.Y))
		whole, ok := frame.(interface {
			SubImage(image.Rectangle) image.Image
		})
		if !ok || !crop.In(frame.Bounds()) {
			return r, size, fmt.Errorf("the crop %v leaves the frame %v: send larger frames, or change the crop",
				crop, frame.Bounds())
		}
		frame = whole.SubImage(crop)
	}
	r, err = c.Scene.Frame(c.View, frame)
	return r, size, err
}

// cost works out from a frame's header how many bytes decoding it takes, and refuses
// one that is beyond the limits.
func (c Camera) cost(data []byte) (float64, error) {
	config, format, err := image.DecodeConfig(bytes.NewReader(data))
	if err != nil {
		return 0, fmt.Errorf("not a PNG or JPEG image (%w)", err)
	}
	var perPixel float64
	rows := config.Height
	switch format {
	case "png":
		perPixel = pngCost(data)
	case "jpeg":
		var turned bool
		perPixel, turned = jpegCost(data)
		if config.ColorModel == color.RGBAModel || config.ColorModel == color.CMYKModel {
			perPixel += rgbaBytes // the decoder converts these in a copy
		}
		if turned {
			perPixel, rows = perPixel+rgbaBytes, max(config.Width, config.Height)
		}
	default:
		return 0, fmt.Errorf("not a PNG or JPEG image, but %s", format)
	}
	cost := perPixel*float64(config.Width)*float64(config.Height) + scalerBytes*float64(rows*c.Scene.Image.Width)
	if cost > maxCost || max(config.Width, config.Height) > maxSide {
		return 0, fmt.Errorf("a frame of %dx%d needs %.0f MB to decode; the limits are %d MB and %d pixels a side: "+
			"send smaller frames", config.Width, config.Height, cost/(1<<20), maxCost>>20, maxSide)
	}
	return cost, nil
}

// pngCost returns the bytes for each pixel that decoding a PNG with a sound header takes.
func pngCost(data []byte) float64 {
	const (
		depthAt, colourAt, interlaceAt = 24, 25, 28 // offsets in the file, of fields of IHDR
		trueColour, alpha              = 2, 4       // a colour type, and a bit of one
	)
	transparent := false
	for rest := data[len(pngStart):]; len(rest) >= 12 && !transparent; {
		transparent = string(rest[4:8]) == "tRNS"
		rest = rest[min(int64(len(rest)), 12+int64(binary.BigEndian.Uint32(rest))):]
	}
	transparent = transparent || data[colourAt]&alpha != 0
	cost := 1.0
	if transparent || data[colourAt] == trueColour {
		cost = rgbaBytes
	}
	if data[depthAt] == 16 {
		cost *= 2
	}
	if data[interlaceAt] != 0 {
		cost *= 2 // each pass is an image of its own before it is merged
	}
	if transparent {
		cost += rgbaBytes // for the copy on white
	}
	return cost
}
