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
	file := &File{lines: newLines(input), options: options}
	if err := file.findFormat(); err != nil {
		return nil, err
	}
	var highest map[string]float64
	if !file.IsTrace() {
		if highest, err = scanClocks(ctx, newQueue(file)); err != nil {
			return nil, err
		}
	}
	_, err = seeker.Seek(start, io.SeekStart)
	return highest, err
}

func scanClocks(ctx context.Context, queue *queue) (map[string]float64, error) {
	highest := map[string]float64{}
	for count := 0; ctx.Err() == nil; count++ {
		r := queue.pop()
		if r == nil {
			break
		}
		if r.isPlausible(aggregate.SMClock) {
			model := r.card.identity.Model
			highest[model] = max(highest[model], r.readings[aggregate.SMClock].Value)
		}
		// By this row, every GPU has had the chance to state its maximum.
		if count == MaxGPUs {
			isNeeded := r.layout.offers(aggregate.SMClock) && slices.ContainsFunc(queue.cards.all, (*card).lacksMaxClock)
			if !isNeeded {
				break
			}
		}
	}
	return highest, queue.failure()
}
