package history

import (
	"time"

	"github.com/gpupulse/gpupulse_exporter/aggregate"
	"github.com/gpupulse/gpupulse_exporter/internal/diagnosis"
)

// Sum has the figures of a GPU's time from Start to End. It is the one type for
// a second, a minute, a run and any span that is asked for.
type Sum struct {
	Start, End time.Duration
	// Totals and Extremes are what was measured, and Account what was made of it.
	Totals   aggregate.Totals
	Extremes aggregate.Extremes
	Account  diagnosis.Account
	Failed   diagnosis.Failures
	// FailureBouts counts the times at which reads began to fail.
	FailureBouts uint64
	// Shown has each symptom that any second showed, however faintly.
	Shown diagnosis.SymptomSet
	// These are the power of the idle seconds, and of the loaded ones.
	IdlePower, LoadPower aggregate.Range
}

// set makes the sum that of one judged second.
func (s *Sum) set(second *diagnosis.Second, judged *diagnosis.Judged) {
	*s = Sum{
		Start: second.Start, End: second.End,
		Totals: second.Totals, Extremes: second.Extremes, Account: judged.Account, Failed: second.Failed,
	}
	for symptom := range diagnosis.NumSymptoms {
		if judged.Standings[symptom].Shown {
			s.Shown.Add(symptom)
		}
	}
	switch {
	case judged.Idle:
		s.IdlePower = second.Extremes.Power
	case judged.Loaded:
		s.LoadPower = second.Extremes.Power
	}
}

// Length is the time from Start to End.
func (s *Sum) Length() time.Duration { return s.End - s.Start }

// add extends the sum by the time that follows it.
func (s *Sum) add(next *Sum) {
	if s.Length() == 0 {
		s.Start = next.Start
	}
	s.End = next.End
	s.Totals.Merge(&next.Totals)
	s.Extremes.Merge(&next.Extremes)
	s.Account.Add(&next.Account, 1)
	for reading := range s.Failed {
		s.Failed[reading] += next.Failed[reading]
	}
	s.FailureBouts += next.FailureBouts
	s.Shown |= next.Shown
	s.IdlePower.Merge(next.IdlePower)
	s.LoadPower.Merge(next.LoadPower)
}

// addBetween adds the part of next that lies between two times.
func (s *Sum) addBetween(next *Sum, from, until time.Duration) {
	switch {
	case next.Start >= from && next.End <= until:
		s.add(next)
	case next.End > from && next.Start < until:
		part := next.part(from, until)
		s.add(&part)
	}
}

// part takes the time to have passed evenly, which is true of a second that stands for several.
func (s *Sum) part(from, until time.Duration) Sum {
	part := *s
	part.Start = max(s.Start, from)
	part.End = min(s.End, until)
	share := float64(part.Length()) / float64(s.Length())

	if part.Start > s.Start {
		part.FailureBouts = 0
	}
	part.Totals.Scale(share)
	part.Account = diagnosis.Account{}
	part.Account.Add(&s.Account, share)
	for reading, failed := range s.Failed {
		part.Failed[reading] = time.Duration(share * float64(failed))
	}
	return part
}

// point returns the sum as a step of a chart.
func (s *Sum) point() aggregate.Point {
	second := aggregate.Second{Start: s.Start, End: s.End, Totals: s.Totals, Extremes: s.Extremes}
	return second.Point()
}
