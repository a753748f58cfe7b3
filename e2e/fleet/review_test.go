package fleet_test

import (
	"fmt"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/prometheus/common/model"

	"github.com/gpupulse/gpupulse_exporter/e2e/rig"
)

// addTarget stores a node's up series. It is 0 from downFrom on, and ends at until.
func (s *storage) addTarget(instance string, downFrom, until time.Duration) {
	var samples []model.SamplePair
	for at := -history; at <= until; at += scrapeInterval {
		samples = append(samples, model.SamplePair{Timestamp: s.now.Add(at), Value: model.SampleValue(oneIf(at < downFrom))})
	}
	s.add(model.Metric{"__name__": "up", "job": "gpupulse", "instance": model.LabelValue(instance)}, samples)
	s.flush()
}

// Each rack has one GPU, with a story of its own, in a range of half an hour.
func testAccounts(t *testing.T, build *rig.Build) {
	const minute = time.Minute
	one := func(rack string, c card) card {
		c.rack, c.instance, c.uuid, c.model, c.mhz = rack, rack, rack+c.uuid, "X", max(c.mhz, maxMHz*oneIf(c.mhz == 0))
		return c
	}
	s := storeCards(t, []card{
		one("sound", card{holders: []holder{{podUID: "a"}}}), one("hot", card{cause: "thermal", mhz: maxMHz / 2.0}),
		one("holding", card{idleFrom: -history, holders: []holder{{podUID: "b"}}}), one("lost", card{downFrom: -10 * minute}),
		one("dead", card{until: -20 * minute}), one("long-dead", card{until: -40 * minute}), one("given-back", card{until: -20 * minute}), one("new", card{from: -10 * minute}),
		one("rebooted", card{until: -20 * minute}), one("rebooted", card{from: -12 * minute, target: model.LabelSet{"pod": "new"}}),
		one("swapped", card{until: -20 * minute}), one("swapped", card{uuid: "2", from: -15 * minute}),
	})
	s.addTarget("dead", -20*minute, ahead)
	s.addTarget("long-dead", -40*minute, ahead)
	s.addTarget("given-back", 0, -20*minute)
	s.addPod(model.LabelSet{"uid": "a", "namespace": "training", "pod": "a"})
	s.addPod(model.LabelSet{"uid": "b", "namespace": "notebooks", "pod": "b"})
	s.flush()
	fleet := command{t, build, s.URL}

	d := fleet.json(s.endsNow(), "--range=30m", "--by=rack", "--price=3.6")
	want := map[string]struct {
		minutes, wasted float64
		mostly          string
	}{
		"sound": {30, 0, ""}, "hot": {30, 15, "slowed_by_fault"}, "holding": {30, 30, "waiting"}, "lost": {30, 10, "down"}, "dead": {30, 20, "down"}, "long-dead": {30, 30, "down"},
		"given-back": {10, 0, ""}, "new": {10, 0, ""}, "rebooted": {30, 8, "down"}, "swapped": {30, 5, "down"},
	}
	for _, got := range d.Accounts {
		var total float64
		for _, seconds := range got.Time {
			total += seconds
		}
		rig.Near(t, got.Group+": minutes", total/60, want[got.Group].minutes, 0.5)
		rig.Near(t, got.Group+": minutes wasted", got.Wasted/60, want[got.Group].wasted, 0.5)
		if got.Mostly != want[got.Group].mostly {
			t.Errorf("%+v", got)
		}
	}
	if len(d.Accounts) != len(want) {
		t.Errorf("%+v", d.Accounts)
	}
	rig.Near(t, "the cost of the fleet's outages", d.Cost["down"], 73*0.06, 0.06)

	table, _, _ := fleet.run(s.endsNow(), "--range=30m", "--by=namespace", "--price=3.6")
	if first := strings.Join(strings.Fields(strings.Split(table, "\n")[3]), " "); first != "notebooks 1 0.500 0% 0% 0% 0% 100% 0% 0% 0% 0.500 waiting 1.80 1.80" {
		t.Errorf("the team that wasted most is not first:\n%s", table)
	}
}

func testStall(t *testing.T, build *rig.Build) {
	cards := slices.Concat(node("hung", "X", "", atMax(8)...), node("fine", "X", "", atMax(2)...))
	for i := range cards {
		cards[i].holders = []holder{{slurmJob: model.LabelValue(cards[i].instance)}}
	}
	for i := range 8 {
		cards[i].stalledFrom = -10 * time.Minute
	}
	cards[5].stalledFrom, cards[5].idleFrom = 0, -10*time.Minute
	s := storeCards(t, cards)
	fleet := command{t, build, s.URL}
	jobs := fleet.json(s.endsNow(), "--range=20m", "--by=slurm_job").Jobs
	if hung, fine := jobs[0], jobs[1]; hung.Mostly != "stalled" || hung.Stall.UUID != "hung-5" || hung.Stall.State != "waiting" || hung.Tensor != 0.25 || fine.Stall.UUID != "" || fine.Tensor != 0.5 {
		t.Errorf("%+v", jobs)
	}
	if table, _, _ := fleet.run(`--selector=slurm_job="hung"`); !strings.Contains(table, "hung GPU 5 (waiting)") {
		t.Error(table)
	}
}

func testHistory(t *testing.T, build *rig.Build) {
	const minute = time.Minute
	cards := node("a", "X", "", atMax(4)...)
	for i := range cards {
		cards[i].serial = fmt.Sprint("00", i)
	}
	cards[1].cause, cards[1].mhz, cards[1].slowIn = "thermal", maxMHz/2.0, period{-40 * minute, -30 * minute}
	cards[2].until, cards[2].downFrom = -10*minute, -20*minute
	cards[2].problem = problem{"lost", "no_answer", "reset", period{from: -20 * minute}}
	s := storeCards(t, append(cards, card{uuid: "spare", serial: "009", instance: "a", index: 2, model: "X", mhz: maxMHz, from: -5 * minute}))
	for _, p := range []period{{-40 * minute, -30 * minute}, {-15 * minute, -10 * minute}} {
		cards[1].gauge(s, "condition_info", model.LabelSet{"condition": "thermal", "severity": "problem"}, p, 1)
	}
	cards[0].gauge(s, "condition_info", model.LabelSet{"condition": "power_capped", "severity": "notice"}, period{}, 1)
	s.flush()
	fleet := command{t, build, s.URL}

	for _, span := range []string{"--range=1h", "--range=30d"} {
		got := fleet.json(s.endsNow(), span, "--history", "--price=3.6").History
		if len(got) != 2 || got[0].Serial != "001" || got[0].Times != 2 || got[1].Serial != "002" || got[1].Times != 1 || got[1].Present {
			t.Fatalf("%+v", got)
		}
		rig.Near(t, "time with heat", got[0].Seconds, 900, 150)
		rig.Near(t, "its cost", got[0].Cost, 0.3, 0.01)
		rig.Near(t, "time lost by the card that was replaced", got[1].Lost, 900, 45)
	}
	if table, _, _ := fleet.run("--history"); !strings.Contains(table, "2 of 5. More than once: 1.") || !strings.Contains(table, "thermal ×2") || !strings.Contains(table, "a (not scraped)") {
		t.Error(table)
	}
	if table, _, _ := fleet.run("--history", "--csv"); !strings.Contains(table, "\n'001,a-1,X,") || strings.Count(table, "\n") != 3 {
		t.Error(table)
	}
	fleet.wantError("--history cannot be used together", "--history", "--by=rack")
}

// A real exporter has three Xids, and is restarted without a state after each.
func testHistoryOfRestarts(t *testing.T, build *rig.Build) {
	targets := filepath.Join(t.TempDir(), "targets.yaml")
	prometheus := rig.StartPrometheus(t, fmt.Sprintf("global: {scrape_interval: 1s}\nscrape_configs: [{job_name: gpupulse, file_sd_configs: [{files: [%q], refresh_interval: 1s}]}]", targets), "",
		"--scrape.discovery-reload-interval=1s")
	for round := range 4 {
		driver := build.Driver(t, "node gpus 2")
		exporter := build.Serve(t, driver, "--metrics.profile=lean")
		if err := os.WriteFile(targets, fmt.Appendf(nil, "[{targets: [%q], labels: {instance: a, pod: p%d}}]", exporter.Address, round), 0o600); err != nil {
			t.Fatal(err)
		}
		waitForValue(t, prometheus, fmt.Sprintf(`gpupulse_observed_seconds_total{gpu="1",pod="p%d"} > 2`, round))
		if round < 3 {
			driver.Set("1 xid 79")
			waitForValue(t, prometheus, fmt.Sprintf(`count_over_time(gpupulse_xid_errors_total{pod="p%d"}[1m]) > 1`, round))
			exporter.Terminate(patience)
		}
	}
	got := command{t, build, prometheus.URL}.json("--history", "--range=30d").History
	if len(got) != 1 || got[0].Serial != "STANDIN0001" || got[0].Times != 3 || fmt.Sprint(got[0].Problems) != "[{serious_xid [79] 3}]" {
		t.Errorf("%+v", got)
	}
}
