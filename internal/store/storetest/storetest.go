// Package storetest lets the tests of a source see what it has told a store.
package storetest

import (
	"slices"
	"sync"
	"time"

	"github.com/gpupulse/gpupulse_exporter/internal/store"
)

// Outage is a period in which a GPU was down, with its last cause.
type Outage struct {
	Cause      error
	Start, End time.Duration
}

// Outages records every outage of a store's GPUs, however brief. The zero value is ready for use.
type Outages struct {
	mu       sync.Mutex
	journals []*journal
}

// NewJournal is for store.Options.
func (o *Outages) NewJournal(*store.Store) store.Journal {
	o.mu.Lock()
	defer o.mu.Unlock()
	j := &journal{Journal: store.NoJournal(), mu: &o.mu}
	o.journals = append(o.journals, j)
	return j
}

// Of returns the latest few that have ended on that GPU, oldest first.
func (o *Outages) Of(state *store.GPUSnapshot) (ended []Outage) {
	o.mu.Lock()
	defer o.mu.Unlock()
	for _, j := range o.journals {
		if j.index == state.Index && j.uuid == state.UUID {
			ended = slices.Clone(j.ended)
		}
	}
	return ended
}

type journal struct {
	store.Journal
	mu    *sync.Mutex
	index int
	uuid  string
	ended []Outage
	open  Outage
}

func (j *journal) Describe(description store.Description) {
	j.mu.Lock()
	defer j.mu.Unlock()
	j.index = description.Index
	j.uuid = description.UUID
}

func (j *journal) Fault(at time.Duration, err error) {
	const kept = 16
	j.mu.Lock()
	defer j.mu.Unlock()
	switch {
	case err != nil && j.open.Cause == nil:
		j.open = Outage{Cause: err, Start: at}
	case err != nil:
		j.open.Cause = err
	case j.open.Cause != nil:
		j.open.End = at
		j.ended = append(j.ended[max(len(j.ended)-kept, 0):], j.open)
		j.open = Outage{}
	}
}
