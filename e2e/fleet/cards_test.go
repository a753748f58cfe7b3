package fleet_test

import (
	"cmp"
	"fmt"
	"math"
	"strconv"
	"testing"
	"time"

	"github.com/prometheus/common/model"
)

// history is how far back the cards' series go.
const history = 45 * time.Minute

// staleMarker is the NaN with which Prometheus ends a series.
const staleMarker = 0x7ff0000000000002

// card is a simulated GPU as one target serves it. Times are relative to now, and
// zero leaves them open.
type card struct {
	uuid, instance, model, rack string
	index                       int

	mhz, watts, celsius float64
	// cause throttles it for all its busy time, and is charged what it lacks of maxMHz.
	cause string
	// limitLowered makes the power cap a fault.
	limitLowered bool
	serial       string
	// stalledFrom is when its job begins to hang.
	stalledFrom time.Duration
	// idleShare of every scrape interval is idle, and all of it after idleFrom.
	idleShare float64
	idleFrom  time.Duration
	// hasStopped makes the time after idleFrom idle. Otherwise the job waits.
	hasStopped bool
	// memoryShare is the share of its memory in use.
	memoryShare float64

	from, until, restartAt, downFrom time.Duration

	// target has more target labels.
	target model.LabelSet
	// verdictDropped leaves out its verdict, as a relabelling might.
	verdictDropped bool
	// clockFailsFrom stops the counters that need a clock reading.
	clockFailsFrom time.Duration
	// slowIn, if set, is the only time in which it runs at mhz and not at maxMHz.
	slowIn  period
	problem problem
	holders []holder
}

type period struct{ from, until time.Duration }

// problem is a condition, and the verdict that it leads to.
type problem struct {
	verdict, condition, action model.LabelValue
	period
}

// holder is a process on a card, or a pod.
type holder struct {
	slurmJob, podUID model.LabelValue
	// With a namespace, it is a pod that the kubelet has given the card to, and has no process.
	namespace model.LabelValue
	period
}

const maxMHz = 1755

// node returns a card for each clock, named name-0, name-1 and so on.
func node(name, modelName, cause string, mhz ...float64) []card {
	cards := make([]card, len(mhz))
	for i := range cards {
		cards[i] = card{uuid: fmt.Sprintf("%s-%d", name, i), instance: name, model: modelName, index: i, mhz: mhz[i], cause: cause, watts: 250, celsius: 70}
	}
	return cards
}

func storeCards(t *testing.T, cards []card) *storage {
	t.Helper()
	s := newStorage(t, time.Second)
	for _, c := range cards {
		c.store(s)
	}
	s.flush()
	return s
}

// bookCards is storeCards with the mixin's time account.
func bookCards(t *testing.T, cards []card) *storage {
	t.Helper()
	s := storeCards(t, cards)
	s.book()
	return s
}

// series stores a metric for the part of a period in which the card is scraped.
func (c card) series(s *storage, name string, more model.LabelSet, p period, value func(at time.Duration) float64) {
	from, until := max(cmp.Or(c.from, -history), cmp.Or(p.from, -history)), min(cmp.Or(c.until, ahead), cmp.Or(p.until, ahead))
	var samples []model.SamplePair
	for at := from; at <= until; at += scrapeInterval {
		samples = append(samples, model.SamplePair{Timestamp: s.now.Add(at), Value: model.SampleValue(value(at))})
	}
	if until != ahead {
		samples = append(samples, model.SamplePair{Timestamp: s.now.Add(until + scrapeInterval), Value: model.SampleValue(math.Float64frombits(staleMarker))})
	}
	s.add(model.Metric(more.Merge(c.target).Merge(model.LabelSet{
		"__name__": model.LabelValue("gpupulse_" + name), "job": "gpupulse", "instance": model.LabelValue(c.instance),
		"rack": model.LabelValue(c.rack), "gpu": model.LabelValue(strconv.Itoa(c.index)), "uuid": model.LabelValue(c.uuid),
	})), samples)
}

func (c card) gauge(s *storage, name string, more model.LabelSet, p period, value float64) {
	c.series(s, name, more, p, func(time.Duration) float64 { return value })
}

// seconds is the value at a time of a counter that runs during a period.
func (c card) seconds(at time.Duration, p period) float64 {
	start := cmp.Or(c.from, -history)
	if c.restartAt != 0 && at >= c.restartAt {
		start = c.restartAt
	}
	return max(0, min(at, cmp.Or(p.until, at))-max(start, cmp.Or(p.from, start))).Seconds()
}

func (c card) store(s *storage) {
	gauge := func(name string, value float64) { c.gauge(s, name, nil, period{}, value) }
	counter := func(name string, more model.LabelSet, perSecond float64, p period) {
		c.series(s, name, more, period{}, func(at time.Duration) float64 { return perSecond * c.seconds(at, p) })
	}
	alive := period{until: cmp.Or(c.downFrom, 2*ahead)}
	working, busy := period{until: cmp.Or(c.idleFrom, alive.until)}, 1-c.idleShare
	clocked := period{until: cmp.Or(c.clockFailsFrom, working.until)}
	slow := period{c.slowIn.from, cmp.Or(c.slowIn.until, clocked.until)}

	busID := model.LabelValue(fmt.Sprintf("00000000:%02X:00.0", 0x18+0x10*c.index))
	c.gauge(s, "gpu_info", model.LabelSet{"model": model.LabelValue(c.model), "serial": model.LabelValue(c.serial), "pci_bus_id": busID}, period{}, 1)
	c.series(s, "gpu_up", nil, period{}, func(at time.Duration) float64 { return oneIf(at < alive.until) })
	counter("observed_seconds_total", nil, 1, alive)
	counter("busy_seconds_total", nil, busy, working)
	counter("sm_clock_observed_busy_seconds_total", nil, busy, clocked)
	counter("signal_observed_seconds_total", model.LabelSet{"signal": "reasons"}, 1, alive)
	counter("signal_observed_seconds_total", model.LabelSet{"signal": "utilization"}, 1, alive)
	c.series(s, "sm_busy_cycles_total", nil, period{}, func(at time.Duration) float64 {
		return busy * 1e6 * (maxMHz*c.seconds(at, clocked) - (maxMHz-c.mhz)*c.seconds(at, slow))
	})
	for _, cause := range []string{"thermal", "power_brake", "hw_slowdown", "power_cap", "setting", "unexplained"} {
		labels, share := model.LabelSet{"cause": model.LabelValue(cause)}, busy*oneIf(cause == cmp.Or(c.cause, "unexplained"))
		counter("clock_lost_seconds_total", labels, share*(1-c.mhz/maxMHz), slow)
		if cause != "setting" && cause != "unexplained" {
			counter("throttled_busy_seconds_total", labels, share, slow)
		}
	}
	counter("clock_lost_seconds_total", model.LabelSet{"cause": "unknown"}, 0, alive)
	counter("power_window_watts_sum", nil, 1000*c.watts, alive)
	counter("power_window_watts_count", nil, 1000, alive)
	gauge("temperature_celsius", c.celsius)
	gauge("temperature_window_max_celsius", c.celsius)
	gauge("sm_clock_reference_hertz", maxMHz*1e6)
	c.storeAccount(s, alive, working, slow)
	gauge("memory_total_bytes", 16e9)
	gauge("memory_used_bytes", 16e9*c.memoryShare)
	for _, h := range c.holders {
		if h.namespace != "" {
			c.gauge(s, "allocation_info", model.LabelSet{"namespace": h.namespace, "pod": "p"}, h.period, 1)
			continue
		}
		c.gauge(s, "workload_memory_bytes", model.LabelSet{"slurm_job": h.slurmJob, "pod_uid": h.podUID}, h.period, 1e9)
	}
	if !c.verdictDropped {
		c.storeVerdicts(s)
	}
}

// fault returns the condition that its exporter would report while it is slow, if any.
func (c card) fault() model.LabelValue {
	if c.limitLowered {
		return "power_limit_lowered"
	}
	return map[string]model.LabelValue{"thermal": "thermal", "power_brake": "power_brake", "setting": "clock_held"}[c.cause]
}

func (c card) storeAccount(s *storage, alive, working, slow period) {
	busy, slowed := 1-c.idleShare, "slowed_by_design"
	if c.fault() != "" {
		slowed = "slowed_by_fault"
	}
	stall := period{from: cmp.Or(c.stalledFrom, 2*ahead)}
	lost := func(at time.Duration) float64 { return busy * (1 - c.mhz/maxMHz) * c.seconds(at, slow) }
	worked := func(at time.Duration) float64 { return busy*c.seconds(at, working) - lost(at) - c.seconds(at, stall) }
	idle := func(at time.Duration) float64 { return oneIf(c.hasStopped) * c.seconds(at, period{from: c.idleFrom}) }
	for state, seconds := range map[string]func(time.Duration) float64{
		"idle":    idle,
		"working": worked, slowed: lost,
		"stalled": func(at time.Duration) float64 { return c.seconds(at, stall) },
		"waiting": func(at time.Duration) float64 { return c.seconds(at, alive) - busy*c.seconds(at, working) - idle(at) },
		"down":    func(at time.Duration) float64 { return c.seconds(at, period{from: alive.until}) },
	} {
		c.series(s, "time_seconds_total", model.LabelSet{"state": model.LabelValue(state)}, period{}, seconds)
	}
	c.series(s, "tensor_cycles_total", nil, period{}, func(at time.Duration) float64 { return 0.5 * maxMHz * 1e6 * worked(at) })
}

func (c card) storeVerdicts(s *storage) {
	if c.limitLowered {
		c.gauge(s, "condition_info", model.LabelSet{"condition": c.fault(), "severity": "problem"}, period{}, 1)
	}
	var healthy period
	if p := c.problem; p.verdict != "" {
		c.gauge(s, "verdict_info", model.LabelSet{"verdict": p.verdict, "action": p.action}, p.period, 1)
		c.gauge(s, "condition_info", model.LabelSet{"condition": p.condition, "severity": "problem", "action": p.action}, p.period, 1)
		if p.until == 0 {
			return
		}
		healthy.from = p.until + scrapeInterval
	}
	c.gauge(s, "verdict_info", model.LabelSet{"verdict": "healthy", "action": "none"}, healthy, 1)
}

func oneIf(set bool) float64 {
	if set {
		return 1
	}
	return 0
}
