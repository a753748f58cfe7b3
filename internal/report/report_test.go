package report

import (
	"bytes"
	"encoding/json"
	"flag"
	"io"
	"maps"
	"os"
	"reflect"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/gpupulse/gpupulse_exporter/aggregate"
	"github.com/gpupulse/gpupulse_exporter/e2e/manual"
	"github.com/gpupulse/gpupulse_exporter/internal/demo/demotest"
	"github.com/gpupulse/gpupulse_exporter/internal/diagnosis"
	"github.com/gpupulse/gpupulse_exporter/internal/gpu"
	"github.com/gpupulse/gpupulse_exporter/internal/store"
	"github.com/gpupulse/gpupulse_exporter/internal/verdict"
)

func TestMain(m *testing.M) {
	flag.Bool("update", false, "rewrite the golden files")
	os.Exit(m.Run())
}

type manualClock struct{ now time.Duration }

func (*manualClock) Origin() time.Time    { return time.Date(2026, 1, 5, 10, 0, 0, 0, time.UTC) }
func (c *manualClock) Now() time.Duration { return c.now }

const madeUpLength = 10 * time.Second

// madeUp is a GPU that gives the same readings for madeUpLength.
type madeUp struct {
	gpu.Identity
	readings map[aggregate.Signal]aggregate.Reading
	failing  []aggregate.Signal
	atEnd    func(*store.GPU)
}

func running(mhz float64, reasons uint64) madeUp {
	return madeUp{Identity: gpu.Identity{MaxSMClockMHz: 2000}, readings: map[aggregate.Signal]aggregate.Reading{
		aggregate.SMClock: {Value: mhz}, aggregate.Reasons: {Mask: reasons}, aggregate.Power: {Value: 400},
		aggregate.Temperature: {Value: 85}, aggregate.Utilization: {Value: 100},
	}}
}

func (m madeUp) then(atEnd func(*store.GPU)) madeUp {
	m.atEnd = atEnd
	return m
}

func (m madeUp) without(signal aggregate.Signal) madeUp {
	delete(m.readings, signal)
	m.failing = append(m.failing, signal)
	return m
}

func nodeOf(gpus ...madeUp) store.Node {
	clock := &manualClock{}
	st := store.New(store.Options{Source: gpu.SampledSource("nvml"), Clock: clock})
	st.SetDriver(nil)
	for i, m := range gpus {
		m.Index = i
		g := st.Add(m.Identity)
		for now := time.Duration(0); now <= madeUpLength; now += 100 * time.Millisecond {
			clock.now = now
			sample := aggregate.Sample{At: now}
			for signal, reading := range m.readings {
				sample.Set(signal, reading)
			}
			for _, signal := range m.failing {
				sample.Fail(signal)
			}
			g.Add(&sample, store.Loop{Interval: 100 * time.Millisecond, Samples: 1})
		}
		if m.atEnd != nil {
			m.atEnd(g)
		}
	}
	return st.SnapshotOfRun(st.Clock().Now(), store.NoTimeline)
}

func written(t *testing.T, write func(io.Writer) error) string {
	t.Helper()
	var out bytes.Buffer
	if err := write(&out); err != nil {
		t.Fatal(err)
	}
	return out.String()
}

func textOf(t *testing.T, r *Report, width int) string {
	t.Helper()
	return written(t, func(w io.Writer) error { return r.WriteText(w, TextOptions{Width: width}) })
}

func demoReport(t *testing.T) *Report {
	st := demotest.Run(t, time.Minute, 1, store.Options{KeepRunTimeline: true})
	return New(st.SnapshotOfRun(st.Clock().Now(), store.RunTimeline), Options{})
}

func TestGoldenReportsOfTheDemo(t *testing.T) {
	r := demoReport(t)
	for path, got := range map[string]string{"testdata/demo.txt": textOf(t, r, 100), "testdata/demo.json": written(t, r.WriteJSON)} {
		if flag.Lookup("update").Value.String() == "true" {
			if err := os.WriteFile(path, []byte(got), 0o644); err != nil {
				t.Fatal(err)
			}
		}
		if want, err := os.ReadFile(path); err != nil || got != string(want) {
			t.Errorf("%s differs (%v); if that is meant: go test ./internal/report -update\n%s", path, err, got)
		}
	}

	var verdicts []diagnosis.Verdict
	for _, a := range r.gpus {
		verdicts = append(verdicts, a.Verdict)
	}
	if !slices.Equal(verdicts, []diagnosis.Verdict{"healthy", "thermal", "thermal", "power_limited", "hardware", "starved", "starved", "idle"}) {
		t.Errorf("%v", verdicts)
	}
	if brief := r.Brief(); !strings.HasPrefix(brief, "demo: GPU 4 power_brake (check_power); GPUs 1, 2 thermal (check_cooling). GPU 4: The power brake") {
		t.Errorf("%q", brief)
	}
}

// keysOf lists the paths of a JSON document's keys, with the type of each value.
func keysOf(t *testing.T, text string) map[string]bool {
	t.Helper()
	keys := map[string]bool{}
	var walk func(path string, raw json.RawMessage)
	walk = func(path string, raw json.RawMessage) {
		var object map[string]json.RawMessage
		var array []json.RawMessage
		switch {
		case json.Unmarshal(raw, &object) == nil:
			for key, value := range object {
				walk(path+"."+key, value)
			}
		case json.Unmarshal(raw, &array) == nil:
			for _, value := range array {
				walk(path+"[]", value)
			}
		case json.Unmarshal(raw, new(string)) == nil:
			keys[path+" string"] = true
		case json.Unmarshal(raw, new(bool)) == nil:
			keys[path+" boolean"] = true
		case json.Unmarshal(raw, new(float64)) == nil:
			keys[path+" number"] = true
		default:
			t.Fatalf("%s is not JSON: %s", path, raw)
		}
	}
	walk("", json.RawMessage(text))
	return keys
}

func TestTheReleasedJSONKeysRemain(t *testing.T) {
	released, err := os.ReadFile("testdata/format1.json")
	if err != nil {
		t.Fatal(err)
	}
	today := keysOf(t, written(t, demoReport(t).WriteJSON))
	maps.Copy(today, keysOf(t, written(t, New(nodeOf(), Options{ExpectGPUs: 1, Notes: []string{"A note."}}).WriteJSON)))
	want := keysOf(t, string(released))
	want[".findings[] string"], want[".notes[] string"] = true, true
	for key := range want {
		if !today[key] {
			t.Errorf("%s is gone", key)
		}
	}
}

func TestTheOutcomeInOneLine(t *testing.T) {
	well, hot := running(2000, 0), running(500, 0x20)
	fallen := well.then(func(g *store.GPU) { g.CountXid(10*time.Second, gpu.Xid{Code: 79}) })
	var second gpu.Selection
	if err := second.Set("1"); err != nil {
		t.Fatal(err)
	}
	blind := running(2000, 0).without(aggregate.SMClock)
	for _, c := range []struct {
		gpus                []madeUp
		options             Options
		problem, unreadable bool
		headline, brief     string
	}{
		{[]madeUp{well}, Options{ExpectGPUs: 1}, false, false, "No problem found", "No problem found (1 GPU)"},
		{[]madeUp{well}, Options{ExpectGPUs: 3}, true, false, "Problem: 2 GPUs missing", "2 GPUs missing. Found 1 of the 3 GPUs expected."},
		{[]madeUp{well, fallen}, Options{}, true, false, "Problem: GPU 1 raised a serious Xid", "GPU 1 serious_xid (reboot): Xid 79 (the GPU has fallen off the bus)"},
		{[]madeUp{well, blind}, Options{}, false, true, "Could not check: GPU 1 is unreadable", "GPU 1 unreadable (check_driver): The SM clock could not be read"},
		{
			[]madeUp{blind, hot, fallen}, Options{}, true, false,
			"Problem: GPU 2 raised a serious Xid; GPU 1 is slowed by heat; GPU 0 is unreadable. The work of GPU 1 took up to 4.0 times as long",
			"GPU 2 serious_xid (reboot); GPU 1 thermal (check_cooling); GPU 0 unreadable (check_driver). GPU 2: Xid 79",
		},
		{[]madeUp{hot, well}, Options{Devices: second}, false, false, "No problem found", "No problem found (1 GPU)"},
		{[]madeUp{hot}, Options{Verdict: verdict.Options{Ignore: []diagnosis.Name{"thermal"}}}, false, false, "No problem found", "No problem found"},
		{[]madeUp{running(1500, 4)}, Options{Verdict: verdict.Options{FailOn: []diagnosis.Name{"power_capped"}}}, true, false, "Problem: GPU 0 is at the power limit", "GPU 0 power_capped: At its"},
	} {
		r := New(nodeOf(c.gpus...), c.options)
		if r.Problem() != c.problem || r.Unreadable() != c.unreadable || r.headline() != c.headline || !strings.HasPrefix(r.Brief(), c.brief) {
			t.Errorf("want %q: problem %t, unreadable %t, %q, %q", c.headline, r.Problem(), r.Unreadable(), r.headline(), r.Brief())
		}
	}
}

func TestWhatTheTextSaysOfTheNode(t *testing.T) {
	forbidden, driverless := nodeOf(running(2000, 0)), nodeOf()
	forbidden.Forbidden, driverless.DriverErr = []int{1, 2}, &gpu.Fault{What: "no library"}
	driverless.Source.Host = "node1"
	lost := nodeOf(running(2000, 0).then(func(g *store.GPU) { g.SetFault(10*time.Second, gpu.ErrLost) }))
	for want, r := range map[string]*Report{
		"Note: This process has no permission to use GPUs 1, 2":                                        New(forbidden, Options{}),
		"No GPU to watch on node1\n\nNode: the driver is down\n  Seen  The driver is down: no library": New(driverless, Options{}),
		"Xids and memory errors (the health collector is off)":                                         New(forbidden, Options{}),
		"The replay has ended.": New(nodeOf(running(2000, 0)), Options{Ended: true}),
		"Working  Peak ":        New(lost, Options{}),
		"Seen  It last answered at 2026-01-05 10:00:10 UTC": New(lost, Options{}),
	} {
		if text := textOf(t, r, 1000); !strings.Contains(text, want) {
			t.Errorf("%q is not in\n%s", want, text)
		}
	}
}

func TestWhatWasNotMeasurableIsLeftOutOfTheJSON(t *testing.T) {
	var got struct{ GPUs []map[string]json.RawMessage }
	onlyPower := madeUp{readings: map[aggregate.Signal]aggregate.Reading{aggregate.Power: {Value: 300}}}
	if err := json.Unmarshal([]byte(written(t, New(nodeOf(onlyPower), Options{}).WriteJSON)), &got); err != nil {
		t.Fatal(err)
	}
	for _, key := range []string{
		"busy_seconds", "utilization_seconds", "throttled_seconds", "episodes", "clock_lost_seconds", "work_clock_lost_seconds", "sm_clock_mhz", "serial",
	} {
		if value, found := got.GPUs[0][key]; found {
			t.Errorf("%s is %s", key, value)
		}
	}
}

func TestNamesStayText(t *testing.T) {
	const name = "H100\x1b]0;x\a\nGPU 1"
	m := running(500, 0x20).then(func(g *store.GPU) { g.SetFault(10*time.Second, &gpu.Fault{What: name, Remedy: name}) })
	m.Identity = gpu.Identity{Model: name, Serial: name, UUID: name, PCIBusID: name, DriverVersion: name}
	node := nodeOf(m)
	node.Source.Host = name
	r := New(node, Options{})
	if text := textOf(t, r, 100); strings.ContainsAny(text, "\x1b\a") || strings.ContainsAny(r.Brief(), "\x1b\a\n") {
		t.Errorf("%q, %q", text, r.Brief())
	}
}

func TestTheManualHasEveryJSONKey(t *testing.T) {
	page := manual.Read(t, "docs/json.md")
	for _, key := range jsonKeys(reflect.TypeFor[jsonReport]()) {
		// A key can stand alone, or end a path such as periods[].start.
		if !strings.Contains(page, "`"+key+"`") && !strings.Contains(page, "]."+key+"`") {
			t.Errorf("the manual lacks %s", key)
		}
	}
}

// jsonKeys returns the keys of a type, and of the objects in it.
func jsonKeys(object reflect.Type) (keys []string) {
	switch object.Kind() {
	case reflect.Pointer, reflect.Slice:
		return jsonKeys(object.Elem())
	case reflect.Struct:
		for field := range object.Fields() {
			if field.IsExported() {
				key, _, _ := strings.Cut(field.Tag.Get("json"), ",")
				keys = append(keys, key)
				keys = append(keys, jsonKeys(field.Type)...)
			}
		}
	default:
	}
	return keys
}
