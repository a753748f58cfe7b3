package smilog

import (
	"fmt"
	"slices"
	"strconv"
	"strings"
	"time"

	"github.com/gpupulse/gpupulse_exporter/aggregate"
)

// row is what a log says about one GPU at one time.
type row struct {
	*layout
	line  int
	cells []string
	time  time.Time // zero if the log has no timestamps

	readings [aggregate.NumSignals]aggregate.Reading
	states   [aggregate.NumSignals]cellState
	// power is the column that the power reading is from.
	power column
	// placeInPoll stands for the index in a log that has none.
	placeInPoll string
	// lossesAbove are the messages between the previous row and this one.
	lossesAbove []loss
}

func (r *row) cell(c column) string {
	if !r.has(c) {
		return ""
	}
	return r.cells[r.place[c]-1]
}

// text returns a cell if it has a value, without the quote that keeps a
// spreadsheet from running it.
func (r *row) text(c column) string {
	if cell := r.cell(c); stateOf(cell) == present {
		return strings.TrimPrefix(cell, "'")
	}
	return ""
}

// number returns the first of the columns that holds a number, or else 0.
func (r *row) number(columns ...column) float64 {
	for _, c := range columns {
		if cell := r.text(c); cell != "" {
			if value, err := parseNumber(cell, r.columns[c].Unit); err == nil {
				return value
			}
		}
	}
	return 0
}

func (r *row) parseSignals() error {
	for signal := range aggregate.NumSignals {
		if err := r.parseSignal(signal); err != nil {
			return err
		}
	}
	if r.states[aggregate.Reasons] == absent && r.hasReasonColumns {
		if err := r.parseReasonColumns(); err != nil {
			return err
		}
	}
	return r.parseNextReading()
}

// parseSignal reads the signal from the first of its columns that the card supports.
func (r *row) parseSignal(signal aggregate.Signal) (err error) {
	for _, c := range r.sources[signal] {
		if !r.has(c) {
			continue
		}
		cell, reading := r.cell(c), &r.readings[signal]
		r.states[signal] = stateOf(cell)
		switch {
		case r.states[signal] == absent:
			continue
		case r.states[signal] == failed:
		case signal == aggregate.Reasons:
			reading.Mask, err = parseMask(cell)
		default:
			reading.Value, err = parseNumber(cell, r.columns[c].Unit)
		}
		if signal == aggregate.Power {
			r.power = c
		}
		if err != nil {
			return fmt.Errorf("%s: %w", r.columns[c].Name(), err)
		}
		break
	}
	return nil
}

// parseReasonColumns builds the mask from a column for each reason. If one of
// them failed, the mask has failed: that reason may have been active.
func (r *row) parseReasonColumns() error {
	state := &r.states[aggregate.Reasons]
	read := func(c column, reason aggregate.Reason, parse func(string) (bool, error)) error {
		cell := r.cell(c)
		*state = max(*state, stateOf(cell))
		if stateOf(cell) != present {
			return nil
		}
		active, err := parse(cell)
		if err != nil {
			return fmt.Errorf("%s: %w", r.columns[c].Name(), err)
		}
		if active {
			r.readings[aggregate.Reasons].Mask |= reason.Mask()
		}
		return nil
	}
	for reason := range aggregate.NumReasons {
		if err := read(colFirstReason+column(reason), reason, parseActive); err != nil {
			return err
		}
	}
	if err := read(colPowerViolation, aggregate.ReasonSWPowerCap, parseViolation); err != nil {
		return err
	}
	return read(colThermalViolation, aggregate.ReasonSWThermal, parseViolation)
}

// partialReasons tells whether the clock could be low for a common reason that
// the row has no value for.
func (r *row) partialReasons() bool {
	has := func(reason aggregate.Reason) bool { return stateOf(r.cell(colFirstReason+column(reason))) != absent }
	common := has(aggregate.ReasonSWPowerCap) && has(aggregate.ReasonSWThermal) && has(aggregate.ReasonHWSlowdown)
	return !r.offers(aggregate.Reasons) && !common
}

// parseNextReading reads the column by which a trace of format 1 tells fresh
// readings from repeated ones.
func (r *row) parseNextReading() error {
	if !r.has(colNextReading) {
		return nil
	}
	order := [...]aggregate.Signal{
		aggregate.SMClock, aggregate.Reasons, aggregate.Power, aggregate.Temperature, aggregate.Utilization, aggregate.SMActivity,
	}
	fields := strings.Fields(r.cell(colNextReading))
	if len(fields) < len(order) {
		return fmt.Errorf("%s has %d of %d values", r.columns[colNextReading].Name(), len(fields), len(order))
	}
	for i, signal := range order {
		millis, err := strconv.ParseFloat(fields[i], 64)
		if err != nil || !(millis >= 0 && millis <= float64(MaxInterval.Milliseconds())) {
			return fmt.Errorf("%s: %.40q is not an interval", r.columns[colNextReading].Name(), fields[i])
		}
		r.readings[signal].Interval = time.Duration(millis * float64(time.Millisecond)).Round(time.Microsecond)
		if millis == 0 && r.states[signal] == present {
			r.states[signal] = absent
		}
	}
	return nil
}

func (r *row) hasReading() bool { return slices.Contains(r.states[:], present) }

// sample returns the row's readings, which are expected again after interval.
func (r *row) sample(at, interval time.Duration) aggregate.Sample {
	sample := aggregate.Sample{At: at}
	for signal := range aggregate.NumSignals {
		switch reading := r.readings[signal]; r.states[signal] {
		case present:
			if reading.Interval == 0 {
				reading.Interval = interval
			}
			sample.Set(signal, reading)
		case failed:
			sample.Fail(signal)
		}
	}
	return sample
}
