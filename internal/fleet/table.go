package fleet

import (
	"bytes"
	"cmp"
	"fmt"
	"io"
	"maps"
	"slices"
	"strconv"
	"strings"
	"text/tabwriter"
	"time"

	"github.com/gpupulse/gpupulse_exporter/internal/gpu"
	"github.com/gpupulse/gpupulse_exporter/internal/words"
)

// minShownLoss is the least clock lost that a table names.
const minShownLoss = 0.001

// WriteTable writes the report for a terminal.
func (r *Report) WriteTable(w io.Writer) error {
	var out bytes.Buffer
	r.writeAccounts(&out)
	if !r.noClocks {
		r.writeClocks(&out)
	}
	_, err := out.WriteTo(w)
	return err
}

func (r *Report) writeClocks(out *bytes.Buffer) {
	if len(r.Jobs) > 0 {
		r.writeJobs(out)
		if r.byJob() {
			return
		}
		out.WriteString("\nBusy clocks while the job held each GPU.")
	} else {
		fmt.Fprintf(out, "Busy clocks over %s.", r.period(r.Scraped))
	}
	out.WriteString(" A score of 1 is typical; higher is slower.\n")
	for _, m := range r.Models {
		fmt.Fprintf(out, "\n%s: %s\n", modelName(m.Name), m.headline())
		if r.By != "" {
			writeRows(out, groupRows(m.Groups, r.By))
		} else {
			writeRows(out, gpuRows(m.GPUs))
		}
	}
}

// WriteTable writes the advice for a terminal.
func (a *Advice) WriteTable(w io.Writer) error {
	var out bytes.Buffer
	pick := a.Pick
	fmt.Fprintf(&out, "Busy clocks over %s. This is advice: nothing is reserved.\n\n", a.period(a.Scraped))
	fmt.Fprintf(&out, "%s: %s on %s, worst score %.3f, cost %.3f\n",
		modelName(pick.Model), words.Count(len(pick.GPUs), "GPU"), words.Count(len(pick.Instances), "node"), pick.WorstScore, pick.Cost)
	writeRows(&out, gpuRows(pick.GPUs))
	_, err := out.WriteTo(w)
	return err
}

func timeOrEmpty(at time.Time) string {
	if at.IsZero() {
		return ""
	}
	return at.Format(time.RFC3339)
}

func modelName(name string) string { return cmp.Or(gpu.Printable(name), "Unknown model") }

func (m *Model) headline() string {
	if m.Judged == 0 {
		return words.Count(m.Count, "GPU") + ", none judged"
	}
	outliers := words.Count(m.Outliers, "outlier")
	if !slices.ContainsFunc(m.GPUs, func(g *GPU) bool { return g.Fence != nil }) {
		outliers = "too few peers to tell outliers"
	}
	return fmt.Sprintf("%d of %s judged, median %.0f MHz, variation %s, %s",
		m.Judged, words.Count(m.Count, "GPU"), *m.MedianMHz, percent(m.Variation, 1), outliers)
}

func groupRows(groups []*Group, by string) [][]string {
	rows := [][]string{{strings.ToUpper(by), "SCORE", "MHZ", "VARIATION", "MAX °C", "MEAN W", "GPUS", "JUDGED", "OUTLIERS"}}
	for _, g := range groups {
		rows = append(rows, []string{
			g.Value, fixed(g.Score, 3), fixed(g.MedianMHz, 0), percent(g.Variation, 1), fixed(g.Celsius, 0), fixed(g.Watts, 0),
			strconv.Itoa(g.Count), strconv.Itoa(g.Judged), strconv.Itoa(g.Outliers),
		})
	}
	return rows
}

func gpuRows(gpus []*GPU) [][]string {
	rows := [][]string{{"INSTANCE", "GPU", "VERDICT", "ACTION", "SCORE", "AMONG PEERS", "MHZ", "BUSY", "MAX °C", "MEAN W", "CLOCK LOST", "UUID"}}
	for _, g := range gpus {
		rows = append(rows, []string{
			g.nodeName(), g.Index, g.verdictCell(), g.Action, fixed(g.Score, 3), g.amongPeers(), fixed(g.MHz, 0), percent(g.BusyShare, 0),
			fixed(g.Celsius, 0), fixed(g.Watts, 0), losses(g.ClockLost), g.UUID,
		})
	}
	return rows
}

func (p Place) nodeName() string { return qualified(p.Cluster, p.Instance) }

func (p Place) gpuName() string { return p.nodeName() + " GPU " + p.Index }

func (g *GPU) verdictCell() string {
	if !g.usage.Scraped {
		return cmp.Or(g.Verdict, "not scraped")
	}
	return cmp.Or(g.Verdict, "no verdict")
}

func (g *GPU) amongPeers() string {
	text := "ok"
	switch {
	case !g.judged():
		text = "unjudged: " + strings.ReplaceAll(string(g.Unjudged), "_", " ")
	case g.Outlier:
		text = "OUTLIER"
	case g.Fence == nil:
		text = "too few peers"
	}
	if g.Capped {
		text += ", capped"
	}
	if g.LimitLowered {
		text += ", limit lowered"
	}
	if g.HotForPower != nil {
		text += fmt.Sprintf(", hot for its power (+%.0f °C)", *g.HotForPower)
	}
	if !g.Up {
		text += ", DOWN"
	}
	return text
}

// costlyCauses returns the causes that are worth naming, the costliest first.
func costlyCauses(shares map[string]float64) []string {
	causes := slices.DeleteFunc(slices.Sorted(maps.Keys(shares)), func(cause string) bool { return shares[cause] < minShownLoss })
	slices.SortStableFunc(causes, func(a, b string) int { return cmp.Compare(shares[b], shares[a]) })
	return causes
}

func losses(shares map[string]float64) string {
	var parts []string
	for _, cause := range costlyCauses(shares) {
		parts = append(parts, cause+" "+percent(new(shares[cause]), 1))
	}
	if len(parts) == 0 && len(shares) > 0 {
		return "none"
	}
	return strings.Join(parts, ", ")
}

func writeRows(out *bytes.Buffer, rows [][]string) {
	out.WriteByte('\n')
	table := tabwriter.NewWriter(out, 0, 0, 2, ' ', 0)
	for _, row := range rows {
		for i, cell := range row {
			row[i] = cmp.Or(gpu.Printable(cell), "-")
		}
		fmt.Fprintln(table, strings.Join(row, "\t"))
	}
	_ = table.Flush() // a buffer does not fail
}

func fixed(value *float64, places int) string {
	if value == nil {
		return ""
	}
	return strconv.FormatFloat(*value, 'f', places, 64)
}

func percent(share *float64, places int) string {
	if share == nil {
		return ""
	}
	return fixed(new(*share*100), places) + "%"
}
