package stories

import (
	"flag"
	"fmt"
	"math"
	"math/rand/v2"
	"net/url"
	"testing"
	"time"

	"github.com/gpupulse/gpupulse_exporter/internal/store"
)

var (
	firstSeed = flag.Uint64("first-seed", 1, "the seed of the first story")
	times     = flag.Uint64("times", 1, "how many times the usual number of stories to play")
)

func eachSeed(t *testing.T, count uint64, test func(t *testing.T, seed uint64)) {
	t.Helper()
	for n := range count * *times {
		seed := *firstSeed + n
		t.Run(fmt.Sprint("seed ", seed), func(t *testing.T) {
			t.Parallel()
			test(t, seed)
		})
	}
}

func wantTheWholeTruth(t *testing.T, s *story, got answer) {
	t.Helper()
	wantTrueAccounts(t, s, got, 0, s.length())
	wantTrueIncidents(t, s, got)
	wantOnlyTrueConditions(t, s, got)
	wantTrueBill(t, s, got)
	wantAgreement(t, got)
}

// between returns the query for a part of a story that began at start.
func between(start time.Time, since, until time.Duration) string {
	return "?" + url.Values{"since": {start.Add(since).Format(time.RFC3339)}, "until": {start.Add(until).Format(time.RFC3339)}}.Encode()
}

// wantHealthyTimeIsHealthy asks for the middle of each phase of plain work.
func wantHealthyTimeIsHealthy(t *testing.T, s *story, e exporter, start time.Time) {
	t.Helper()
	const margin = time.Minute
	for _, p := range s.phases {
		if p.event != work || p.end-p.start <= 2*margin {
			continue
		}
		got := parse(t, e.get(t, "/status"+between(start, p.start+margin, p.end-margin)+"&format=json"))
		if got.Problem || len(got.GPUs[0].Incidents) > 0 {
			t.Errorf("the work from %s to %s has %+v", p.start, p.end, got.GPUs[0].Incidents)
		}
	}
}

func wantEveryPageOpens(t *testing.T, s *story, e exporter, start time.Time) {
	t.Helper()
	queries := links(e.get(t, "/status"))
	queries = queries[:min(len(queries), 3)]
	queries = append(queries, "?since=1s", "?since=10m", "?since=1h", "?since=30d", "?until=1m", "?since=3d&until=2d",
		between(start, -time.Hour, time.Second), between(start, s.length()+time.Hour, s.length()+2*time.Hour))
	for _, query := range queries {
		e.get(t, "/status"+query)
	}
}

func TestALoggedJobIsToldRight(t *testing.T) {
	t.Parallel()
	eachSeed(t, 40, func(t *testing.T, seed uint64) {
		s := loggedStory(seed)
		t.Log(s)
		log := s.log()
		whole := checkRun(t, play(t, log, store.Options{NoWindow: true}))
		wantTheWholeTruth(t, s, whole)

		st := play(t, log, store.Options{})
		e := serve(t, st)
		wantSameAccount(t, "the metrics and the report", e.counters(t), whole.GPUs[0].Time, 1.01)
		wantHealthyTimeIsHealthy(t, s, e, whole.Start)
		wantEveryPageOpens(t, s, e, whole.Start)

		// The figures for a time do not depend on the question.
		dice := rand.New(rand.NewPCG(seed, 5))
		minutes := int(s.length() / time.Minute)
		since := time.Duration(dice.IntN(minutes)) * time.Minute
		until := min(since+time.Duration(1+dice.IntN(minutes))*time.Minute, s.length())
		cut := checkRun(t, play(t, log, store.Options{NoWindow: true, Span: store.Span{From: since, Until: until}}))
		wantTrueAccounts(t, s, cut, since, until)
		wantAgreement(t, cut)
		served := parse(t, e.get(t, "/status"+between(whole.Start, since, until)+"&format=json"))
		wantAgreement(t, served)
		wantSameAccount(t, fmt.Sprintf("check and the server, from %s to %s", since, until), served.GPUs[0].Time, cut.GPUs[0].Time, 0.1)
		if served.Problem != cut.Problem {
			t.Errorf("from %s to %s, the server finds a problem: %t, and check: %t", since, until, served.Problem, cut.Problem)
		}
	})
}

func TestASampledJobIsToldRight(t *testing.T) {
	t.Parallel()
	eachSeed(t, 16, func(t *testing.T, seed uint64) {
		s := sampledStory(seed)
		t.Log(s)
		before := account{}
		during := func(t *testing.T, st *store.Store) {
			t.Helper()
			counted := serve(t, st).counters(t)
			for state, seconds := range counted {
				if seconds < before[state] {
					t.Errorf("%s fell from %f to %f", state, before[state], seconds)
				}
			}
			before = counted
			// The counters are a second behind.
			if now := st.Clock().Now(); math.Abs(counted.total()+1-now.Seconds()) > 0.3 {
				t.Errorf("the counters add up to %.2f at %s", counted.total(), now)
			}
			wantSameAccount(t, "the metrics and the report", counted, checkRun(t, st).GPUs[0].Time, 1.3)
		}
		sample(t, s, during, func(t *testing.T, st *store.Store) {
			t.Helper()
			whole := checkRun(t, st)
			wantTheWholeTruth(t, s, whole)
			e := serve(t, st)
			wantHealthyTimeIsHealthy(t, s, e, whole.Start)
			wantEveryPageOpens(t, s, e, whole.Start)
		})
	})
}
