//go:build linux

package e2e

import (
	"bytes"
	"image"
	"image/jpeg"
	"image/png"
	"io"
	"math/rand/v2"
	"net/http"
	"slices"
	"strings"
	"sync"
	"testing"
)

// memoryLimitMB is the most that any input may make a daemon use.
const memoryLimitMB = 128

// heavyFrames returns frames that are padded to the limit in bytes. The first two
// also take about as much memory to decode as a daemon allows, and the last takes more.
func heavyFrames(t *testing.T) (fourK, twelveMegapixels, tooLarge []byte) {
	encode := func(write func(io.Writer) error) []byte {
		var data bytes.Buffer
		if err := write(&data); err != nil {
			t.Fatal(err)
		}
		return append(data.Bytes(), make([]byte, 8<<20-data.Len())...)
	}
	whitePNG := func(width, height int) []byte {
		frame := &image.RGBA{Pix: slices.Repeat([]byte{255}, 4*width*height), Stride: 4 * width}
		frame.Rect = image.Rect(0, 0, width, height)
		encoder := png.Encoder{CompressionLevel: png.BestSpeed}
		return encode(func(w io.Writer) error { return encoder.Encode(w, frame) })
	}
	photo := image.NewYCbCr(image.Rect(0, 0, 4608, 2592), image.YCbCrSubsampleRatio420)
	twelveMegapixels = encode(func(w io.Writer) error { return jpeg.Encode(w, photo, nil) })
	return whitePNG(4096, 2560), twelveMegapixels, whitePNG(4000, 4000)
}

// postAtOnce sends each body on a connection of its own, and counts the replies by status.
func postAtOnce(t *testing.T, address string, bodies ...[]byte) map[int]int {
	var mu sync.Mutex
	var posts sync.WaitGroup
	statuses := map[int]int{}
	for _, body := range bodies {
		posts.Go(func() {
			reply, err := http.Post("http://"+address, "application/octet-stream", bytes.NewReader(body))
			if err != nil {
				t.Error(err)
				return
			}
			_ = reply.Body.Close()
			mu.Lock()
			defer mu.Unlock()
			statuses[reply.StatusCode]++
		})
	}
	posts.Wait()
	return statuses
}

func (m *mesh) expectWithinMemory(after string) {
	m.t.Helper()
	peak := m.cost().peakMB
	m.t.Logf("after %s, the peak is %.0f MB", after, peak)
	if peak > memoryLimitMB {
		m.t.Errorf("that is over %d MB", memoryLimitMB)
	}
}

func TestAFloodOfFramesStaysWithinMemory(t *testing.T) {
	t.Parallel()
	address := freeAddress(t)
	m := newMesh(t, "--camera", "gate", "--image", "96x64x3", "--classes", "a,b", "--input", "http://"+address).start()
	fourK, twelveMegapixels, tooLarge := heavyFrames(t)
	statuses := postAtOnce(t, address, slices.Repeat([][]byte{fourK, twelveMegapixels, tooLarge, tooLarge}, 4)...)
	if statuses[http.StatusNoContent] != 8 || statuses[http.StatusBadRequest] != 8 {
		t.Errorf("the replies were %v, want 8 frames taken and 8 refused", statuses)
	}
	m.expectWithinMemory("16 frames at once")
}

func TestAStreamOfFramesStaysWithinMemory(t *testing.T) {
	t.Parallel()
	noise := image.NewRGBA(image.Rect(0, 0, 4096, 2560))
	// Noise in a quarter of the rows makes a PNG of nearly 8 MB.
	_, _ = rand.NewChaCha8([32]byte{}).Read(noise.Pix[:len(noise.Pix)/4])
	for i := 3; i < len(noise.Pix); i += 4 {
		noise.Pix[i] = 255
	}
	var frame bytes.Buffer
	encoder := png.Encoder{CompressionLevel: png.BestSpeed}
	if err := encoder.Encode(&frame, noise); err != nil {
		t.Fatal(err)
	}
	path := textFile(t, frame.String())
	m := newMesh(t, "--camera", "gate", "--image", "96x64x3", "--classes", "a,b", "--window", "100ms",
		"--input", "command:cat"+strings.Repeat(` "`+path+`"`, 3)).start()
	await(t, "frames of two runs are taken", func() bool { return m.status()[0].Readings > 5 })
	m.expectWithinMemory("a stream of frames")
}

func TestAFloodOfBadTextStaysWithinMemory(t *testing.T) {
	t.Parallel()
	address := freeAddress(t)
	m := newMesh(t, "--node", "hall=temp,light", "--classes", "a,b", "--input", "http://"+address).start()
	fill := func(first, repeated, last string) []byte {
		return []byte(first + strings.Repeat(repeated, (1<<20-len(first+last))/len(repeated)) + last)
	}
	bodies := slices.Repeat([][]byte{
		fill(`{"a":`, "[", ""), fill("[", `{"a":1},`, "{}]"), fill("", strings.Repeat("a=1 ", 16_000)+"\n", ""),
	}, 5)
	statuses := postAtOnce(t, address, append(bodies, fill("", "x\n", ""))...)
	if statuses[http.StatusBadRequest] != 16 {
		t.Errorf("the replies were %v, want 16 refusals", statuses)
	}
	m.expectWithinMemory("16 bad megabytes at once")
}
