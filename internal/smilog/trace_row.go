package smilog

import (
	"slices"
	"time"

	"github.com/gpupulse/gpupulse_exporter/aggregate"
)

// TraceRow is a row of a trace of format 2 or later, cut into its cells. A trace
// is a CSV with nvidia-smi's columns and some more, so it survives the same edits.
type TraceRow struct {
	Line                int
	Time                time.Time
	HasTraceColumns     bool
	Format              float64
	GPU, Event, Details string
	// Signals has no time, and its readings have no intervals.
	Signals aggregate.Sample
}

// IsTrace tells, before any row is taken, whether the file is such a trace. One
// of format 1 is a log with some more columns, and is played as a log.
func (f *File) IsTrace() bool { return len(f.ready) > 0 && f.ready[0].ofTrace() }

func (r *row) ofTrace() bool { return r.has(colEvent) || r.number(colFormat) > 1 }

// NextTraceRow returns io.EOF after the last row.
func (f *File) NextTraceRow() (TraceRow, error) {
	r, err := f.next()
	if err != nil {
		return TraceRow{}, err
	}
	signals := r.sample(0, 0)
	for signal := range aggregate.NumSignals {
		if r.states[signal] == absent && slices.ContainsFunc(r.sources[signal], func(c column) bool { return r.cell(c) != "" }) {
			signals.Withdraw(signal)
		}
	}
	return TraceRow{
		Line: r.line, Time: r.time, HasTraceColumns: r.has(colTimestamp) && r.has(colEvent), Format: r.number(colFormat),
		GPU: r.cell(colIndex), Event: r.cell(colEvent), Details: r.cell(colDetails), Signals: signals,
	}, nil
}
