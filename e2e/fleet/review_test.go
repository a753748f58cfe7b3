package fleet_test

import (
	"fmt"
	"os"
	"path/filepath"
	"regexp"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/prometheus/common/model"

	"github.com/gpupulse/gpupulse_exporter/e2e/rig"
)

// addTarget stores the up series of a node that has a rack of its own. It is 0 after down.from and before down.until, and ends at until.
func (s *storage) addTarget(instance string, down period, until time.Duration) {
	var samples []model.SamplePair
	for at := -history; at <= until; at += scrapeInterval {
		samples = append(samples, model.SamplePair{Timestamp: s.now.Add(at), Value: model.SampleValue(oneIf(at <= down.from || at >= down.until))})
	}
	s.add(model.Metric{"__name__": "up", "job": "gpupulse", "instance": model.LabelValue(instance), "rack": model.LabelValue(instance)}, samples)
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
		one("sound", card{holders: []holder{{namespace: "training"}}}), one("hot", card{cause: "thermal", mhz: maxMHz / 2.0}),
		one("holding", card{idleFrom: -history, holders: []holder{{namespace: "notebooks"}}}), one("lost", card{downFrom: -10 * minute}),
		one("dead", card{until: -20 * minute}), one("long-dead", card{until: -40 * minute}), one("given-back", card{until: -20 * minute}), one("new", card{from: -10 * minute}),
		one("rebooted", card{until: -20 * minute}), one("rebooted", card{from: -12 * minute, target: model.LabelSet{"pod": "new"}}),
		one("swapped", card{until: -20 * minute}), one("swapped", card{uuid: "2", from: -15 * minute}),
	})
	s.addTarget("dead", period{-20 * minute, 2 * ahead}, ahead)
	s.addTarget("long-dead", period{-40 * minute, 2 * ahead}, ahead)
	s.addTarget("given-back", period{}, -20*minute)
	s.addTarget("rebooted", period{-20 * minute, -12 * minute}, ahead)
	s.addTarget("swapped", period{-20 * minute, -15 * minute}, ahead)
	s.addTarget("never-seen", period{-history, 2 * ahead}, ahead)
	s.book()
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
		rig.Near(t, got.Group+": minutes", total/60, want[got.Group].minutes, 1.01)
		rig.Near(t, got.Group+": minutes wasted", got.Wasted/60, want[got.Group].wasted, 1.01)
		if got.Mostly != want[got.Group].mostly {
			t.Errorf("%+v", got)
		}
	}
	if len(d.Accounts) != len(want) {
		t.Errorf("%+v", d.Accounts)
	}
	rig.Near(t, "the cost of the fleet's outages", d.Cost["down"], 73*0.06, 0.13)

	table, _, _ := fleet.run(s.endsNow(), "--range=30m", "--by=namespace", "--price=3.6")
	if first := strings.Join(strings.Fields(strings.Split(table, "\n")[3]), " "); first != "notebooks 1 0.500 0% 0% 0% 0% 100% 0% 0% 0% 0.500 waiting 1.80 1.80" {
		t.Errorf("the team that wasted most is not first:\n%s", table)
	}
	byNamespace := fleet.json(s.endsNow(), "--range=30m", "--by=namespace")
	if rest := byNamespace.Jobs[2]; rest.Group != "(nobody)" || rest.Time["down"] != d.Time["down"] || byNamespace.Wasted != d.Wasted {
		t.Errorf("the account by namespace does not add up to that by rack: %+v", byNamespace.Jobs)
	}
	if table, _, _ := fleet.run("--by=rack"); strings.Contains(table, "UUID") {
		t.Errorf("single GPUs are listed:\n%s", table)
	}

	// These nodes have been down for longer than the range.
	table, _, _ = fleet.run(s.endsNow(), "--problems", "--range=10m")
	for _, node := range []string{"dead", "long-dead", "never-seen"} {
		if !regexp.MustCompile(`\n` + node + ` +\w+ +not scraped`).MatchString(table) {
			t.Errorf("%s is not on the drain list:\n%s", node, table)
		}
	}
	if alone := fleet.json(s.endsNow(), "--range=10m", "--by=instance", `--selector=instance="long-dead",job="gpupulse"`); alone.Time["down"] != 600 {
		t.Errorf("%+v", alone)
	}

	table, warnings, _ := fleet.run(s.endsNow(), "--by=rack", "--range=30d")
	if !strings.HasPrefix(table, "Where the time went in the 4") || !strings.Contains(warnings, "--range is 30d, but the server has scrapes only for the 45m") {
		t.Error(table, warnings)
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
	s := bookCards(t, cards)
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
		cards[i].rack = "a"
	}
	cards[1].cause, cards[1].mhz, cards[1].slowIn = "thermal", maxMHz/2.0, period{-40 * minute, -30 * minute}
	cards[2].until, cards[2].downFrom = -10*minute, -20*minute
	cards[2].problem = problem{"lost", "no_answer", "reset", period{from: -20 * minute}}
	s := storeCards(t, append(cards, card{uuid: "spare", serial: "009", instance: "a", rack: "a", index: 2, model: "X", mhz: maxMHz, from: -5 * minute}))
	for _, p := range []period{{-40 * minute, -30 * minute}, {-15 * minute, -10 * minute}} {
		cards[1].gauge(s, "condition_info", model.LabelSet{"condition": "thermal", "severity": "problem"}, p, 1)
	}
	cards[0].gauge(s, "condition_info", model.LabelSet{"condition": "power_capped", "severity": "notice"}, period{}, 1)
	s.addTarget("a", period{-10 * minute, -5 * minute}, ahead)
	s.book()
	fleet := command{t, build, s.URL}

	for _, span := range []string{"--range=1h", "--range=30d"} {
		got := fleet.json(s.endsNow(), span, "--history", "--price=3.6").History
		if len(got) != 2 || got[0].Serial != "001" || got[0].Times != 2 || got[1].Serial != "002" || got[1].Times != 1 || got[1].Present {
			t.Fatalf("%+v", got)
		}
		rig.Near(t, "time with heat", got[0].Seconds, 900, 150)
		rig.Near(t, "its cost", got[0].Cost, 0.3, 0.01)
		rig.Near(t, "time lost by the card that was replaced", got[1].Lost, 900, 90)
	}
	if table, _, _ := fleet.run("--history"); !strings.Contains(table, "2 of 5. More than once: 1.") || !strings.Contains(table, "thermal ×2") || !strings.Contains(table, "a (not scraped)") {
		t.Error(table)
	}
	if table, _, _ := fleet.run("--history", "--csv"); !strings.Contains(table, "\n'001,a-1,X,") || strings.Count(table, "\n") != 3 {
		t.Error(table)
	}
	fleet.wantError("--history cannot be used together", "--history", "--by=rack")
}

// A node has an Xid, and crashes before the next scrape.
func testHistoryOfACrash(t *testing.T, build *rig.Build) {
	crashed := card{uuid: "a-0", instance: "a", model: "X", mhz: maxMHz}
	s := storeCards(t, []card{crashed})
	at := float64(s.now.Add(-20 * time.Minute).Unix())
	afterBoot := period{from: -12 * time.Minute}
	crashed.gauge(s, "incident_last_timestamp_seconds", model.LabelSet{"condition": "serious_xid"}, afterBoot, at)
	crashed.gauge(s, "xid_last_timestamp_seconds", model.LabelSet{"xid": "79"}, afterBoot, at)
	s.book()
	fleet := command{t, build, s.URL}
	if got := fleet.json(s.endsNow(), "--history").History; len(got) != 1 || fmt.Sprint(got[0].Problems) != "[{serious_xid [79] 1}]" {
		t.Errorf("%+v", got)
	}
	if got := fleet.json(s.endsNow(), "--history", "--range=15m").History; len(got) != 0 {
		t.Errorf("the Xid is older than the range: %+v", got)
	}
}

// A real exporter has three Xids, and is restarted without a state after each.
func testHistoryOfRestarts(t *testing.T, build *rig.Build) {
	targets := filepath.Join(t.TempDir(), "targets.yaml")
	prometheus := rig.StartPrometheus(t, fmt.Sprintf(`
global: {scrape_interval: 1s, evaluation_interval: 2s}
rule_files: [%q]
scrape_configs: [{job_name: gpupulse, file_sd_configs: [{files: [%q], refresh_interval: 1s}]}]`, quickRules(t, 2*time.Second), targets), "",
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
