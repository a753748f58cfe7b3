package diagnosis

import (
	"slices"
	"time"

	"github.com/gpupulse/gpupulse_exporter/aggregate"
	"github.com/gpupulse/gpupulse_exporter/internal/gpu"
	"github.com/gpupulse/gpupulse_exporter/internal/words"
)

// failing returns those of the readings that a condition needs that could not be read.
func (e *evidence) failing(row *Row) (failing []gpu.Reading) {
	// A source without throttle reasons can never tell these conditions. A signal
	// that it has never given either does not change that.
	reasons := &e.State.Signals[aggregate.Reasons]
	notMeasured := slices.Contains(row.needs, gpu.Reasons) && !e.everSampled(gpu.Reasons) && reasons.Errors+reasons.Implausible == 0

	for _, reading := range row.needs {
		// A condition of the present state needs only the latest value.
		pastMatters := len(row.rules) > 0 && row.rules[0].kind != flag || !reading.Info().Measured()
		if (e.present() && e.State.Failing[reading] || pastMatters && e.failedTooOften(row, reading)) && (!notMeasured || e.everSampled(reading)) {
			failing = append(failing, reading)
		}
	}
	return failing
}

func (e *evidence) everSampled(reading gpu.Reading) bool {
	return reading.Info().Kind == gpu.Sampled && e.State.Run.Totals.Known[reading.Info().Signal] > 0
}

// failedReadsRule keeps the times in which reads failed. Whether they matter depends on the options.
func failedReadsRule() rule {
	return rule{kind: state, mild: true, describe: func(*evidence) *outcome { return &outcome{name: failedReads} }, observe: func(s *stretch) sign {
		return sign{holds: s.Failed != nil}
	}}
}

// failedTime returns for how long the reading failed in the span, from that time on.
// Within an incident, the failures are taken to be spread evenly.
func (e *evidence) failedTime(reading gpu.Reading, from time.Duration) (sum time.Duration) {
	for n := range e.recalled {
		if r := &e.recalled[n]; r.Condition == failedReads {
			inside := max(min(r.End, e.until)-max(r.Start, from), 0)
			sum += time.Duration(share(inside, r.End-r.Start) * float64(r.of.failed[reading]))
		}
	}
	return sum
}

// failedTooOften forgives a single failed read and a very small share of the
// span, unless the values around it were suspect or it was long enough to hide a fault.
func (e *evidence) failedTooOften(row *Row, reading gpu.Reading) bool {
	failed := e.failedTime(reading, e.from)
	if failed == 0 {
		return false
	}
	failedShare := share(failed, e.Span.Totals.Observed)
	if e.options.Live && !e.node.Chosen {
		failedShare = max(failedShare, share(e.failedTime(reading, max(e.from, e.node.Now-recentTime)), recentTime))
	}
	suspect := reading.Info().Measured() && slices.ContainsFunc(e.watch.tracks, func(t track) bool { return t.rule.name == row.Name && t.ever && t.heldAt > e.from })
	several := failed > e.State.Interval(reading)*3/2
	return reading.Info().Kind == gpu.Sampled && failedShare >= throughout || failedShare >= e.FailedReadShare && (suspect || several) || several && failed >= recentTime
}

func (e *evidence) unreadable(failing []gpu.Reading) *outcome {
	advice := "A fault could be hidden. Look for Xid errors in dmesg, and see whether nvidia-smi -q shows errors too."
	if e.State.Denied {
		advice = "The driver denies that to this process, so a fault could be hidden. Let this user read and write /dev/nvidiactl and /dev/nvidia[0-9]*."
	}
	if !e.State.Up && e.present() {
		return nil // no_answer tells about this GPU
	}
	if last, _ := e.State.LastReading(); e.present() && !e.State.GoesOn && e.node.Now-last >= max(recentTime, 3*e.State.Loop.Interval) {
		return &outcome{
			Finding: Finding{"The latest reading is " + words.Duration(e.node.Now-last) + " old.", "See whether this process is being paused, or gets no CPU time."},
			since:   &last,
		}
	}
	if len(failing) == 0 {
		return nil
	}

	var names []string
	var longest time.Duration
	now := false
	for _, reading := range slices.Sorted(slices.Values(failing)) {
		if title := reading.Info().Title; !slices.Contains(names, title) {
			names = append(names, title)
		}
		longest, now = max(longest, e.failedTime(reading, e.from)), now || e.present() && e.State.Failing[reading]
	}
	text := "The " + words.List(names) + " could not be read"
	if longest > 0 {
		text += " for " + words.Duration(longest) + " of " + words.Duration(e.Span.Totals.Observed)
	}
	if now {
		text += ", and the latest read failed too"
	}
	return &outcome{Finding: Finding{text + ".", advice}}
}
