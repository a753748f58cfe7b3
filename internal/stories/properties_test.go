package stories

import (
	"maps"
	"math"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/gpupulse/gpupulse_exporter/internal/words"
)

const (
	// stallDelay is how long a hang counts as work.
	stallDelay = 65 * time.Second
	// recoveryDelay is how long the sampler may take to find a GPU again, and to read a power limit that has changed.
	recoveryDelay = 11 * time.Second
)

// slack is the error that an account may have at the edges of its phases.
func (s *story) slack(state string, since, until time.Duration) float64 {
	slack := 2*s.interval + 2*time.Second
	for _, p := range s.phases {
		if p.start >= until || p.end+recoveryDelay <= since {
			continue
		}
		sampled := s.interval < time.Second
		switch {
		case p.event == hang && (state == "working" || state == "stalled"):
			slack += stallDelay
		case sampled && (p.event == outage || p.event == loweredLimit):
			slack += recoveryDelay
		}
	}
	return slack.Seconds()
}

func wantTrueAccounts(t *testing.T, s *story, got answer, since, until time.Duration) {
	t.Helper()
	for index, g := range got.GPUs {
		if total := g.Time.total(); math.Abs(total-(until-since).Seconds()) > 0.01 {
			t.Errorf("from %s to %s, the states of GPU %d add up to %.2f s", since, until, index, total)
		}
		seconds := maps.Clone(g.Time)
		want := s.trueAccount(index, since, until)
		tolerance := 0.02
		// A card that is always at its limit never shows the clock that it could reach.
		if s.card.freeMHz < s.card.maxMHz && s.usualMHz < s.card.freeMHz {
			tolerance = 0.06
			for _, a := range []account{seconds, want} {
				a["working"] += a["slowed_by_design"]
				a["slowed_by_design"] = 0
			}
		}
		for state, part := range seconds {
			if math.Abs(part-want[state]) > tolerance*want[state]+s.slack(state, since, until) {
				t.Errorf("from %s to %s, GPU %d has %.1f s %s, and truly %.1f s", since, until, index, part, state, want[state])
			}
		}
	}
}

func wantTrueIncidents(t *testing.T, s *story, got answer) {
	t.Helper()
	for index, g := range got.GPUs {
		incidents := slices.SortedFunc(slices.Values(g.Incidents), func(a, b incidentAnswer) int { return a.Start.Compare(b.Start) })
		phases := slices.DeleteFunc(slices.Clone(s.phases), func(p phase) bool { return eventOn(index, p).condition() == "" })
		// A limit is read only every few seconds, so it can still show for a moment after it was restored.
		incidents = slices.DeleteFunc(incidents, func(i incidentAnswer) bool {
			return s.interval < time.Second && i.Condition == "power_limit_lowered" && i.Severity == "notice" && i.Seconds <= recoveryDelay.Seconds()
		})
		if len(incidents) != len(phases) {
			t.Errorf("GPU %d has %d incidents, and truly %d: %+v", index, len(incidents), len(phases), incidents)
			continue
		}
		slack := s.interval + recoveryDelay
		for n, p := range phases {
			i := incidents[n]
			start := i.Start.Sub(got.Start)
			end := start + time.Duration(i.Seconds*float64(time.Second))
			rightKind := i.Condition == p.event.condition() && (i.Severity == "problem") == p.event.isFault()
			if !rightKind || (start-p.start).Abs() > slack || (end-p.end).Abs() > slack {
				t.Errorf("GPU %d has %s (%s) from %s to %s, and truly %s from %s to %s", index, i.Condition, i.Severity, start, end, p.event, p.start, p.end)
			}
		}
	}
}

func wantOnlyTrueConditions(t *testing.T, s *story, got answer) {
	t.Helper()
	for index, g := range got.GPUs {
		want := map[string]bool{}
		for _, p := range s.phases {
			if name := eventOn(index, p).condition(); name != "" {
				want[name] = true
			}
		}
		found := map[string]bool{}
		for _, c := range g.Conditions {
			if c.Name != "power_capped" {
				found[c.Name] = true
			}
		}
		if !maps.Equal(found, want) {
			t.Errorf("GPU %d has the conditions %v, and truly %v", index, found, want)
		}
	}
}

// wantAgreement holds the figures of one report against each other.
func wantAgreement(t *testing.T, got answer) {
	t.Helper()
	near := func(what string, a, b, tolerance float64) {
		t.Helper()
		if math.Abs(a-b) > tolerance {
			t.Errorf("%s: %.3f and %.3f", what, a, b)
		}
	}
	sum := account{}
	var joules float64
	for _, g := range got.GPUs {
		for state, seconds := range g.Time {
			sum[state] += seconds
		}
		joules += g.Energy

		lostTo := map[string]float64{}
		var lostToFaults float64
		for _, i := range g.Incidents {
			if !slices.Contains([]string{"no_answer", "stalled", "starved"}, i.Condition) {
				lostTo[i.Condition] += i.Lost
				lostToFaults += i.Lost
			}
		}
		near("the cost of the incidents, and the account", lostToFaults, g.Time["slowed_by_fault"], 0.6)

		needed := g.Time["working"] + g.Time["slowed_by_design"]
		if needed > 1 {
			near("slowdown_ratio, and the account", g.Slowdown, g.Time["slowed_by_fault"]/needed, 0.002)
		}
		if g.Slowdown >= 0.05 && g.Time["slowed_by_fault"] > 5 && g.Verdict == "healthy" {
			t.Errorf("a GPU whose work took %.0f%% longer is healthy", 100*g.Slowdown)
		}
		for _, c := range g.Conditions {
			if lost := lostTo[c.Name]; lost > 0 && !namesDuration(c.Text, lost) {
				t.Errorf("the incidents of %s cost %s, and its sentence is: %s", c.Name, words.Seconds(lost), c.Text)
			}
		}
	}
	for state, seconds := range sum {
		near("the summary's "+state+", and the GPUs'", got.Summary.Time[state], seconds, 0.01)
	}
	near("the summary's energy, and the GPUs'", got.Summary.Energy, joules, 0.01)
}

// namesDuration allows for a figure that JSON has rounded.
func namesDuration(text string, seconds float64) bool {
	return slices.ContainsFunc([]float64{seconds - 0.04, seconds, seconds + 0.04}, func(seconds float64) bool {
		return strings.Contains(text, words.Seconds(seconds))
	})
}

func wantTrueBill(t *testing.T, s *story, got answer) {
	t.Helper()
	paid := float64(s.gpus) * s.length().Hours() * pricePerHour
	if total := got.Summary.Cost.total(); math.Abs(total-paid) > 0.001 {
		t.Errorf("the bill is %.3f, and truly %.3f", total, paid)
	}
	if want := float64(s.gpus) * got.GPUs[0].Time["slowed_by_fault"]; math.Abs(got.Summary.SynchronousLost-want) > 0.01 {
		t.Errorf("a synchronous job lost %.1f s, and truly %.1f s", got.Summary.SynchronousLost, want)
	}
}

// wantSameAccount holds two outputs against each other.
func wantSameAccount(t *testing.T, what string, a, b account, tolerance float64) {
	t.Helper()
	for state := range b {
		if math.Abs(a[state]-b[state]) > tolerance {
			t.Errorf("%s: %s has %.2f and %.2f s", what, state, a[state], b[state])
		}
	}
}
