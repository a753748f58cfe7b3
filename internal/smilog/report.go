package smilog

import (
	"fmt"
	"slices"
	"strconv"
	"strings"
	"time"

	"github.com/gpupulse/gpupulse_exporter/aggregate"
)

// report builds rows from the values of nvidia-smi -q, in text or XML. Each
// GPU's section becomes one row.
type report struct {
	*lines
	*vocabulary

	// These come once in each report, above its GPUs.
	time    time.Time
	driver  string
	nextGPU int
	// seen has the bus ids in this report. A repeated one begins the next report.
	seen map[string]bool
	// unreachable has the indexes of the GPUs that this report leaves out.
	unreachable map[string]bool

	current *row
}

func newReport(l *lines, v *vocabulary) report {
	return report{lines: l, vocabulary: v, seen: map[string]bool{}, unreachable: map[string]bool{}}
}

// setTime begins a report.
func (r *report) setTime(text string) {
	r.restart()
	var err error
	if r.time, err = time.ParseInLocation("Mon Jan 2 15:04:05 2006", strings.Join(strings.Fields(text), " "), unzoned); err != nil {
		r.Skip(r.number, fmt.Errorf("%.40q is not a time such as %s", text, time.ANSIC))
	}
}

func (r *report) setAttached(text string) {
	if count, err := strconv.Atoi(text); err == nil {
		r.attached = max(r.attached, count)
	}
}

func (r *report) restart() {
	r.nextGPU, r.time = 0, time.Time{}
	clear(r.seen)
	clear(r.unreachable)
}

// beginGPU numbers the GPUs in their order, since a report has no index. A GPU that cannot be reached keeps its number.
func (r *report) beginGPU(busID string) {
	if r.seen[busID] || len(r.seen) > MaxGPUs {
		r.restart()
	}
	r.seen[busID] = true
	for _, message := range r.losses {
		r.unreachable[message.index] = true
	}
	for r.unreachable[strconv.Itoa(r.nextGPU)] {
		r.nextGPU++
	}
	r.current = &row{layout: r.newLayout(), line: r.number, time: r.time}
	r.set(colIndex, strconv.Itoa(r.nextGPU))
	r.set(colBusID, busID)
	r.set(colDriver, r.driver)
	if !r.time.IsZero() {
		r.set(colTimestamp, "")
	}
	r.nextGPU++
}

func (r *report) set(c column, value string) {
	if row := r.current; !row.has(c) {
		row.put(c, len(row.cells))
		row.cells = append(row.cells, value)
	}
}

// add takes a value of the current GPU. A report writes errors without
// brackets, so words in place of a number get them here.
func (r *report) add(path []string, value string) {
	c, known := r.byPath[strings.Join(path, "/")]
	isMask := slices.Contains(r.sources[aggregate.Reasons], c)
	if !known || r.current == nil || value == "" || isMask && stateOf(value) == absent {
		return
	}
	var err error
	if c.isReason() {
		_, err = parseActive(value)
	} else if c >= colMaxClock && !r.isSlow(c) {
		_, err = parseNumber(value, r.columns[c].Unit)
	}
	if err != nil && stateOf(value) == present {
		value = "[" + value + "]"
	}
	r.set(c, value)
}

// endGPU returns the current GPU's row, or nil if there is none.
func (r *report) endGPU() *row {
	ended := r.current
	r.current = nil
	if ended == nil {
		return nil
	}
	if err := ended.parseSignals(); err != nil {
		r.Skip(ended.line, err)
		return nil
	}
	return ended
}
