package frame

import (
	"bytes"
	"errors"
	"fmt"
	"image"
	"image/color"
	"image/jpeg"
	"image/png"
	"io"
	"mime/multipart"
	"runtime"
	"slices"
	"strings"
	"testing"

	"patchwork/dataset"
	"patchwork/internal/readings"
)

// camera sees two grey pixels, side by side.
var camera = Camera{
	Scene: dataset.Scene{Image: &readings.Shape{Width: 2, Height: 1, Channels: 1}},
	View:  dataset.View{Patch: &dataset.Patch{Width: 2, Height: 1}},
}

// upsideDown is an EXIF segment whose orientation is 3.
const upsideDown = "\xff\xe1\x00\x22Exif\x00\x00MM\x00\x2a\x00\x00\x00\x08" +
	"\x00\x01\x01\x12\x00\x03\x00\x00\x00\x01\x00\x03\x00\x00\x00\x00\x00\x00"

func encodePNG(frame image.Image) []byte {
	var data bytes.Buffer
	_ = png.Encode(&data, frame)
	return data.Bytes()
}

func encodeJPEG(frame image.Image) []byte {
	var data bytes.Buffer
	_ = jpeg.Encode(&data, frame, &jpeg.Options{Quality: 100})
	return data.Bytes()
}

// halves is black on the left, and of the given shade on the right.
func halves(shade uint8) image.Image {
	frame := image.NewRGBA(image.Rect(0, 0, 32, 16))
	for i := range 32 * 16 {
		frame.Set(i%32, i/32, color.Gray{Y: shade * uint8(i%32/16)})
	}
	return frame
}

// readAll returns what a camera that crops to the right half makes of a stream.
func readAll(stream []byte) (got []string) {
	cropped := camera
	cropped.Crop = &dataset.Patch{X: 16, Width: 16, Height: 16}
	scanner := NewScanner(bytes.NewReader(stream))
	for {
		data, err := scanner.Next()
		switch {
		case errors.Is(err, io.EOF):
			return got
		case err != nil:
			got = append(got, "junk")
		default:
			r, _, err := cropped.Read(data)
			got = append(got, fmt.Sprintf("%d %v", r.Pixels, err))
		}
	}
}

func TestFramesAreCutFromAStreamCroppedAndScaled(t *testing.T) {
	plain := encodeJPEG(halves(120))
	withThumbnail := withSegment(plain, []byte("\xff\xe1\x00\x06\xff\xd8\xff\xd9"))
	got := readAll(slices.Concat(
		encodePNG(halves(200)), withThumbnail, []byte("\nwarming up\n"), encodePNG(halves(50)), plain[:100]))
	want := []string{"[200 200] <nil>", "[120 120] <nil>", "junk", "[50 50] <nil>", "junk"}
	if !slices.Equal(got, want) {
		t.Errorf("got %q, want %q", got, want)
	}
}

func TestAMultipartStreamOfMJPEGFramesWithNoHuffmanTables(t *testing.T) {
	var stream bytes.Buffer
	parts := multipart.NewWriter(&stream)
	for _, shade := range []uint8{60, 180} {
		whole := encodeJPEG(halves(shade))
		bare := bytes.Replace(whole, huffmanTables(whole), nil, 1)
		if _, err := jpeg.Decode(bytes.NewReader(bare)); err == nil {
			t.Fatal("the frame still has its tables")
		}
		part, _ := parts.CreatePart(map[string][]string{"Content-Type": {"image/jpeg"}})
		_, _ = part.Write(bare)
	}
	_ = parts.Close()
	if got, want := readAll(stream.Bytes()), []string{"[60 60] <nil>", "[180 180] <nil>"}; !slices.Equal(got, want) {
		t.Errorf("got %q, want %q", got, want)
	}
}

func TestAFrameIsTurnedBeforeItIsCropped(t *testing.T) {
	got := readAll(withSegment(encodeJPEG(halves(120)), []byte(upsideDown)))
	if want := []string{"[0 0] <nil>"}; !slices.Equal(got, want) {
		t.Errorf("got %q, want %q", got, want)
	}
}

// The limit is worth only as much as the estimate, which depends on the decoders.
func TestDecodingTakesNoMoreThanItsEstimate(t *testing.T) {
	const slack = 512 << 10 // the decoders' own tables and buffers
	size := image.Rect(0, 0, 1024, 768)
	opaque := image.NewYCbCr(size, image.YCbCrSubsampleRatio420)
	for name, data := range map[string][]byte{
		"grey PNG":        encodePNG(image.NewGray(size)),
		"colour PNG":      encodePNG(opaque),
		"transparent PNG": encodePNG(image.NewNRGBA(size)),
		"16-bit PNG":      encodePNG(image.NewNRGBA64(size)),
		"palette PNG":     encodePNG(image.NewPaletted(size, color.Palette{color.Transparent})),
		"JPEG":            encodeJPEG(opaque),
		"turned JPEG":     withSegment(encodeJPEG(opaque), []byte(upsideDown)),
	} {
		cost, err := camera.cost(data)
		var before, after runtime.MemStats
		runtime.ReadMemStats(&before)
		_, _, readErr := camera.decode(data)
		runtime.ReadMemStats(&after)
		if used := float64(after.TotalAlloc - before.TotalAlloc); err != nil || readErr != nil || used > cost+slack {
			t.Errorf("%s took %.0f bytes against an estimate of %.0f (%v, %v)", name, used, cost, err, readErr)
		}
	}
}

func TestAFrameIsRefusedByItsHeader(t *testing.T) {
	// declare rewrites the kind and the size in the header of a small JPEG.
	declare := func(marker byte, width, height int) []byte {
		data := slices.Clone(tinyJPEG())
		at := bytes.Index(data, []byte{markerPrefix, markerBaseline})
		data[at+1] = marker
		copy(data[at+5:], []byte{byte(height >> 8), byte(height), byte(width >> 8), byte(width)})
		return data
	}
	if _, err := camera.cost(declare(markerBaseline, 4608, 2592)); err != nil {
		t.Errorf("12 megapixels were refused: %v", err)
	}
	for name, data := range map[string][]byte{
		"large":       declare(markerBaseline, 8000, 6000),
		"progressive": declare(markerProgressive, 4608, 2592),
		"turned":      withSegment(declare(markerBaseline, 4608, 2592), []byte(upsideDown)),
		"thin":        declare(markerBaseline, 1, 60_000),
	} {
		if _, _, err := camera.Read(data); err == nil || !strings.Contains(err.Error(), "send smaller frames") {
			t.Errorf("a %s frame gave %v", name, err)
		}
	}
}

func FuzzScanner(f *testing.F) {
	f.Add(encodePNG(halves(1)))
	f.Add(encodeJPEG(halves(1)))
	f.Fuzz(func(t *testing.T, stream []byte) {
		scanner := NewScanner(bytes.NewReader(stream))
		for range len(stream) + 1 {
			data, err := scanner.Next()
			if errors.Is(err, io.EOF) {
				return
			}
			if !bytes.Contains(stream, data) {
				t.Fatal("a frame is not from the stream")
			}
			_, _ = camera.cost(data) // it must not panic
		}
		t.Error("the stream never ends")
	})
}
