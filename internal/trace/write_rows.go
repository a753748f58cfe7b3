package trace

import (
	"math"
	"strconv"
	"strings"
	"time"

	"github.com/gpupulse/gpupulse_exporter/aggregate"
	"github.com/gpupulse/gpupulse_exporter/internal/gpu"
	"github.com/gpupulse/gpupulse_exporter/internal/smilog"
	"github.com/gpupulse/gpupulse_exporter/internal/store"
)

// signalCells has a cell for each signal, by its number.
type signalCells [aggregate.NumSignals]string

func (w *Writer) start() {
	var signals signalCells
	for reading := range gpu.NumReadings {
		for _, column := range reading.Info().Columns {
			if !column.InTrace {
				continue
			}
			name := column.Name()
			if column.Unit != "" && column.Unit != "C" { // as in nvidia-smi's header
				name += " [" + column.Unit + "]"
			}
			signals[reading.Info().Signal] = name
		}
	}
	w.spool.add([]byte("timestamp,index," + strings.Join(signals[:], ",") + ",gpupulse.event,gpupulse.details,gpupulse.format\n"))

	origin := w.store.Clock().Origin().UTC()
	w.origin = origin.Truncate(time.Millisecond)
	w.details.addSource(w.store.Source(), w.store.Clock().Origin())
	w.details.addNumber("ns", float64(origin.Sub(w.origin)))
	w.writeRow(0, "", &signalCells{}, eventStart)
}

// writeEvent keeps the exact time, of which a timestamp has only the milliseconds.
func (w *Writer) writeEvent(at time.Duration, key, event string) {
	w.details.addNumber("ns", float64(at-at.Round(time.Millisecond)))
	w.writeRow(at, key, &signalCells{}, event)
}

// writeRow takes the details that were added since the previous row.
func (w *Writer) writeRow(at time.Duration, key string, cells *signalCells, event string) {
	line := w.origin.Add(at.Round(time.Millisecond)).AppendFormat(w.line[:0], smilog.TimeLayout)
	line = append(append(line, ','), key...)
	for signal := range aggregate.NumSignals {
		line = append(append(line, ','), cells[signal]...)
	}
	line = append(append(line, ','), event...)
	line = append(append(append(line, ','), w.details...), ',')
	if event == eventStart {
		line = strconv.AppendInt(line, format, 10)
	}
	line = append(line, '\n')
	w.line, w.details = line, w.details[:0]
	w.spool.add(w.line)
}

func (w *Writer) writeSample(j *journal, sample *aggregate.Sample, loop store.Loop) {
	addIfChanged := func(key string, written *time.Duration, interval time.Duration) {
		if interval != *written {
			*written = interval
			w.details.add(key, formatDuration(interval))
		}
	}
	addIfChanged(intervalKey, &j.carried.interval, loop.Interval)
	addIfChanged(collectorsKey, &j.carried.collectorPeriod, loop.CollectorPeriod)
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
		if read && reading.Interval != j.carried.intervals[signal] {
			addIfChanged(intervalPrefix+signal.String(), &j.carried.intervals[signal], reading.Interval)
		}
	}
	w.addCounters(j, sample)
	j.writeLastSample = nil
	w.writeRow(sample.At, j.key, &cells, "")
}

// formatReading writes what is no number as -1, which is as far out of range.
func formatReading(value float64) string {
	if math.IsNaN(value) || math.IsInf(value, 0) {
		value = -1
	}
	return formatNumber(value)
}

// addCounters relies on the counters coming with each reading of power, and marks the exceptions.
func (w *Writer) addCounters(j *journal, sample *aggregate.Sample) {
	if _, withPower := sample.Get(aggregate.Power); !withPower {
		if sample.Counters == (aggregate.ThrottleCounters{}) {
			return
		}
		w.details.addFlag("counters", true)
	}
	for reason := range aggregate.NumReasons {
		total, known := sample.Counters.Get(reason)
		switch before, knownBefore := j.carried.counters.Get(reason); {
		case known && (!knownBefore || total != before):
			w.details.add(counterPrefix+reason.String(), strconv.FormatInt(int64(total), 10))
		case !known && knownBefore:
			w.details.add(counterPrefix+reason.String(), "")
		}
	}
	j.carried.counters = sample.Counters
}

// writePower says in the first row how many entries came together.
func (w *Writer) writePower(j *journal, entries []aggregate.PowerEntry) {
	w.details.addNumber("entries", float64(len(entries)))
	for _, entry := range entries {
		w.writeRow(entry.At, j.key, &signalCells{aggregate.Power: formatReading(entry.Watts)}, eventPower)
	}
}
