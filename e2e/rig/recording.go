package rig

import (
	"encoding/csv"
	"os"
	"path/filepath"
	"strconv"
	"testing"
)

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
		if row[2] == name {
			return Phase{number(t, row[0]), number(t, row[1])}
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
	first, last := rows[0], rows[len(rows)-1]
	return (last[1] - first[1]) / 1000 / (last[0] - first[0])
}

// TrueLoss returns the share of the reference clock that was lost while kernels
// ran, by the GPU's own cycle counter.
func (p Phase) TrueLoss(t testing.TB, referenceMHz float64) float64 {
	t.Helper()
	const longestWorkMicroseconds = 8000 // a longer row is a pause
	var work, lost float64
	for _, row := range p.rows(t, "true_clock.csv") {
		if microseconds, mhz := row[1], row[2]; microseconds <= longestWorkMicroseconds {
			work += microseconds
			lost += microseconds * (1 - mhz/referenceMHz)
		}
	}
	return lost / work
}

// Units returns how many units of work the phase did. The truth has a row for each.
func (p Phase) Units(t testing.TB) float64 {
	t.Helper()
	return float64(len(p.rows(t, "true_clock.csv")))
}

func (p Phase) rows(t testing.TB, file string) (rows [][]float64) {
	t.Helper()
	for _, cells := range recordedRows(t, file) {
		row := make([]float64, len(cells))
		for i, cell := range cells {
			row[i] = number(t, cell)
		}
		if row[0] >= p.Start && row[0] <= p.End {
			rows = append(rows, row)
		}
	}
	return rows
}

func recordedRows(t testing.TB, name string) [][]string {
	t.Helper()
	file, err := os.Open(Recording(name))
	if err != nil {
		t.Fatal(err)
	}
	defer file.Close()
	rows, err := csv.NewReader(file).ReadAll()
	if err != nil {
		t.Fatal(err)
	}
	return rows[1:]
}

func number(t testing.TB, text string) float64 {
	t.Helper()
	value, err := strconv.ParseFloat(text, 64)
	if err != nil {
		t.Fatal(err)
	}
	return value
}
