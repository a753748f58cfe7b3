package smilog

import (
	"fmt"
	"slices"
	"strings"

	"github.com/gpupulse/gpupulse_exporter/aggregate"
)

// layout says where in a row each column is.
type layout struct {
	vocabulary *vocabulary
	separator  byte
	// width is the number of cells in a row.
	width int
	// position has the number of each column's cell, counting from 1. It is 0 if the log lacks the column.
	position []int
	// slowColumns are those of the log's columns that a collector reads, and not the sampler.
	slowColumns      []column
	hasReasonColumns bool
}

func (v *vocabulary) newLayout() *layout {
	return &layout{vocabulary: v, position: make([]int, len(v.columns))}
}

// layoutOf reads a header, and ignores the names that it does not know. It returns a layout even if a unit is wrong.
func (v *vocabulary) layoutOf(names []string, separator byte) (l *layout, wrongUnit error) {
	l = v.newLayout()
	l.separator = separator
	l.width = len(names)
	for i, cell := range names {
		name, unit, _ := strings.Cut(strings.ReplaceAll(cell, "(", "["), "[")
		c, known := v.byName[canonical(name)]
		if !known || l.has(c) {
			continue
		}
		l.put(c, i)
		if wrongUnit == nil {
			wrongUnit = v.columns[c].checkUnit(strings.Trim(unit, "])° "))
		}
	}
	return l, wrongUnit
}

// checkUnit accepts a header that names no unit.
func (d *definition) checkUnit(unit string) error {
	if unit == "" || strings.EqualFold(strings.ReplaceAll(unit, " ", ""), d.Unit) {
		return nil
	}
	return fmt.Errorf("%s is in %.20q, where nvidia-smi writes %q", d.Name(), unit, d.Unit)
}

// put takes the index of the column's cell.
func (l *layout) put(c column, index int) {
	l.position[c] = index + 1
	switch {
	case l.vocabulary.isSlow(c):
		l.slowColumns = append(l.slowColumns, c)
	case c.isReason(), c == colPowerViolation, c == colThermalViolation:
		l.hasReasonColumns = true
	}
}

func (l *layout) has(c column) bool { return l.position[c] > 0 }

func (l *layout) endsInCount() bool {
	return slices.ContainsFunc(l.slowColumns, func(c column) bool {
		return l.position[c] == l.width && l.vocabulary.columns[c].isCount()
	})
}

// offers tells whether there is a column for the signal itself.
func (l *layout) offers(signal aggregate.Signal) bool {
	return slices.ContainsFunc(l.vocabulary.sources[signal], l.has)
}

func (l *layout) hasSignal() bool {
	for signal := range aggregate.PolledSignals() {
		if l.offers(signal) {
			return true
		}
	}
	return l.hasReasonColumns
}
