package smilog

import (
	"math"
	"strconv"
	"strings"
	"time"

	"github.com/gpupulse/gpupulse_exporter/aggregate"
)

// signalCells has a cell for each signal, by its number.
type signalCells [aggregate.NumSignals]string

func (w *TraceWriter) start() {
	v := newVocabulary()
	names := []string{v.columns[colTimestamp].Name(), v.columns[colIndex].Name()}
	for signal := range aggregate.NumSignals {
		for _, c := range v.sources[signal] {
			switch column := &v.columns[c]; {
			case !column.InTrace:
			case column.Unit == "" || column.Unit == "C": // as in nvidia-smi's header
				names = append(names, column.Name())
			default:
				names = append(names, column.Name()+" ["+column.Unit+"]")
			}
		}
	}
	names = append(names, v.columns[colEvent].Name(), v.columns[colDetails].Name(), v.columns[colFormat].Name())
	w.spool.add([]byte(strings.Join(names, ",") + "\n"))

	origin := w.store.Clock().Origin().UTC()
	w.origin = origin.Truncate(time.Millisecond)
	w.details.addText("source", w.store.Source().Name)
	w.details.addNumber("ns", float64(origin.Sub(w.origin)))
	w.writeRow(0, "", &signalCells{}, eventStart)
}

// writeEvent keeps the exact time, of which a timestamp has only the milliseconds.
func (w *TraceWriter) writeEvent(at time.Duration, key, event string) {
	w.details.addNumber("ns", float64(at-at.Round(time.Millisecond)))
	w.writeRow(at, key, &signalCells{}, event)
}

// writeRow takes the details that were added since the previous row.
func (w *TraceWriter) writeRow(at time.Duration, key string, cells *signalCells, event string) {
	line := w.origin.Add(at.Round(time.Millisecond)).AppendFormat(w.line[:0], smiTime)
	line = append(append(line, ','), key...)
	for signal := range aggregate.NumSignals {
		line = append(append(line, ','), cells[signal]...)
	}
	line = append(append(line, ','), event...)
	line = append(append(append(line, ','), w.details...), ',')
	if event == eventStart {
		line = strconv.AppendInt(line, traceFormat, 10)
	}
	line = append(line, '\n')
	w.line, w.details = line, w.details[:0]
	w.spool.add(w.line)
}

func (w *TraceWriter) writeSample(traced *tracedGPU, sample *aggregate.Sample) {
	addIfChanged := func(key string, written *time.Duration, interval time.Duration) {
		if interval != *written {
			*written = interval
			w.details.add(key, formatDuration(interval))
		}
	}
	addIfChanged(intervalKey, &traced.interval, traced.gpu.Interval())
	addIfChanged(collectorsKey, &traced.collectorPeriod, traced.gpu.CollectorPeriod())
	var cells signalCells
	for signal := range aggregate.NumSignals {
		reading, read := sample.Get(signal)
		switch {
		case read && signal == aggregate.Reasons:
			cells[signal] = "0x" + strconv.FormatUint(reading.Mask, 16)
		case read:
			cells[signal] = formatReading(reading.Value)
		case sample.Failed(signal):
			cells[signal] = "[Unknown Error]"
		case sample.Withdrawn(signal):
			cells[signal] = "[Not Supported]"
		}
		if read && reading.Interval != traced.intervals[signal] {
			addIfChanged(intervalPrefix+signal.String(), &traced.intervals[signal], reading.Interval)
		}
	}
	w.addCounters(traced, sample)
	traced.lastDropped = nil
	w.writeRow(sample.At, traced.key, &cells, "")
}

// formatReading writes what is no number as -1, which is as far out of range.
func formatReading(value float64) string {
	if math.IsNaN(value) || math.IsInf(value, 0) {
		value = -1
	}
	return formatNumber(value)
}

// addCounters relies on the counters coming with each reading of power, and marks the exceptions.
func (w *TraceWriter) addCounters(traced *tracedGPU, sample *aggregate.Sample) {
	if _, withPower := sample.Get(aggregate.Power); !withPower {
		if sample.Counters == (aggregate.ThrottleCounters{}) {
			return
		}
		w.details.addFlag("counters", true)
	}
	for reason := range aggregate.NumReasons {
		total, known := sample.Counters.Get(reason)
		switch before, knownBefore := traced.counters.Get(reason); {
		case known && (!knownBefore || total != before):
			w.details.add(counterPrefix+reason.String(), strconv.FormatInt(int64(total), 10))
		case !known && knownBefore:
			w.details.add(counterPrefix+reason.String(), "")
		}
	}
	traced.counters = sample.Counters
}

// writePower says in the first row how many entries came together.
func (w *TraceWriter) writePower(traced *tracedGPU, entries []aggregate.PowerEntry) {
	w.details.addNumber("entries", float64(len(entries)))
	for _, entry := range entries {
		w.writeRow(entry.At, traced.key, &signalCells{aggregate.Power: formatReading(entry.Watts)}, eventPower)
	}
}
