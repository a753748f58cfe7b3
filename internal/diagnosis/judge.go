// Package diagnosis judges a GPU one second at a time. For each second it says
// what became of the time, and which symptoms showed. It never corrects a second
// later. It has no I/O, no clock and no sentences.
//
// A [Judge] takes these steps for each second:
//
//  1. It learns what the GPU is doing (load.go, activity.go).
//  2. It finds what held the clock down (blame.go), and compares that with the GPU's usual speed (speed.go, healthy.go).
//  3. It looks for each symptom (symptoms.go), and adds what it finds to the symptom's streak (streak.go).
//  4. It divides the second among the states (booking.go).
package diagnosis

import (
	"time"

	"github.com/gpupulse/gpupulse_exporter/internal/diagnosis/criteria"
)

// Judge judges the seconds of one GPU, in order. A copy of a Judge is
// independent of the original, so it can judge a second that has not ended yet.
type Judge struct {
	limits *criteria.Criteria
	// watched is the observed time so far, with the second that is being judged.
	watched time.Duration

	load     load
	activity activity
	pauses   pauses
	errors   errorRates
	speed    speed
	clock    clock
	streaks  [NumSymptoms]streak

	// second is the one that is being judged. The two figures are its own, in seconds.
	second         *Second
	observed, busy float64
}

// NewJudge returns a Judge that has seen nothing yet.
func NewJudge() Judge { return Judge{limits: criteria.Get()} }

// Next judges the second that follows the previous one, and puts the result in
// judged. It completes the second: it adds the gauges that it works out itself,
// and removes the readings that were left over in an outage.
func (j *Judge) Next(second *Second, judged *Judged) {
	dropReadingsWhileDown(second)
	j.second = second
	j.observed = second.Totals.Observed.Seconds()
	j.busy = second.Totals.Busy.Seconds()
	j.watched += second.Totals.Observed

	*judged = Judged{}
	j.learnLoad()
	j.learnActivity(&judged.Account)
	j.learnErrors()
	j.blameClock()
	j.learnSpeed()
	j.weighClock()

	// The time between kernels is booked first, because Starvation goes by it.
	j.bookTime(&judged.Account)
	for symptom := range NumSymptoms {
		judged.Standings[symptom] = j.follow(symptom)
	}
	j.bookLosses(judged)

	judged.Idle = j.load.idle
	judged.Loaded = j.loaded()
	j.second = nil
}

// dropReadingsWhileDown is needed because a reading stays valid for a while, also when the GPU has just been lost.
func dropReadingsWhileDown(second *Second) {
	up := second.End - second.Start - second.Downtime.Length
	if second.Totals.Observed > up {
		second.Totals.Scale(ratio(up.Seconds(), second.Totals.Observed.Seconds()))
	}
}

// glimpse tells that too little has been seen to know what the GPU usually does.
func (j *Judge) glimpse() bool { return j.watched < time.Second || j.watched <= j.second.Interval }

// overOne returns a time that a single reading of that period cannot cover.
func overOne(period time.Duration) time.Duration { return period * 3 / 2 }

// severalRows is the least time that shows more than one moment, whether samples are fast or slow.
func (j *Judge) severalRows() time.Duration { return overOne(max(time.Second, j.second.Interval)) }
