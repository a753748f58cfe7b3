package fleet

import (
	"cmp"
	"errors"
	"fmt"
	"slices"
	"strings"

	"github.com/prometheus/common/model"

	"github.com/gpupulse/gpupulse_exporter/internal/words"
)

// Advice is the GPUs to give a job.
type Advice struct {
	Header
	Pick Pick `json:"pick"`
}

// Pick is a set of GPUs of one model.
type Pick struct {
	Model      string  `json:"model"`
	WorstScore float64 `json:"worst_score"`
	// Cost is WorstScore, times the locality penalty if there are several nodes.
	Cost      float64  `json:"cost"`
	Instances []string `json:"instances"`
	// UnjudgedIdle counts the fleet's free GPUs that had no score to be picked by.
	UnjudgedIdle int `json:"unjudged_idle"`
	// UnfitIdle counts the free GPUs that had a problem in the range, cannot be read or have no verdict.
	UnfitIdle int    `json:"unfit_idle"`
	GPUs      []*GPU `json:"gpus"`
}

// fit is false for a GPU that must not be given to a job.
func (g *GPU) fit() bool {
	isSound := g.Verdict != "" && !g.needsAction() && !g.isStarting()
	return isSound && !g.usage.HadProblem
}

// Pick returns the n free GPUs of one model that cost least. The survey must
// have asked which are free, n must be positive and the penalty at least 1.
func (r *Report) Pick(n int, localityPenalty float64) (*Advice, error) {
	best, mostOffered := r.cheapest(n, localityPenalty)
	free := filter(r.allGPUs(), func(g *GPU) bool { return g.usage.Free })
	fit := filter(free, (*GPU).fit)
	unfit := len(free) - len(fit)
	unjudged := len(fit) - count(fit, (*GPU).judged)
	if best == nil {
		cannot := fmt.Sprintf("cannot pick %s: no model has more than %d that are idle now and have a score", words.Count(n, "GPU"), mostOffered)
		return nil, errors.New(strings.Join(append([]string{cannot}, passedOver(unjudged, unfit)...), "; "))
	}
	best.UnjudgedIdle = unjudged
	best.UnfitIdle = unfit
	return &Advice{Header: r.Header, Pick: *best}, nil
}

// cheapest returns the best set of GPUs, or nil, and the most GPUs that any model offers.
func (r *Report) cheapest(n int, localityPenalty float64) (best *Pick, mostOffered int) {
	for _, m := range r.Models {
		free := filter(m.GPUs, func(g *GPU) bool { return g.usage.Free && g.fit() && g.judged() })
		mostOffered = max(mostOffered, len(free))
		for _, gpus := range candidates(free, n) {
			if pick := newPick(m.Name, gpus, localityPenalty); best == nil || pick.isBetterThan(best) {
				best = pick
			}
		}
	}
	return best, mostOffered
}

func (p *Pick) isBetterThan(other *Pick) bool {
	if p.Cost != other.Cost {
		return p.Cost < other.Cost
	}
	return len(p.Instances) < len(other.Instances)
}

// candidates returns each node's fastest n, and the fastest n of all. The
// penalty does not grow with the nodes, so no other set can cost less.
func candidates(free []*GPU, n int) [][]*GPU {
	if len(free) < n {
		return nil
	}
	fastest := slices.SortedStableFunc(slices.Values(free), func(a, b *GPU) int { return cmp.Compare(*a.Score, *b.Score) })
	sets := [][]*GPU{packed(fastest, n)}
	nodes := map[model.Fingerprint][]*GPU{}
	for _, g := range fastest {
		nodes[g.node] = append(nodes[g.node], g)
		if len(nodes[g.node]) == n {
			sets = append(sets, nodes[g.node])
		}
	}
	return sets
}

// packed returns n GPUs, none slower than the nth fastest, on the fewest
// nodes. Ties are common, because many GPUs hold their maximum clock.
func packed(fastest []*GPU, n int) []*GPU {
	eligible := filter(fastest, func(g *GPU) bool { return *g.Score <= *fastest[n-1].Score })
	perNode := map[model.Fingerprint]int{}
	for _, g := range eligible {
		perNode[g.node]++
	}
	slices.SortStableFunc(eligible, func(a, b *GPU) int {
		return cmp.Or(cmp.Compare(perNode[b.node], perNode[a.node]), cmp.Compare(a.Instance, b.Instance), cmp.Compare(a.node, b.node))
	})
	return eligible[:n]
}

func newPick(name string, gpus []*GPU, localityPenalty float64) *Pick {
	p := &Pick{Model: name, GPUs: sortedByPlace(gpus)}
	listed := map[model.Fingerprint]bool{}
	for _, g := range p.GPUs {
		p.WorstScore = max(p.WorstScore, *g.Score)
		if !listed[g.node] {
			listed[g.node] = true
			p.Instances = append(p.Instances, g.Instance)
		}
	}
	p.Cost = p.WorstScore
	if len(p.Instances) > 1 {
		p.Cost = round(p.WorstScore*localityPenalty, ratioPlaces)
	}
	return p
}

// Warnings are what a reader must not miss, whatever the format.
func (a *Advice) Warnings() []string {
	warnings := passedOver(a.Pick.UnjudgedIdle, a.Pick.UnfitIdle)
	if n := count(a.Pick.GPUs, (*GPU).isOutlier); n > 0 {
		warnings = append(warnings, "even the best set holds "+words.Count(n, "outlier"))
	}
	return warnings
}

func passedOver(unjudged, unfit int) []string {
	var notes []string
	if unjudged > 0 {
		notes = append(notes, "passed over for lack of a score: "+words.Count(unjudged, "idle GPU")+
			" (try a longer --range, or a lower --peer.min-busy-share)")
	}
	if unfit > 0 {
		notes = append(notes, "passed over for a missing verdict, a failing read, or a problem in the range: "+words.Count(unfit, "idle GPU"))
	}
	return notes
}
