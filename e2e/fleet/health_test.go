package fleet_test

import (
	"fmt"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/prometheus/common/model"

	"github.com/gpupulse/gpupulse_exporter/e2e/rig"
)

func withTarget(target model.LabelSet, cards []card) []card {
	cards = slices.Clone(cards)
	for i := range cards {
		cards[i].target = target
	}
	return cards
}

// testFailingClock has GPUs at their full clock, of which none may look slow.
func testFailingClock(t *testing.T, build *rig.Build) {
	cards := node("a", "X", "", atMax(7)...)
	cards[0].clockFailsFrom = -15 * time.Minute
	cards[1].restartAt = -10 * time.Minute
	cards[2].restartAt, cards[2].clockFailsFrom = -20*time.Minute, -10*time.Minute
	for i := range cards {
		cards[i].holders = []holder{{slurmJob: "1"}}
	}
	fleet := command{t, build, bookCards(t, cards).URL}
	for _, selector := range []string{`{}`, `slurm_job="1"`} {
		gpus := fleet.json("--selector=" + selector).gpus()
		for _, c := range cards {
			rig.Near(t, selector+": the clock of "+c.uuid, gpus[c.uuid].MHz, maxMHz, 10)
			rig.Near(t, selector+": its score", gpus[c.uuid].Score, 1, 0.01)
		}
	}
}

// testDroppedVerdict has a sound GPU whose verdict is not scraped. It is ranked, but never called healthy.
func testDroppedVerdict(t *testing.T, build *rig.Build) {
	cards := slices.Concat(node("dropped", "X", "", maxMHz), node("whole", "X", "", maxMHz))
	cards[0].verdictDropped = true
	for i := range cards {
		cards[i].holders = []holder{{slurmJob: "1"}}
	}
	fleet := command{t, build, bookCards(t, cards).URL}
	for _, selector := range []string{`{}`, `slurm_job="1"`} {
		gpus := fleet.json("--selector=" + selector).gpus()
		if g := gpus["dropped-0"]; g.Verdict != "" || g.NoVerdict != "not_scraped" || !g.Up || g.Score != 1 || gpus["whole-0"].Verdict != "healthy" {
			t.Errorf("%+v", gpus)
		}
	}
	if table, stderr, _ := fleet.run(`--selector=instance="dropped"`); strings.Contains(table, "healthy") || !strings.Contains(stderr, "health not known") {
		t.Error(table, stderr)
	}
	if _, stderr, status := fleet.run(`--selector=instance="dropped"`, "--problems"); status != 1 || !strings.Contains(stderr, "no GPU has a gpupulse_verdict_info") {
		t.Errorf("a drain list without verdicts: status %d, %s", status, stderr)
	}
}

// testDuplicates has two clusters with the same instance, one of them scraped twice.
func testDuplicates(t *testing.T, build *rig.Build) {
	east, west := node("n", "X", "thermal", 1404, 1404), node("n", "X", "", atMax(2)...)
	for i := range east {
		east[i].uuid = fmt.Sprint("east-", i)
		for _, c := range []*card{&east[i], &west[i]} {
			c.from, c.idleFrom, c.holders = -20*time.Minute, -5*time.Minute, []holder{{slurmJob: "7"}}
		}
	}
	s := bookCards(t, slices.Concat(
		withTarget(model.LabelSet{"cluster": "east", "replica": "1"}, east), withTarget(model.LabelSet{"cluster": "east", "replica": "2"}, east),
		withTarget(model.LabelSet{"cluster": "west"}, west),
	))
	fleet := command{t, build, s.URL}
	d := fleet.json(s.endsNow(), "--by=instance")
	rig.Near(t, "time observed by two replicas", d.gpus()["east-0"].Observed, 1200, 15)
	if got := fmt.Sprint(d.Models[0].Groups); got != "[{east/n 2} {west/n 2}]" {
		t.Errorf("the nodes are %s", got)
	}
	for _, label := range []string{"cluster", "absent"} {
		if pick := fleet.json("--pick=3", "--cluster-label="+label).Pick; len(pick.Instances) != 2 || pick.Cost < 1.5 {
			t.Errorf("three GPUs are on two nodes, but the pick is %+v", pick)
		}
	}
	if _, stderr, _ := fleet.run("--cluster-label=absent"); !strings.Contains(stderr, `several nodes have the instance "n"`) {
		t.Error(stderr)
	}
	jobs := fleet.json(s.endsNow(), "--by=slurm_job").Jobs
	if len(jobs) != 2 || jobs[0].Cluster != "east" {
		t.Fatalf("%+v", jobs)
	}
	rig.Near(t, "GPU-hours held", jobs[0].Hours, 2*20.0/60, 0.0001)
	rig.Near(t, "GPU-hours lost", jobs[0].Lost, 2*0.2*15/60, 0.0001)
}

func testProblems(t *testing.T, build *rig.Build) {
	cards := node("a", "X", "", atMax(4)...)
	cards[1].problem = problem{"hardware", "row_remap_failed", "replace", period{from: -20 * time.Minute}}
	cards[2].problem = problem{"thermal", "thermal", "check_cooling", period{until: -10 * time.Minute}}
	cards[3].until = -8 * time.Minute
	s := storeCards(t, cards)
	s.add(model.Metric{"__name__": "gpupulse_driver_up", "instance": "broken"}, []model.SamplePair{{Timestamp: s.now}})
	s.flush()
	fleet := command{t, build, s.URL}
	fleet.wantError("need the mixin's rules.yaml", "--history")
	if table, stderr, _ := fleet.run("--by=instance"); !strings.HasPrefix(table, "Busy clocks") || !strings.Contains(stderr, "need the mixin's rules.yaml") {
		t.Error(table, stderr)
	}

	// The range does not limit how far back "since" goes.
	gpus := fleet.json("--problems", "--range=10m", s.endsNow()).gpus()
	failed, gone := gpus["a-1"], gpus["a-3"]
	if len(gpus) != 2 || failed.Action != "replace" || fmt.Sprint(failed.Conditions) != "[{row_remap_failed problem replace}]" || gone.NoVerdict != "not_scraped" {
		t.Errorf("%+v", gpus)
	}
	rig.Near(t, "seconds since it failed", s.now.Time().Sub(failed.Since).Seconds(), 1200, 1)
	rig.Near(t, "seconds since it was scraped", s.now.Time().Sub(gone.Since).Seconds(), 480, 15)
	if table, _, status := fleet.run("--problems"); status != 0 || !strings.Contains(table, "2 of 4. Nodes without a driver: 1.") || !strings.Contains(table, "\nbroken ") {
		t.Error(table)
	}
	if table, _, _ := fleet.run("--problems", "--csv"); strings.Count(table, "\n") != 3 {
		t.Error(table)
	}
}
