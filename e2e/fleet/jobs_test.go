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

func wantJob(t *testing.T, j job, name string, count int, hours, lost, synchronous float64, slowest string) {
	t.Helper()
	if got := strings.TrimSpace(j.Slowest.UUID + " " + j.Slowest.Cause); j.Group != name || j.Count != count || got != slowest {
		t.Errorf("got %+v, want %s on %d GPUs with the slowest %q", j, name, count, slowest)
	}
	rig.Near(t, name+": GPU-hours held", j.Hours, hours, float64(count)/60+0.0002) // the rules book whole minutes
	rig.Near(t, name+": GPU-hours lost", j.Lost, lost, 0.0002)
	rig.Near(t, name+": GPU-hours lost if synchronous", j.Synchronous, synchronous, 0.0002)
}

// testJobs runs three jobs, one after the other, on the same 64 GPUs.
func testJobs(t *testing.T, build *rig.Build) {
	const minute = time.Minute
	var cards []card
	for i := range 8 {
		cards = append(cards, node(fmt.Sprint("n", i), "X", "", atMax(8)...)...)
	}
	for i := range cards {
		cards[i].holders = []holder{
			{slurmJob: "1", period: period{-44 * minute, -32 * minute}},
			{slurmJob: "4242", period: period{-31 * minute, -16 * minute}},
			{slurmJob: "3", period: period{-15 * minute, -3 * minute}},
		}
	}
	slow := func(i int, cause string, share float64, from, until time.Duration) {
		cards[i].cause, cards[i].mhz, cards[i].slowIn = cause, share*maxMHz, period{from, until}
	}
	slow(21, "thermal", 0.25, -32*minute, -15*minute)
	// The slow rank of the last job changes, and the job waits for each in turn.
	slow(1, "power_brake", 0.5, -15*minute, -7*minute)
	slow(60, "setting", 0.5, -7*minute, -3*minute)
	s := bookCards(t, cards)
	fleet := command{t, build, s.URL}

	// These ranges are read in one slice, and in several.
	for _, span := range []string{"--range=1h", "--range=2d"} {
		d := fleet.json(s.endsNow(), span, "--by=slurm_job")
		if len(d.Jobs) != 4 || d.Jobs[3].Group != "(nobody)" {
			t.Fatalf("%+v", d.Jobs)
		}
		wantJob(t, d.Jobs[0], "4242", 64, 16, 0.75/4, 48.0/4, "n2-5 thermal")
		wantJob(t, d.Jobs[1], "3", 64, 12.8, 0.5/5, 32.0/5, "n0-1 power_brake")
		wantJob(t, d.Jobs[2], "1", 64, 12.8, 0, 0, "")
	}
	// Here the steps are shorter than the scrape interval.
	short := fleet.json("--time="+s.now.Add(-20*minute).String(), "--range=2m", `--selector=slurm_job="4242"`)
	wantJob(t, short.Jobs[0], "4242", 64, 64.0/30, 0.75/30, 48.0/30, "n2-5 thermal")

	d := fleet.json(`--selector=slurm_job="4242"`)
	if g := d.gpus()["n2-5"]; fmt.Sprint(d.outliers()) != "[n2-5]" || g.Score != 4 || g.Watts != 250 {
		t.Errorf("the outliers are %v, and the slow rank is %+v", d.outliers(), g)
	}
	if got := fleet.json(`--selector=slurm_job="1",instance=~"n[0-2]"`, "--by=instance"); len(got.outliers()) != 0 || len(got.Models[0].Groups) != 3 {
		t.Errorf("the job before is charged for later faults: %+v", got)
	}
	if table, _, _ := fleet.run("--by=slurm_job"); !strings.Contains(table, "n2 GPU 5") {
		t.Error(table)
	}
	if table, _, _ := fleet.run("--by=slurm_job", "--csv"); strings.Count(table, "\n") != 5 {
		t.Error(table)
	}
	fleet.wantError(`nothing with {slurm_job="5"} held a GPU for a minute in the 1h`, `--selector=slurm_job="5"`)
	fleet.wantError("nothing with a namespace held", "--by=namespace")
}

// testPods has targets with the exporter's own pod and namespace, as a PodMonitor gives them.
func testPods(t *testing.T, build *rig.Build) {
	own := model.LabelSet{"namespace": "monitoring", "pod": "gpupulse-x"}
	cards := withTarget(own, slices.Concat(node("a", "X", "thermal", maxMHz/2.0, maxMHz, 0.9*maxMHz, maxMHz), node("bare", "X", "", maxMHz)))
	for i, uids := range [][]model.LabelValue{{"w0", "sidecar"}, {"w1"}, {"other"}, {"static"}} {
		for _, uid := range uids {
			cards[i].holders = append(cards[i].holders, holder{podUID: uid})
		}
	}
	s := storeCards(t, cards)
	fleet := command{t, build, s.URL}
	s.addPod(model.LabelSet{"uid": "w0", "namespace": "research", "pod": "worker-0", "replica": "1"})
	s.addPod(model.LabelSet{"uid": "w0", "namespace": "research", "pod": "worker-0", "replica": "2"})
	s.addPod(model.LabelSet{"uid": "w1", "namespace": "research", "pod": "worker-1"})
	s.addPod(model.LabelSet{"uid": "sidecar", "namespace": "research", "pod": "sidecar"})
	s.addPod(own.Merge(model.LabelSet{"uid": "other", "exported_namespace": "serving", "exported_pod": "worker-0"}))
	s.book()

	jobs := fleet.json("--range=30m", "--by=namespace").Jobs
	if len(jobs) != 4 || jobs[2].Group != "(nobody)" || jobs[3].Group != "(unnamed)" {
		t.Fatalf("%+v", jobs)
	}
	wantJob(t, jobs[0], "research", 2, 1, 0.25, 0.5, "a-0 thermal")
	wantJob(t, jobs[1], "serving", 1, 0.5, 0.05, 0.05, "a-2 thermal")
	const workers = `{namespace="research",pod=~"worker-.*"}`
	wantJob(t, fleet.json("--range=30m", "--selector="+workers).Jobs[0], workers, 2, 0.75, 0.25, 0.5, "a-0 thermal") // a sidecar has half of one GPU
	table, stderr, _ := fleet.run("--by=pod")
	if !strings.Contains(table, "research/worker-0") || !strings.Contains(table, "serving/worker-0") {
		t.Error(table, stderr)
	}

	// A selector that was written for the targets' labels keeps working.
	if got := fleet.json(`--selector=namespace="monitoring"`); len(got.gpus()) != 5 || len(got.Jobs) != 0 {
		t.Errorf("%+v", got)
	}
	fleet.wantError("finds holders with --kubelet.socket", `--selector=instance="bare",slurm_job="1"`)
}

// testBlindSource has a node that could not ask the kubelet for a part of the range, and one that failed for a moment.
func testBlindSource(t *testing.T, build *rig.Build) {
	cards := slices.Concat(node("blind", "X", "", maxMHz), node("restarted", "X", "", maxMHz))
	for i := range cards {
		cards[i].holders = []holder{{namespace: "training"}}
	}
	s := storeCards(t, cards)
	for i, down := range []period{{-30 * time.Minute, -10 * time.Minute}, {-20 * time.Minute, -20*time.Minute + scrapeInterval}} {
		cards[i].series(s, "allocation_source_up", model.LabelSet{"source": "kubelet"}, period{}, func(at time.Duration) float64 {
			return oneIf(at < down.from || at >= down.until)
		})
	}
	s.book()
	fleet := command{t, build, s.URL}
	if _, stderr, _ := fleet.run(s.endsNow(), "--by=namespace", "--range=40m"); !strings.Contains(stderr, "not all holders are known on 1 node") {
		t.Errorf("the warnings are %q", stderr)
	}
	if _, stderr, _ := fleet.run(s.endsNow(), "--by=namespace", "--range=5m"); stderr != "" {
		t.Errorf("the outage is older than the range, but the warnings are %q", stderr)
	}
}
