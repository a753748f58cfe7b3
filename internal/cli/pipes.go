package cli

import (
	"bytes"
	"errors"
	"fmt"
	"io"
	"io/fs"
	"os"
	"slices"
	"syscall"
	"time"
)

const (
	// readerPatience is how long a named pipe may be without a reader, or go unread.
	readerPatience = 5 * time.Second
	// patienceAfterSignal is how long any pipe may go unread once the user has asked to stop.
	patienceAfterSignal = time.Second
	// pipeChunk is how much is written at once. A slow reader has the whole patience for each chunk.
	pipeChunk = 4096
)

// openForWriting is os.OpenFile, but does not wait for ever for a named pipe's reader.
func openForWriting(path string) (*os.File, error) {
	flags := os.O_WRONLY | os.O_CREATE
	if info, err := os.Stat(path); err != nil || info.Mode()&fs.ModeNamedPipe == 0 {
		return os.OpenFile(path, flags, 0o666)
	}
	// A reader that was started at the same time needs a moment.
	deadline := time.Now().Add(readerPatience)
	for time.Now().Before(deadline) {
		file, err := os.OpenFile(path, flags|syscall.O_NONBLOCK, 0o666)
		hasNoReader := errors.Is(err, syscall.ENXIO)
		if !hasNoReader {
			return file, err
		}
		time.Sleep(10 * time.Millisecond)
	}
	return nil, fmt.Errorf("%s is a named pipe, and nothing opened it for reading within %s", path, readerPatience)
}

// pipeWriter gives up on a reader that has stopped reading. Standard output
// supports no deadlines, so each write runs in a goroutine that can be left behind.
type pipeWriter struct {
	out io.Writer
	// patience is zero to wait until a signal comes, as a pager needs.
	patience  time.Duration
	signalled <-chan struct{}
	err       error
}

func (w *pipeWriter) Write(p []byte) (written int, err error) {
	for chunk := range slices.Chunk(p, pipeChunk) {
		if w.err == nil {
			w.err = w.writeChunk(bytes.Clone(chunk))
		}
		if w.err != nil {
			return written, w.err
		}
		written += len(chunk)
	}
	return written, nil
}

func (w *pipeWriter) writeChunk(chunk []byte) error {
	done := make(chan error, 1)
	go func() {
		_, err := w.out.Write(chunk)
		done <- err
	}()
	var timeout <-chan time.Time
	if w.patience > 0 {
		timeout = time.After(w.patience)
	}
	signalled := w.signalled
	for {
		select {
		case err := <-done:
			return err
		case <-signalled:
			signalled = nil
			timeout = time.After(patienceAfterSignal)
		case <-timeout:
			return errors.New("nothing is reading from the pipe, so the output is incomplete")
		}
	}
}
