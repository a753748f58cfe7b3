package trace_test

import (
	"bytes"
	"cmp"
	"compress/gzip"
	"context"
	"errors"
	"fmt"
	"io"
	"os"
	"reflect"
	"regexp"
	"strings"
	"testing"
	"time"

	"github.com/gpupulse/gpupulse_exporter/aggregate"
	"github.com/gpupulse/gpupulse_exporter/internal/demo/demotest"
	"github.com/gpupulse/gpupulse_exporter/internal/gpu"
	"github.com/gpupulse/gpupulse_exporter/internal/history"
	"github.com/gpupulse/gpupulse_exporter/internal/replay"
	"github.com/gpupulse/gpupulse_exporter/internal/report"
	"github.com/gpupulse/gpupulse_exporter/internal/smilog"
	"github.com/gpupulse/gpupulse_exporter/internal/store"
	"github.com/gpupulse/gpupulse_exporter/internal/trace"
)

const ms = time.Millisecond

func play(input io.Reader, options store.Options) (store.Node, []string, error) {
	to := store.NewReplay(options, gpu.AllGroups(), 0)
	result, err := replay.Play(context.Background(), input, to, smilog.Options{Interval: time.Second})
	return to.SnapshotOfRun(result.End, store.NoTimeline), result.Notes, err
}

func mustPlay(t *testing.T, file string) (store.Node, string) {
	t.Helper()
	node, notes, err := play(strings.NewReader(file), store.Options{})
	if err != nil {
		t.Fatal(err)
	}
	return node, strings.Join(notes, "\n")
}

func readFile(t *testing.T, path string) string {
	t.Helper()
	text, err := os.ReadFile(path)
	if err != nil {
		t.Fatal(err)
	}
	return string(text)
}

const twoGPUs, cases = "../smilog/testdata/two_gpus.csv", "../verdict/testdata/cases/"

// run is a store that a test writes to as the sampler would, and its trace.
type run struct {
	*store.Store
	now    time.Duration
	writer *trace.Writer
}

func (r *run) Origin() time.Time  { return time.Date(2026, 5, 1, 12, 0, 0, 123456789, time.UTC) }
func (r *run) Now() time.Duration { return r.now }

func newRun(out io.Writer, options store.Options) *run {
	r := &run{writer: trace.NewWriter(out)}
	options.Source, options.Clock, options.NewJournal = cmp.Or(options.Source, gpu.SampledSource("nvml")), r, r.writer.NewJournal
	r.Store = store.New(options)
	r.SetDriver(nil)
	r.SetReady()
	return r
}

func (r *run) end() (store.Node, error) {
	node := r.SnapshotOfRun(r.now, store.NoTimeline)
	return node, r.writer.Close(node, nil)
}

func (r *run) sample(g *store.GPU) {
	r.now += 20 * ms
	sample := aggregate.Sample{At: r.now}
	sample.Set(aggregate.Power, aggregate.Reading{Value: 100, Interval: 20 * ms})
	g.Add(&sample, store.Loop{Interval: 20 * ms, Samples: 1})
}

// judged gives all that a report says of the GPUs.
func judged(node *store.Node) string {
	var text strings.Builder
	if err := report.New(*node, report.Options{}).WriteJSON(&text); err != nil {
		return err.Error()
	}
	_, gpus, _ := strings.Cut(text.String(), `"gpus"`)
	return gpus
}

// sameState fails on any difference but in what a trace leaves out: the cost of sampling.
func sameState(t *testing.T, live, replayed store.Node) {
	t.Helper()
	if want, got := judged(&live), judged(&replayed); got != want {
		t.Fatalf("live:\n%s\nreplayed:\n%s", want, got)
	}
	replayed.Source = live.Source
	for _, node := range []*store.Node{&live, &replayed} {
		node.Origin = node.Origin.UTC().Round(0)
		for i := range node.GPUs {
			s := &node.GPUs[i]
			s.Loop.Calls, s.Loop.CallTime, s.Loop.MissedTicks, s.SavedReferenceMHz = 0, 0, 0, 0
			s.Record = history.Record{} // judged has compared what it holds
		}
	}
	if path := difference(reflect.ValueOf(live), reflect.ValueOf(replayed)); path != "" {
		t.Fatalf("live and replayed differ in node%s", path)
	}
}

// difference says where two values first differ, or nothing if they do not.
func difference(a, b reflect.Value) string {
	switch kind := a.Kind(); {
	case kind == reflect.Struct:
		for i := range a.NumField() {
			if path := difference(a.Field(i), b.Field(i)); path != "" {
				return "." + a.Type().Field(i).Name + path
			}
		}
	case (kind == reflect.Slice || kind == reflect.Array) && a.Len() == b.Len():
		for i := range a.Len() {
			if path := difference(a.Index(i), b.Index(i)); path != "" {
				return fmt.Sprintf("[%d]%s", i, path)
			}
		}
	case (kind == reflect.Pointer || kind == reflect.Interface) && !a.IsNil() && !b.IsNil() && a.Elem().Type() == b.Elem().Type():
		return difference(a.Elem(), b.Elem())
	case fmt.Sprintf("%#v", a) != fmt.Sprintf("%#v", b):
		return fmt.Sprintf(": %.300v against %.300v", fmt.Sprint(a), fmt.Sprint(b))
	}
	return ""
}

func TestTheDemoReplaysToTheSameStateAndStaysLabelled(t *testing.T) {
	var saved bytes.Buffer
	w := trace.NewWriter(&saved)
	st := demotest.Run(t, 6*time.Second, 1, store.Options{NewJournal: w.NewJournal})
	live := st.SnapshotOfRun(st.Clock().Now(), store.NoTimeline)
	if err := w.Close(live, nil); err != nil {
		t.Fatal(err)
	}
	replayed, notes := mustPlay(t, saved.String())
	if !strings.Contains(notes, "simulated") {
		t.Errorf("notes %q", notes)
	}
	// The sum over the node depends on which GPU's goroutine ran first.
	replayed.Origin, replayed.Power = live.Origin, live.Power
	sameState(t, live, replayed)
}

func TestALogSavedAsATraceReplaysAlike(t *testing.T) {
	for name, log := range map[string]string{
		"two GPUs":    readFile(t, twoGPUs),
		"clocks only": "clocks.sm\n1755\n500\n1755\n",
		"one row":     readFile(t, cases+"snapshot_thermal.csv"),
		"an outage":   readFile(t, cases+"lost_and_back.csv"),
		"a failure":   "clocks.sm, pstate\n1755, P0\n[Unknown Error], [Unknown Error]\n1755, P2\n",
	} {
		t.Run(name, func(t *testing.T) {
			var saved bytes.Buffer
			w := trace.NewWriter(&saved)
			first, notes, err := play(strings.NewReader(log), store.Options{NewJournal: w.NewJournal})
			if err = errors.Join(err, w.Close(first, notes)); err != nil {
				t.Fatal(err)
			}
			second, secondNotes := mustPlay(t, saved.String())
			if secondNotes != strings.Join(notes, "\n") {
				t.Errorf("notes %q, want %q", secondNotes, notes)
			}
			sameState(t, first, second)
		})
	}
}

// The fixtures of released formats must never be rewritten.

func TestATraceOfFormat1Opens(t *testing.T) {
	node, notes := mustPlay(t, readFile(t, "testdata/trace_format1.csv"))
	s := node.GPUs[0]
	limit, _ := s.Value(gpu.PowerLimit)
	if notes != "" || s.Index != 1 || s.Serial != "SIMULATED1" || s.ReferenceMHz != 1755 || limit != 350 ||
		s.Run.Totals.Throttled[aggregate.Thermal] != s.Run.Totals.Observed || s.Run.Totals.Observed < 250*ms || s.Run.Extremes.Temperature.Max != 88 {
		t.Errorf("notes %q, %+v, %+v", notes, s.Identity, s.Run.Totals)
	}
}

// The figures are what the release that saved the trace gives for it.
func TestATraceOfFormat1FromAnH100Opens(t *testing.T) {
	file, err := os.Open("../../e2e/testdata/h100_580/exporter_trace.csv.gz")
	if err != nil {
		t.Fatal(err)
	}
	defer func() { _ = file.Close() }()
	saved, err := gzip.NewReader(file)
	if err != nil {
		t.Fatal(err)
	}
	node, notes, err := play(saved, store.Options{})
	if err != nil || len(notes) > 0 {
		t.Fatalf("%v; notes %q", err, notes)
	}
	s, run := node.GPUs[0], node.GPUs[0].Run
	limit, _ := s.Value(gpu.PowerLimit)
	got := fmt.Sprintln(s.Model, s.ReferenceMHz, limit, s.Up, run.Totals.Observed, run.Totals.Busy,
		run.Totals.Throttled[aggregate.PowerCap], run.Totals.Episodes[aggregate.PowerCap], run.Extremes.Power.Max, run.Extremes.SMClock.Min)
	if want := "NVIDIA H100 80GB HBM3 1980 700 true 36.995s 27.595s 22.61s 2 885.975 1095\n"; got != want {
		t.Errorf("got %swant %s", got, want)
	}
}

// The file was saved from the stand-in library, and the figures are those of that run.
// GPU 0 has thermal bursts of 40 ms behind a 100 ms page, GPU 1 has an Xid, and GPU 2 is lost.
func TestATraceOfFormat2Opens(t *testing.T) {
	node, notes := mustPlay(t, readFile(t, "testdata/trace_format2.csv"))
	if len(node.GPUs) != 3 || notes != "" {
		t.Fatalf("%d GPUs; notes %q", len(node.GPUs), notes)
	}
	s, run := node.GPUs[0], node.GPUs[0].Run
	limit, _ := s.Value(gpu.PowerLimit)
	got := fmt.Sprintln(s.Model, s.ReferenceMHz, limit, run.Totals.Observed, run.Totals.Throttled[aggregate.Thermal], run.Totals.Episodes[aggregate.Thermal],
		run.Extremes.Power.Max, node.GPUs[1].Xids[79].Count, node.GPUs[1].Signals[aggregate.Temperature].Supported, errors.Is(node.GPUs[2].Fault, gpu.ErrLost))
	if want := "Stand-in H100 1980 700 1.499s 160ms 4 650 1 false true\n"; got != want {
		t.Errorf("got %swant %s", got, want)
	}
}

// Builds between 0.1.0 and 0.2.0 wrote after a slash where a counter goes back to zero.
func TestACounterWithAWrapOpens(t *testing.T) {
	saved := readFile(t, "testdata/trace_format2.csv")
	edited := strings.ReplaceAll(saved, "pcie_bytes.receive#1=0", "pcie_bytes.receive=7/4294967296")
	node, notes := mustPlay(t, edited)
	received := node.GPUs[0].Values[gpu.Key{Reading: gpu.PCIeBytes, Label: "receive"}]
	if received != 7 || notes != "" {
		t.Errorf("%v bytes received; notes %q", received, notes)
	}
}

func TestASampleAfterTheReportMovesNeitherTheReportNorTheClockBack(t *testing.T) {
	var saved bytes.Buffer
	r := newRun(&saved, store.Options{})
	g := r.Add(gpu.Identity{})
	r.sample(g)
	r.sample(g)
	if err := r.writer.Close(r.SnapshotOfRun(30*ms, store.NoTimeline), nil); err != nil {
		t.Fatal(err)
	}
	to := store.NewReplay(store.Options{}, nil, 0)
	if result, err := replay.Play(t.Context(), &saved, to, smilog.Options{}); err != nil || result.End != 30*ms || to.Now() != 40*ms {
		t.Errorf("%v; the report is for %s, and the clock is at %s", err, result.End, to.Now())
	}
}

func TestADamagedTrace(t *testing.T) {
	var buffer bytes.Buffer
	r := newRun(&buffer, store.Options{})
	g := r.Add(gpu.Identity{Model: "=SUM(A1,B1)"})
	for range 5 {
		r.sample(g)
	}
	g.CountXid(r.now, gpu.Xid{Code: 79})
	if _, err := r.end(); err != nil {
		t.Fatal(err)
	}
	saved := buffer.String()
	if regexp.MustCompile(`(?m)(^|,)[=+@]`).MatchString(saved) {
		t.Errorf("a spreadsheet would run a cell of\n%s", saved)
	}
	lines := strings.SplitAfter(saved, "\n")
	for want, damaged := range map[string]string{
		"has no end row":                        strings.Join(lines[:5], ""),
		"cut off in line 6":                     strings.Join(lines[:5], "") + lines[5][:25],
		`"x" is not an Xid code`:                strings.Replace(saved, "code=79", "code=x", 1),
		`"quake" is not an event`:               strings.Replace(saved, ",xid,", ",quake,", 1),
		"line 2: the trace does not begin":      lines[0] + strings.Join(lines[2:], ""),
		"line 3: no row above it describes GPU": lines[0] + lines[1] + strings.Join(lines[3:], ""),
		"line 12: another trace or log begins":  saved + saved,
		"line 29: a saved trace begins here":    readFile(t, twoGPUs) + saved,
		"line 2: the trace has format 3":        strings.Replace(saved, ",2\n", ",3\n", 1),
	} {
		if _, notes, err := play(strings.NewReader(damaged), store.Options{}); !strings.Contains(fmt.Sprint(err, notes), want) {
			t.Errorf("got %v and notes %q, want %q", err, notes, want)
		}
	}
}

func TestAStalledDiskHoldsUpNoSampleAndLosesNoFault(t *testing.T) {
	stalled, out := io.Pipe()
	r := newRun(out, store.Options{})
	g := r.Add(gpu.Identity{})
	for range 40_000 {
		r.sample(g)
	}
	g.CountXid(r.now, gpu.Xid{Code: 79})
	read := make(chan []byte)
	go func() {
		saved, _ := io.ReadAll(stalled)
		read <- saved
	}()
	if _, err := r.end(); err == nil || !strings.Contains(err.Error(), "samples are missing") {
		t.Errorf("Close returned %v", err)
	}
	_ = out.Close()
	node, notes := mustPlay(t, string(<-read))
	if s := node.GPUs[0]; !s.Up || s.Xids[79].Count != 1 || !strings.Contains(notes, "could not be written fast enough") {
		t.Errorf("up %t, Xids %v, notes %q", s.Up, s.Xids, notes)
	}
}

func TestAFailedWriteIsReportedAndHoldsUpNoReplay(t *testing.T) {
	broken, out := io.Pipe()
	_ = broken.Close()
	r := newRun(out, store.Options{Source: gpu.Source{Name: "replay"}})
	g := r.Add(gpu.Identity{})
	for range 40_000 {
		r.sample(g)
	}
	if _, err := r.end(); !errors.Is(err, io.ErrClosedPipe) {
		t.Errorf("Close returned %v", err)
	}
}

func TestNothingIsWrittenWithoutAGPU(t *testing.T) {
	var saved bytes.Buffer
	if _, err := newRun(&saved, store.Options{}).end(); err != nil || saved.Len() > 0 {
		t.Errorf("%v, %q", err, &saved)
	}
}
