package doctor

import (
	"cmp"
	"fmt"
	"io"
	"slices"
	"strings"
	"text/tabwriter"

	"github.com/gpupulse/gpupulse_exporter/aggregate"
	"github.com/gpupulse/gpupulse_exporter/internal/gpu"
)

const resolutionNote = `
Resolution is how often the driver was seen to have a new value. A steady load hides that, so run this
under a load that starts and stops.
`

// WriteText writes the report for a terminal.
func (r *Report) WriteText(w io.Writer) error {
	var text strings.Builder
	r.writeDriver(&text)
	for i := range r.GPUs {
		r.writeGPU(&text, &r.GPUs[i])
	}
	for _, index := range r.ForbiddenGPUs {
		fmt.Fprintf(&text, "\nGPU %s:\n  Left out: this process has no permission to use it.\n", index)
	}
	if slices.ContainsFunc(r.GPUs, func(g gpuReport) bool { return g.Up }) {
		text.WriteString(resolutionNote)
	}
	_, err := io.WriteString(w, text.String())
	return err
}

func (r *Report) writeDriver(text *strings.Builder) {
	if r.simulated {
		text.WriteString("Demo: these GPUs are simulated, and nothing here was measured.\n")
	} else {
		fmt.Fprintf(text, "Library  %s\n", cmp.Or(gpu.Printable(r.Library), "not loaded"))
	}
	fmt.Fprintf(text, "Driver   %s\n", strings.TrimSpace(r.DriverVersion+" "+r.Error))
	if r.Remedy != "" {
		fmt.Fprintf(text, "Remedy   %s\n", r.Remedy)
	}
}

func (r *Report) writeGPU(text *strings.Builder, g *gpuReport) {
	// A GPU that has never answered has no model and no UUID.
	heading := strings.Fields("GPU " + g.GPU + ": " + g.Model + " " + g.UUID)
	fmt.Fprintf(text, "\n%s\n", strings.Join(heading, " "))
	if !g.Up {
		fmt.Fprintf(text, "  Down: %s\n", g.sentence())
		return
	}
	g.writeSignals(text)
	remarks := slices.Concat(g.signalRemarks(), g.sourceRemarks(), g.collectorRemarks())
	for _, remark := range append(remarks, r.budgetRemark(g)) {
		fmt.Fprintf(text, "  %s\n", remark)
	}
}

func (g *gpuReport) writeSignals(text *strings.Builder) {
	table := tabwriter.NewWriter(text, 0, 0, 2, ' ', 0)
	fmt.Fprintln(table, "  Signal\tCall\tMedian\tp99\tResolution\tChanges")
	for signal := range aggregate.PolledSignals() {
		fmt.Fprintf(table, "  %s\t%s\n", signal, strings.Join(g.Signals[signal.String()].cells(), "\t"))
	}
	_ = table.Flush() // writing to a Builder cannot fail
}

// cells returns the signal's row of the table, without its name.
func (s signalReport) cells() []string {
	switch {
	case s.Supported:
		resolution := "not seen"
		if s.Resolution > 0 {
			resolution = shortTime(s.Resolution)
		}
		return []string{s.Call, shortTime(s.Median), shortTime(s.P99), resolution, s.changesText()}
	case s.lacking:
		return []string{"not available", "-", "-", "-", "-"}
	default:
		return []string{"no valid reading", "-", "-", "-", "-"}
	}
}

func (g *gpuReport) signalRemarks() (remarks []string) {
	for signal := range aggregate.PolledSignals() {
		s := g.Signals[signal.String()]
		if s.lacking {
			remarks = append(remarks, fmt.Sprintf("%s: %s", signal, s.sentence()))
		} else if s.Failures > 0 {
			remarks = append(remarks, fmt.Sprintf("%s: %d of %d calls failed: %s", signal, s.Failures, s.Calls, s.sentence()))
		}
		if s.Implausible > 0 {
			remarks = append(remarks, fmt.Sprintf("%s: %d of %d readings were outside the physical range.", signal, s.Implausible, s.Calls))
		}
	}
	return remarks
}

// sourceRemarks says how good the sources of power and of the reference clock are.
func (g *gpuReport) sourceRemarks() (remarks []string) {
	if g.PowerSource == gpu.PowerAverage {
		remarks = append(remarks, "Power is the driver's average, over a second on most cards, so brief peaks do not show.")
	}
	if g.MaxSMClockMHz == 0 {
		remarks = append(remarks, "The GPU gives no maximum clock: counting clock lost needs --reference-clock-mhz.")
	}
	switch ring := g.PowerRing; {
	case ring == nil:
		// The run ended before the ring was read.
	case ring.Error != "":
		remarks = append(remarks, "power ring: "+ring.sentence())
	case ring.movement != nil:
		remarks = append(remarks, fmt.Sprintf("The driver's power ring has an entry every %s; changes: %s.", shortTime(ring.ReadEvery), ring.changesText()))
	}
	return remarks
}

// collectorRemarks has a remark for each collector that failed, and one for the costs of all the others.
func (g *gpuReport) collectorRemarks() (remarks []string) {
	var costs []string
	for group := range gpu.NumGroups {
		switch collector := g.Collectors[group.String()]; {
		case collector.Error != "":
			remarks = append(remarks, fmt.Sprintf("%s: %s", group, collector.sentence()))
		case collector.Readings == 0:
			costs = append(costs, group.String()+" not available")
		default:
			costs = append(costs, group.String()+" "+shortTime(collector.Seconds))
		}
	}
	if len(costs) > 0 {
		remarks = append(remarks, "Collectors: "+strings.Join(costs, ", ")+".")
	}
	return remarks
}

func (r *Report) budgetRemark(g *gpuReport) string {
	comparison := "as asked"
	if g.Interval > r.Interval {
		comparison = "not the " + shortTime(r.Interval) + " asked for"
	}
	return fmt.Sprintf("A driver budget of %g allows a sample every %s, %s.", r.Budget, shortTime(g.Interval), comparison)
}

func (t trouble) sentence() string { return strings.TrimSpace(t.Error + ". " + t.Remedy) }

func (m *movement) changesText() string {
	switch {
	case m == nil:
		return "-"
	case m.Changes < 2:
		return fmt.Sprintf("%d in %s", m.Changes, shortTime(m.Watched))
	default:
		return fmt.Sprintf("%d in %s, typically %s apart", m.Changes, shortTime(m.Watched), shortTime(m.MedianChange))
	}
}

// shortTime gives three digits. A value that would round to 1000 takes the next unit.
func shortTime(seconds float64) string {
	switch {
	case seconds < 999.5e-6:
		return fmt.Sprintf("%.3g µs", seconds*1e6)
	case seconds < 999.5e-3:
		return fmt.Sprintf("%.3g ms", seconds*1e3)
	default:
		return fmt.Sprintf("%.3g s", seconds)
	}
}
