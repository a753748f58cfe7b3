package fleet_test

import (
	"errors"
	"fmt"
	"io/fs"
	"os"
	"path/filepath"
	"runtime"
	"slices"
	"strconv"
	"strings"
	"testing"
	"time"

	v1 "github.com/prometheus/client_golang/api/prometheus/v1"
	"github.com/prometheus/common/model"
	"github.com/prometheus/procfs"

	"github.com/gpupulse/gpupulse_exporter/e2e/rig"
)

// rounds is how many timings a median is taken of.
const rounds = 5

// testScale runs the command and the mixin on copies of the demo node, and
// logs what they cost; no timing fails it. `make bench-fleet` sets
// GPUPULSE_FLEET_GPUS. Without it, the test runs at a small size, to show that it still works.
func testScale(t *testing.T, build *rig.Build) {
	for _, profile := range []string{"full", "lean"} {
		t.Run(profile, func(t *testing.T) { measureScale(t, build, profile == "lean") })
	}
}

func measureScale(t *testing.T, build *rig.Build, lean bool) {
	gpus, past, future, ruleInterval := 2*gpusPerNode, 3*time.Minute, 30*time.Second, time.Second
	if text := os.Getenv("GPUPULSE_FLEET_GPUS"); text != "" {
		var err error
		gpus, err = strconv.Atoi(text)
		if err != nil || gpus <= 0 || gpus%gpusPerNode != 0 {
			t.Fatalf("GPUPULSE_FLEET_GPUS=%s is not a multiple of %d", text, gpusPerNode)
		}
		past, future, ruleInterval = time.Hour, ahead, scrapeInterval
	}
	demo := recordDemo(t, past+future, lean)
	s := newStorage(t, ruleInterval)
	demo.store(s, gpus/gpusPerNode, model.Now().Add(future))

	var figures strings.Builder
	perGPU := func(total int) float64 { return float64(total) / float64(gpus) }
	series := headSeries(t, s)
	fmt.Fprintf(&figures, "\nsimulated GPUs: %d, with %s of scrapes, on %d cores", gpus, past+future, runtime.NumCPU())
	fmt.Fprintf(&figures, "\nseries per GPU: %.0f", perGPU(series))
	fmt.Fprintf(&figures, "\nscrape per GPU: %.1f kB, %.1f kB gzipped", float64(demo.textBytes)/gpusPerNode/1e3, float64(demo.gzipBytes)/gpusPerNode/1e3)
	fmt.Fprintf(&figures, "\nPrometheus' memory per GPU: %.2f MB", perGPU(residentBytes(t, s))/1e6)

	// The live rules go on from here. Prometheus takes no sample that is an hour older than its newest.
	s.bookSince(-min(past, history), 0)
	fleet := command{t, build, s.URL}
	nodes := gpus / gpusPerNode
	for _, question := range []struct {
		flag  string
		right func(document) bool
	}{
		// The demo's GPU 1 is badly cooled.
		{"--range=1h", func(d document) bool {
			ranked := d.Models[0].GPUs
			return len(ranked) == gpus && ranked[nodes-1].GPU == "1" && ranked[nodes-1].Outlier
		}},
		{"--problems", func(d document) bool {
			return len(slices.DeleteFunc(d.Models[0].GPUs, func(g verdict) bool { return g.GPU != "1" || g.Action != "check_cooling" })) == nodes
		}},
		{`--selector=slurm_job="0"`, func(d document) bool { return len(d.Jobs) == 1 && d.Jobs[0].Slowest.GPU == "1" }},
		{"--by=rack", func(d document) bool { return len(d.Accounts) == (nodes+3)/4 && d.Time["slowed_by_fault"] > 0 }},
		{"--history", func(d document) bool { return len(d.History) >= 3*nodes }},
		{"--by=slurm_job", func(d document) bool { return len(d.Jobs) == (nodes+3)/4 && len(d.gpus()) == gpus }},
	} {
		var runs []time.Duration
		for range rounds {
			start := time.Now()
			d := fleet.json(question.flag)
			runs = append(runs, time.Since(start))
			if !question.right(d) {
				t.Fatalf("%s gives a wrong answer: %.2000s", question.flag, fmt.Sprintf("%+v", d))
			}
		}
		fmt.Fprintf(&figures, "\nfleet %s --json: %s", question.flag, spread(runs))
	}
	s.loadMixin()
	fmt.Fprintf(&figures, "\nall rules and alerts, once: %s", spread(timeRules(t, s, ruleInterval)))
	recorded := perGPU(int(s.Value(`count({__name__=~".+:.+"})`)))
	fmt.Fprintf(&figures, "\nrecorded series per GPU: %.0f", recorded)
	if recorded > 35 {
		t.Error("the rules may record at most 35 series for each GPU")
	}

	chunks, index := blockBytes(t, s)
	perSample := float64(chunks) / float64(series*demo.scrapes)
	fmt.Fprintf(&figures, "\nchunks on disk: %.2f bytes per sample, %.1f MB per GPU and day", perSample, perSample*perGPU(series)*float64(24*time.Hour/scrapeInterval)/1e6)
	fmt.Fprintf(&figures, "\nindex per GPU and block: %.0f kB", perGPU(index)/1e3)
	t.Log(figures.String())
}

func spread(times []time.Duration) string {
	slices.Sort(times)
	return fmt.Sprintf("median %.2f s, slowest %.2f s, of %d", times[len(times)/2].Seconds(), times[len(times)-1].Seconds(), len(times))
}

// timeRules returns, for each round, the time that all rules took together.
func timeRules(t *testing.T, s *storage, interval time.Duration) []time.Duration {
	t.Helper()
	var totals []time.Duration
	for range rounds {
		since := time.Now()
		rig.Eventually(t, time.Minute+2*interval, func() error {
			time.Sleep(interval / 15) // asking has a cost too
			total, err := latestRound(t, s, since)
			if err == nil {
				totals = append(totals, total)
			}
			return err
		})
	}
	return totals
}

func latestRound(t *testing.T, s *storage, since time.Time) (time.Duration, error) {
	t.Helper()
	result, err := s.API.Rules(t.Context(), nil)
	if err != nil || len(result.Groups) == 0 {
		return 0, errors.Join(errors.New("no rules are loaded"), err)
	}
	seconds := 0.0
	for _, group := range result.Groups {
		for _, rule := range group.Rules {
			var state v1.RecordingRule
			switch rule := rule.(type) {
			case v1.RecordingRule:
				state = rule
			case v1.AlertingRule:
				state = v1.RecordingRule{Name: rule.Name, LastError: rule.LastError, EvaluationTime: rule.EvaluationTime, LastEvaluation: rule.LastEvaluation}
			}
			if state.LastError != "" {
				t.Fatalf("%s: %s", state.Name, state.LastError)
			}
			if state.LastEvaluation.Before(since) {
				return 0, fmt.Errorf("%s has not run", state.Name)
			}
			seconds += state.EvaluationTime
		}
	}
	return time.Duration(seconds * float64(time.Second)), nil
}

func headSeries(t *testing.T, s *storage) int {
	t.Helper()
	status, err := s.API.TSDB(t.Context())
	if err != nil {
		t.Fatal(err)
	}
	return status.HeadStats.NumSeries
}

func residentBytes(t *testing.T, s *storage) int {
	t.Helper()
	process, err := procfs.NewProc(s.Cmd.Process.Pid)
	if err != nil {
		t.Fatal(err)
	}
	stat, err := process.Stat()
	if err != nil {
		t.Fatal(err)
	}
	return stat.ResidentMemory()
}

// blockBytes writes the head as a block, and returns its size.
func blockBytes(t *testing.T, s *storage) (chunks, index int) {
	t.Helper()
	snapshot, err := s.API.Snapshot(t.Context(), false)
	if err != nil {
		t.Fatal(err)
	}
	err = filepath.Walk(filepath.Join(s.dataDir, "snapshots", snapshot.Name), func(path string, info fs.FileInfo, err error) error {
		switch {
		case err != nil:
			return err
		case info.Name() == "index":
			index += int(info.Size())
		case filepath.Base(filepath.Dir(path)) == "chunks":
			chunks += int(info.Size())
		}
		return nil
	})
	if err != nil {
		t.Fatal(err)
	}
	return chunks, index
}
