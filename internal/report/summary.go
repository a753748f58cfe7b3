package report

import (
	"github.com/gpupulse/gpupulse_exporter/internal/diagnosis"
	"github.com/gpupulse/gpupulse_exporter/internal/words"
)

// summary is the account of all the report's GPUs together.
type summary struct {
	account diagnosis.Account
	joules  float64
	// synchronousLost is the GPU time that faults cost if all the GPUs that worked always waited for the slowest.
	synchronousLost float64
}

func (r *Report) summary() (s summary) {
	var worst float64
	working := 0
	for _, a := range r.gpus {
		s.account.Add(&a.account, 1)
		s.joules += a.totals.Power.Sum
		worst = max(worst, a.span.Account.Seconds[diagnosis.StateSlowedByFault])
		if a.Figures.Loaded() || a.span.Account.Seconds[diagnosis.StateSlowedByFault] > 0 {
			working++
		}
	}
	// Incidents only estimate when a loss arose. The job lost at least what its worst GPU did, and at most what all did.
	lostByEach := min(max(lostBySlowest(r.gpus), worst), s.account.Seconds[diagnosis.StateSlowedByFault])
	s.synchronousLost = lostByEach * float64(working)
	return s
}

// bill says what the time cost, and how much of that was lost. It needs a price.
func (r *Report) bill() string {
	if r.options.Price == 0 || len(r.where((*assessment).showsAccount)) == 0 {
		return ""
	}
	s := r.summary()
	money := func(seconds float64) string { return words.Money(r.money(seconds)) }
	parts := []string{"Paid " + money(s.account.Total()) + "."}

	slowed := s.account.Seconds[diagnosis.StateSlowedByFault]
	if slowed >= diagnosis.NotableCost {
		faults := "Faults cost " + textIf(s.account.AtMost(diagnosis.StateSlowedByFault), "up to ") + money(slowed)
		if money(s.synchronousLost) != money(slowed) {
			faults += ", or " + money(s.synchronousLost) + " if the GPUs waited for each other"
		}
		parts = append(parts, faults+".")
	}
	down := s.account.Seconds[diagnosis.StateDown]
	stalled := s.account.Seconds[diagnosis.StateStalled]
	earlier := r.lostBeforeRestart()
	return sentences(append(parts,
		textIf(down > 0, "Downtime cost "+money(down)+"."),
		textIf(stalled > 0, "Stalls cost "+money(stalled)+"."),
		textIf(earlier > 0, "Problems before the restart cost "+money(earlier)+"."),
	)...)
}

func (r *Report) energySentence() string {
	joules := r.summary().joules
	return textIf(joules > 0, byNumber(len(r.gpus), "The GPU", "The GPUs")+" used "+words.Energy(joules)+".")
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
