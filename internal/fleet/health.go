package fleet

import (
	"cmp"
	"context"
	"fmt"
	"slices"
	"time"

	v1 "github.com/prometheus/client_golang/api/prometheus/v1"
	"github.com/prometheus/common/model"

	"github.com/gpupulse/gpupulse_exporter/internal/diagnosis"
)

const (
	severityProblem = string(diagnosis.Problem)
	severityNotice  = string(diagnosis.Notice)
	starting        = string(diagnosis.Starting)
)

// Health is what a GPU's exporter says about it at the end of the range.
type Health struct {
	// Verdict and Action are empty if gpupulse_verdict_info is missing.
	Verdict string `json:"verdict,omitempty"`
	Action  string `json:"action,omitempty"`
	// Conditions has the problems first, and the notices last.
	Conditions []*Condition `json:"conditions"`
}

// Condition is one gpupulse_condition_info.
type Condition struct {
	Name     string `json:"name"`
	Severity string `json:"severity"`
	Action   string `json:"action"`
	// Since is when it began. It is looked up for the drain list, except for notices.
	Since time.Time `json:"since,omitzero"`
	// OrEarlier is true if it already held at the earliest time that was looked at.
	OrEarlier bool `json:"since_or_earlier,omitempty"`
}

// faults returns the conditions that are more than notices, and will not pass by themselves.
func (h Health) faults() []*Condition {
	return slices.DeleteFunc(slices.Clone(h.Conditions), func(c *Condition) bool { return c.Severity == severityNotice || c.Name == starting })
}

func (h Health) isStarting() bool {
	return slices.ContainsFunc(h.Conditions, func(c *Condition) bool { return c.Name == starting })
}

// bad is true if the exporter found a problem, or could not read the GPU. The
// verdict counts too, in case the series of the conditions are dropped.
func (h Health) bad() bool {
	verdict := diagnosis.Verdict(h.Verdict)
	return len(h.faults()) > 0 || verdict.Problem() || verdict == diagnosis.Unknown && !h.isStarting()
}

// scraped is a series, and the time of its latest sample.
type scraped struct {
	labels model.Metric
	at     float64
}

// currentHealth picks one scrape's verdict and conditions. Only the newest scrape
// of each target counts. Among targets, one that reports a fault wins: during a
// rollout, the new exporter has not seen what the old one has.
func currentHealth(verdicts, conditions []scraped) Health {
	slices.SortStableFunc(verdicts, func(a, b scraped) int { return cmp.Compare(b.at, a.at) })
	var chosen Health
	seen := map[model.Fingerprint]bool{}
	for _, verdict := range verdicts {
		target := targetOf(verdict.labels)
		if seen[target] {
			continue
		}
		seen[target] = true
		health := Health{Verdict: string(verdict.labels["verdict"]), Action: string(verdict.labels["action"])}
		health.Conditions = asConditions(slices.DeleteFunc(slices.Clone(conditions), func(c scraped) bool {
			return c.at < verdict.at || targetOf(c.labels) != target
		}))
		if chosen.Verdict == "" || health.bad() && !chosen.bad() {
			chosen = health
		}
	}
	if len(verdicts) == 0 {
		chosen.Conditions = asConditions(conditions)
	}
	return chosen
}

func asConditions(series []scraped) []*Condition {
	var conditions []*Condition
	for _, s := range series {
		conditions = append(conditions, &Condition{Name: string(s.labels["condition"]), Severity: string(s.labels["severity"]), Action: string(s.labels["action"])})
	}
	rank := map[string]int{severityProblem: -1, severityNotice: 1}
	slices.SortFunc(conditions, func(a, b *Condition) int {
		return cmp.Or(cmp.Compare(rank[a.Severity], rank[b.Severity]), cmp.Compare(a.Name, b.Name))
	})
	return conditions
}

const (
	// maxConditionGap is the longest break that does not end a condition. A failed
	// scrape or a restart of the exporter leaves such a gap.
	maxConditionGap = 2 * time.Minute
	// maxDatingPoints keeps the answer small when a whole fleet has a fault.
	maxDatingPoints = 500_000
)

// dateConditions finds when each fault began. It looks at the last hour closely,
// and further back only if some fault is older than that.
func (c *Client) dateConditions(ctx context.Context, request Request, gpus roster) error {
	type key struct {
		identity
		condition string
	}
	undated := map[key]*Condition{}
	for id, r := range gpus {
		for _, fault := range r.Health.faults() {
			fault.Since = request.End.Truncate(time.Second)
			undated[key{id, fault.Name}] = fault
		}
	}

	faults := "gpupulse_condition_info" + request.Selector.withoutInfo().and("severity", "!=", severityNotice).String()
	query := fmt.Sprintf("max by (%s, condition) (timestamp(%s))", request.gpuLabels(), faults)
	for _, look := range []struct{ back, step time.Duration }{{time.Hour, 5 * time.Second}, {7 * 24 * time.Hour, 10 * time.Minute}} {
		if len(undated) == 0 {
			break
		}
		start := request.End.Add(-look.back)
		step := max(look.step, (look.back / maxDatingPoints * time.Duration(len(undated))).Round(time.Second))
		gap := max(maxConditionGap, 2*step)
		answer, err := c.matrix(ctx, query, v1.Range{Start: start, End: request.End, Step: step})
		if err != nil {
			return err
		}
		times := map[key][]time.Time{}
		for _, series := range answer {
			k := key{request.identify(series.Metric), string(series.Metric["condition"])}
			for _, point := range series.Values {
				times[k] = append(times[k], time.Unix(int64(point.Value), 0).UTC())
			}
		}
		for k, fault := range undated {
			fault.Since = startOfRun(times[k], fault.Since, gap)
			fault.OrEarlier = fault.Since.Sub(start) < gap
			if !fault.OrEarlier {
				delete(undated, k)
			}
		}
	}
	return nil
}

// startOfRun goes back from a time, for as long as the times are at most gap apart.
func startOfRun(times []time.Time, from time.Time, gap time.Duration) time.Time {
	slices.SortFunc(times, time.Time.Compare)
	for _, at := range slices.Backward(times) {
		if from.Sub(at) > gap {
			break
		}
		if at.Before(from) {
			from = at
		}
	}
	return from
}
