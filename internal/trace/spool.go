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
	// chunkReady wakes the goroutine that writes, and progress wakes those that wait for it.
	chunkReady chan struct{}
	progress   chan struct{}
	closing    chan struct{}

	mu      sync.Mutex
	pending []byte
	// backlog counts the pending bytes, and those that are being written now.
	backlog int
	// err is the first failure. After it, all data is discarded.
	err error
}

func newSpool(out io.Writer) *spool {
	s := &spool{
		chunkReady: make(chan struct{}, 1),
		progress:   make(chan struct{}, 1),
		closing:    make(chan struct{}),
	}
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
		case <-s.chunkReady:
		case <-ticker.C:
		case <-s.closing:
			last = true
		}
		s.mu.Lock()
		// The two buffers change places, so that neither is allocated again.
		batch, s.pending = s.pending, batch[:0]
		s.mu.Unlock()
		for chunk := range slices.Chunk(batch, chunkBytes) {
			_, err := out.Write(chunk)
			if s.recordWrite(len(chunk), err) != nil {
				return
			}
		}
	}
}

// recordWrite takes the outcome of a write, and returns the first error of any write.
func (s *spool) recordWrite(written int, err error) error {
	defer notify(s.progress)
	s.mu.Lock()
	defer s.mu.Unlock()
	s.backlog -= written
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
	s.pending = append(s.pending, data...)
	s.backlog += len(data)
	if len(s.pending) >= chunkBytes {
		notify(s.chunkReady)
	}
}

// backlogIsUnder tells whether fewer than limit bytes wait to be written. After a failure, none do.
func (s *spool) backlogIsUnder(limit int) bool {
	s.mu.Lock()
	defer s.mu.Unlock()
	return s.backlog < limit || s.err != nil
}

func (s *spool) awaitBacklogUnder(limit int) {
	for !s.backlogIsUnder(limit) {
		<-s.progress
	}
}

// close writes what is left.
func (s *spool) close() error {
	close(s.closing)
	s.awaitBacklogUnder(1)
	s.mu.Lock()
	defer s.mu.Unlock()
	return s.err
}
