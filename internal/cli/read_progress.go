package cli

import (
	"fmt"
	"io"
	"sync"
	"time"
)

const (
	// progressAfter keeps a short replay silent.
	progressAfter = time.Second
	progressEvery = 200 * time.Millisecond
	clearLine     = "\r\x1b[K"
)

// readProgress shows on a terminal how far a file has been read.
type readProgress struct {
	terminal io.Writer

	mu sync.Mutex
	// passes counts the readings that reached the end. Some logs are read more than once.
	passes int
	// next is the earliest time at which the line may change.
	next time.Time
	// shown is true while the line is on the terminal, and over once nothing more may be shown.
	shown bool
	over  bool
}

func newReadProgress(terminal io.Writer) *readProgress {
	return &readProgress{terminal: terminal, next: time.Now().Add(progressAfter)}
}

// follow returns a reader of input that shows the progress. size is in bytes, and 0 if it is unknown.
func (p *readProgress) follow(input io.ReadSeeker, size int64) io.ReadSeeker {
	return &followedFile{input: input, size: size, progress: p}
}

func (p *readProgress) show(read, size int64, ended bool) {
	p.mu.Lock()
	defer p.mu.Unlock()
	if ended {
		p.passes++
		return
	}
	if p.over || time.Now().Before(p.next) {
		return
	}
	what := "Reading the log"
	if p.passes > 0 {
		what += " again"
	}
	amount := fmt.Sprintf("%d MB", read/1e6)
	if size > 0 {
		amount = fmt.Sprintf("%d%%", min(100*read/size, 100))
	}
	p.next = time.Now().Add(progressEvery)
	p.shown = true
	_, _ = fmt.Fprintf(p.terminal, "%s%s: %s", clearLine, what, amount)
}

// end clears the line for the report. An interrupted read may still return later, and then shows nothing.
func (p *readProgress) end() {
	p.mu.Lock()
	defer p.mu.Unlock()
	if p.shown {
		_, _ = io.WriteString(p.terminal, clearLine)
	}
	p.shown = false
	p.over = true
}

type followedFile struct {
	input      io.ReadSeeker
	read, size int64
	progress   *readProgress
}

func (f *followedFile) Read(p []byte) (int, error) {
	n, err := f.input.Read(p)
	f.read += int64(n)
	f.progress.show(f.read, f.size, err != nil)
	return n, err
}

func (f *followedFile) Seek(offset int64, whence int) (int64, error) {
	at, err := f.input.Seek(offset, whence)
	f.read = at
	return at, err
}
