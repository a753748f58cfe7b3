package smilog

import (
	"fmt"
	"slices"
	"strconv"
	"strings"
	"time"

	"github.com/gpupulse/gpupulse_exporter/aggregate"
)

// reportRows builds rows from the values of nvidia-smi -q, in text or XML. Each
// GPU's section becomes one row.
type reportRows struct {
	lines      *lines
	vocabulary *vocabulary

	// time and driver come once in each report, above its GPUs.
	time      time.Time
	driver    string
	nextIndex int
	// seen has the bus ids in this report. A repeated one begins the next report.
	seen map[string]bool
	// unreachable has the indexes of the GPUs that this report leaves out.
	unreachable map[string]bool

	// current is nil outside a GPU's section.
	current *row
}

func newReportRows(lines *lines, vocabulary *vocabulary) *reportRows {
	return &reportRows{lines: lines, vocabulary: vocabulary, seen: map[string]bool{}, unreachable: map[string]bool{}}
}

func (r *reportRows) isInGPU() bool { return r.current != nil }

func (r *reportRows) beginReport() {
	r.nextIndex = 0
	r.time = time.Time{}
	clear(r.seen)
	clear(r.unreachable)
}

// beginReportAt takes the report's time, as nvidia-smi writes it.
func (r *reportRows) beginReportAt(text string) {
	r.beginReport()
	var err error
	r.time, err = time.ParseInLocation("Mon Jan 2 15:04:05 2006", strings.Join(strings.Fields(text), " "), unzoned)
	if err != nil {
		r.lines.skipped.add(r.lines.number, fmt.Errorf("%.40q is not a time such as %s", text, time.ANSIC))
	}
}

func (r *reportRows) setAttachedGPUs(text string) {
	if count, err := strconv.Atoi(text); err == nil {
		r.lines.attachedGPUs = max(r.lines.attachedGPUs, count)
	}
}

// beginGPU numbers the GPUs in their order, since a report has no index. A GPU that cannot be reached keeps its number.
func (r *reportRows) beginGPU(busID string) {
	if r.seen[busID] || len(r.seen) > MaxGPUs {
		r.beginReport()
	}
	r.seen[busID] = true
	for _, message := range r.lines.losses {
		r.unreachable[message.index] = true
	}
	for r.unreachable[strconv.Itoa(r.nextIndex)] {
		r.nextIndex++
	}
	r.current = &row{layout: r.vocabulary.newLayout(), line: r.lines.number, time: r.time}
	r.set(colIndex, strconv.Itoa(r.nextIndex))
	r.set(colBusID, busID)
	r.set(colDriver, r.driver)
	if !r.time.IsZero() {
		// The column only marks that the row has a time.
		r.set(colTimestamp, "")
	}
	r.nextIndex++
}

// set keeps the first value of a column.
func (r *reportRows) set(c column, value string) {
	if row := r.current; !row.has(c) {
		row.layout.put(c, len(row.cells))
		row.cells = append(row.cells, value)
	}
}

// columnAt takes the canonical names that lead from a GPU down to a value.
func (r *reportRows) columnAt(path []string) (c column, known bool) {
	c, known = r.vocabulary.byPath[strings.Join(path, "/")]
	return c, known
}

// add takes a value of the current GPU.
func (r *reportRows) add(c column, value string) {
	if !r.isInGPU() || value == "" {
		return
	}
	state := stateOf(value)
	// A mask without a value must not hide that the report has only some of the reasons.
	if state == absent && slices.Contains(r.vocabulary.sources[aggregate.Reasons], c) {
		return
	}
	// A report writes its errors without the brackets by which stateOf knows them.
	if state == present && r.isError(c, value) {
		value = "[" + value + "]"
	}
	r.set(c, value)
}

// isError tells that other words stand in the place of a reason or a number. A slow column is checked when it is read.
func (r *reportRows) isError(c column, value string) bool {
	var err error
	switch {
	case c.isText(), r.vocabulary.isSlow(c):
	case c.isReason():
		_, err = parseActive(value)
	default:
		_, err = parseNumber(value, r.vocabulary.columns[c].Unit)
	}
	return err != nil
}

// endGPU returns the current GPU's row, or nil if there is none.
func (r *reportRows) endGPU() *row {
	ended := r.current
	r.current = nil
	if ended == nil {
		return nil
	}
	if err := ended.parseSignals(); err != nil {
		r.lines.skipped.add(ended.line, err)
		return nil
	}
	return ended
}
