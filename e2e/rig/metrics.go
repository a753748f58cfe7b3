package rig

import (
	"math"
	"net/http"
	"strconv"
	"strings"
	"testing"
)

// Metrics is one scrape. A series is looked up by its name without gpupulse_,
// and by any of its labels, each written as in gpu="0".
type Metrics struct {
	Text string
	t    testing.TB
}

// Scrape reads /metrics.
func (s *Server) Scrape() Metrics {
	s.t.Helper()
	return s.ScrapePath("/metrics")
}

// ScrapePath reads metrics from path, which may have a query.
func (s *Server) ScrapePath(path string) Metrics {
	s.t.Helper()
	status, text := s.Get(path)
	if status != http.StatusOK {
		s.t.Fatalf("GET %s: %d %s", path, status, text)
	}
	return Metrics{Text: text, t: s.t}
}

// All returns the values of the series that match.
func (m Metrics) All(name string, labels ...string) []float64 {
	m.t.Helper()
	var values []float64
	for line := range strings.Lines(m.Text) {
		if !isSeries(line, "gpupulse_"+name, labels) {
			continue
		}
		// A label's value can have spaces, so the sample's value is what follows the last one.
		valueText := line[strings.LastIndexByte(line, ' '):]
		value, err := strconv.ParseFloat(strings.TrimSpace(valueText), 64)
		must(m.t, err)
		values = append(values, value)
	}
	return values
}

// isSeries tells whether a line of a scrape has that name and all those labels.
func isSeries(line, name string, labels []string) bool {
	hasName := strings.HasPrefix(line, name+"{") || strings.HasPrefix(line, name+" ")
	if !hasName {
		return false
	}
	for _, label := range labels {
		if !strings.Contains(line, "{"+label) && !strings.Contains(line, ","+label) {
			return false
		}
	}
	return true
}

// Has reports whether any series matches.
func (m Metrics) Has(name string, labels ...string) bool { return len(m.All(name, labels...)) > 0 }

// Value returns the value of the one series that matches. It returns NaN if none or several match.
func (m Metrics) Value(name string, labels ...string) float64 {
	if values := m.All(name, labels...); len(values) == 1 {
		return values[0]
	}
	return math.NaN()
}

// Want checks the value of the one series that matches.
func (m Metrics) Want(want, tolerance float64, name string, labels ...string) {
	m.t.Helper()
	Near(m.t, name+"{"+strings.Join(labels, ",")+"}", m.Value(name, labels...), want, tolerance)
}

// WantAbsent checks that the GPU has no series of these names.
func (m Metrics) WantAbsent(gpu string, names ...string) {
	m.t.Helper()
	for _, name := range names {
		if values := m.All(name, gpu); len(values) > 0 {
			m.t.Errorf("%s{%s} = %v, want it absent", name, gpu, values)
		}
	}
}

// Near checks that got is within tolerance of want.
func Near(t testing.TB, what string, got, want, tolerance float64) {
	t.Helper()
	// This is false for NaN, which stands for a series that is missing.
	isNear := math.Abs(got-want) <= tolerance
	if !isNear {
		t.Errorf("%s = %v, want %v ± %v", what, got, want, tolerance)
	}
}
