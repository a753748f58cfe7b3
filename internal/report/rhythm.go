package report

import (
	"fmt"
	"slices"
	"time"

	"github.com/gpupulse/gpupulse_exporter/aggregate"
	"github.com/gpupulse/gpupulse_exporter/internal/words"
)

// rhythms returns those of the node's power that reach into the report's time.
func (r *Report) rhythms() []aggregate.Rhythm {
	return slices.DeleteFunc(slices.Clone(r.node.Power.Rhythms), func(rhythm aggregate.Rhythm) bool { return rhythm.End <= r.start || rhythm.Start >= r.end })
}

// shownChanges is how many changes of the step time a sentence lists.
const shownChanges = 3

func (r *Report) rhythmSentence() string {
	rhythms := r.rhythms()
	if len(rhythms) == 0 {
		return ""
	}
	last := rhythms[len(rhythms)-1]
	if len(rhythms) == 1 {
		return fmt.Sprintf("The node's power repeats every %.2f s, which is usually the job's step time.", last.Period.Seconds())
	}
	var changes []string
	for n := max(len(rhythms)-shownChanges, 1); n < len(rhythms); n++ {
		before, after := rhythms[n-1], rhythms[n]
		changes = append(changes, fmt.Sprintf("from %.2f to %.2f s by %s", before.Period.Seconds(), after.Period.Seconds(), r.moment(max(after.Start, before.End), time.TimeOnly)))
	}
	return "The period of the node's power, which is usually the job's step time, went " + words.List(changes) + "." +
		textIf(len(rhythms) > shownChanges+1, fmt.Sprintf(" At first it was %.2f s.", rhythms[0].Period.Seconds()))
}
