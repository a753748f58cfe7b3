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

// header returns the first line of a trace. The signals have the names of nvidia-smi's columns.
func header() string {
	var signals signalCells
	for reading := range gpu.NumReadings {
		for _, column := range reading.Info().Columns {
			if !column.InTrace {
				continue
			}
			name := column.Name()
			// nvidia-smi's header gives every unit but that of a temperature.
			if column.Unit != "" && column.Unit != "C" {
				name += " [" + column.Unit + "]"
			}
			signals[reading.Info().Signal] = name
		}
	}
	return "timestamp,index," + strings.Join(signals[:], ",") + ",gpupulse.event,gpupulse.details,gpupulse.format\n"
}

func (w *Writer) writeStart() {
	w.spool.add([]byte(header()))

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
	line = appendCell(line, key)
	for signal := range aggregate.NumSignals {
		line = appendCell(line, cells[signal])
	}
	line = appendCell(line, event)
	line = append(line, ',')
	line = append(line, w.details...)
	line = append(line, ',')
	if event == eventStart {
		line = strconv.AppendInt(line, format, 10)
	}
	line = append(line, '\n')
	w.spool.add(line)
	w.line = line
	w.details = w.details[:0]
}

func appendCell(line []byte, cell string) []byte {
	line = append(line, ',')
	return append(line, cell...)
}

func (w *Writer) writeSample(j *journal, sample *aggregate.Sample, loop store.Loop) {
	addIfChanged := func(key string, written *time.Duration, interval time.Duration) {
		if interval != *written {
			*written = interval
			w.details.add(key, formatDuration(interval))
		}
	}
	addIfChanged(intervalKey, &j.carried.loopInterval, loop.Interval)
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
		// Comparing here too saves making the key for every sample.
		if read && reading.Interval != j.carried.signalIntervals[signal] {
			addIfChanged(intervalPrefix+signal.String(), &j.carried.signalIntervals[signal], reading.Interval)
		}
	}
	w.addCounters(j, sample)
	j.writeLastSample = nil
	w.writeRow(sample.At, j.key, &cells, "")
}

// formatReading writes NaN and infinity as -1. A replay rejects that value, as the run rejected them.
func formatReading(value float64) string {
	if math.IsNaN(value) || math.IsInf(value, 0) {
		value = -1
	}
	return formatNumber(value)
}

// addCounters writes the throttle counters that have changed. A reader expects counters
// with each reading of power, so a sample that has them without power says so.
func (w *Writer) addCounters(j *journal, sample *aggregate.Sample) {
	if _, withPower := sample.Get(aggregate.Power); !withPower {
		if sample.Counters == (aggregate.ThrottleCounters{}) {
			return
		}
		w.details.addFlag("counters", true)
	}
	for reason := range aggregate.NumReasons {
		total, known := sample.Counters.Get(reason)
		before, knownBefore := j.carried.counters.Get(reason)
		switch {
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
