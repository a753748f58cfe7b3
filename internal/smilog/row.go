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
	layout *layout
	// card is nil until the queue has read the row.
	card  *card
	line  int
	cells []string
	// time is zero if the log has no timestamps.
	time time.Time

	readings [aggregate.NumSignals]aggregate.Reading
	states   [aggregate.NumSignals]cellState
	// powerColumn is the column that the power reading is from.
	powerColumn column
	// placeInPoll stands for the index in a log that has none. It counts from 1, and is 0 in other logs.
	placeInPoll uint8
	// lossesAbove are the messages between the previous row and this one.
	lossesAbove []loss
}

func (r *row) has(c column) bool { return r.layout.has(c) }

func (r *row) definition(c column) *definition { return &r.layout.vocabulary.columns[c] }

// cell is empty if the log lacks the column.
func (r *row) cell(c column) string {
	if !r.has(c) {
		return ""
	}
	return r.cells[r.layout.position[c]-1]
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
			if value, err := parseNumber(cell, r.definition(c).Unit); err == nil {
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
	if r.states[aggregate.Reasons] == absent && r.layout.hasReasonColumns {
		if err := r.parseReasonColumns(); err != nil {
			return err
		}
	}
	return r.parseNextReading()
}

// parseSignal reads the signal from the first of its columns that the card supports.
func (r *row) parseSignal(signal aggregate.Signal) error {
	for _, c := range r.layout.vocabulary.sources[signal] {
		if !r.has(c) {
			continue
		}
		cell := r.cell(c)
		state := stateOf(cell)
		if state == absent {
			continue
		}
		r.states[signal] = state
		if signal == aggregate.Power {
			r.powerColumn = c
		}
		var err error
		switch {
		case state == failed:
		case signal == aggregate.Reasons:
			r.readings[signal].Mask, err = parseMask(cell)
		default:
			r.readings[signal].Value, err = parseNumber(cell, r.definition(c).Unit)
		}
		if err != nil {
			return fmt.Errorf("%s: %w", r.definition(c).Name(), err)
		}
		return nil
	}
	return nil
}

// parseReasonColumns builds the mask from a column for each reason.
func (r *row) parseReasonColumns() error {
	for reason := range aggregate.NumReasons {
		if err := r.parseReason(reasonColumn(reason), reason, parseActive); err != nil {
			return err
		}
	}
	if err := r.parseReason(colPowerViolation, aggregate.ReasonSWPowerCap, parseViolation); err != nil {
		return err
	}
	return r.parseReason(colThermalViolation, aggregate.ReasonSWThermal, parseViolation)
}

// parseReason adds one column to the mask. If its cell failed, the mask has failed: that reason may have been active.
func (r *row) parseReason(c column, reason aggregate.Reason, parse func(string) (bool, error)) error {
	cell := r.cell(c)
	state := stateOf(cell)
	r.states[aggregate.Reasons] = max(r.states[aggregate.Reasons], state)
	if state != present {
		return nil
	}
	active, err := parse(cell)
	if err != nil {
		return fmt.Errorf("%s: %w", r.definition(c).Name(), err)
	}
	if active {
		r.readings[aggregate.Reasons].Mask |= reason.Mask()
	}
	return nil
}

// partialReasons tells whether the clock could be low for a common reason that
// the row has no value for.
func (r *row) partialReasons() bool {
	if r.layout.offers(aggregate.Reasons) {
		return false
	}
	lacks := func(reason aggregate.Reason) bool { return stateOf(r.cell(reasonColumn(reason))) == absent }
	return lacks(aggregate.ReasonSWPowerCap) || lacks(aggregate.ReasonSWThermal) || lacks(aggregate.ReasonHWSlowdown)
}

// parseNextReading reads the column by which a trace of format 1 tells fresh
// readings from repeated ones.
func (r *row) parseNextReading() error {
	if !r.isOfFormat1() {
		return nil
	}
	order := [...]aggregate.Signal{
		aggregate.SMClock, aggregate.Reasons, aggregate.Power, aggregate.Temperature, aggregate.Utilization, aggregate.SMActivity,
	}
	fields := strings.Fields(r.cell(colNextReading))
	if len(fields) < len(order) {
		return fmt.Errorf("%s has %d of %d values", r.definition(colNextReading).Name(), len(fields), len(order))
	}
	for i, signal := range order {
		millis, err := strconv.ParseFloat(fields[i], 64)
		isInRange := millis >= 0 && millis <= float64(MaxInterval.Milliseconds())
		if err != nil || !isInRange {
			return fmt.Errorf("%s: %.40q is not an interval", r.definition(colNextReading).Name(), fields[i])
		}
		r.readings[signal].Interval = time.Duration(millis * float64(time.Millisecond)).Round(time.Microsecond)
		// Zero marks a reading that the row only repeats.
		if millis == 0 && r.states[signal] == present {
			r.states[signal] = absent
		}
	}
	return nil
}

func (r *row) hasReading() bool { return slices.Contains(r.states[:], present) }

func (r *row) isPlausible(signal aggregate.Signal) bool {
	return r.states[signal] == present && signal.Plausible(r.readings[signal])
}

func (r *row) tellsIfBusy() bool {
	return r.states[aggregate.Reasons] != absent || r.states[aggregate.Utilization] != absent
}

// lostCell returns the first cell that says that the GPU is lost, if there is one.
func (r *row) lostCell() string {
	if i := slices.IndexFunc(r.cells, saysLost); i >= 0 {
		return strings.Trim(r.cells[i], "[]")
	}
	return ""
}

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
