package smilog

import (
	"fmt"
	"math"
	"slices"
	"strings"
	"time"

	"github.com/gpupulse/gpupulse_exporter/internal/gpu"
)

// parse returns a cell of a slow reading in base units.
func (d *definition) parse(cell string) (float64, error) {
	switch {
	case d.Yes != 0 && isOneOf(cell, "Yes", "Enabled", "True", "1"):
		return d.Yes, nil
	case d.Yes != 0 && isOneOf(cell, "No", "Disabled", "False", "0"):
		return 0, nil
	case d.Yes != 0:
		return 0, fmt.Errorf("%.40q is neither Yes nor No", cell)
	}
	for code, names := range d.Codes {
		for name := range strings.SplitSeq(names, "|") {
			if bare(name) == bare(cell) {
				return float64(code), nil
			}
		}
	}
	if length := len(d.Prefix); len(cell) > length && strings.EqualFold(cell[:length], d.Prefix) {
		cell = cell[length:]
	}
	value, err := parseNumber(cell, d.Unit)
	return value * gpu.BaseUnits(d.Unit), err
}

func (d *definition) key() gpu.Key { return gpu.Key{Reading: d.reading, Label: d.Value} }

// groupReading is what a row says about one group.
type groupReading struct {
	gpu.Telemetry
	err error
}

// groups reads the slow columns. A cell that failed, or that cannot be
// understood, makes its group incomplete.
func (r *row) groups() (groups [gpu.NumGroups]groupReading) {
	for _, c := range r.slowHere {
		slow, cell := &r.columns[c], r.cell(c)
		state, group := stateOf(cell), &groups[slow.reading.Info().Group]
		if state == absent || r.superseded(slow) {
			continue
		}
		value, err := slow.parse(cell)
		if state == failed || err != nil {
			if group.err == nil {
				group.err = fmt.Errorf("%s is %.40q", r.columns[c].Name(), cell)
			}
			// The store takes NaN to mean that the GPU has the reading, and that reading it failed.
			group.AddLabelled(slow.reading, slow.Value, math.NaN())
			continue
		}
		switch i := slices.IndexFunc(group.Measures, func(m gpu.Measure) bool { return m.Key == slow.key() && !math.IsNaN(m.Value) }); {
		case i < 0:
			group.AddLabelled(slow.reading, slow.Value, value)
		case slow.reading.Info().Kind == gpu.Counter:
			group.Measures[i].Value += value
		case group.Measures[i].Value == 0:
			group.Measures[i].Value = value
		}
	}
	return groups
}

func (r *row) superseded(slow *definition) bool {
	return slow.Fallback && slices.ContainsFunc(r.slowHere, func(c column) bool {
		other := &r.columns[c]
		return other.key() == slow.key() && !other.Fallback && stateOf(r.cell(c)) == present
	})
}

// recordEvery keeps slow readings fresh while they do not change.
const recordEvery = time.Second

// slowCellsDiffer tells whether a slow reading changed between two rows.
func slowCellsDiffer(a, b *row) bool {
	return a.layout != b.layout || slices.ContainsFunc(a.slowHere, func(c column) bool { return a.cell(c) != b.cell(c) })
}
