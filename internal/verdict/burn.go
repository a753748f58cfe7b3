package verdict

import (
	"slices"

	"github.com/gpupulse/gpupulse_exporter/internal/burn"
	"github.com/gpupulse/gpupulse_exporter/internal/diagnosis"
	"github.com/gpupulse/gpupulse_exporter/internal/store"
)

// withBurn adds what a burn has shown to the conditions that the GPU's readings show.
func (h *hearing) withBurn(conditions []Condition) []Condition {
	result := h.options.Burn.Of(h.gpu.UUID)
	if result == nil {
		return conditions
	}
	speeds := h.burnSpeeds()
	holds := map[diagnosis.Name]bool{
		diagnosis.WrongResults:    result.Wrong() > 0,
		diagnosis.LoadFailed:      h.failedTheLoad(result),
		diagnosis.SlowerThanPeers: speeds.Products.IsSlow() || speeds.Copies.IsSlow(),
		diagnosis.BurnIncomplete:  result.Ending != burn.Completed && !h.failedTheLoad(result),
	}
	for _, row := range diagnosis.BurnTable() {
		if !holds[row.Name] {
			continue
		}
		// What was measured replaces what the clocks suggested.
		conditions = slices.DeleteFunc(conditions, func(c Condition) bool { return c.Name == row.Name })
		found := Condition{Name: row.Name, Severity: row.Severity, Action: row.Action, verdict: row.Verdict}
		conditions = append(conditions, h.applyOptions(found))
	}
	return conditions
}

// failedTheLoad blames the GPU only if the software is known to work: the load had started on this GPU, or on one like it.
func (h *hearing) failedTheLoad(result *burn.Result) bool {
	if result.Ending != burn.Crashed && result.Ending != burn.Hung {
		return false
	}
	return result.Started || slices.ContainsFunc(h.like(), func(other *store.GPUSnapshot) bool {
		return h.options.Burn.Of(other.UUID).Started
	})
}

// Speed compares what a burn measured on a GPU with the median of the others of its model.
type Speed struct{ Own, Peers float64 }

// IsSlow tells that the GPU is further behind than sound GPUs of one model are under the same load.
func (s Speed) IsSlow() bool {
	const behind = 0.1
	return s.Peers > 0 && s.Own <= (1-behind)*s.Peers
}

// Speeds are those that depend on the GPU alone. The rate of uploads also depends on where it sits in the host.
type Speeds struct{ Products, Copies Speed }

// burnSpeeds compares only loads that completed, because a GPU is faster while it is still cool.
func (h *hearing) burnSpeeds() Speeds {
	return Speeds{
		Products: h.burnSpeed(func(result *burn.Result) burn.Tally { return result.Products }),
		Copies:   h.burnSpeed(func(result *burn.Result) burn.Tally { return result.Copies }),
	}
}

func (h *hearing) burnSpeed(tallyOf func(*burn.Result) burn.Tally) Speed {
	rateOf := func(state *store.GPUSnapshot) (float64, bool) {
		result := h.options.Burn.Of(state.UUID)
		if result == nil || result.Ending != burn.Completed {
			return 0, false
		}
		return tallyOf(result).Rate()
	}
	var others []float64
	for _, other := range h.like() {
		if rate, measured := rateOf(other); measured {
			others = append(others, rate)
		}
	}
	own, measured := rateOf(h.gpu)
	if !measured || len(others) == 0 {
		return Speed{}
	}
	slices.Sort(others)
	return Speed{Own: own, Peers: others[len(others)/2]}
}
