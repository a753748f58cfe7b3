package fleet

import (
	"cmp"
	"encoding/csv"
	"io"
	"regexp"
	"strconv"

	"github.com/gpupulse/gpupulse_exporter/internal/diagnosis"
	"github.com/gpupulse/gpupulse_exporter/internal/gpu"
)

// WriteCSV writes a row for each GPU, or if the report is by a job label, for each job.
func (r *Report) WriteCSV(w io.Writer) error {
	if r.byJob() {
		return writeCSV(w, r.Jobs, jobColumns)
	}
	return writeGPUsCSV(w, r.Models)
}

// WriteCSV writes a row for each GPU that needs action.
func (d *DrainList) WriteCSV(w io.Writer) error { return writeGPUsCSV(w, d.narrowed().Models) }

// WriteCSV writes a row for each picked GPU.
func (a *Advice) WriteCSV(w io.Writer) error {
	return writeGPUsCSV(w, []*Model{{Name: a.Pick.Model, GPUs: a.Pick.GPUs}})
}

// WriteCSV writes a row for each problem of each GPU.
func (h *History) WriteCSV(w io.Writer) error {
	var rows []*problemRow
	for _, offender := range h.Offenders {
		for _, problem := range offender.Problems {
			rows = append(rows, &problemRow{*offender, *problem})
		}
	}
	return writeCSV(w, rows, problemColumns)
}

func writeGPUsCSV(w io.Writer, models []*Model) error {
	var rows []*gpuRow
	for _, model := range models {
		for _, gpu := range model.GPUs {
			rows = append(rows, &gpuRow{*model, *gpu})
		}
	}
	return writeCSV(w, rows, gpuColumns)
}

// column is a column's name, and its cell in one row. Add new columns only at
// the end of a row, because scripts count on their places.
type column struct{ name, cell string }

// textFunc makes a label safe for a spreadsheet.
type textFunc func(label string) string

// writeCSV takes the names from an empty row, so that a file without rows has its header too.
func writeCSV[Row any](w io.Writer, rows []*Row, columnsOf func(*Row, textFunc) []column) error {
	text := spreadsheetText()
	var header []string
	for _, column := range columnsOf(new(Row), text) {
		header = append(header, column.name)
	}
	lines := [][]string{header}
	for _, row := range rows {
		var cells []string
		for _, column := range columnsOf(row, text) {
			cells = append(cells, column.cell)
		}
		lines = append(lines, cells)
	}
	return csv.NewWriter(w).WriteAll(lines)
}

type gpuRow struct {
	model Model
	gpu   GPU
}

func gpuColumns(row *gpuRow, text textFunc) []column {
	gpu := &row.gpu
	columns := []column{
		{"model", text(row.model.Name)},
		{"instance", text(gpu.Instance)},
		{"gpu", text(gpu.Index)},
		{"uuid", text(gpu.UUID)},
		{"group", text(gpu.Group)},
		{"source", text(string(gpu.Labels["source"]))},
		{"score", number(gpu.Score)},
		{"outlier", strconv.FormatBool(gpu.Outlier)},
		{"unjudged", string(gpu.Unjudged)},
		{"capped", strconv.FormatBool(gpu.Capped)},
		{"peers", strconv.Itoa(gpu.Peers)},
		{"fence", number(gpu.Fence)},
		{"up", strconv.FormatBool(gpu.Up)},
		{"busy_mhz", number(gpu.MHz)},
		{"busy_share", number(gpu.BusyShare)},
		{"observed_seconds", number(&gpu.ObservedSeconds)},
		{"max_temperature_celsius", number(gpu.Celsius)},
		{"mean_power_watts", number(gpu.Watts)},
		{"power_limit_lowered", strconv.FormatBool(gpu.LimitLowered)},
		{"model_median_mhz", number(row.model.MedianMHz)},
		{"model_variation", number(row.model.Variation)},
	}
	causes := []string{"thermal", "power_brake", "hw_slowdown", "power_cap", "sync_boost", "setting", "other", "unexplained", "unknown"}
	for _, cause := range causes {
		columns = append(columns, column{"clock_lost_share_" + cause, numberAt(gpu.ClockLost, cause)})
	}
	columns = append(columns, []column{
		{"verdict", text(gpu.Verdict)},
		{"action", text(gpu.Action)},
		{"conditions", text(conditionNames(gpu.Conditions, " "))},
		{"no_verdict", gpu.NoVerdict},
		{"since", timeOrEmpty(gpu.Since)},
		{"serial", text(gpu.Serial)},
		{"pci_bus_id", text(gpu.BusID)},
		{"cluster", text(gpu.Cluster)},
		{"hot_for_power_celsius", number(gpu.HotForPower)},
	}...)
	return append(columns, accountColumns(gpu.Account)...)
}

func jobColumns(job *Job, text textFunc) []column {
	slowest := cmp.Or(job.Slowest, &Straggler{})
	columns := []column{
		{"group", text(job.Name)},
		{"cluster", text(job.Cluster)},
		{"namespace", text(job.Namespace)},
		{"count", strconv.Itoa(job.Count)},
		{"gpu_hours", number(&job.Hours)},
		{"lost_gpu_hours", number(job.LostHours)},
		{"synchronous_lost_gpu_hours", number(job.SynchronousLostHours)},
		{"slowest_instance", text(slowest.Instance)},
		{"slowest_gpu", text(slowest.Index)},
		{"slowest_uuid", text(slowest.UUID)},
		{"slowest_busy_mhz", number(slowest.MHz)},
		{"slowest_cause", text(slowest.Cause)},
	}
	return append(columns, accountColumns(job.Account)...)
}

func accountColumns(account Account) []column {
	var columns []column
	for state := range diagnosis.NumStates {
		columns = append(columns, column{"time_seconds_" + state.String(), numberAt(account.Seconds, state.String())})
	}
	return append(columns, []column{
		{"wasted_seconds", number(account.Wasted)},
		{"cost_wasted", number(account.costWasted())},
		{"tensor_flops_ratio", number(account.TensorShare)},
	}...)
}

type problemRow struct {
	card    Offender
	problem PastProblem
}

func problemColumns(row *problemRow, text textFunc) []column {
	card := &row.card
	problem := &row.problem
	return []column{
		{"serial", text(card.Serial)},
		{"uuid", text(card.UUID)},
		{"model", text(card.Model)},
		{"cluster", text(card.Cluster)},
		{"instance", text(card.Instance)},
		{"gpu", text(card.Index)},
		{"pci_bus_id", text(card.BusID)},
		{"present", strconv.FormatBool(card.Present)},
		{"condition", text(problem.Condition)},
		{"xids", problem.xidCodes()},
		{"times", strconv.Itoa(problem.Times)},
		{"seconds", number(&problem.Seconds)},
		{"first", timeOrEmpty(problem.First)},
		{"last", timeOrEmpty(problem.Last)},
		{"gpu_times", strconv.Itoa(card.Times)},
		{"gpu_lost_seconds", number(&card.Lost)},
		{"gpu_cost", number(card.Cost)},
	}
}

func numberAt(values map[string]float64, key string) string {
	value, isKnown := values[key]
	if !isKnown {
		return ""
	}
	return number(&value)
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
func spreadsheetText() textFunc {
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
