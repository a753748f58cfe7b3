package fleet

import (
	"math"
	"math/bits"
	"math/rand/v2"
	"strings"
	"testing"

	"github.com/prometheus/common/model"
)

func TestPickWeighsLocality(t *testing.T) {
	report := rankHour(busyAt(1600, 1300, 1200, 1200, 1590, 1350, 1200, 1200))
	for penalty, want := range map[float64]string{1: "[GPU-0 GPU-4]", 1.1: "[GPU-0 GPU-4]", 1.2: "[GPU-4 GPU-5]"} {
		advice, err := report.Pick(2, penalty)
		if err != nil {
			t.Fatal(err)
		}
		if got := uuids(advice.Pick.GPUs); got != want {
			t.Errorf("penalty %v picks %s, want %s", penalty, got, want)
		}
	}
}

func TestPickSaysWhyItCannot(t *testing.T) {
	gpus := busyAt(1500, 1500, 1500, 1500)
	gpus[0].Free, *gpus[1].BusySeconds = false, 0
	_, err := rankHour(gpus).Pick(3, 1.5)
	if err == nil || !strings.Contains(err.Error(), "more than 2 that are idle now") || !strings.Contains(err.Error(), "score: 1 idle GPU") {
		t.Errorf("got %v", err)
	}
}

func TestPickOffersNoSickOrUnreadableGPU(t *testing.T) {
	notice := Health{Verdict: "idle", Conditions: []*Condition{{Name: "xid", Severity: severityNotice}}}
	for name, c := range map[string]struct {
		change  func(*Usage)
		offered bool
	}{
		"a problem":                 {func(u *Usage) { u.Health = sick("hardware", "uncorrectable_ecc", "reset") }, false},
		"a problem of a later kind": {func(u *Usage) { u.Health = sick("newer", "newer", "reset") }, false},
		"conditions dropped":        {func(u *Usage) { u.Health = Health{Verdict: "hardware"} }, false},
		"unreadable":                {func(u *Usage) { u.Health = Health{Verdict: "unknown"} }, false},
		"a problem in the range":    {func(u *Usage) { u.HadProblem = true }, false},
		"no verdict":                {func(u *Usage) { u.Health = Health{} }, false},
		"a notice":                  {func(u *Usage) { u.Health = notice }, true},
	} {
		gpus := busyAt(1600, 1500)
		c.change(gpus[0])
		if advice, err := rankHour(gpus).Pick(2, 1); (err == nil) != c.offered || err != nil && !strings.Contains(err.Error(), "a failing read, or a problem in the range") {
			t.Errorf("%s: %+v, %v", name, advice, err)
		}
	}
}

func TestPickEqualsExhaustiveSearch(t *testing.T) {
	random := rand.New(rand.NewPCG(2, 2))
	for round := range 300 {
		mhz := make([]float64, 12)
		for i := range mhz {
			mhz[i] = float64(1200 + 75*random.IntN(5))
		}
		gpus := busyAt(mhz...)
		for _, u := range gpus {
			u.Free, u.Labels["model"] = random.IntN(5) > 0, []model.LabelValue{"X", "X", "X", "Y"}[random.IntN(4)]
		}
		report, n, penalty := rankHour(gpus), 1+random.IntN(7), 1+0.1*float64(random.IntN(4))
		cost, nodes := cheapest(report, n, penalty)
		advice, err := report.Pick(n, penalty)
		if (err != nil) != math.IsInf(cost, 1) {
			t.Fatalf("round %d: %v, with the least cost %v", round, err, cost)
		}
		if err != nil {
			continue
		}
		if gotCost, gotNodes := costOf(advice.Pick.GPUs, penalty); len(advice.Pick.GPUs) != n || gotCost != cost || advice.Pick.Cost != cost || gotNodes != nodes {
			t.Fatalf("round %d: %+v, want cost %v on %d nodes", round, advice.Pick, cost, nodes)
		}
	}
}

// cheapest tries every set of n GPUs.
func cheapest(report *Report, n int, penalty float64) (least float64, fewestNodes int) {
	all := report.allGPUs()
	least = math.Inf(1)
	for mask := range uint(1) << len(all) {
		if bits.OnesCount(mask) != n {
			continue
		}
		var set []*GPU
		for i, g := range all {
			if mask>>i&1 == 1 {
				set = append(set, g)
			}
		}
		if cost, nodes := costOf(set, penalty); cost < least || cost == least && nodes < fewestNodes {
			least, fewestNodes = cost, nodes
		}
	}
	return least, fewestNodes
}

func costOf(set []*GPU, penalty float64) (cost float64, nodes int) {
	instances := map[string]bool{}
	for _, g := range set {
		if !g.usage.Free || g.Labels["model"] != set[0].Labels["model"] {
			return math.Inf(1), 0
		}
		cost, instances[g.Instance] = max(cost, *g.Score), true
	}
	if len(instances) > 1 {
		cost = round(cost*penalty, ratioPlaces)
	}
	return cost, len(instances)
}
