package fleet_test

import (
	"fmt"
	"math/rand/v2"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/gpupulse/gpupulse_exporter/e2e/rig"
)

// wantAlertAgrees runs the mixin until GPUSlowerThanPeers is pending for the
// command's outliers, and for no other GPU. There must be an outlier.
func wantAlertAgrees(t *testing.T, s *storage, d document) {
	t.Helper()
	want := d.outliers()
	if len(want) == 0 {
		t.Fatal("without an outlier, a mixin that never ran would agree")
	}
	s.loadMixin()
	rig.Eventually(t, time.Minute, func() error {
		var got []string
		for _, alert := range s.Query(`count by (uuid) (ALERTS{alertname="GPUSlowerThanPeers"})`) {
			got = append(got, string(alert.Metric["uuid"]))
		}
		slices.Sort(got)
		if !slices.Equal(got, want) {
			return fmt.Errorf("the alert names %v, and the command %v", got, want)
		}
		return nil
	})
}

func atMax(n int) []float64 { return slices.Repeat([]float64{maxMHz}, n) }

// testPeers has a model for each case, and a few of random clocks.
func testPeers(t *testing.T, build *rig.Build) {
	lowered, idle := node("lowered", "Faulty", "power_cap", 1300), node("idle", "Faulty", "", 600)
	lowered[0].limitLowered, idle[0].idleShare = true, 0.6
	cards := slices.Concat(
		node("tight", "Tight", "", append(atMax(7), 1738)...),
		node("light", "Mixed", "", atMax(8)...), node("heavy", "Mixed", "power_cap", 1400),
		node("easy", "Capped", "", atMax(24)...), node("hard", "Capped", "power_cap", 1100, 1390, 1400, 1410, 1420),
		node("sound", "Faulty", "", atMax(12)...), node("hot", "Faulty", "thermal", 900), node("set", "Faulty", "setting", 1200), lowered, idle,
		node("few", "Few", "thermal", 900, 1700, 1700),
		node("cool", "Many: half", "", atMax(15)...), node("rack", "Many: half", "thermal", append(slices.Repeat([]float64{1300}, 16), 900)...),
		node("fast", "Many: a quarter", "", atMax(23)...), node("quarter", "Many: a quarter", "thermal", append(slices.Repeat([]float64{1300}, 8), 900)...),
	)
	random := rand.New(rand.NewPCG(3, 3))
	for i := range 100 {
		cause := []string{"", "power_cap", "power_cap", "thermal"}[random.IntN(4)]
		cards = append(cards, node(fmt.Sprintf("random%d", i), fmt.Sprintf("Random %d", i%6), cause, 1700-40*random.ExpFloat64())...)
	}
	s := storeCards(t, cards)
	fleet := command{t, build, s.URL}

	d := fleet.json(`--selector=model!~"Random.*|Many.*"`)
	if got := fmt.Sprint(d.outliers()); got != "[hard-0 hot-0 lowered-0 set-0]" || len(d.Models) != 5 {
		t.Errorf("%d models, with the outliers %s", len(d.Models), got)
	}
	if many := fleet.json(`--selector=model=~"Many.*"`); !many.gpus()["rack-16"].Outlier || !many.gpus()["quarter-8"].Outlier || len(many.outliers()) != 10 {
		t.Errorf("among many slow GPUs, the outliers are %v", many.outliers())
	}
	gpus := d.gpus()
	if heavy, idle := gpus["heavy-0"], gpus["idle-0"]; !heavy.Capped || idle.Unjudged != "idle" {
		t.Errorf("%+v\n%+v", heavy, idle)
	}
	rig.Near(t, "score", gpus["hot-0"].Score, 1755.0/900, 0.0001)
	rig.Near(t, "clock lost to heat", gpus["hot-0"].ClockLost["thermal"], 1-900.0/1755, 0.0001)

	if got := fleet.json(`--selector={instance=~"hot|sound"}`, `--selector=gpu!="1"`).gpus(); len(got) != 12 {
		t.Errorf("the selectors leave %d GPUs, want 12", len(got))
	}
	if got := fleet.json(`--selector=model="Faulty"`, "--peer.min-score=1.5", "--peer.min-busy-share=0.3").outliers(); fmt.Sprint(got) != "[hot-0 idle-0]" {
		t.Errorf("other thresholds give the outliers %v", got)
	}
	if table, _, _ := fleet.run(`--selector=model="Tight"`); !strings.Contains(table, "Tight: 8 of 8 GPUs judged, median 1755 MHz, variation 0.0%, 0 outliers") {
		t.Error(table)
	}
	if table, _, _ := fleet.run("--csv"); strings.Count(table, "\n") != 1+len(cards) {
		t.Error(table)
	}
	fleet.wantError(`has no gpupulse_gpu_info{rack="x\"} or up{"}`, `--selector=rack='x"} or up{'`)
	fleet.wantError("up to 2020-01-01T00:00:00Z", "--time=2020-01-01T00:00:00Z")
	fleet.wantError(`no GPU has the label "row"`, "--by=row")
	if _, stderr, status := fleet.run("--range=15s"); status != 1 || !strings.Contains(stderr, "too little data") {
		t.Errorf("a range of one scrape: status %d, %s", status, stderr)
	}
	wantAlertAgrees(t, s, fleet.json())
}

// testChurn changes the targets and indexes that serve slow GPUs.
func testChurn(t *testing.T, build *rig.Build) {
	slow := func(uuid, instance string, index int, from, until time.Duration) card {
		return card{
			uuid: uuid, instance: instance, index: index, model: "X", mhz: 1170, watts: 200, cause: "thermal", from: from, until: until,
			holders: []holder{{slurmJob: "1"}},
		}
	}
	restarted, lost := slow("restarted", "a", 0, 0, 0), node("lost", "X", "", 1755)
	restarted.restartAt, lost[0].downFrom = -2*time.Minute, -20*time.Minute
	s := storeCards(t, slices.Concat(node("sound", "X", "", atMax(20)...), lost, []card{
		restarted,
		slow("rolled", "z-old", 0, 0, -2*time.Minute), slow("rolled", "new", 0, -3*time.Minute, 0),
		slow("rolling", "one", 0, 0, 0), slow("rolling", "two", 0, -time.Minute, 0),
		slow("renumbered", "b", 3, 0, -3*time.Minute), slow("renumbered", "b", 2, -2*time.Minute, 0),
		{instance: "dead", downFrom: -history},
		{instance: "revived", downFrom: -history, until: -30 * time.Minute},
	}))
	s.bookSince(-history, 0)
	fleet := command{t, build, s.URL}
	d := fleet.json()
	gpus := d.gpus()
	if unknown, known := d.Models[0].GPUs, d.Models[1].GPUs; len(unknown) != 1 || len(known) != 25 {
		t.Fatalf("%+v", d.Models)
	}
	for _, uuid := range []string{"restarted", "rolled", "rolling", "renumbered"} {
		if g := gpus[uuid]; !g.Outlier || !g.Up || g.Score != 1.5 || g.Watts != 200 {
			t.Errorf("%+v", g)
		}
	}
	if gpus["rolled"].Instance != "new" || gpus["renumbered"].GPU != "2" {
		t.Errorf("not at their newest place: %+v, %+v", gpus["rolled"], gpus["renumbered"])
	}
	if dead := gpus[""]; dead.Instance != "dead" || dead.Up || dead.Unjudged != "too_little_data" || gpus["lost-0"].Up {
		t.Errorf("%+v\n%+v", dead, gpus["lost-0"])
	}
	if _, stderr, _ := fleet.run(); !strings.Contains(stderr, "not answering, or no longer scraped: 2 of 26 GPUs") {
		t.Error(stderr)
	}

	// A job loses only the step with the restart, and the minute in which its GPU was not scraped.
	held := fleet.json(s.endsNow(), `--selector=slurm_job="1"`).gpus()
	for uuid, missed := range map[string]float64{"restarted": 30, "rolled": 0, "rolling": 0, "renumbered": 60} {
		rig.Near(t, "seconds for which the job held "+uuid, held[uuid].Observed, history.Seconds()-missed, 15)
		rig.Near(t, "its clock", held[uuid].MHz, 1170, 0)
	}
	wantAlertAgrees(t, s, d)
}
