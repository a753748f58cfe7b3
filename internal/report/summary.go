package report

import (
	"github.com/gpupulse/gpupulse_exporter/internal/diagnosis"
)

// summary is the account of all the report's GPUs together.
type summary struct {
	account diagnosis.Account
	joules  float64
	// synchronousLost is the GPU time that faults cost if all the GPUs that worked waited for the worst.
	synchronousLost float64
}

func (r *Report) summary() (s summary) {
	var worst float64
	working := 0
	for _, a := range r.gpus {
		s.account.Add(&a.span.Account, 1)
		s.joules += a.totals.Power.Sum
		worst = max(worst, a.span.Account.Seconds[diagnosis.StateSlowedByFault])
		if a.Figures.Loaded() || a.span.Account.Seconds[diagnosis.StateSlowedByFault] > 0 {
			working++
		}
	}
	s.synchronousLost = worst * float64(working)
	return s
}

type jsonSummary struct {
	Time            figures  `json:"time_seconds"`
	Energy          *float64 `json:"energy_joules,omitempty"`
	Cost            figures  `json:"cost,omitempty"`
	SynchronousLost float64  `json:"synchronous_lost_seconds"`
	SynchronousCost *float64 `json:"synchronous_cost,omitempty"`
}

func (r *Report) jsonSummary() jsonSummary {
	s := r.summary()
	out := jsonSummary{
		Energy:          optional(s.joules, s.joules > 0),
		SynchronousLost: rounded(s.synchronousLost),
		SynchronousCost: r.jsonMoney(s.synchronousLost, true),
	}
	out.Time, out.Cost, _ = r.jsonAccount(&s.account)
	return out
}
