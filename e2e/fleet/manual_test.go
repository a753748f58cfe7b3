package fleet_test

import (
	"fmt"
	"reflect"
	"strings"
	"testing"
	"time"

	"github.com/prometheus/common/model"

	"github.com/gpupulse/gpupulse_exporter/e2e/manual"
	"github.com/gpupulse/gpupulse_exporter/e2e/rig"
)

// storeManualFleet stores the fleet that docs/fleet.md describes. It has a fixed date, so that the page can show exact output.
func storeManualFleet(t *testing.T) *storage {
	const minute = time.Minute
	s := newStorage(t, time.Minute)
	s.now = model.TimeFromUnix(time.Date(2026, 1, 5, 12, 0, 0, 0, time.UTC).Unix())

	var nodes [4][]card
	for n := range nodes {
		nodes[n] = node(fmt.Sprint("node", n+1), "NVIDIA H100 PCIe", "", atMax(4)...)
		for i := range nodes[n] {
			c := &nodes[n][i]
			c.rack = []string{"a", "b"}[n/2]
			c.uuid = fmt.Sprintf("GPU-%d%d", n+1, i)
			c.serial = fmt.Sprintf("SIM%d%d", n+1, i)
			c.idleShare = 0.1
		}
	}
	for i := range 4 {
		nodes[0][i].holders = []holder{{slurmJob: "4242"}}
		nodes[1][i].holders = []holder{{slurmJob: "4242"}}
		nodes[2][i].holders = []holder{{namespace: "training"}}
		nodes[3][i].holders = []holder{{namespace: "training", period: period{until: -10 * minute}}}
		nodes[3][i].stopsFrom(-10 * minute)
	}
	for i := range 2 {
		nodes[2][i].holders = []holder{{namespace: "notebooks"}}
		nodes[2][i].stopsFrom(-history)
	}

	hot := &nodes[1][1]
	hot.cause = "thermal"
	hot.mhz = 1170
	hot.celsius = 88
	hot.slowIn = period{from: -30 * minute}
	hot.problem = problem{"thermal", "thermal", "check_cooling", hot.slowIn}
	nodes[3][3].problem = problem{"hardware", "row_remap_failed", "replace", period{from: -10 * minute}}
	for _, cards := range nodes {
		for _, c := range cards {
			c.store(s)
		}
	}
	for _, when := range []period{{-40 * minute, -35 * minute}, {-20 * minute, -16 * minute}} {
		nodes[3][0].gauge(s, "condition_info", model.LabelSet{"condition": "pcie_degraded", "severity": "problem"}, when, 1)
	}
	s.book()
	return s
}

// stopsFrom ends the card's job for good, so that its time is idle and not waiting.
func (c *card) stopsFrom(at time.Duration) {
	c.idleFrom = at
	c.hasStopped = true
}

func testManual(t *testing.T, build *rig.Build) {
	s := storeManualFleet(t)
	fleet := command{t, build, s.URL}
	examples := manual.Examples(t, "docs/fleet.md")
	if len(examples) == 0 {
		t.Error("the page has no examples")
	}
	for _, example := range examples {
		flags, found := strings.CutPrefix(example.Command, "gpupulse_exporter fleet --prometheus.url=$URL")
		if !found {
			t.Fatalf("this test cannot run %q", example.Command)
		}
		stdout, stderr, _ := fleet.run(append(strings.Fields(strings.ReplaceAll(flags, "'", "")), s.endsNow())...)
		example.Shows(t, stdout+stderr)
	}

	// The page says that a range which is longer than the data changes no figure, and brings a warning.
	for _, question := range []string{"--by=namespace", "--by=rack", "--history", "--problems", "--pick=2", `--selector=slurm_job="4242"`} {
		want := fleet.json(s.endsNow(), question, "--range=1h")
		if got := fleet.json(s.endsNow(), question, "--range=30d"); !reflect.DeepEqual(got, want) {
			t.Errorf("%s: a month gives\n%+v\nbut an hour gives\n%+v", question, got, want)
		}
		if _, stderr, _ := fleet.run(s.endsNow(), question, "--range=30d"); !strings.Contains(stderr, "has scrapes only for the 45m") {
			t.Errorf("%s: the warnings are %q", question, stderr)
		}
	}
}
