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
	case d.Fine != nil && isOneOf(cell, d.Fine...):
		return 0, nil
	case d.Fine != nil:
		return 1, nil
	}
	for code, names := range d.Codes {
		word, _, _ := strings.Cut(cell, "(") // as in "Unlicensed (Restricted)"
		for name := range strings.SplitSeq(names, "|") {
			if bare(name) == bare(word) {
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

// readGroups reads the slow columns into groups, whose room it uses again. A cell that failed, or that cannot be
// understood, makes its group incomplete.
func (r *row) readGroups(groups *[gpu.NumGroups]groupReading) {
	for i := range groups {
		groups[i] = groupReading{Telemetry: gpu.Telemetry{Measures: groups[i].Measures[:0]}}
	}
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
			value = math.NaN()
		}
		group.add(slow.key(), value)
	}
	for _, c := range r.slowHere {
		if slow := &r.columns[c]; slow.Also != 0 {
			groups[slow.Also.Info().Group].standIn(slow.key(), gpu.Key{Reading: slow.Also})
		}
	}
}

func (g *groupReading) find(key gpu.Key) int {
	return slices.IndexFunc(g.Measures, func(m gpu.Measure) bool { return m.Key == key })
}

// add joins the columns of one reading. A counter's add up, so with one that failed their sum has failed.
// Of a gauge's, the first that has something to say counts.
func (g *groupReading) add(key gpu.Key, value float64) {
	switch i := g.find(key); {
	case i < 0:
		g.AddLabelled(key.Reading, key.Label, value)
	case key.Reading.Info().Kind == gpu.Counter:
		g.Measures[i].Value += value
	case math.IsNaN(g.Measures[i].Value), g.Measures[i].Value == 0 && value > 0:
		g.Measures[i].Value = value
	}
}

// standIn gives wanted the value of given, if it has none of its own.
func (g *groupReading) standIn(given, wanted gpu.Key) {
	if i := g.find(given); i >= 0 && (g.find(wanted) < 0 || math.IsNaN(g.Measures[g.find(wanted)].Value)) {
		g.add(wanted, g.Measures[i].Value)
	}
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
