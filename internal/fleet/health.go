package fleet

import (
	"cmp"
	"slices"
	"time"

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
	// Since is when the condition began. It is looked up for the drain list, except for notices.
	Since time.Time `json:"since,omitzero"`
	// OrEarlier is true if the condition already held at the earliest time that was looked at.
	OrEarlier bool `json:"since_or_earlier,omitempty"`
}

// actionable returns the conditions that are more than notices, and will not pass by themselves.
func (h Health) actionable() []*Condition {
	return filter(h.Conditions, func(c *Condition) bool { return c.Severity != severityNotice && c.Name != starting })
}

func (h Health) isStarting() bool {
	return slices.ContainsFunc(h.Conditions, func(c *Condition) bool { return c.Name == starting })
}

// needsAction is true if the exporter found a problem, or could not read the GPU. The
// verdict counts too, in case the series of the conditions are dropped.
func (h Health) needsAction() bool {
	verdict := diagnosis.Verdict(h.Verdict)
	isUnreadable := verdict == diagnosis.Unknown && !h.isStarting()
	return len(h.actionable()) > 0 || verdict.Problem() || isUnreadable
}

// scraped is a series, and the time of its latest sample.
type scraped struct {
	labels model.Metric
	at     float64
}

// currentHealth picks one scrape's verdict and conditions. Only the newest scrape
// of each target counts. Among targets, one that asks for action wins: during a
// rollout, the new exporter has not seen what the old one has.
func currentHealth(verdicts, conditions []scraped) Health {
	if len(verdicts) == 0 {
		return Health{Conditions: asConditions(conditions)}
	}
	slices.SortStableFunc(verdicts, func(a, b scraped) int { return cmp.Compare(b.at, a.at) })
	var chosen Health
	seen := map[model.Fingerprint]bool{}
	for _, verdict := range verdicts {
		target := targetOf(verdict.labels)
		if seen[target] {
			continue
		}
		seen[target] = true
		ofSameScrape := filter(conditions, func(c scraped) bool { return targetOf(c.labels) == target && c.at >= verdict.at })
		health := Health{
			Verdict:    string(verdict.labels["verdict"]),
			Action:     string(verdict.labels["action"]),
			Conditions: asConditions(ofSameScrape),
		}
		isWorse := health.needsAction() && !chosen.needsAction()
		if chosen.Verdict == "" || isWorse {
			chosen = health
		}
	}
	return chosen
}

func asConditions(series []scraped) []*Condition {
	var conditions []*Condition
	for _, s := range series {
		conditions = append(conditions, &Condition{
			Name:     string(s.labels["condition"]),
			Severity: string(s.labels["severity"]),
			Action:   string(s.labels["action"]),
		})
	}
	// Any other severity has rank 0, between these two.
	rank := map[string]int{severityProblem: -1, severityNotice: 1}
	slices.SortFunc(conditions, func(a, b *Condition) int {
		return cmp.Or(cmp.Compare(rank[a.Severity], rank[b.Severity]), cmp.Compare(a.Name, b.Name))
	})
	return conditions
}
