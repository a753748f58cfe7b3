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
func (f *File) IsTrace() bool { return len(f.firstRows) > 0 && f.firstRows[0].isOfTrace() }

func (r *row) isOfTrace() bool { return r.has(colEvent) || r.number(colFormat) > 1 }

// isOfFormat1 tells that the row is of a trace of format 1.
func (r *row) isOfFormat1() bool { return r.has(colNextReading) }

// NextTraceRow returns io.EOF after the last row.
func (f *File) NextTraceRow() (TraceRow, error) {
	r, err := f.next()
	if err != nil {
		return TraceRow{}, err
	}
	signals := r.sample(0, 0)
	// An empty cell was not read this time, but one that says [Not Supported] withdraws its signal.
	isFilled := func(c column) bool { return r.cell(c) != "" }
	for signal := range aggregate.NumSignals {
		if r.states[signal] == absent && slices.ContainsFunc(r.layout.vocabulary.sources[signal], isFilled) {
			signals.Withdraw(signal)
		}
	}
	return TraceRow{
		Line:            r.line,
		Time:            r.time,
		HasTraceColumns: r.has(colTimestamp) && r.has(colEvent),
		Format:          r.number(colFormat),
		GPU:             r.cell(colIndex),
		Event:           r.cell(colEvent),
		Details:         r.cell(colDetails),
		Signals:         signals,
	}, nil
}
