package fleet_test

import (
	"fmt"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/gpupulse/gpupulse_exporter/e2e/rig"
)

func testPick(t *testing.T, build *rig.Build) {
	free := slices.Concat(node("a", "X", "", 1600, 1400, 1300), node("b", "X", "", 1590, 1450, 1300))
	cards := slices.Concat(free, node("c", "X", "", atMax(10)...))
	for i := range cards {
		cards[i].idleFrom = -5 * time.Minute
	}
	// These are the fastest, but none can be picked.
	taken := cards[len(free):]
	taken[0].idleFrom = 0
	taken[1].idleFrom, taken[1].idleShare = 0, 0.4
	taken[2].memoryShare = 0.8
	taken[3].downFrom = -4 * time.Minute
	taken[4].until = -2 * time.Minute
	taken[5].idleFrom = -history
	taken[6].verdictDropped = true
	taken[7].problem = problem{verdict: "hardware", condition: "serious_xid", action: "reset"}
	// This problem ended with the load.
	taken[8].problem = problem{"hardware", "pcie_degraded", "check_link", period{until: -4 * time.Minute}}
	// This one came after the load, and a reboot has ended it.
	taken[9].problem = problem{"hardware", "serious_xid", "reboot", period{-270 * time.Second, -4 * time.Minute}}
	fleet := command{t, build, storeCards(t, cards).URL}

	for flags, want := range map[string]string{
		"--pick=1":                         "[a-0]",
		"--pick=2":                         "[b-0 b-1]",
		"--pick=2 --locality-penalty=1.05": "[a-0 b-0]",
		"--pick=4":                         "[a-0 a-1 b-0 b-1]",
	} {
		var got []string
		for _, g := range fleet.json(strings.Fields(flags)...).Pick.GPUs {
			got = append(got, g.UUID)
		}
		if fmt.Sprint(got) != want {
			t.Errorf("%s picks %v, want %s", flags, got, want)
		}
	}
	rig.Near(t, "cost", fleet.json("--pick=4").Pick.Cost, 1.5*maxMHz/1400, 0.0002)
	fleet.wantError("a failing read, or a problem in the range: 4 idle GPUs", "--pick=7")
	fleet.wantError("more than 6 that are idle now and have a score; passed over for lack of a score: 1 idle GPU", "--pick=7")
}
