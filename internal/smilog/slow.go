package smilog

import (
	"fmt"
	"math"
	"slices"
	"strings"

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
	case d.Fine != nil && isOneOf(cell, d.Fine...):
		return 0, nil
	case d.Fine != nil:
		return 1, nil
	}
	for code, names := range d.Codes {
		// A remark can follow the word, as in "Unlicensed (Restricted)".
		word, _, _ := strings.Cut(cell, "(")
		for name := range strings.SplitSeq(names, "|") {
			if bare(name) == bare(word) {
				return float64(code), nil
			}
		}
	}
	if length := len(d.Prefix); len(cell) > length && strings.EqualFold(cell[:length], d.Prefix) {
		cell = cell[length:]
	}
	parse := parseNumber
	if d.isCount() || d.Unit == "MiB" || d.Unit == "MHz" {
		parse = parseWholeNumber
	}
	value, err := parse(cell, d.Unit)
	return value * gpu.BaseUnits(d.Unit), err
}

// isCount tells that the column counts events, such as ECC errors.
func (d *definition) isCount() bool { return d.Unit == "" && d.reading.Info().Kind == gpu.Counter }

func (d *definition) key() gpu.Key { return gpu.Key{Reading: d.reading, Label: d.Value} }

// groupReading is what a row says about one group.
type groupReading struct {
	telemetry gpu.Telemetry
	err       error
}

// readGroups reads the slow columns into groups, whose memory it uses again. A cell that failed, or that cannot be
// understood, makes its group incomplete.
func (r *row) readGroups(groups *[gpu.NumGroups]groupReading) {
	for i := range groups {
		groups[i] = groupReading{telemetry: gpu.Telemetry{Measures: groups[i].telemetry.Measures[:0]}}
	}
	for _, c := range r.layout.slowColumns {
		slow := r.definition(c)
		cell := r.cell(c)
		state := stateOf(cell)
		if state == absent || r.hasBetterColumn(slow) {
			continue
		}
		group := &groups[slow.reading.Info().Group]
		value, err := slow.parse(cell)
		if state == failed || err != nil {
			if group.err == nil {
				group.err = fmt.Errorf("%s is %.40q", slow.Name(), cell)
			}
			// The store takes NaN to mean that the GPU has the reading, and that reading it failed.
			value = math.NaN()
		}
		group.add(slow.key(), value)
	}
	for _, c := range r.layout.slowColumns {
		if slow := r.definition(c); slow.Also != 0 {
			groups[slow.Also.Info().Group].copyIfMissing(slow.key(), gpu.Key{Reading: slow.Also})
		}
	}
}

// find returns nil if the group has no measure with that key.
func (g *groupReading) find(key gpu.Key) *gpu.Measure {
	for i := range g.telemetry.Measures {
		if measure := &g.telemetry.Measures[i]; measure.Key == key {
			return measure
		}
	}
	return nil
}

// add joins the columns of one reading. The columns of a counter add up, so if one has failed, the sum has failed.
// For a gauge, the first column counts, but a value replaces a failure, and a value above zero replaces a zero.
func (g *groupReading) add(key gpu.Key, value float64) {
	switch earlier := g.find(key); {
	case earlier == nil:
		g.telemetry.AddLabelled(key.Reading, key.Label, value)
	case key.Reading.Info().Kind == gpu.Counter:
		earlier.Value += value
	case math.IsNaN(earlier.Value), earlier.Value == 0 && value > 0:
		earlier.Value = value
	}
}

// copyIfMissing gives one reading the value of another, if it has none of its own.
func (g *groupReading) copyIfMissing(from, to gpu.Key) {
	if own := g.find(to); own != nil && !math.IsNaN(own.Value) {
		return
	}
	if given := g.find(from); given != nil {
		g.add(to, given.Value)
	}
}

// hasBetterColumn tells that a column is only a fallback for another, which has a value.
func (r *row) hasBetterColumn(slow *definition) bool {
	if !slow.Fallback {
		return false
	}
	return slices.ContainsFunc(r.layout.slowColumns, func(c column) bool {
		other := r.definition(c)
		return other.key() == slow.key() && !other.Fallback && stateOf(r.cell(c)) == present
	})
}

// slowCellsDiffer tells whether a slow reading changed between two rows.
func slowCellsDiffer(a, b *row) bool {
	differs := func(c column) bool { return a.cell(c) != b.cell(c) }
	return a.layout != b.layout || slices.ContainsFunc(a.layout.slowColumns, differs)
}
