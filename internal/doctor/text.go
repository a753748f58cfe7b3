package doctor

import (
	"cmp"
	"fmt"
	"io"
	"strings"
	"text/tabwriter"

	"github.com/gpupulse/gpupulse_exporter/aggregate"
	"github.com/gpupulse/gpupulse_exporter/internal/gpu"
)

// WriteText writes the report for a terminal.
func (r *Report) WriteText(w io.Writer) error {
	var text strings.Builder
	if r.simulated {
		text.WriteString("Demo: these GPUs are simulated, and nothing here was measured.\n")
	} else {
		fmt.Fprintf(&text, "Library  %s\n", cmp.Or(gpu.Printable(r.Library), "not loaded"))
	}
	fmt.Fprintf(&text, "Driver   %s\n", strings.TrimSpace(r.DriverVersion+" "+r.Error))
	if r.Remedy != "" {
		fmt.Fprintf(&text, "Remedy   %s\n", r.Remedy)
	}
	for _, g := range r.GPUs {
		fmt.Fprintf(&text, "\n%s\n", strings.Join(strings.Fields("GPU "+g.GPU+": "+g.Model+" "+g.UUID), " "))
		if g.Up {
			g.write(&text, r)
		} else {
			fmt.Fprintf(&text, "  Down: %s\n", g.sentence())
		}
	}
	if len(r.GPUs) > 0 {
		text.WriteString("\nResolution is how often the finest source of a signal was seen to refresh. A steady load hides that, so run this\nunder a load that starts and stops.\n")
	}
	_, err := io.WriteString(w, text.String())
	return err
}

func (t trouble) sentence() string { return strings.TrimSpace(t.Error + ". " + t.Remedy) }

func (g *gpuReport) write(text *strings.Builder, r *Report) {
	table := tabwriter.NewWriter(text, 0, 0, 2, ' ', 0)
	fmt.Fprintln(table, "  Signal\tCall\tMedian\tp99\tResolution\tChanges")
	var remarks []string
	for signal := range aggregate.PolledSignals() {
		s := g.Signals[signal.String()]
		if !s.Supported {
			fmt.Fprintf(table, "  %s\tnot available\t-\t-\t-\t-\n", signal)
		} else {
			fmt.Fprintf(table, "  %s\t%s\t%s\t%s\t%s\t%s\n", signal, s.Call, brief(s.Median), brief(s.P99), s.resolution(), s.describe())
		}
		if s.Failures > 0 {
			remarks = append(remarks, fmt.Sprintf("%s: %d of %d calls failed: %s", signal, s.Failures, s.Calls, s.sentence()))
		}
		if s.Implausible > 0 {
			remarks = append(remarks, fmt.Sprintf("%s: %d of %d readings were outside the physical range.", signal, s.Implausible, s.Calls))
		}
	}
	_ = table.Flush() // into a Builder

	if g.PowerSource == gpu.PowerAverage {
		remarks = append(remarks, "Power is the driver's average, over a second on most cards, so brief peaks do not show.")
	}
	if g.MaxSMClockMHz == 0 {
		remarks = append(remarks, "The GPU gives no maximum clock: counting clock lost needs --reference-clock-mhz.")
	}
	if ring := g.PowerRing; ring != nil && ring.movement != nil {
		remarks = append(remarks, fmt.Sprintf("The driver's power ring has an entry every %s; changes: %s.", brief(ring.ReadEvery), ring.describe()))
	}
	var costs []string
	for group := range gpu.NumGroups {
		switch c := g.Collectors[group.String()]; {
		case c.Error != "":
			remarks = append(remarks, fmt.Sprintf("%s: %s", group, c.sentence()))
		case c.Readings == 0:
			costs = append(costs, group.String()+" not available")
		default:
			costs = append(costs, group.String()+" "+brief(c.Seconds))
		}
	}
	if len(costs) > 0 {
		remarks = append(remarks, "Collectors: "+strings.Join(costs, ", ")+".")
	}
	fit := "as asked"
	if g.Interval > r.Interval {
		fit = "not the " + brief(r.Interval) + " asked for"
	}
	remarks = append(remarks, fmt.Sprintf("A driver budget of %g allows a sample every %s, %s.", r.Budget, brief(g.Interval), fit))
	for _, remark := range remarks {
		fmt.Fprintf(text, "  %s\n", remark)
	}
}

func (s signalReport) resolution() string {
	if s.Resolution == 0 {
		return "not seen"
	}
	return brief(s.Resolution)
}

func (m *movement) describe() string {
	switch {
	case m == nil:
		return "-"
	case m.Changes < 2:
		return fmt.Sprintf("%d in %s", m.Changes, brief(m.Watched))
	default:
		return fmt.Sprintf("%d in %s, typically %s apart", m.Changes, brief(m.Watched), brief(m.MedianChange))
	}
}

func brief(seconds float64) string {
	switch {
	case seconds < 999.5e-6:
		return fmt.Sprintf("%.3g µs", seconds*1e6)
	case seconds < 0.9995:
		return fmt.Sprintf("%.3g ms", seconds*1e3)
	default:
		return fmt.Sprintf("%.3g s", seconds)
	}
}
