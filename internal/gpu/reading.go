package gpu

import (
	"cmp"
	"math"
	"slices"
	"strings"
	"time"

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
	// Share is from 0 to 1, of the time in Measure.Over. The store sums it into seconds.
	Share
	// Sampled is a signal of package aggregate, which has its unit and its range.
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
	// Title names the reading in a sentence. Only a reading that has one can be
	// needed by a condition, because only then is its absence noticed.
	// Readings with the same title count as failing together.
	Title string

	// NotUnderMIG marks a reading that the driver refuses while MIG is on.
	NotUnderMIG bool

	// Metric has no prefix, and is empty if the reading has no metric of its own.
	Metric, Help string
	// Label splits the reading into a series for each of Values, or without
	// those, for each MIG instance.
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
	// Paths lead from a GPU down to it in nvidia-smi -q and -q -x, with bars
	// between them. Case and punctuation do not matter.
	Paths string
	// Unit is as nvidia-smi writes it. BaseUnits converts it.
	Unit string
	// Value is the one of Info.Values that the column has.
	Value string
	// Fallback marks a column that is used only where no other gives that value.
	// The counters in such columns add up.
	Fallback bool
	// InTrace marks the column under which a trace has a Sampled reading.
	InTrace bool

	// A cell has a number, which may follow a Prefix. Or it has Yes, which means
	// that number, or No. Or it has one of the Codes, which means its index.
	Prefix string
	Yes    float64
	Codes  []string
	// Or it has one of Fine, which means 0, or other words, which mean 1.
	Fine []string
	// Also, if set, is another reading that the column gives where no other column does.
	Also Reading
}

// Name returns the first of the column's names, or else of its paths.
func (c *Column) Name() string {
	name, _, _ := strings.Cut(c.Names, " ")
	path, _, _ := strings.Cut(c.Paths, "|")
	return cmp.Or(name, path)
}

// Info returns the reading's row, which must not be changed.
func (r Reading) Info() *Info { return &readings[r] }

// Titles returns those of the readings, each once, in the order of the table.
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

// Group is a set of slow readings that one --collector flag switches on.
type Group uint8

// The groups, in the order of reading: Activity needs the layout from MIG.
const (
	GroupDevice Group = iota
	GroupHealth
	GroupLinks
	GroupMIG
	GroupActivity
	GroupWorkloads
	NumGroups
)

// AllGroups returns every group, in the order of reading.
func AllGroups() (groups []Group) {
	for group := range NumGroups {
		groups = append(groups, group)
	}
	return groups
}

func (g Group) String() string {
	return [NumGroups]string{"device", "health", "links", "mig", "activity", "workloads"}[g]
}

// Period is how often the group is read.
func (g Group) Period() time.Duration {
	switch g {
	case GroupActivity:
		return time.Second
	case GroupWorkloads:
		// Reading the process list takes milliseconds, and holds a lock that the job needs too.
		return 15 * time.Second
	default:
		return 5 * time.Second
	}
}
