// Package storetest lets the tests of a source see what it has told a store, without a diagnosis.
package storetest

import (
	"slices"
	"time"

	"github.com/gpupulse/gpupulse_exporter/internal/gpu"
	"github.com/gpupulse/gpupulse_exporter/internal/store"
)

// Outage is a period in which a GPU was down, with its last cause.
type Outage struct {
	Cause      error
	Start, End time.Duration
}

type watcher struct {
	ended []Outage
	open  Outage
}

// NewWatcher is for store.Options.
func NewWatcher() store.Watcher { return &watcher{} }

// Outages returns the latest few that have ended, oldest first.
func Outages(s *store.State) []Outage { return s.Watcher.(*watcher).ended }

func (*watcher) Stretch(*store.Stretch)              {}
func (*watcher) Xid(time.Duration, gpu.Xid) bool     { return false }
func (w *watcher) Fork(*store.Stretch) store.Watcher { return &watcher{ended: slices.Clone(w.ended)} }

func (w *watcher) Fault(at time.Duration, err error) {
	const kept = 16
	switch {
	case err == nil:
		w.open.End = at
		w.ended, w.open = append(w.ended[max(len(w.ended)-kept, 0):], w.open), Outage{}
	case w.open.Cause == nil:
		w.open = Outage{Cause: err, Start: at}
	default:
		w.open.Cause = err
	}
}
