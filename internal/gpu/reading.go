package gpu

import (
	"cmp"
	"math"
	"slices"
	"strings"

	"github.com/gpupulse/gpupulse_exporter/aggregate"
)

// Kind tells how the values of a reading come, and what the store makes of them.
type Kind uint8

// The kinds.
const (
	// Gauge is served for as long as it is fresh.
	Gauge Kind = iota
	// Counter may reset in the driver. The store's total never falls.
	Counter
	// Share is a part, from 0 to 1, of the time in Measure.Over. The store sums it into seconds.
	Share
	// Sampled is a signal. Package aggregate defines its unit and its range.
	Sampled
	// Event has no value. It happens, and is counted.
	Event
)

// Info is a row of the table of readings.
type Info struct {
	Kind Kind
	// Signal is set if the reading is Sampled, and Group if it is not.
	Signal aggregate.Signal
	Group  Group
	// Name is the reading's name in a trace. It never changes.
	Name string
	// Title names the reading in a sentence. A reading that a condition needs must have a
	// title, because the program notices the absence only of readings that have one.
	// Readings with the same title count as failing together.
	Title string

	// NotUnderMIG marks a reading that the driver refuses while MIG is on.
	NotUnderMIG bool

	// Metric lacks the prefix gpupulse_. It is empty if the reading has no metric of its own.
	Metric, Help string
	// Label, if set, splits the reading into a series for each of Values.
	// If there are no Values, the reading has a series for each MIG instance.
	Label  string
	Values []string
	// Deciding, if set, is the only one of Values that a condition needs.
	Deciding string

	// Min and Max are the physical range, in base units. A Max of zero is no limit.
	Min, Max float64
	// MaxRate, if set, is the most that a counter can gain in a second.
	MaxRate float64

	// Columns say where nvidia-smi writes the reading.
	Columns []Column
}

// Column is a value in the output of nvidia-smi.
type Column struct {
	// Names are its names in CSV and dmon, with spaces between them.
	Names string
	// Paths say where it is below a GPU in nvidia-smi -q and -q -x, as in "Clocks/SM".
	// A "|" separates the paths. Case and punctuation do not matter.
	Paths string
	// Unit is as nvidia-smi writes it. BaseUnits converts it.
	Unit string
	// Value says which of Info.Values the column is for.
	Value string
	// Fallback marks a column that is used only where no other column gives that value.
	// If a counter has several such columns, their values are added up.
	Fallback bool
	// InTrace marks the column under which a trace has a Sampled reading.
	InTrace bool

	// A cell is a plain number, unless one of the next four fields is set.

	// Prefix comes before the number, as in "P0".
	Prefix string
	// Yes is the value of a cell that says yes. A cell that says no has the value 0.
	Yes float64
	// Codes are the words that a cell can have. A word's value is its index. A "|" separates words with the same value.
	Codes []string
	// Fine are the words whose value is 0. All other words have the value 1.
	Fine []string

	// Also, if set, is another reading that the column gives where no other column does.
	Also Reading
}

// Name returns the column's first name, or its first path if it has no name.
func (c *Column) Name() string {
	name, _, _ := strings.Cut(c.Names, " ")
	path, _, _ := strings.Cut(c.Paths, "|")
	return cmp.Or(name, path)
}

// Info returns the reading's row, which must not be changed.
func (r Reading) Info() *Info { return &readings[r] }

// Titles returns the titles of the readings, each once, in the order of the table.
func Titles(readings []Reading) (titles []string) {
	for _, reading := range slices.Sorted(slices.Values(readings)) {
		if title := reading.Info().Title; !slices.Contains(titles, title) {
			titles = append(titles, title)
		}
	}
	return titles
}

// Measured tells whether the reading's values come in a Measure.
func (i *Info) Measured() bool { return i.Kind != Sampled && i.Kind != Event }

// Plausible rejects impossible values, which drivers can return with a success code.
func (i *Info) Plausible(value float64) bool {
	return value >= i.Min && value <= cmp.Or(i.Max, math.MaxFloat64) // false for NaN too
}

// BaseUnits returns how many base units one of nvidia-smi's units is.
func BaseUnits(unit string) float64 {
	switch unit {
	case "MiB":
		return 1 << 20
	case "MHz":
		return 1e6
	case "%":
		return 0.01
	case "us":
		return 1e-6
	default:
		return 1
	}
}
