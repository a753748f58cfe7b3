package history

import (
	"testing"
	"time"

	"github.com/gpupulse/gpupulse_exporter/internal/diagnosis"
	"github.com/gpupulse/gpupulse_exporter/internal/gpu"
)

func TestOnlyANewFaultDatesAnXidAnew(t *testing.T) {
	t.Parallel()
	line := gpu.Xid{Code: 48, Route: gpu.ByKernelLog}
	event := gpu.Xid{Code: 48, Route: gpu.ByEvent}
	const first = 10 * time.Second
	for name, c := range map[string]struct {
		one, next    gpu.Xid
		later, moves time.Duration
	}{
		"the event of a line":    {line, event, time.Second, 0},
		"an event of its own":    {line, event, OneFault + time.Second, OneFault + time.Second},
		"a second line":          {line, line, time.Second, time.Second},
		"events without the log": {event, event, time.Second, time.Second},
	} {
		h := New(Options{HoldXids: true})
		h.AddXid(first, c.one)
		h.AddXid(first+c.later, c.next)
		if end := h.incidents.open[diagnosis.XidSerious].End; end != first+c.moves {
			t.Errorf("%s: last raised at %v, want %v", name, end, first+c.moves)
		}
	}
}
