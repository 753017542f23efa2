package dataset

import (
	"fmt"
	"image"
	"image/color"
	"maps"
	"path"
	"slices"

	"patchwork/learner"
)

// maxSide is the longest side of a scene made of photographs. Larger ones are
// scaled down: more pixels cost time, and dense encoders gain nothing from them.
const maxSide = 128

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
			return fmt.Errorf("%s is of class %q, which has no training images: add some, or remove that folder",
				f.name, classOf(f))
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
	if int64(len(files))*int64(shape.Size()) > maxBytes {
		return tooLarge(fmt.Sprintf("a set of %d images of %s", len(files), describeShape(shape)))
	}
	targets, pixels := make([]float32, len(files)), make([]uint8, len(files)*shape.Size())
	err = each(len(files), func(i int) error {
		frame, err := readPicture(files[i], DecodeFrame)
		if err != nil {
			return err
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
	const (
		headers = 256 // files whose header is read: more would catch a rarer colour picture
		decoded = 15  // files that are decoded to see which way up they are, which is slow
	)
	var common image.Point
	bySize, channels := map[image.Point][]file{}, 1
	for _, f := range files[:min(headers, len(files))] {
		config, err := readPicture(f, frameConfig)
		if err != nil {
			return learner.Shape{}, err
		}
		if config.ColorModel != color.GrayModel && config.ColorModel != color.Gray16Model {
			channels = 3
		}
		size := image.Pt(config.Width, config.Height)
		bySize[size] = append(bySize[size], f)
		if len(bySize[size]) > len(bySize[common]) {
			common = size
		}
	}
	sample, turned := bySize[common][:min(decoded, len(bySize[common]))], 0
	for _, f := range sample {
		frame, err := readPicture(f, DecodeFrame)
		if err != nil {
			return learner.Shape{}, err
		}
		if frame.Bounds().Size() != common {
			turned++
		}
	}
	if 2*turned > len(sample) {
		common = image.Pt(common.Y, common.X)
	}
	longest := max(common.X, common.Y, maxSide)
	scaled := common.Mul(maxSide).Div(longest)
	shape := learner.Shape{Height: max(1, scaled.Y), Width: max(1, scaled.X), Channels: channels}
	if len(bySize) > 1 || longest > maxSide {
		s.note("images are scaled to %dx%d", shape.Width, shape.Height)
	}
	return shape, nil
}

// readPicture reads a file and decodes it, or its header.
func readPicture[T any](f file, decode func([]byte) (T, error)) (picture T, err error) {
	data, err := f.read()
	if err != nil {
		return picture, err
	}
	picture, err = decode(data)
	if err != nil {
		return picture, fmt.Errorf("%s: %w: replace or remove it", f.name, err)
	}
	return picture, nil
}
