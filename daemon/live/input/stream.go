package input

import (
	"bufio"
	"bytes"
	"context"
	"encoding/binary"
	"errors"
	"fmt"
	"io"
	"os"
	"os/exec"
	"slices"
	"strings"
	"time"
)

const (
	// framesPerWindow caps the frames of a stream that are decoded, so that a small
	// device keeps up with a fast camera.
	framesPerWindow = 4
	// exitPatience is how long a command has to end once it is asked to.
	exitPatience = time.Second

	pngStart  = "\x89PNG\r\n\x1a\n"
	jpegStart = "\xff\xd8\xff"
)

var (
	errLongLine = fmt.Errorf("a line is longer than %d bytes: end each reading with a newline", MaxLine)
	errNoFrame  = fmt.Errorf("the stream has something other than a whole PNG or JPEG frame of at most %d MB", MaxFrame>>20)
)

func (in *Inputs) readConsole(ctx context.Context) {
	in.readStream(ctx, in.Console, func() {})
	if ctx.Err() == nil {
		in.report("stdin", errors.New("stdin has ended: start the daemon again with a sensor piped into it"))
	}
}

func (in *Inputs) runCommand(ctx context.Context, working func()) error {
	cmd := exec.CommandContext(ctx, in.Command[0], in.Command[1:]...)
	cmd.Dir, cmd.Stderr, cmd.WaitDelay = in.Dir, os.Stderr, exitPatience
	cmd.Env = slices.DeleteFunc(cmd.Environ(), func(v string) bool { return strings.HasPrefix(v, passwordVariable+"=") })
	cmd.Cancel = func() error { return cmd.Process.Signal(os.Interrupt) }
	output, pipe := io.Pipe()
	cmd.Stdout = pipe
	ended := make(chan error, 1)
	go func() {
		ended <- cmd.Run()
		_ = pipe.Close()
	}()
	in.readStream(ctx, output, working)
	_ = output.Close()
	if err := <-ended; err != nil {
		return fmt.Errorf("the command %s failed, and will be run again: %w", in.Command[0], err)
	}
	return nil
}

// readStream delivers lines or frames until the stream ends.
func (in *Inputs) readStream(ctx context.Context, stream io.Reader, working func()) {
	buffered, next := bufio.NewReaderSize(stream, MaxLine), nextLine
	if in.camera() {
		next = nextFrame
	}
	for last := (time.Time{}); ctx.Err() == nil; {
		data, err := next(buffered)
		switch {
		case errors.Is(err, errLongLine) || errors.Is(err, errNoFrame):
			_ = in.Deliver(ctx, Reading{Err: err})
		case err != nil:
			return
		case !in.camera() || time.Since(last) >= in.Window/framesPerWindow:
			last = time.Now()
			working()
			for _, reading := range in.parseMessage(data, "") {
				_ = in.Deliver(ctx, reading) // the daemon counts it, and a stream takes no reply
			}
		}
	}
}

func nextLine(r *bufio.Reader) ([]byte, error) {
	line, err := r.ReadSlice('\n')
	if errors.Is(err, bufio.ErrBufferFull) {
		for errors.Is(err, bufio.ErrBufferFull) {
			_, err = r.ReadSlice('\n')
		}
		return nil, errLongLine
	}
	if len(line) > 0 {
		return line, nil
	}
	return nil, err
}

// nextFrame cuts one image from a stream of them. The decoders cannot, because
// they read ahead.
func nextFrame(r *bufio.Reader) ([]byte, error) {
	for junk := false; ; {
		start, err := r.Peek(len(jpegStart))
		isPNG, isJPEG := string(start) == pngStart[:len(jpegStart)], string(start) == jpegStart
		switch {
		case junk && (isPNG || isJPEG || err != nil):
			return nil, errNoFrame
		case err != nil:
			return nil, err
		case isPNG:
			return (&frame{r: r}).readPNG()
		case isJPEG:
			return (&frame{r: r}).readJPEG()
		}
		junk = junk || len(bytes.TrimSpace(start[:1])) > 0
		_, _ = r.Discard(1) // it has been peeked at
	}
}

// frame is the bytes of one image so far.
type frame struct {
	r    *bufio.Reader
	data bytes.Buffer
	err  error
}

// take adds count bytes to the frame and returns the last few. After a failure
// those are zeros.
func (f *frame) take(count int64, last int) []byte {
	if f.err == nil && count >= 0 && count <= MaxFrame-int64(f.data.Len()) {
		if _, err := io.CopyN(&f.data, f.r, count); err == nil {
			return f.data.Bytes()[f.data.Len()-last:]
		}
	}
	f.err = errNoFrame
	return make([]byte, last)
}

// readPNG walks chunks, each a length, a type, data and a checksum.
func (f *frame) readPNG() ([]byte, error) {
	f.take(int64(len(pngStart)), 0)
	for end := false; !end && f.err == nil; {
		header := f.take(8, 8)
		end = string(header[4:]) == "IEND"
		f.take(int64(binary.BigEndian.Uint32(header))+4, 0)
	}
	return f.data.Bytes(), f.err
}

// readJPEG walks markers. It skips each segment by its length, since a thumbnail
// in one has an end marker of its own.
func (f *frame) readJPEG() ([]byte, error) {
	const mark, firstRestart, start, end = 0xff, 0xd0, 0xd8, 0xd9
	for f.err == nil {
		run, err := f.r.ReadSlice(mark)
		if f.data.Write(run); f.data.Len() > MaxFrame || err != nil && !errors.Is(err, bufio.ErrBufferFull) {
			return nil, errNoFrame
		}
		if err != nil {
			continue
		}
		marker := f.take(1, 1)[0]
		for marker == mark {
			marker = f.take(1, 1)[0]
		}
		switch {
		case marker == end:
			return f.data.Bytes(), nil
		case marker > 1 && (marker < firstRestart || marker > start): // the others have no segment
			f.take(int64(binary.BigEndian.Uint16(f.take(2, 2)))-2, 0)
		}
	}
	return nil, f.err
}
