package fleet

import (
	"cmp"
	"encoding/csv"
	"io"
	"regexp"
	"strconv"

	"github.com/gpupulse/gpupulse_exporter/internal/gpu"
)

// WriteCSV writes a row for each GPU, or if the report is by a job label, for each job.
func (r *Report) WriteCSV(w io.Writer) error {
	if r.byJob() {
		return writeJobsCSV(w, r.Jobs)
	}
	return writeCSV(w, r.Models)
}

// WriteCSV writes a row for each GPU that needs action.
func (p *Problems) WriteCSV(w io.Writer) error { return writeCSV(w, p.narrowed().Models) }

// WriteCSV writes a row for each picked GPU.
func (a *Advice) WriteCSV(w io.Writer) error {
	return writeCSV(w, []*Model{{Name: a.Pick.Model, GPUs: a.Pick.GPUs}})
}

func writeCSV(w io.Writer, models []*Model) error {
	// The columns are fixed, so that a script can count on their places.
	causes := []string{"thermal", "power_brake", "hw_slowdown", "power_cap", "sync_boost", "setting", "other", "unexplained", "unknown"}
	header := []string{
		"model", "instance", "gpu", "uuid", "group", "source", "score", "outlier", "unjudged", "capped", "peers", "fence", "up",
		"busy_mhz", "busy_share", "observed_seconds", "max_temperature_celsius", "mean_power_watts", "power_limit_lowered",
		"model_median_mhz", "model_variation",
	}
	for _, cause := range causes {
		header = append(header, "clock_lost_share_"+cause)
	}
	header = append(header, "verdict", "action", "conditions", "no_verdict", "since", "serial", "pci_bus_id", "cluster", "hot_for_power_celsius")

	rows, text := [][]string{append(header, accountHeader()...)}, spreadsheetText()
	for _, m := range models {
		for _, g := range m.GPUs {
			row := []string{
				text(m.Name), text(g.Instance), text(g.Index), text(g.UUID), text(g.Group), text(string(g.Labels["source"])),
				number(g.Score), strconv.FormatBool(g.Outlier), string(g.Unjudged), strconv.FormatBool(g.Capped),
				strconv.Itoa(g.Peers), number(g.Fence), strconv.FormatBool(g.Up),
				number(g.MHz), number(g.BusyShare), number(&g.ObservedSeconds), number(g.Celsius), number(g.Watts),
				strconv.FormatBool(g.LimitLowered), number(m.MedianMHz), number(m.Variation),
			}
			for _, cause := range causes {
				cell := ""
				if share, known := g.ClockLost[cause]; known {
					cell = number(&share)
				}
				row = append(row, cell)
			}
			row = append(row,
				text(g.Verdict), text(g.Action), text(conditionNames(g.Conditions, " ")), g.NoVerdict, timeOrEmpty(g.Since),
				text(g.Serial), text(g.BusID), text(g.Cluster), number(g.HotForPower))
			rows = append(rows, append(row, g.cells()...))
		}
	}
	return csv.NewWriter(w).WriteAll(rows)
}

func writeJobsCSV(w io.Writer, jobs []*Job) error {
	rows, text := [][]string{append([]string{
		"group", "cluster", "namespace", "count", "gpu_hours", "lost_gpu_hours", "synchronous_lost_gpu_hours",
		"slowest_instance", "slowest_gpu", "slowest_uuid", "slowest_busy_mhz", "slowest_cause",
	}, accountHeader()...)}, spreadsheetText()
	for _, j := range jobs {
		s := cmp.Or(j.Slowest, &Straggler{})
		rows = append(rows, append([]string{
			text(j.Name), text(j.Cluster), text(j.Namespace), strconv.Itoa(j.Count), number(&j.Hours), number(j.LostHours), number(j.SynchronousLostHours),
			text(s.Instance), text(s.Index), text(s.UUID), number(s.MHz), text(s.Cause),
		}, j.cells()...))
	}
	return csv.NewWriter(w).WriteAll(rows)
}

func number(value *float64) string {
	if value == nil {
		return ""
	}
	return strconv.FormatFloat(*value, 'f', -1, 64)
}

// spreadsheetText returns a function that puts an apostrophe before a label
// that a spreadsheet would run as a formula or turn into another value, such as
// 007, 1e3 or 3-12. A small whole number is left as it is.
func spreadsheetText() func(string) string {
	formula := regexp.MustCompile(`(^|;)([\s"]*[=+\-@])`)
	numeric := regexp.MustCompile(`^\s*(\d+[-/:]\d+([-/:]\d+)?|\d*\.?\d+([eE][-+]?\d+|%)?)\s*$`)
	small := regexp.MustCompile(`^(0|[1-9]\d{0,8})$`)
	return func(label string) string {
		label = gpu.Printable(label)
		if numeric.MatchString(label) && !small.MatchString(label) {
			return "'" + label
		}
		// In many locales a semicolon starts a cell.
		return formula.ReplaceAllString(label, "$1'$2")
	}
}
