package smilog

import (
	"context"
	"io"
	"slices"

	"github.com/gpupulse/gpupulse_exporter/aggregate"
)

// highestClocks reads the whole log once, if it needs to and can, and then
// rewinds it. It returns each model's highest clock, which stands in for a
// maximum that the log does not state. GPUs of one model share theirs, so that
// one that was throttled throughout is measured against the others.
func highestClocks(ctx context.Context, input io.Reader, options Options) (map[string]float64, error) {
	seeker, ok := input.(io.Seeker)
	if !ok {
		return nil, nil
	}
	start, err := seeker.Seek(0, io.SeekCurrent)
	if err != nil {
		return nil, nil //nolint:nilerr // A pipe is read once, without a reference.
	}
	file, err := findFormat(&File{lines: newLines(input), options: options})
	if err != nil {
		return nil, err
	}

	highest := map[string]float64{}
	q := newQueue(file)
	lacksMaximum := func(c *card) bool { return c.identity.MaxSMClockMHz == 0 && c.identity.SavedReferenceMHz == 0 }
	isLog := !file.IsTrace()
	for rows := 0; isLog && ctx.Err() == nil; rows++ {
		e, ok := q.pop()
		if !ok {
			break
		}
		if clock := e.readings[aggregate.SMClock]; e.states[aggregate.SMClock] == present && aggregate.SMClock.Plausible(clock) {
			highest[e.card.identity.Model] = max(highest[e.card.identity.Model], clock.Value)
		}
		if rows == MaxGPUs && (!e.offers(aggregate.SMClock) || !slices.ContainsFunc(q.cards.all, lacksMaximum)) {
			break
		}
	}
	if err := q.failure(); err != nil {
		return nil, err
	}
	_, err = seeker.Seek(start, io.SeekStart)
	return highest, err
}
