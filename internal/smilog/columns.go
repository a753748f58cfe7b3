// Package smilog reads what nvidia-smi writes, and plays it into a store.
package smilog

import (
	"fmt"
	"slices"
	"strings"
	"unicode"

	"github.com/gpupulse/gpupulse_exporter/aggregate"
	"github.com/gpupulse/gpupulse_exporter/internal/gpu"
)

// column is a value in a log that is used.
type column uint8

const (
	colTimestamp column = iota
	colDate             // dmon's, beside its time
	// What tells GPUs apart. Two GPUs can share the last two.
	colUUID
	colBusID
	colIndex
	colSerial
	colBus

	colName
	colDriver
	colMaxClock
	colMaxGraphicsClock

	colPowerViolation // dmon's
	colThermalViolation

	// What --save adds to nvidia-smi's columns.
	colFormat
	colReference
	colNextReading // format 1
	colEvent       // format 2, like the next
	colDetails

	colFirstReason // one for each aggregate.Reason
	// colFirstReading and all after it come from the table of readings.
	colFirstReading = colFirstReason + column(aggregate.NumReasons)
)

func fixedColumns() [colFirstReading]gpu.Column {
	columns := [colFirstReading]gpu.Column{
		colTimestamp:        {Names: "timestamp time"},
		colDate:             {Names: "date"},
		colUUID:             {Names: "uuid gpu_uuid", Paths: "GPU UUID|uuid"},
		colBusID:            {Names: "pci.bus_id gpu_bus_id"},
		colIndex:            {Names: "index gpu"},
		colSerial:           {Names: "serial gpu_serial", Paths: "Serial Number|serial"},
		colBus:              {Names: "pci.bus"},
		colName:             {Names: "name gpu_name", Paths: "Product Name"},
		colDriver:           {Names: "driver_version"},
		colMaxClock:         {Names: "clocks.max.sm", Paths: "Max Clocks/SM|max_clocks/sm_clock", Unit: "MHz"},
		colMaxGraphicsClock: {Names: "clocks.max.graphics clocks.max.gr", Paths: "Max Clocks/Graphics|max_clocks/graphics_clock", Unit: "MHz"},
		colPowerViolation:   {Names: "pviol", Unit: "%"},
		colThermalViolation: {Names: "tviol"},
		colFormat:           {Names: "gpupulse.format"},
		colReference:        {Names: "gpupulse.reference", Unit: "MHz"},
		colNextReading:      {Names: "gpupulse.next_reading", Unit: "ms"},
		colEvent:            {Names: "gpupulse.event"},
		colDetails:          {Names: "gpupulse.details"},
	}
	const section = "Clocks Event Reasons/"
	inReport := [aggregate.NumReasons]string{
		aggregate.ReasonIdle: "Idle", aggregate.ReasonApplicationsClocks: "Applications Clocks Setting", aggregate.ReasonSWPowerCap: "SW Power Cap",
		aggregate.ReasonHWSlowdown: "HW Slowdown", aggregate.ReasonSyncBoost: "Sync Boost", aggregate.ReasonSWThermal: "SW Thermal Slowdown",
		aggregate.ReasonHWThermal:     "HW Slowdown/HW Thermal Slowdown|" + section + "HW Thermal Slowdown",
		aggregate.ReasonHWPowerBrake:  "HW Slowdown/HW Power Brake Slowdown|" + section + "HW Power Brake Slowdown",
		aggregate.ReasonDisplayClocks: "Display Clock Setting", aggregate.ReasonBoardLimit: "Board Limit", aggregate.ReasonReliability: "Reliability",
	}
	for reason := range aggregate.NumReasons {
		columns[colFirstReason+column(reason)] = gpu.Column{
			Names: "clocks_event_reasons." + reason.String(), Paths: section + inReport[reason] + "|" + section + "clocks_event_reason_" + reason.String(),
		}
	}
	return columns
}

// definition describes a column.
type definition struct {
	gpu.Column
	// reading is set from colFirstReading on.
	reading gpu.Reading
}

// vocabulary knows every column by each of its names, and by its paths in a report.
type vocabulary struct {
	columns        []definition
	byName, byPath map[string]column
	// sources has the columns that can give each signal, best first.
	sources [aggregate.NumSignals][]column
}

func newVocabulary() *vocabulary {
	v := &vocabulary{byName: map[string]column{}, byPath: map[string]column{}}
	for _, fixed := range fixedColumns() {
		v.define(definition{Column: fixed})
	}
	for reading := range gpu.NumReadings {
		info := reading.Info()
		for _, described := range info.Columns {
			c := v.define(definition{described, reading})
			if info.Kind == gpu.Sampled {
				v.sources[info.Signal] = append(v.sources[info.Signal], c)
			}
		}
	}
	return v
}

func (v *vocabulary) define(d definition) column {
	c := column(len(v.columns))
	v.columns = append(v.columns, d)
	for name := range strings.FieldsSeq(d.Names) {
		v.byName[canonical(name)] = c
	}
	for path := range strings.FieldsFuncSeq(d.Paths, func(r rune) bool { return r == '|' }) {
		steps := strings.Split(path, "/")
		for i := range steps {
			steps[i] = canonical(steps[i])
		}
		v.byPath[strings.Join(steps, "/")] = c
	}
	return c
}

func (v *vocabulary) isSlow(c column) bool {
	return c >= colFirstReading && v.columns[c].reading.Info().Measured()
}

func (c column) isReason() bool { return c >= colFirstReason && c < colFirstReading }

// canonical gives a name in a form that is the same in all driver versions.
func canonical(name string) string {
	return strings.ReplaceAll(bare(name), "clocksthrottle", "clocksevent")
}

// bare drops a name's case and punctuation, which people and tools often change.
func bare(name string) string {
	return strings.Map(func(r rune) rune {
		if unicode.IsLetter(r) || unicode.IsDigit(r) {
			return unicode.ToLower(r)
		}
		return -1
	}, name)
}

// layout says where in a row each column is.
type layout struct {
	*vocabulary
	// separator is 0 for dmon, which has spaces between its cells.
	separator byte
	width     int
	place     []int // counting from 1, and 0 if the log lacks it
	// slowHere lists the slow columns that the log has.
	slowHere         []column
	hasReasonColumns bool
}

func (v *vocabulary) newLayout() *layout {
	return &layout{vocabulary: v, place: make([]int, len(v.columns))}
}

// layoutOf reads a header. It returns nil if the cells name no column. With the error for a wrong unit, it returns the layout too.
func (v *vocabulary) layoutOf(cells []string, separator byte) (*layout, error) {
	l := v.newLayout()
	l.separator, l.width = separator, len(cells)
	known := false
	var wrongUnit error
	for i, cell := range cells {
		name, unit, _ := strings.Cut(strings.ReplaceAll(cell, "(", "["), "[")
		c, ok := v.byName[canonical(name)]
		if !ok || l.has(c) {
			continue
		}
		unit = strings.Trim(unit, "])° ")
		if wrongUnit == nil && unit != "" && !strings.EqualFold(strings.ReplaceAll(unit, " ", ""), v.columns[c].Unit) {
			wrongUnit = fmt.Errorf("%s is in %.20q, where nvidia-smi writes %q", v.columns[c].Name(), unit, v.columns[c].Unit)
		}
		l.put(c, i)
		known = true
	}
	if !known {
		return nil, nil
	}
	return l, wrongUnit
}

func (l *layout) put(c column, cell int) {
	l.place[c] = cell + 1
	switch {
	case l.isSlow(c):
		l.slowHere = append(l.slowHere, c)
	case c.isReason(), c == colPowerViolation, c == colThermalViolation:
		l.hasReasonColumns = true
	}
}

func (l *layout) has(c column) bool { return l.place[c] > 0 }

// offers tells whether there is a column for the signal itself.
func (l *layout) offers(signal aggregate.Signal) bool {
	return slices.ContainsFunc(l.sources[signal], l.has)
}

func (l *layout) hasSignal() bool {
	return l.hasReasonColumns || slices.ContainsFunc(slices.Collect(aggregate.PolledSignals()), l.offers)
}
