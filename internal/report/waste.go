package report

import (
	"cmp"
	"fmt"
	"slices"

	"github.com/gpupulse/gpupulse_exporter/internal/diagnosis"
	"github.com/gpupulse/gpupulse_exporter/internal/diagnosis/criteria"
	"github.com/gpupulse/gpupulse_exporter/internal/verdict"
	"github.com/gpupulse/gpupulse_exporter/internal/words"
)

// muchTime is the share of a GPU's time whose waste belongs in the first line.
const muchTime = 0.1

// waste tells of much time that was lost without a fault. It ends the sentence
// that wasteOpening begins, and is empty if there is nothing to tell.
func (r *Report) waste() string {
	return cmp.Or(r.hang(), r.straggler(), r.starvation(), r.possibleHang(), r.slowerSteps(), r.deepCap())
}

// wasting returns the GPUs that have the condition, and much of their time in that state.
func (r *Report) wasting(name diagnosis.Name, state diagnosis.State) []*assessment {
	return r.where(func(a *assessment) bool { return a.Has(name) && a.account.Share(state) >= muchTime })
}

func (r *Report) hang() string {
	seems := "seems to hang"
	stalled := r.where(func(a *assessment) bool {
		return slices.ContainsFunc(a.Incidents, func(i verdict.Incident) bool { return i.Condition == diagnosis.Stalled && i.Running })
	})
	if len(stalled) == 0 {
		seems = "seemed to hang for a while"
		stalled = r.wasting(diagnosis.Stalled, diagnosis.StateStalled)
	}
	if len(stalled) == 0 {
		return ""
	}
	where := textIf(len(stalled) < len(r.gpus), " on "+names(stalled))
	share := accountOf(stalled).Share(diagnosis.StateStalled)
	return "the job" + where + " " + seems + textIf(share >= leastShown, ": "+words.Percent(share)+" of the time stalled")
}

// possibleHang is for GPUs that have looked hung for as long as a stall must, but were never seen to do anything else.
func (r *Report) possibleHang() string {
	longEnough := criteria.Get().StalledSeconds.Duration()
	suspects := r.where(func(a *assessment) bool { return a.totals.Observed >= longEnough && a.teller.mayHang() })
	if len(suspects) == 0 {
		return ""
	}
	where := textIf(len(suspects) < len(r.gpus), " on "+names(suspects))
	return "the job" + where + " may hang: full utilisation at low power, with no memory traffic"
}

func (r *Report) straggler() string {
	slower := r.where(func(a *assessment) bool { return a.Has(diagnosis.SlowerThanPeers) })
	switch len(slower) {
	case 0:
		return ""
	case 1:
		lag := slower[0].Lag
		return fmt.Sprintf("GPU %s is slower than its peers: %.0f against %.0f MHz", slower[0].name(), lag.MHz, lag.PeerMHz)
	default:
		return names(slower) + " are slower than their peers"
	}
}

func (r *Report) starvation() string {
	starved := r.wasting(diagnosis.Starving, diagnosis.StateWaiting)
	if len(starved) == 0 {
		return ""
	}
	waits := names(starved) + " " + byNumber(len(starved), "waits", "wait") + " for work"
	if spin := starved[0].teller.spinning(); len(spin.indexes) > 0 {
		return waits + ", while " + indexNames(spin.indexes) + " " + byNumber(len(spin.indexes), "seems", "seem") + " to spin"
	}
	account := accountOf(starved)
	used := kernelSeconds(account) / account.Total()
	return waits + ": " + words.Percent(used) + " of " + byNumber(len(starved), "its", "their") + " capacity was used"
}

func (r *Report) deepCap() string {
	capped := r.where(func(a *assessment) bool {
		return a.Has(diagnosis.PowerCapped) && a.teller.isCappedDeeply() && a.account.Share(diagnosis.StateSlowedByDesign) >= muchTime
	})
	if len(capped) == 0 {
		return ""
	}
	return "the power limit takes more than half of the clock of " + names(capped)
}

// kernelSeconds is the time in which kernels ran.
func kernelSeconds(account *diagnosis.Account) float64 {
	return account.Needed() + account.Seconds[diagnosis.StateSlowedByFault] + account.Seconds[diagnosis.StateStalled] + account.UnknownLoss
}

// secondsWithJob is the time in which a job held the GPU.
func secondsWithJob(account *diagnosis.Account) float64 {
	return kernelSeconds(account) + account.Seconds[diagnosis.StateWaiting]
}
