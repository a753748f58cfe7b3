package doctor

import (
	"cmp"
	"encoding/json"
	"io"
	"slices"
	"strconv"
	"time"

	"github.com/gpupulse/gpupulse_exporter/aggregate"
	"github.com/gpupulse/gpupulse_exporter/internal/gpu"
	"github.com/gpupulse/gpupulse_exporter/internal/store"
)

// Report is what was found. Times are in seconds, and what was not measured is left out.
type Report struct {
	simulated bool

	Format        int    `json:"format"`
	Source        string `json:"source"`
	Library       string `json:"library,omitempty"`
	DriverVersion string `json:"driver_version,omitempty"`
	trouble
	// Interval and Budget are those that were asked for.
	Interval float64     `json:"requested_interval_seconds"`
	Budget   float64     `json:"driver_budget"`
	GPUs     []gpuReport `json:"gpus"`
}

type trouble struct {
	Error  string `json:"error,omitempty"`
	Remedy string `json:"remedy,omitempty"`
}

func troubleOf(err error) trouble {
	if err == nil {
		return trouble{}
	}
	return trouble{Error: gpu.Printable(err.Error()), Remedy: gpu.Remedy(err)}
}

type gpuReport struct {
	GPU   string `json:"gpu"`
	UUID  string `json:"uuid,omitempty"`
	Model string `json:"model,omitempty"`
	Up    bool   `json:"up"`
	trouble
	MaxSMClockMHz float64         `json:"max_sm_clock_mhz,omitempty"`
	PowerSource   gpu.PowerSource `json:"power_source,omitempty"`
	// Interval is what the budget allows.
	Interval   float64                    `json:"interval_seconds,omitempty"`
	Signals    map[string]signalReport    `json:"signals,omitempty"`
	Collectors map[string]collectorReport `json:"collectors,omitempty"`
	PowerRing  *ringReport                `json:"power_ring,omitempty"`
}

type signalReport struct {
	Supported bool   `json:"supported"`
	Call      string `json:"call,omitempty"`
	trouble
	Calls       int     `json:"calls"`
	Failures    int     `json:"failures"`
	Implausible int     `json:"implausible"`
	Median      float64 `json:"median_seconds,omitempty"`
	P99         float64 `json:"p99_seconds,omitempty"`
	// Resolution is as in gpupulse_signal_resolution_seconds.
	Resolution float64 `json:"resolution_seconds,omitempty"`
	*movement
}

// movement is how a value moved while it was watched.
type movement struct {
	Watched   float64 `json:"watched_seconds"`
	ReadEvery float64 `json:"read_every_seconds"`
	Changes   int     `json:"changes"`
	// These need at least two changes. The shortest gap is closest to the sensor's refresh.
	MedianChange   float64  `json:"median_change_seconds,omitempty"`
	ShortestChange float64  `json:"shortest_change_seconds,omitempty"`
	Min            *float64 `json:"min,omitempty"`
	Max            *float64 `json:"max,omitempty"`
}

type collectorReport struct {
	Readings int     `json:"readings"`
	Seconds  float64 `json:"seconds"`
	trouble
}

type ringReport struct {
	trouble
	*movement
}

// Report describes the GPUs of node, which was sampled as serve would.
func (r *Recorder) Report(node store.Node) *Report {
	report := &Report{Format: 1, Source: node.Source.Name, simulated: node.Source.Simulated, trouble: troubleOf(node.DriverErr), GPUs: []gpuReport{}}
	if node.DriverErr == nil && len(node.GPUs) == 0 {
		report.trouble = trouble{"the driver finds no GPU", "See whether nvidia-smi -L lists any; in a container, set NVIDIA_VISIBLE_DEVICES."}
	}
	r.mu.Lock()
	defer r.mu.Unlock()
	for _, state := range node.GPUs {
		report.DriverVersion = cmp.Or(report.DriverVersion, state.DriverVersion)
		g := gpuReport{
			GPU: strconv.Itoa(state.Index), UUID: state.UUID, Model: state.Model, Up: state.Fault == nil, trouble: troubleOf(state.Fault),
			MaxSMClockMHz: state.MaxSMClockMHz, PowerSource: state.PowerSource,
		}
		if d := r.devices[state.UUID]; d != nil && g.Up {
			g.Interval = state.Loop.Interval.Seconds()
			d.describe(&g, &state)
		}
		report.GPUs = append(report.GPUs, g)
	}
	return report
}

func (d *device) describe(g *gpuReport, state *store.State) {
	d.mu.Lock()
	defer d.mu.Unlock()
	g.Signals, g.Collectors = map[string]signalReport{}, map[string]collectorReport{}
	for signal := range aggregate.PolledSignals() {
		record := &d.signals[signal]
		s := signalReport{
			Supported: state.Signals[signal].Supported, Call: record.call, trouble: troubleOf(record.err),
			Calls: len(record.costs), Failures: record.failures, Implausible: record.implausible,
			movement: record.trace.movement(signal != aggregate.Reasons),
		}
		if s.Supported {
			s.Resolution = cmp.Or(record.resolution, state.Signals[signal].Resolution).Seconds()
			s.Median, s.P99 = quantile(record.costs, 0.5), quantile(record.costs, 0.99)
		}
		g.Signals[signal.String()] = s
	}
	for group := range gpu.NumGroups {
		switch record := d.groups[group]; {
		case record.read:
			g.Collectors[group.String()] = collectorReport{record.readings, record.cost.Seconds(), troubleOf(record.err)}
		default:
			g.Collectors[group.String()] = collectorReport{trouble: trouble{Error: "not read: a slow call has not returned"}}
		}
	}
	if d.ring.read {
		g.PowerRing = &ringReport{troubleOf(d.ring.err), d.ring.trace.movement(true)}
	}
}

func (t *trace) movement(numeric bool) *movement {
	if len(t.reads) < 2 {
		return nil
	}
	m := &movement{
		Watched: (t.reads[len(t.reads)-1] - t.reads[0]).Seconds(), ReadEvery: quantile(gaps(t.reads), 0.5),
		Changes: len(t.changes), MedianChange: quantile(gaps(t.changes), 0.5), ShortestChange: quantile(gaps(t.changes), 0),
	}
	if numeric {
		m.Min, m.Max = new(t.low), new(t.high)
	}
	return m
}

func gaps(times []time.Duration) []time.Duration {
	var gaps []time.Duration
	for i := 1; i < len(times); i++ {
		gaps = append(gaps, times[i]-times[i-1])
	}
	return gaps
}

// quantile is in seconds. It is 0 if there are no values.
func quantile(durations []time.Duration, q float64) float64 {
	if len(durations) == 0 {
		return 0
	}
	return slices.Sorted(slices.Values(durations))[int(q*float64(len(durations)))].Seconds()
}

// Usable reports whether the driver works and has a GPU.
func (r *Report) Usable() bool { return r.Error == "" }

// AllUp reports whether every GPU answers.
func (r *Report) AllUp() bool {
	return !slices.ContainsFunc(r.GPUs, func(g gpuReport) bool { return !g.Up })
}

// WriteJSON writes the report for a program.
func (r *Report) WriteJSON(w io.Writer) error {
	encoder := json.NewEncoder(w)
	encoder.SetIndent("", "  ")
	return encoder.Encode(r)
}
