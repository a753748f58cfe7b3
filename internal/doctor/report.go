package doctor

import (
	"cmp"
	"encoding/json"
	"errors"
	"io"
	"slices"
	"strconv"
	"time"

	"github.com/gpupulse/gpupulse_exporter/aggregate"
	"github.com/gpupulse/gpupulse_exporter/internal/gpu"
	"github.com/gpupulse/gpupulse_exporter/internal/store"
)

// Report is what was found. Times are in seconds, and what was not measured is left out.
// The embedded structs below are there to put their keys into the enclosing JSON object.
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
	// ForbiddenGPUs has the indexes of the GPUs that this process may not use.
	ForbiddenGPUs []string `json:"forbidden_gpus,omitempty"`
}

// trouble is an error and its remedy. Both are empty if nothing failed.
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
	// lacking means that the driver says it does not offer the signal. A signal
	// can also be unsupported because its calls fail or give nonsense.
	lacking bool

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
	// The times between changes need at least two changes. The shortest is nearest to the sensor's refresh period.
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

// Report describes the GPUs of node, which was sampled as serve would sample it.
func (r *Recorder) Report(node store.Node) *Report {
	report := &Report{
		Format: 1, Source: node.Source.Name, simulated: node.Source.Simulated,
		trouble: troubleOf(node.DriverErr), GPUs: []gpuReport{},
	}
	if node.DriverErr == nil && len(node.GPUs) == 0 {
		report.trouble = trouble{
			Error:  "the driver finds no GPU",
			Remedy: "See whether nvidia-smi -L lists any; in a container, set NVIDIA_VISIBLE_DEVICES.",
		}
	}
	for i := range node.GPUs {
		state := &node.GPUs[i]
		report.DriverVersion = cmp.Or(report.DriverVersion, state.DriverVersion)
		report.GPUs = append(report.GPUs, r.reportGPU(state))
	}
	for _, index := range node.Forbidden {
		report.ForbiddenGPUs = append(report.ForbiddenGPUs, strconv.Itoa(index))
	}
	return report
}

func (r *Recorder) reportGPU(state *store.GPUSnapshot) gpuReport {
	r.mu.Lock()
	defer r.mu.Unlock()
	fault := cmp.Or(state.Fault, r.lateFaults[state.Index])
	report := gpuReport{
		GPU: strconv.Itoa(state.Index), UUID: state.UUID, Model: state.Model,
		Up: fault == nil, trouble: troubleOf(fault),
		MaxSMClockMHz: state.MaxSMClockMHz, PowerSource: state.PowerSource,
	}
	if recorded := r.devices[state.UUID]; recorded != nil && report.Up {
		report.Interval = state.Loop.Interval.Seconds()
		recorded.addCalls(&report, state)
	}
	return report
}

// addCalls adds what the device has recorded to the GPU's report.
func (d *device) addCalls(report *gpuReport, state *store.GPUSnapshot) {
	d.mu.Lock()
	defer d.mu.Unlock()
	report.Signals = map[string]signalReport{}
	for signal := range aggregate.PolledSignals() {
		report.Signals[signal.String()] = d.signals[signal].report(signal, state)
	}
	report.Collectors = map[string]collectorReport{}
	for group := range gpu.NumGroups {
		report.Collectors[group.String()] = d.collectors[group].report()
	}
	if d.ring.wasRead {
		report.PowerRing = &ringReport{trouble: troubleOf(d.ring.err), movement: d.ring.values.movement(aggregate.Power)}
	}
}

func (r *signalRecord) report(signal aggregate.Signal, state *store.GPUSnapshot) signalReport {
	report := signalReport{
		Supported: state.Signals[signal].Supported, lacking: errors.Is(r.lastErr, gpu.ErrUnsupported),
		Call: r.call, trouble: troubleOf(r.lastErr),
		Calls: len(r.costs), Failures: r.failures, Implausible: r.implausible,
		movement: r.values.movement(signal),
	}
	if report.Supported {
		report.Resolution = cmp.Or(r.resolution, state.Signals[signal].Resolution).Seconds()
		report.Median = quantile(r.costs, 0.5)
		report.P99 = quantile(r.costs, 0.99)
	}
	return report
}

func (r *collectorRecord) report() collectorReport {
	if !r.wasRead {
		return collectorReport{trouble: trouble{Error: "not read: a slow call has not returned"}}
	}
	return collectorReport{Readings: r.readings, Seconds: r.cost.Seconds(), trouble: troubleOf(r.err)}
}

// movement returns nil for a signal that was not read twice.
func (l *valueLog) movement(signal aggregate.Signal) *movement {
	if len(l.reads) < 2 {
		return nil
	}
	betweenChanges := gaps(l.changes)
	moved := &movement{
		Watched:        (l.reads[len(l.reads)-1] - l.reads[0]).Seconds(),
		ReadEvery:      quantile(gaps(l.reads), 0.5),
		Changes:        len(l.changes),
		MedianChange:   quantile(betweenChanges, 0.5),
		ShortestChange: quantile(betweenChanges, 0),
	}
	if signal != aggregate.Reasons { // a mask has no lowest or highest value
		moved.Min = new(l.lowest)
		moved.Max = new(l.highest)
	}
	return moved
}

func gaps(times []time.Duration) []time.Duration {
	var gaps []time.Duration
	for i := 1; i < len(times); i++ {
		gaps = append(gaps, times[i]-times[i-1])
	}
	return gaps
}

// quantile returns seconds, or 0 if there are no durations. q must be less than 1.
func quantile(durations []time.Duration, q float64) float64 {
	if len(durations) == 0 {
		return 0
	}
	sorted := slices.Sorted(slices.Values(durations))
	return sorted[int(q*float64(len(sorted)))].Seconds()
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
