// Package fleet answers questions about many GPUs from the exporter's series in
// Prometheus: which need action, which are slow, which to give a job, and what
// each job lost. Health is judged by the exporters; this package only reads it.
package fleet

import (
	"cmp"
	"fmt"
	"time"

	"github.com/prometheus/common/model"

	"github.com/gpupulse/gpupulse_exporter/internal/diagnosis"
)

// Survey is what Prometheus knows about a fleet over a range of time.
type Survey struct {
	End   time.Time
	Range time.Duration
	GPUs  []*Usage
	// Jobs is filled in if the request names a job label. GPUs then has only the
	// GPUs of these jobs, and only the time in which the jobs held them.
	Jobs []*JobUsage
	// NoDriver lists the nodes whose exporter runs but cannot use the driver.
	NoDriver []string
	// Silent lists the nodes that cannot be scraped, and of which no GPU is known.
	Silent []string
	// Scraped is the part of the range that has scrapes.
	Scraped Coverage
	// Accounted is the part of the range that has a time account. It needs Request.Account.
	Accounted Coverage
	// NoClocks is true if the range was too long for more than the time account.
	NoClocks bool
	// Warnings say what the survey had to leave out.
	Warnings []string
}

func (s *Survey) leaveOutClocks(gpuHours, most float64) {
	s.NoClocks = true
	s.Warnings = append(s.Warnings, fmt.Sprintf(
		"clocks are left out, because this covers %.0f GPU-hours: for them, narrow --selector or --range to at most %.0f", gpuHours, most))
}

// Usage is one GPU's range, over every target and index that served it.
// A nil pointer is something that the GPU does not report.
type Usage struct {
	// Labels are those of its newest gpupulse_gpu_info.
	Labels  model.LabelSet
	Cluster string
	// NoInfo is true if the GPU has no gpupulse_gpu_info, so its model is not known.
	NoInfo bool

	// Scraped, Up and Health describe the end of the range.
	Scraped, Up bool
	Health      Health
	// Free is true if the GPU is up and has no work. It needs Request.Free.
	Free bool
	// HadProblem is true if the GPU had a problem at any time in the range. It needs Request.Free.
	HadProblem bool
	// LastUp is when the GPU last answered. It needs Request.Since.
	LastUp time.Time

	ObservedSeconds float64
	BusySeconds     *float64
	BusyCycles      *float64
	// CappedSeconds is busy time under the power cap.
	CappedSeconds float64
	// LostSeconds is clock lost, by cause.
	LostSeconds map[string]float64
	// ClockSeconds is the busy time in which the clock was known. It is the
	// denominator of cycles and of clock lost.
	ClockSeconds float64
	// These are the observed time in which the throttle reasons, and the utilisation, were known.
	ReasonsSeconds, UtilizationSeconds *float64

	WattMilliseconds, PowerMilliseconds float64
	// CelsiusSum is the sum of CelsiusCount scraped temperatures.
	CelsiusSum, CelsiusCount float64
	MaxCelsius               *float64
	// Scrapes counts all scrapes. SlowedScrapes counts those in which the exporter reported a problem that lowers the clock.
	Scrapes, SlowedScrapes float64
	LimitLowered           bool

	// StateSeconds is the time account. It and the two tensor figures need Request.Account.
	StateSeconds   map[string]float64
	TensorCycles   *float64
	ReferenceHertz float64
	// PastProblems needs Request.History.
	PastProblems []*PastProblem
}

func newUsage() *Usage {
	return &Usage{LostSeconds: map[string]float64{}, StateSeconds: map[string]float64{}}
}

func (u *Usage) label(name model.LabelName) string { return string(u.Labels[name]) }

func (u *Usage) secondsIn(state diagnosis.State) float64 { return u.StateSeconds[state.String()] }

// node identifies the scrape target. An instance alone does not, because two
// clusters can use the same address.
func (u *Usage) node() model.Fingerprint { return targetOf(model.Metric(u.Labels)) }

// targetOf identifies the scrape target that a series of the exporter came from.
func targetOf(series model.Metric) model.Fingerprint {
	labels := series.Clone()
	ofExporter := []string{model.MetricNameLabel, "gpu", "uuid", "cause", "state", "signal", "verdict", "condition", "severity", "action"}
	for _, name := range append(ofExporter, infoLabels()...) {
		delete(labels, model.LabelName(name))
	}
	return labels.Fingerprint()
}

func byPlace(a, b *Usage) int {
	return cmp.Or(
		cmp.Compare(a.Cluster, b.Cluster),
		cmp.Compare(a.label("instance"), b.label("instance")),
		cmp.Compare(len(a.label("gpu")), len(b.label("gpu"))), // index 2 before 10
		cmp.Compare(a.label("gpu"), b.label("gpu")),
		cmp.Compare(a.label("uuid"), b.label("uuid")),
	)
}

// qualified puts the cluster, if there is one, before a name that is unique only within it.
func qualified(cluster, name string) string {
	if cluster == "" {
		return name
	}
	return cluster + "/" + name
}
