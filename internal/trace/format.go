package trace

import (
	"time"

	"github.com/gpupulse/gpupulse_exporter/aggregate"
)

// format is the version that Writer writes.
const format = 2

// The events of a trace. A row without an event is a sample, and a collector's name is an event too.
const (
	eventStart      = "start"
	eventGPU        = "gpu"
	eventPower      = "power"
	eventFault      = "fault"
	eventRecovered  = "recovered"
	eventXid        = "xid"
	eventXidPoll    = "xid_poll"
	eventDropped    = "dropped"
	eventRemoved    = "removed"
	eventForbidden  = "forbidden"
	eventRunBegins  = "run_begins"
	eventBurn       = "burn"
	eventBurnResult = "burn_result"
	eventNote       = "note"
	eventEnd        = "end"
)

// The keys of a sample's details. A prefix is followed by the name of a signal or a reason.
const (
	intervalKey    = "every"
	collectorsKey  = "every.collector"
	intervalPrefix = "every."
	counterPrefix  = "counter."
)

// carried has the values that a sample's row gives only when they have changed.
type carried struct {
	loopInterval    time.Duration
	collectorPeriod time.Duration
	signalIntervals [aggregate.NumSignals]time.Duration
	counters        aggregate.ThrottleCounters
}
