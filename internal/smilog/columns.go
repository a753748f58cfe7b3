package smilog

import (
	"strings"
	"unicode"

	"github.com/gpupulse/gpupulse_exporter/aggregate"
	"github.com/gpupulse/gpupulse_exporter/internal/gpu"
)

// column is a value of a log that the exporter uses.
type column uint8

const (
	colTimestamp column = iota
	colDate             // dmon's, beside its time
	colUUID
	colBusID
	colIndex
	colSerial
	colBus
	colName
	colDriver

	// The columns above hold text, which isText relies on.
	colMaxClock
	colMaxGraphicsClock

	colPowerViolation   // dmon's
	colThermalViolation // dmon's

	// A trace has these beside nvidia-smi's columns.
	colFormat
	colReference
	colNextReading // format 1
	colEvent       // format 2
	colDetails     // format 2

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
	for reason := range aggregate.NumReasons {
		columns[reasonColumn(reason)] = describeReason(reason)
	}
	return columns
}

func describeReason(reason aggregate.Reason) gpu.Column {
	const section = "Clocks Event Reasons/"
	// The last two are found both under HW Slowdown and beside it.
	pathsInText := [aggregate.NumReasons]string{
		aggregate.ReasonIdle:               "Idle",
		aggregate.ReasonApplicationsClocks: "Applications Clocks Setting",
		aggregate.ReasonSWPowerCap:         "SW Power Cap",
		aggregate.ReasonHWSlowdown:         "HW Slowdown",
		aggregate.ReasonSyncBoost:          "Sync Boost",
		aggregate.ReasonSWThermal:          "SW Thermal Slowdown",
		aggregate.ReasonDisplayClocks:      "Display Clock Setting",
		aggregate.ReasonBoardLimit:         "Board Limit",
		aggregate.ReasonReliability:        "Reliability",
		aggregate.ReasonHWThermal:          "HW Slowdown/HW Thermal Slowdown|" + section + "HW Thermal Slowdown",
		aggregate.ReasonHWPowerBrake:       "HW Slowdown/HW Power Brake Slowdown|" + section + "HW Power Brake Slowdown",
	}
	pathInXML := "clocks_event_reason_" + reason.String()
	return gpu.Column{
		Names: "clocks_event_reasons." + reason.String(),
		Paths: section + pathsInText[reason] + "|" + section + pathInXML,
	}
}

func reasonColumn(reason aggregate.Reason) column { return colFirstReason + column(reason) }

func (c column) isText() bool { return c < colMaxClock }

func (c column) isReason() bool { return c >= colFirstReason && c < colFirstReading }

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

// isSlow tells that a collector reads the column's value on a live GPU, and not the sampler.
func (v *vocabulary) isSlow(c column) bool {
	return c >= colFirstReading && v.columns[c].reading.Info().Measured()
}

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
