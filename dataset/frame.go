package dataset

import (
	"bytes"
	"fmt"
	"image"
	"image/color"

	"github.com/disintegration/imaging"
	"golang.org/x/image/draw"

	"patchwork/learner"
)

// maxFramePixels caps the size that a PNG or JPEG file may declare.
const maxFramePixels = 1 << 25

// DecodeFrame decodes a PNG or JPEG image as a viewer shows it: turned as its EXIF
// orientation says, and white where it is transparent. An image of more than
// 33 megapixels is refused before it is decoded.
func DecodeFrame(data []byte) (image.Image, error) {
	if _, err := frameConfig(data); err != nil {
		return nil, err
	}
	frame, err := imaging.Decode(bytes.NewReader(data), imaging.AutoOrientation(true))
	if err != nil {
		return nil, fmt.Errorf("the image is truncated or damaged (%w)", err)
	}
	if known, ok := frame.(interface{ Opaque() bool }); ok && known.Opaque() {
		return frame, nil
	}
	paper := image.NewRGBA(frame.Bounds())
	draw.Draw(paper, paper.Rect, image.White, image.Point{}, draw.Src)
	draw.Draw(paper, paper.Rect, frame, paper.Rect.Min, draw.Over)
	return paper, nil
}

// frameConfig returns an image's colour model and its size as stored.
func frameConfig(data []byte) (image.Config, error) {
	config, format, err := image.DecodeConfig(bytes.NewReader(data))
	pixels := int64(config.Width) * int64(config.Height)
	switch {
	case err != nil:
		return config, fmt.Errorf("not a PNG or JPEG image (%w)", err)
	case format != "png" && format != "jpeg":
		return config, fmt.Errorf("not a PNG or JPEG image, but %s", format)
	case pixels == 0 || pixels > maxFramePixels:
		return config, fmt.Errorf("an image of %dx%d is empty or beyond the limit of %d pixels",
			config.Width, config.Height, maxFramePixels)
	}
	return config, nil
}

// Frame returns the one reading that a view has of a whole camera frame. The
// frame is scaled to the scene's image just as training images are, and the
// view's patch is cut from that.
func (s Scene) Frame(v View, frame image.Image) (learner.Readings, error) {
	if s.Image == nil || v.Patch == nil {
		return learner.Readings{}, fmt.Errorf("this node has no patch of an image: send it its columns (%s)",
			describeColumns(v.Columns))
	}
	whole := make([]uint8, s.Image.Size())
	rasterise(whole, frame, *s.Image)
	r := s.Blank(v)
	r.Pixels = v.Patch.cut(r.Pixels, whole, *s.Image)
	return r, nil
}

// rasterise writes a frame's pixels to dst in the given shape.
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
