package burn

import (
	"time"

	"github.com/gpupulse/gpupulse_exporter/internal/gpu"
)

// Software describes what runs the load.
type Software struct {
	PyTorch string `json:"pytorch"`
	// OnCPU tells that the script was only being tested, and loaded no GPU.
	OnCPU bool `json:"on_cpu"`
}

// Tally sums the steps of one kind.
type Tally struct {
	// Amount is in floating-point operations or in bytes. Seconds is the time that it took on the GPU.
	Amount  float64 `json:"amount"`
	Seconds float64 `json:"seconds"`
	// Checked counts the results that were compared, and Wrong those of them that differed.
	Checked uint64 `json:"checked"`
	Wrong   uint64 `json:"wrong"`
}

// Rate is the amount in a second, if any was measured.
func (t Tally) Rate() (rate float64, measured bool) {
	if t.Amount <= 0 || t.Seconds <= 0 {
		return 0, false
	}
	return t.Amount / t.Seconds, true
}

func (t *Tally) add(other Tally) {
	t.Amount += other.Amount
	t.Seconds += other.Seconds
	t.Checked += other.Checked
	t.Wrong += other.Wrong
}

// Ending tells why a load ended.
type Ending string

// The endings.
const (
	// Completed is a load that ran for the whole time.
	Completed Ending = "completed"
	// Skipped is the load of a GPU that did not answer when the burn began.
	Skipped Ending = "skipped"
	// Interrupted is a load that the user stopped.
	Interrupted Ending = "interrupted"
	// Killed is a load that the host ended, by a signal or by refusing it memory.
	Killed Ending = "killed"
	// Crashed is a load that gave an error, or ended without one.
	Crashed Ending = "crashed"
	// Hung is a load that stopped answering.
	Hung Ending = "hung"
)

// Endings returns every ending.
func Endings() []Ending { return []Ending{Completed, Skipped, Interrupted, Killed, Crashed, Hung} }

// Result is what the load found on one GPU.
type Result struct {
	// Products were each compared with the first one, and ExactProducts with the known answer.
	Products      Tally
	ExactProducts Tally
	Copies        Tally
	Uploads       Tally
	// Pattern counts blocks of memory, which together have PatternBytes.
	Pattern      Tally
	PatternBytes float64

	// Started tells that CUDA came up and ran the first kernels.
	Started bool
	// Ran is how long the load worked, counted from when all loads were ready.
	Ran    time.Duration
	Ending Ending
	// Reason is printable text that says why the load was killed, crashed or hung.
	Reason string
}

// Wrong counts the products and the blocks of memory that differed.
func (r *Result) Wrong() uint64 { return r.Products.Wrong + r.ExactProducts.Wrong + r.Pattern.Wrong }

// Checked counts the products and the blocks of memory that were compared.
func (r *Result) Checked() uint64 {
	return r.Products.Checked + r.ExactProducts.Checked + r.Pattern.Checked
}

func (r *Result) add(done step, tally Tally) {
	switch done {
	case prepare:
		r.ExactProducts.add(tally)
	case products:
		r.Products.add(tally)
	case copies:
		r.Copies.add(tally)
	case uploads:
		r.Uploads.add(tally)
	case pattern:
		r.Pattern.add(tally)
		r.PatternBytes = tally.Amount
	}
}

// Results has a result for the UUID of each GPU that got a load. It is nil if there was no burn.
type Results map[string]*Result

// Of returns a GPU's result, or nil if there was no burn. A GPU that got no load
// counts as skipped, so that it cannot pass the burn.
func (r Results) Of(uuid string) *Result {
	if r == nil {
		return nil
	}
	if result, loaded := r[uuid]; loaded {
		return result
	}
	return &Result{Ending: Skipped}
}

// Record is what a report and a trace need to know of a burn. It is empty if there was no burn.
type Record struct {
	// GPUs has the GPUs that were chosen, including those that got no load. It is empty if all were chosen.
	GPUs    gpu.Selection
	Results Results
}
