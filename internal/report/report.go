// Package report gives the diagnosis of a node's GPUs as text, JSON and HTML.
package report

import (
	"cmp"
	"fmt"
	"slices"
	"strings"
	"time"

	"github.com/gpupulse/gpupulse_exporter/aggregate"
	"github.com/gpupulse/gpupulse_exporter/internal/diagnosis"
	"github.com/gpupulse/gpupulse_exporter/internal/gpu"
	"github.com/gpupulse/gpupulse_exporter/internal/store"
	"github.com/gpupulse/gpupulse_exporter/internal/verdict"
	"github.com/gpupulse/gpupulse_exporter/internal/words"
)

// Options says what to report on.
type Options struct {
	// Verdict says how to judge the GPUs.
	Verdict verdict.Options
	// Devices limits the report to these GPUs. They are still compared with the others.
	Devices gpu.Selection
	// ExpectGPUs makes fewer GPUs a problem.
	ExpectGPUs int
	// Price is that of a GPU-hour, or zero.
	Price float64
	// Notes tell how the samples were read.
	Notes []string
	// Ended tells that a log which is being served has been played to its end.
	Ended bool
}

// Report is the judgement of one node.
type Report struct {
	options    Options
	node       store.Node
	start, end time.Duration
	gpus       []*assessment
}

// New judges the node.
func New(node store.Node, options Options) *Report {
	node.Source.Host = gpu.Printable(node.Source.Host)
	if len(node.Forbidden) > 0 {
		options.Notes = append(slices.Clone(options.Notes), "This process has no permission to use "+indexNames(node.Forbidden)+", which the report leaves out.")
	}
	if len(options.Devices) == 0 {
		options.ExpectGPUs = cmp.Or(max(options.ExpectGPUs-node.HandedOver, 0), node.ExpectGPUs)
	}
	r := &Report{options: options, node: node, start: node.Now, end: node.Now}
	r.options.Notes = slices.Concat(options.Notes, node.Notes, r.blindSpots())
	if node.Scope == store.Chosen && len(node.GPUs) > 0 {
		r.end = node.GPUs[0].Span.End
		r.start = r.end
	}
	results := verdict.Of(&r.node, options.Verdict)
	for i := range results {
		if !options.Devices.Includes(node.GPUs[i].Identity) {
			continue
		}
		a := newAssessment(&r.node, results[i], options.Price)
		if a.Loop.Samples > 0 {
			r.start = min(r.start, a.span.Start)
		}
		r.gpus = append(r.gpus, a)
	}
	if node.Scope == store.Chosen && node.Source.Present && node.Span.From < 0 {
		r.reachBeforeRestart()
	}
	return r
}

// isServed tells that the report is of a running exporter, and not of a whole run.
func (r *Report) isServed() bool { return r.node.Scope != store.WholeRun }

// Problem reports whether anything is wrong.
func (r *Report) Problem() bool {
	return slices.ContainsFunc(r.gpus, (*assessment).Problem) || r.absence() != nil
}

// Unreadable reports that no problem was found, but that a GPU could not be read
// well enough to rule one out.
func (r *Report) Unreadable() bool {
	return !r.Problem() && slices.ContainsFunc(r.gpus, (*assessment).Unreadable)
}

// worstFirst orders the GPUs as their conditions are ordered, then by the clock that they lost, and the rest by index.
func (r *Report) worstFirst() []*assessment {
	return slices.SortedStableFunc(slices.Values(r.gpus), func(a, b *assessment) int {
		if !a.Problem() || !b.Problem() {
			return cmp.Or(a.Severity(), diagnosis.Notice).Rank() - cmp.Or(b.Severity(), diagnosis.Notice).Rank()
		}
		return cmp.Or(
			a.Verdict.Rank()-b.Verdict.Rank(),
			a.Action.Rank()-b.Action.Rank(),
			cmp.Compare(b.Figures.WorkLostShare(), a.Figures.WorkLostShare()),
		)
	})
}

// isDriverAProblem tells that the driver is down. No GPU answers then, so whatever
// the user's options allow for no_answer, they allow for the driver too.
func (r *Report) isDriverAProblem() bool {
	if r.node.DriverErr == nil {
		return false
	}
	_, hasGrace := r.options.Verdict.Grace[diagnosis.NoAnswer]
	isIgnored := slices.Contains(r.options.Verdict.Ignore, diagnosis.NoAnswer)
	if hasGrace || isIgnored {
		return len(r.gpus) == 0 || slices.ContainsFunc(r.gpus, (*assessment).Problem)
	}
	return true
}

// absence tells about GPUs that are not there to be judged.
func (r *Report) absence() *Finding {
	switch found, err := len(r.gpus), r.node.DriverErr; {
	case r.isDriverAProblem():
		return &Finding{Seen: gpu.Printable("The driver is down: " + err.Error() + "."), Advice: gpu.Remedy(err)}
	case found < r.options.ExpectGPUs:
		return &Finding{
			Seen:   fmt.Sprintf("Found %d of the %d GPUs expected.", found, r.options.ExpectGPUs),
			Advice: "Compare nvidia-smi -L with lspci, and look for Xid errors in dmesg.",
		}
	default:
		return nil
	}
}

func (r *Report) where(match func(*assessment) bool) []*assessment {
	return slices.DeleteFunc(slices.Clone(r.gpus), func(a *assessment) bool { return !match(a) })
}

func (r *Report) all(match func(*assessment) bool) bool { return len(r.where(match)) == len(r.gpus) }

// conclusive tells whether finding nothing means anything.
func (r *Report) conclusive() bool {
	working := r.where(func(a *assessment) bool { return a.Figures.Loaded() || a.Verdict == diagnosis.Starved })
	return len(working) > 0 && !r.Unreadable() && !slices.ContainsFunc(working, func(a *assessment) bool { return !a.Figures.KnowsCauses() })
}

// slowest returns the GPU under load that is furthest behind another of its model, or nil.
func (r *Report) slowest() *assessment {
	var slowest, fastest *assessment
	working := r.where(func(a *assessment) bool {
		hasBusyClock := a.Figures.Loaded() && a.Figures.MeanClock() > 0
		return a.Verdict != diagnosis.Lost && hasBusyClock && r.options.Verdict.MayCompare(a.GPUSnapshot)
	})
	ratio := func(a, b *assessment) float64 { return a.Figures.MeanClock() / b.Figures.MeanClock() }
	for _, a := range working {
		for _, b := range working {
			if a != b && a.Model == b.Model && (slowest == nil || ratio(a, b) < ratio(slowest, fastest)) {
				slowest, fastest = a, b
			}
		}
	}
	return slowest
}

// power describes the sum of power over the node's GPUs.
func (r *Report) power() *aggregate.NodePowerSummary {
	if r.isServed() {
		return &r.node.Power.Window
	}
	return &r.node.Power.Run
}

// commonModel returns the model of the GPUs, if all that state one have the same.
func (r *Report) commonModel() string {
	model := ""
	for _, a := range r.gpus {
		model = cmp.Or(model, a.Model)
		if a.Model != "" && a.Model != model {
			return ""
		}
	}
	return model
}

// instant is for JSON. It is the zero Time for a log without dates.
func (r *Report) instant(at time.Duration) time.Time {
	if r.node.Origin.IsZero() {
		return time.Time{}
	}
	return r.node.Origin.Add(at).UTC().Truncate(time.Millisecond)
}

// assumedZone names the zone in which a log's times were read, if it has none of its own.
func (r *Report) assumedZone() string {
	if r.node.Origin.IsZero() || r.node.Source.KnowsZone {
		return ""
	}
	return strings.TrimSuffix(r.node.Origin.Add(r.start).Format("MST, -07:00"), ", +00:00")
}

// scope says what was watched, where and when.
func (r *Report) scope() string {
	if len(r.gpus) == 0 {
		return strings.TrimSuffix("No GPU to watch on "+r.node.Source.Host, " on ")
	}
	what, driver := words.Count(len(r.gpus), "GPU"), ""
	if model := r.commonModel(); model != "" {
		what = fmt.Sprintf("%d × %s", len(r.gpus), model)
	}
	for _, a := range r.gpus {
		driver = cmp.Or(driver, a.DriverVersion)
	}
	if r.node.Source.Host != "" {
		what += " on " + r.node.Source.Host
	}
	if driver != "" && !r.node.Source.Simulated {
		what += ", driver " + driver
	}
	if r.end == r.start {
		return what
	}
	what += ", " + textIf(!r.node.Source.Present, "logged ") + "for " + words.Duration(r.end-r.start)
	if start := r.node.TimeText(r.start); start != "" {
		what += " from " + start
		if zone := r.assumedZone(); zone != "" {
			what += " (taken as " + zone + ")"
		}
	}
	return what
}

// warning is what must be read before anything else.
func (r *Report) warning() string {
	switch {
	case r.node.Source.Simulated:
		return "Demo: these GPUs are simulated, and nothing here was measured."
	case r.options.Ended:
		return "The replay has ended. This is the end of the log, and it will not change."
	default:
		return ""
	}
}
