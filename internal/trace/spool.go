package trace

import (
	"cmp"
	"io"
	"slices"
	"sync"
	"time"
)

const (
	// chunkBytes is how much is written at once. A smaller amount waits for flushEvery.
	chunkBytes = 32 << 10
	flushEvery = time.Second
)

// spool writes in the background, so that a slow output delays nobody who does
// not ask to wait for it.
type spool struct {
	wake, progress, closing chan struct{}

	mu      sync.Mutex
	pending []byte
	// unwritten also counts the bytes that are being written now.
	unwritten int
	// err is the first failure. After it, all data is discarded.
	err error
}

func newSpool(out io.Writer) *spool {
	s := &spool{wake: make(chan struct{}, 1), progress: make(chan struct{}, 1), closing: make(chan struct{})}
	go s.run(out)
	return s
}

func notify(c chan<- struct{}) {
	select {
	case c <- struct{}{}:
	default:
	}
}

func (s *spool) run(out io.Writer) {
	ticker := time.NewTicker(flushEvery)
	defer ticker.Stop()
	var batch []byte
	for last := false; !last; {
		select {
		case <-s.wake:
		case <-ticker.C:
		case <-s.closing:
			last = true
		}
		s.mu.Lock()
		batch, s.pending = s.pending, batch[:0]
		s.mu.Unlock()
		for chunk := range slices.Chunk(batch, chunkBytes) {
			_, err := out.Write(chunk)
			if s.settle(len(chunk), err) != nil {
				return
			}
		}
	}
}

// settle records that bytes were written, or an error. It returns the first error.
func (s *spool) settle(written int, err error) error {
	defer notify(s.progress)
	s.mu.Lock()
	defer s.mu.Unlock()
	s.unwritten -= written
	s.err = cmp.Or(s.err, err)
	return s.err
}

// add never waits.
func (s *spool) add(data []byte) {
	s.mu.Lock()
	defer s.mu.Unlock()
	if s.err != nil {
		return
	}
	s.pending, s.unwritten = append(s.pending, data...), s.unwritten+len(data)
	if len(s.pending) >= chunkBytes {
		notify(s.wake)
	}
}

// holdsLess tells whether fewer than limit bytes wait to be written.
func (s *spool) holdsLess(limit int) bool {
	s.mu.Lock()
	defer s.mu.Unlock()
	return s.unwritten < limit || s.err != nil
}

// await returns when holdsLess is true.
func (s *spool) await(limit int) {
	for !s.holdsLess(limit) {
		<-s.progress
	}
}

// close writes what is left.
func (s *spool) close() error {
	close(s.closing)
	s.await(1)
	return s.settle(0, nil)
}
