package rig

import (
	"encoding/csv"
	"os"
	"path/filepath"
	"strconv"
	"testing"
)

// timeColumn has the seconds from the recording's start, in each file of measurements.
const timeColumn = 0

// Recording returns the path of a file in the recording of a physical H100.
// With an empty name, it returns the folder.
func Recording(name string) string {
	return filepath.Join(Root(), "e2e", "testdata", "h100_580", name)
}

// Phase is a part of the recording, in seconds from its start.
type Phase struct{ Start, End float64 }

// RecordedPhase returns the first phase of that name.
func RecordedPhase(t testing.TB, name string) Phase {
	t.Helper()
	for _, row := range recordedRows(t, "phases.csv") {
		const startColumn, endColumn, nameColumn = 0, 1, 2
		if row[nameColumn] == name {
			return Phase{Start: number(t, row[startColumn]), End: number(t, row[endColumn])}
		}
	}
	t.Fatalf("the recording has no phase %q", name)
	return Phase{}
}

// Seconds returns the length of the phase.
func (p Phase) Seconds() float64 { return p.End - p.Start }

// MeanWatts returns the phase's mean power by the driver's energy counter.
func (p Phase) MeanWatts(t testing.TB) float64 {
	t.Helper()
	rows := p.rows(t, "energy.csv")
	const millijoulesColumn = 1
	first := rows[0]
	last := rows[len(rows)-1]
	joules := (last[millijoulesColumn] - first[millijoulesColumn]) / 1000
	return joules / (last[timeColumn] - first[timeColumn])
}

// TrueLoss returns the share of the reference clock that was lost while kernels
// ran, by the GPU's own cycle counter.
func (p Phase) TrueLoss(t testing.TB, referenceMHz float64) float64 {
	t.Helper()
	const microsecondsColumn, mhzColumn = 1, 2
	// A row that is longer than this is a pause.
	const longestWorkMicroseconds = 8000
	var work, lost float64
	for _, row := range p.rows(t, "true_clock.csv") {
		microseconds := row[microsecondsColumn]
		if microseconds <= longestWorkMicroseconds {
			work += microseconds
			lost += microseconds * (1 - row[mhzColumn]/referenceMHz)
		}
	}
	return lost / work
}

// Units returns how many units of work the phase did. true_clock.csv has a row for each.
func (p Phase) Units(t testing.TB) float64 {
	t.Helper()
	return float64(len(p.rows(t, "true_clock.csv")))
}

// rows returns the rows of a file that fall within the phase.
func (p Phase) rows(t testing.TB, file string) (rows [][]float64) {
	t.Helper()
	for _, cells := range recordedRows(t, file) {
		row := make([]float64, len(cells))
		for i, cell := range cells {
			row[i] = number(t, cell)
		}
		if row[timeColumn] >= p.Start && row[timeColumn] <= p.End {
			rows = append(rows, row)
		}
	}
	return rows
}

// recordedRows returns the rows of a file without its header.
func recordedRows(t testing.TB, name string) [][]string {
	t.Helper()
	file, err := os.Open(Recording(name))
	must(t, err)
	defer file.Close()
	rows, err := csv.NewReader(file).ReadAll()
	must(t, err)
	return rows[1:]
}

func number(t testing.TB, text string) float64 {
	t.Helper()
	value, err := strconv.ParseFloat(text, 64)
	must(t, err)
	return value
}
