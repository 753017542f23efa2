package input

import (
	"bufio"
	"bytes"
	"context"
	"errors"
	"io"
	"regexp"
	"time"

	"patchwork/daemon/live/input/frame"
	"patchwork/daemon/live/input/message"
)

// framesPerWindow caps the frames of a stream that are decoded. More would make an
// answer a little fresher, and a small device could not keep up with a fast camera.
const framesPerWindow = 4

// colourCode matches the escapes with which a program colours text for a terminal.
var colourCode = regexp.MustCompile("\x1b\\[[0-9;?]*[A-Za-z]")

// errConsoleEnded is the fault of a stdin that has no more to give.
var errConsoleEnded = errors.New("stdin has ended: start the daemon again with a sensor piped into it")

// setConsole starts or stops the reading of stdin. Nothing can interrupt a read of it,
// so nobody waits for the reader.
func (in *Inputs) setConsole(on bool) {
	switch {
	case !on && in.stopConsole != nil:
		in.stopConsole()
		in.stopConsole = nil
	case on && in.stopConsole == nil:
		ctx, stop := context.WithCancel(in.open)
		in.stopConsole = stop
		console, rehearsal, settle := in.Console, in.rehearsal, in.expect()
		go func() {
			defer settle()
			in.intake.readStream(ctx, console, new(message.Order), func() {})
			if ctx.Err() == nil && !rehearsal {
				in.faults.set("stdin", errConsoleEnded)
			}
		}()
	}
}

// readStream takes lines or frames until the stream ends, and calls working for each.
func (t *intake) readStream(ctx context.Context, stream io.Reader, order *message.Order, working func()) {
	f := t.format.Load()
	var next func() ([]byte, error)
	var pace framePace
	if f.camera() {
		next, pace.window = frame.NewScanner(stream).Next, f.Window
	} else {
		lines := bufio.NewReaderSize(stream, message.MaxLine)
		next = func() ([]byte, error) { return nextLine(lines) }
	}
	// The daemon counts each fault, and a stream takes no reply.
	for ctx.Err() == nil {
		data, err := next()
		switch {
		case errors.Is(err, message.ErrLongLine) || errors.Is(err, frame.ErrJunk):
			_ = t.refuse(ctx, err)
		case err != nil:
			return
		case pace.admits():
			working()
			_ = t.take(ctx, received{Message: message.Message{Body: data, Arrived: time.Now(), Order: order}})
		}
	}
}

// nextLine returns the next line that is not blank.
func nextLine(r *bufio.Reader) ([]byte, error) {
	for {
		line, err := r.ReadSlice('\n')
		if errors.Is(err, bufio.ErrBufferFull) {
			for errors.Is(err, bufio.ErrBufferFull) {
				_, err = r.ReadSlice('\n')
			}
			return nil, message.ErrLongLine
		}
		if len(bytes.TrimSpace(line)) > 0 {
			return colourCode.ReplaceAll(line, nil), nil
		}
		if err != nil {
			return nil, err
		}
	}
}

// framePace thins a stream to framesPerWindow. Its zero value admits everything.
type framePace struct {
	window time.Duration
	last   time.Time
}

func (p *framePace) admits() bool {
	if time.Since(p.last) < p.window/framesPerWindow {
		return false
	}
	p.last = time.Now()
	return true
}
