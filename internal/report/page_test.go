package report_test

import (
	"fmt"
	"html"
	"regexp"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/gpupulse/gpupulse_exporter/aggregate"
	"github.com/gpupulse/gpupulse_exporter/internal/demo/demotest"
	"github.com/gpupulse/gpupulse_exporter/internal/gpu"
	"github.com/gpupulse/gpupulse_exporter/internal/report"
	"github.com/gpupulse/gpupulse_exporter/internal/store"
)

const (
	pageTick    = 10 * time.Millisecond
	pageRefresh = 3 * time.Second
)

type pageClock struct{ now time.Duration }

func (*pageClock) Origin() time.Time    { return time.Date(2026, 1, 5, 10, 0, 0, 0, time.UTC) }
func (c *pageClock) Now() time.Duration { return c.now }

// pageReadings is what a made-up GPU shows at one moment. Reasons is a mask.
type pageReadings map[aggregate.Signal]float64

func pageWorking() pageReadings {
	return pageReadings{aggregate.SMClock: 2000, aggregate.Reasons: 0, aggregate.Power: 400, aggregate.Temperature: 60, aggregate.Utilization: 100}
}

// pageNode samples each GPU every 10 ms for 10 s. Nil readings are skipped.
func pageNode(identity gpu.Identity, gpus ...func(at time.Duration) pageReadings) store.Node {
	clock := &pageClock{}
	st := store.New(store.Options{Source: gpu.SampledSource("nvml"), Clock: clock})
	st.SetDriver(nil)
	var added []*store.GPU
	for i := range gpus {
		identity.Index, identity.MaxSMClockMHz = i, 2000
		added = append(added, st.Add(identity))
	}
	for at := time.Duration(0); at <= 10*time.Second; at += pageTick {
		clock.now = at
		for i, read := range gpus {
			sample, readings := aggregate.Sample{At: at}, read(at)
			for signal, value := range readings {
				sample.Set(signal, aggregate.Reading{Value: value, Mask: uint64(value), Interval: pageTick})
			}
			if readings != nil {
				added[i].Add(&sample, store.Loop{Interval: pageTick, Samples: 1})
			}
		}
	}
	return st.Snapshot(aggregate.MaxWindow, store.WindowTimeline)
}

func pageOf(t *testing.T, node store.Node, refresh time.Duration) string {
	t.Helper()
	var page strings.Builder
	node.Source.Host = "node1"
	if err := report.New(node, report.Options{}).WriteHTML(&page, refresh); err != nil {
		t.Fatal(err)
	}
	return page.String()
}

// pageTexts returns the text of each match of the pattern, without tags.
func pageTexts(page, pattern string) []string {
	var texts []string
	for _, part := range regexp.MustCompile(`(?s)`+pattern).FindAllString(page, -1) {
		text := html.UnescapeString(regexp.MustCompile(`<[^>]*>`).ReplaceAllString(part, " "))
		texts = append(texts, strings.Join(strings.Fields(text), " "))
	}
	return texts
}

func pageWants(t *testing.T, page, pattern string, want ...string) {
	t.Helper()
	if got := pageTexts(page, pattern); !slices.Equal(got, want) {
		t.Errorf("%s:\n got %q\nwant %q", pattern, got, want)
	}
}

func TestPageListsEachEpisode(t *testing.T) {
	node := pageNode(gpu.Identity{}, func(at time.Duration) pageReadings {
		r := pageWorking()
		switch ms := at.Milliseconds(); {
		case ms >= 2340 && ms < 2400:
			r[aggregate.Reasons], r[aggregate.SMClock], r[aggregate.Temperature] = 0x20, 1000, 85
		case ms >= 5100 && ms < 5250:
			r[aggregate.Reasons], r[aggregate.SMClock], r[aggregate.Temperature] = 0x20, 400, 88
		case ms >= 9990:
			r[aggregate.Reasons], r[aggregate.SMClock] = 0x4, 1600
		}
		return r
	})
	pageWants(t, pageOf(t, node, pageRefresh), `<tr id="gpu0-.*?</tr>`,
		"1 10:00:05.100 150 ms thermal 400 88 400 120 ms",
		"2 10:00:02.340 60 ms thermal 1000 85 400 30 ms",
		"3 10:00:09.990 10 ms so far power cap 1600 60 400 2 ms")
}

func TestPageSaysWhatIsUnknownAboutAnUnseenEpisode(t *testing.T) {
	node := pageNode(gpu.Identity{}, func(time.Duration) pageReadings { return pageWorking() })
	state := &node.GPUs[0]
	state.Detail.WorstEpisodes = []aggregate.Episode{{Cause: aggregate.Thermal, Start: 3 * time.Second, Length: 40 * time.Millisecond, Unseen: true}}
	state.Signals[aggregate.SMClock].Resolution = 500 * time.Millisecond
	page := pageOf(t, node, 0)
	pageWants(t, page, `<tr id="gpu0-.*?</tr>`, "1 ≈ 10:00:03.000 40 ms thermal unknown unknown unknown unknown")
	pageWants(t, page, `<figure class="clock">.*?</figcaption>`, "SM clock, MHz reference 2000 MHz resolution 500 ms")
	pageWants(t, page, `≈ Only the driver.*? episode\.`, "≈ Only the driver's counter showed this episode.")
}

func TestPageHasPresentValuesOnlyWhileTheyAreValid(t *testing.T) {
	cooling := func(at time.Duration) pageReadings {
		r := pageWorking()
		if at >= 5*time.Second {
			r[aggregate.Power], r[aggregate.Temperature] = 300, 55
		}
		return r
	}
	silent := func(at time.Duration) pageReadings {
		if at >= 5*time.Second {
			return nil
		}
		return pageWorking()
	}
	node := pageNode(gpu.Identity{}, cooling, silent)
	node.GPUs[1].Up, node.GPUs[1].Fault = false, gpu.ErrSilent
	const power = `<span>Power</span>.*?</div>`
	// The silent GPU comes first.
	pageWants(t, pageOf(t, node, pageRefresh), power, "Power 400 W peak now: unknown", "Power 400 W peak now: 300 W")
	pageWants(t, pageOf(t, node, 0), power, "Power 400 W peak", "Power 400 W peak")
	pageWants(t, pageOf(t, node, 0), `<i class="key unseen">.*?</span>`, "no readings")
}

func TestPageDrawsLoadAlone(t *testing.T) {
	page := pageOf(t, pageNode(gpu.Identity{}, func(at time.Duration) pageReadings {
		return pageReadings{aggregate.Utilization: 90 * float64(at/(5*time.Second)%2)}
	}), 0)
	pageWants(t, page, `<figcaption><b>.*?</b>`, "Utilisation")
	pageWants(t, page, `<i class="key idle">.*?</span>`, "idle, 5.0 s")
	pageWants(t, page, `<th class="number[^>]*colspan.*?</th>`, "Utilisation")
}

func TestPageKeepsNamesAsText(t *testing.T) {
	const name = `"><script>alert(1)</script>` + "\x1b]0;x\a"
	identity := gpu.Identity{Model: name, Serial: name, UUID: name, PCIBusID: name, DriverVersion: name}
	var page strings.Builder
	node := pageNode(identity, func(time.Duration) pageReadings { return pageWorking() })
	node.Source.Host = name
	if err := report.New(node, report.Options{Notes: []string{"<script>"}}).WriteHTML(&page, 0); err != nil {
		t.Fatal(err)
	}
	if text := page.String(); strings.Count(text, "<script") != 1 || !strings.Contains(text, "&lt;script&gt;") || strings.ContainsAny(text, "\x1b\a") {
		t.Error("a name is not escaped")
	}
}

func TestPageOfTheDemo(t *testing.T) {
	st := demotest.Run(t, 20*time.Second, 1, store.Options{KeepRunTimeline: true})
	page := pageOf(t, st.SnapshotOfRun(st.Clock().Now(), store.RunTimeline), 0)
	if found := regexp.MustCompile(`https?:|src=|url\(|@import|connect-src|unsafe-|style=|ZgotmplZ|NaN|Inf\b`).FindString(page); found != "" {
		t.Errorf("the page has %q", found)
	}
	if strings.Index(page, `id="node"`) > strings.Index(page, `id="gpu1"`) || strings.Index(page, `id="gpu1"`) > strings.Index(page, `id="gpu0"`) {
		t.Error("the order is not the table, the worst GPU, and the others")
	}
	_, fromTable, _ := strings.Cut(page, `id="node"`)
	for i := range 8 {
		state := pageTexts(fromTable, fmt.Sprintf(`<th><a href="#gpu%d">.*?</td>`, i))
		heading := pageTexts(page, fmt.Sprintf(`<section id="gpu%d".*?</h2>`, i))
		if len(state) != 1 || len(heading) != 1 || state[0] != strings.Replace(heading[0], ":", "", 1) {
			t.Errorf("the table says %q, and the heading %q", state, heading)
		}
	}
	for _, link := range regexp.MustCompile(`href="#([^"]*)"`).FindAllStringSubmatch(page, -1) {
		if !strings.Contains(page, ` id="`+link[1]+`"`) {
			t.Errorf("nothing has the id %s", link[1])
		}
	}
	ids := regexp.MustCompile(` id="[^"]*"`).FindAllString(page, -1)
	if slices.Sort(ids); len(slices.Compact(slices.Clone(ids))) != len(ids) {
		t.Errorf("an id is used twice: %v", ids)
	}
}
