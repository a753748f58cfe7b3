package report

import (
	"io"
	"regexp"
	"strings"
	"testing"

	"github.com/gpupulse/gpupulse_exporter/aggregate"
	"github.com/gpupulse/gpupulse_exporter/internal/gpu"
	"github.com/gpupulse/gpupulse_exporter/internal/store"
)

// withHealth gives a made-up GPU the slow readings whose lack would be worth a note.
func withHealth(m madeUp) madeUp {
	return m.then(func(g *store.GPU) {
		var device gpu.Telemetry
		device.Add(gpu.PowerDefaultLimit, 700)
		g.Record(madeUpLength, gpu.GroupDevice, device, nil)
		g.Record(madeUpLength, gpu.GroupHealth, gpu.Telemetry{}, nil)
	})
}

func TestEightHealthyGPUsShareARow(t *testing.T) {
	var gpus []madeUp
	for n := range 8 {
		m := withHealth(running(2000-5*float64(n), 0))
		m.readings[aggregate.Temperature] = aggregate.Reading{Value: 60 + float64(n)}
		m.readings[aggregate.Utilization] = aggregate.Reading{Value: 100 - 2*float64(n)}
		gpus = append(gpus, m)
	}
	text := textOf(t, New(nodeOf(gpus...), Options{Price: 3}), 80)
	row := regexp.MustCompile(`\n0-7  healthy  \S+  86-100%  1965-2000 of 2000 MHz  400 W  67 °C\n`)
	if strings.Count(text, "\n") > 12 || !strings.HasPrefix(text, "No problem found.\n") || !row.MatchString(text) {
		t.Error(text)
	}
}

func TestGPUsShareAFindingOnlyIfItIsTrueOfAll(t *testing.T) {
	raising := func(code uint64) madeUp {
		return running(2000, 0).then(func(g *store.GPU) { g.CountXid(madeUpLength, gpu.Xid{Code: code}) })
	}
	r := New(nodeOf(running(1000, 0x20), running(990, 0x20), running(400, 0x20), raising(48), raising(95), raising(48)), Options{})
	var headings []string
	for _, e := range r.entries(false) {
		headings = append(headings, e.Heading)
	}
	const want = "GPUs 3, 5: serious_xid; GPU 4: serious_xid; GPU 2: thermal; GPUs 0, 1: thermal, with the figures of GPU 1"
	if got := strings.Join(headings, "; "); got != want {
		t.Errorf("got  %s\nwant %s", got, want)
	}
}

func TestTheTextFitsItsWidth(t *testing.T) {
	r := demoReport(t)
	for _, width := range []int{40, 60, 80, 120} {
		if text := textOf(t, r, width); widthOf(text) > width {
			t.Errorf("at %d columns:\n%s", width, text)
		}
	}
}

func TestVerboseAddsWhatFewNeed(t *testing.T) {
	r := demoReport(t)
	plain := textOf(t, r, 1000)
	verbose := written(t, func(w io.Writer) error { return r.WriteText(w, TextOptions{Width: 1000, Verbose: true}) })
	for _, part := range []string{"Worst episodes", "Incidents", "New values were seen", "largest swing", "Used by", "depth is unknown"} {
		if strings.Contains(plain, part) || !strings.Contains(verbose, part) {
			t.Errorf("%q is not in the verbose text alone", part)
		}
	}
}

func TestColourChangesNoText(t *testing.T) {
	text := textOf(t, demoReport(t), 80)
	coloured := Colour(text)
	if regexp.MustCompile("\x1b[^m]*m").ReplaceAllString(coloured, "") != text {
		t.Errorf("%q", coloured)
	}
	for _, want := range []string{"\x1b[1;31mProblem: ", "\x1b[31m▓", "\x1b[1mGPU 4 ("} {
		if !strings.Contains(coloured, want) {
			t.Errorf("%q is not in %q", want, coloured)
		}
	}
}
