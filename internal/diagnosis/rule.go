package diagnosis

import (
	"time"

	"github.com/gpupulse/gpupulse_exporter/internal/gpu"
)

// rule finds the incidents of one kind. It judges each stretch by itself, so
// that no fault is divided by the healthy time around it.
type rule struct {
	kind ruleKind
	// observe is nil for a rule of events.
	observe func(*stretch) sign
	// cost, if set, tells what the fault has cost in a stretch in which the rule holds.
	cost func(*stretch) loss
	// describe returns nil if the incident turns out to be nothing.
	describe func(*evidence) *outcome

	// tolerated is the harm that each second forgives. Harm adds up only while it comes faster.
	tolerated float64
	// urgent is the mean harm of the last few seconds that makes a slowdown a problem while it lasts.
	urgent float64
	// settle is how long the rule must hold to be more than a passing state. It must
	// also hold for longer than one reading of settledBy is valid.
	settle    time.Duration
	settledBy gpu.Reading
	// mild rules give only notices.
	mild bool
	// lingers marks an event that leaves the GPU broken, although no reading shows that.
	lingers bool

	// name is that of the rule's row. It is empty for a rule that gives only a remark.
	name Name
}

type ruleKind uint8

const (
	// A slowdown is a problem once it has cost more than a few seconds, and until then only while it lasts.
	slowdown ruleKind = iota
	// A state is a problem once it has settled.
	state
	// A flag is a problem only until the driver clears it.
	flag
	// An event is a problem at once.
	event
)

// sign is what a rule finds in one stretch. Its numbers are in seconds.
type sign struct {
	holds bool
	// harm decides the severity, and lost is the clock that was lost.
	harm, lost float64
	// judged is the time in which the rule could tell.
	judged float64
	// outright makes a problem whatever the harm, and refutes cancels the harm so far.
	outright, refutes bool
	// doubtful tells that one reading shows nothing, even where it is the only one.
	doubtful bool
	// backdated is how long before the stretch the incident began.
	backdated time.Duration
	// regressed tells that the GPU has been better in this respect.
	regressed bool
}

// costing is the sign of a slowdown that holds from that share of the clock up.
func (s *stretch) costing(lost, least float64) sign {
	return sign{holds: lost > 0 && lost >= least*s.busy, harm: lost, lost: lost, judged: s.busy}
}

// stateRule makes the rule for a slow reading that is wrong. test tells whether
// it is, and whether that can be told.
func stateRule(reading gpu.Reading, settle time.Duration, test func(*stretch) (holds, known bool), describe func(*evidence) *outcome) rule {
	// A state that is true in four seconds of five is no passing one.
	const tolerated = 0.8
	return rule{kind: state, tolerated: tolerated, settle: settle, settledBy: reading, describe: describe, observe: func(s *stretch) sign {
		if holds, known := test(s); known {
			return sign{holds: holds && s.observed > 0, harm: s.observed, judged: s.observed}
		}
		return sign{}
	}}
}

// flagRule makes the rule for readings that are a fault for as long as the driver gives them.
func flagRule(holds func(*stretch) bool, describe func(latest *gauges) *outcome) []rule {
	return []rule{{
		kind:     flag,
		observe:  func(s *stretch) sign { return sign{holds: holds(s)} },
		describe: func(e *evidence) *outcome { return describe(&e.incident.latest) },
	}}
}

// rules returns those of every row, and those that give only remarks.
func rules() []rule {
	all := remarkRules()
	for _, row := range Table() {
		for _, r := range row.rules {
			r.name, r.mild = row.Name, r.mild || row.Severity != Problem
			all = append(all, r)
		}
	}
	return all
}
