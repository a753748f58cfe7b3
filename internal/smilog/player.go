package smilog

import (
	"context"
	"errors"
	"fmt"
	"io"
	"time"

	"github.com/gpupulse/gpupulse_exporter/internal/gpu"
	"github.com/gpupulse/gpupulse_exporter/internal/store"
)

// Options configures a Player.
type Options struct {
	// Speed is how many times faster than real time to play. Zero does not wait.
	Speed float64
	// Columns is the list that was given to --query-gpu, for a log without a header.
	Columns string
	// Interval is the time between rows, for a log without timestamps. It is
	// also how long a single snapshot is taken to hold.
	Interval time.Duration
	Groups   []gpu.Group
}

// Player plays one file into a store. It is that store's gpu.Clock: the time is
// that of the latest row played.
type Player struct {
	clock
	options Options
}

// NewPlayer returns a Player at time zero.
func NewPlayer(options Options) *Player { return &Player{options: options} }

// Play streams the file into the store, until it or ctx ends. It returns what
// the user should know about how the file was read.
//
// An input that can seek is read twice if it does not state a maximum clock.
func (p *Player) Play(ctx context.Context, input io.Reader, st *store.Store) ([]string, error) {
	if err := checkColumns(p.options.Columns); err != nil {
		return nil, err
	}
	// A read from a pipe cannot be interrupted, so it must not hold the caller.
	done := make(chan error, 1)
	s := &stage{Player: p, store: st, pacer: pacer{speed: p.options.Speed, beforeWait: st.SetReady}}
	go func() { done <- s.play(ctx, input) }()
	select {
	case <-ctx.Done():
		return nil, nil
	case err := <-done:
		if errors.Is(err, context.Canceled) {
			return nil, nil
		}
		if err != nil {
			return nil, err
		}
	}
	st.SetReady()
	return s.notes, nil
}

// stage is what playing a log and playing a trace have in common.
type stage struct {
	*Player
	store *store.Store
	pacer pacer
	notes []string
}

func (s *stage) play(ctx context.Context, input io.Reader) error {
	highest, err := highestClocks(ctx, input, s.options.Columns)
	if err != nil {
		return err
	}
	r, err := newReader(input, s.options.Columns)
	if err != nil {
		return err
	}
	if r.isTrace() {
		err = newTracePlayback(s, r).play(ctx)
	} else {
		err = (&playback{stage: s, queue: &queue{reader: r}, highest: highest}).play(ctx)
	}
	if r.skipped > 0 {
		s.note(fmt.Sprintf("Skipped %d of %d lines; the first was %v.", r.skipped, r.number, r.firstSkipped))
	}
	if r.ignored > 0 {
		s.note("Only the output of nvidia-smi -q was read, and not the other text in the file.")
	}
	return err
}

func (s *stage) note(text string) {
	s.notes = append(s.notes, gpu.Printable(text))
}

func errTooLate(line int) error {
	return fmt.Errorf("line %d: its time is more than a hundred years after the first row's", line)
}
