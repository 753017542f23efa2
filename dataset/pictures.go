package dataset

import (
	"bytes"
	"fmt"
	"image"
	"image/color"
	_ "image/jpeg" // Registers the format with image.Decode.
	_ "image/png"  // Likewise.
	"maps"
	"path"
	"slices"

	"golang.org/x/image/draw"

	"patchwork/learner"
)

const (
	// MaxFramePixels caps the size that a PNG or JPEG file may declare.
	MaxFramePixels = 1 << 25
	// maxSide is the longest side of a scene made of photographs. Larger ones
	// are scaled down: dense encoders gain nothing from more pixels.
	maxSide = 128
)

func isPicture(f file) bool {
	return slices.Contains([]string{".png", ".jpg", ".jpeg"}, f.ext()) && path.Dir(f.path) != "."
}

// readPictures reads PNG and JPEG files, each in a folder named for its class.
func readPictures(s *Set, train, test, _ []file) error {
	classOf := func(f file) string { return path.Base(path.Dir(f.path)) }
	classes := map[string]int{}
	for _, f := range train {
		classes[classOf(f)] = 0
	}
	s.Scene.Target.Classes = slices.Sorted(maps.Keys(classes))
	for class, name := range s.Scene.Target.Classes {
		classes[name] = class
	}
	for _, f := range test {
		if _, ok := classes[classOf(f)]; !ok {
			return fmt.Errorf("%s is of class %q, which has no training images: add some, or remove that folder", f.name, classOf(f))
		}
	}

	// The files are sorted by class, and a replay of the first few test rows
	// should not show one class only.
	var files []file
	for _, part := range [][]file{train, test} {
		for _, i := range shuffled(len(part)) {
			files = append(files, part[i])
		}
	}
	shape, err := commonShape(s, files[:len(train)])
	if err != nil {
		return err
	}
	if int64(len(files))*int64(shape.Size()) > MaxBytes {
		return tooLarge(fmt.Sprintf("a set of %d images of %s", len(files), describeShape(shape)))
	}
	targets, pixels := make([]float32, len(files)), make([]uint8, len(files)*shape.Size())
	err = each(len(files), func(i int) error {
		data, err := files[i].read()
		if err != nil {
			return err
		}
		frame, err := DecodeFrame(data)
		if err != nil {
			return fmt.Errorf("%s: %w: replace or remove it", files[i].name, err)
		}
		targets[i] = float32(classes[classOf(files[i])])
		rasterise(pixels[i*shape.Size():], frame, shape)
		return nil
	})
	n := len(train)
	s.Train = Part{Targets: targets[:n:n], shape: shape, pixels: pixels[:n*shape.Size()]}
	s.Test = Part{Targets: targets[n:], shape: shape, pixels: pixels[n*shape.Size():]}
	return err
}

// commonShape chooses the scene's size from a sample of the shuffled files:
// their most common size, and colour if any of them has it.
func commonShape(s *Set, files []file) (learner.Shape, error) {
	const sample = 256
	var common image.Point
	counts, channels := map[image.Point]int{}, 1
	for _, f := range files[:min(sample, len(files))] {
		data, err := f.read()
		if err != nil {
			return learner.Shape{}, err
		}
		config, err := frameConfig(data)
		if err != nil {
			return learner.Shape{}, fmt.Errorf("%s: %w: replace or remove it", f.name, err)
		}
		if config.ColorModel != color.GrayModel && config.ColorModel != color.Gray16Model {
			channels = 3
		}
		sides := image.Pt(config.Width, config.Height)
		if counts[sides]++; counts[sides] > counts[common] {
			common = sides
		}
	}
	longest := max(common.X, common.Y, maxSide)
	shape := learner.Shape{Height: max(1, common.Y*maxSide/longest), Width: max(1, common.X*maxSide/longest), Channels: channels}
	if len(counts) > 1 || longest > maxSide {
		s.note("images are scaled to %dx%d", shape.Width, shape.Height)
	}
	return shape, nil
}

// DecodeFrame decodes a PNG or JPEG image of at most [MaxFramePixels].
func DecodeFrame(data []byte) (image.Image, error) {
	if _, err := frameConfig(data); err != nil {
		return nil, err
	}
	frame, _, err := image.Decode(bytes.NewReader(data))
	if err != nil {
		return nil, fmt.Errorf("the image is truncated or damaged (%w)", err)
	}
	return frame, nil
}

func frameConfig(data []byte) (image.Config, error) {
	config, _, err := image.DecodeConfig(bytes.NewReader(data))
	if err != nil {
		return config, fmt.Errorf("not a PNG or JPEG image (%w)", err)
	}
	if pixels := int64(config.Width) * int64(config.Height); pixels == 0 || pixels > MaxFramePixels {
		return config, fmt.Errorf("an image of %dx%d is empty or beyond the limit of %d pixels", config.Width, config.Height, MaxFramePixels)
	}
	return config, nil
}

// Frame returns the one reading that a view has of a whole camera frame. The
// frame is scaled to the scene's image just as training images are, and the
// view's patch is cut from that.
func (s Scene) Frame(v View, frame image.Image) (learner.Readings, error) {
	if s.Image == nil || v.Patch == nil {
		return learner.Readings{}, fmt.Errorf("this node has no patch of an image: send it its columns (%s)", describeColumns(v.Columns))
	}
	whole := make([]uint8, s.Image.Size())
	rasterise(whole, frame, *s.Image)
	r := s.Blank(v)
	r.Pixels = v.Patch.cut(r.Pixels, whole, *s.Image)
	return r, nil
}

// rasterise writes a frame's pixels to dst in the given shape. What is
// transparent becomes black.
func rasterise(dst []uint8, frame image.Image, shape learner.Shape) {
	canvas := image.NewRGBA(image.Rect(0, 0, shape.Width, shape.Height))
	if frame.Bounds().Size() == canvas.Rect.Size() {
		draw.Draw(canvas, canvas.Rect, frame, frame.Bounds().Min, draw.Src)
	} else {
		draw.BiLinear.Scale(canvas, canvas.Rect, frame, frame.Bounds(), draw.Src, nil)
	}
	for i := range shape.Width * shape.Height {
		rgb := canvas.Pix[4*i:][:3]
		if shape.Channels == 1 {
			dst[i], _, _ = color.RGBToYCbCr(rgb[0], rgb[1], rgb[2])
		} else {
			dst[3*i], dst[3*i+1], dst[3*i+2] = rgb[0], rgb[1], rgb[2]
		}
	}
}
