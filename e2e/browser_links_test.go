package e2e

import (
	"fmt"
	"log/slog"
	"net/http/httptest"
	"os"
	"strings"
	"time"

	"github.com/chromedp/chromedp"

	"github.com/gpupulse/gpupulse_exporter/aggregate"
	"github.com/gpupulse/gpupulse_exporter/internal/gpu"
	"github.com/gpupulse/gpupulse_exporter/internal/server"
	"github.com/gpupulse/gpupulse_exporter/internal/store"
)

// These subtests of TestPagesInABrowser go back to earlier faults.

const (
	bannerText   = `document.querySelector("header").innerText`
	findingsText = `document.getElementById("findings").innerText`
	incidentLink = `document.querySelector("#incidents a").href`
)

// agedClock is that of an exporter that has run for some time.
type agedClock struct {
	origin time.Time
	now    time.Duration
}

func (c *agedClock) Origin() time.Time  { return c.origin }
func (c *agedClock) Now() time.Duration { return c.now }

// serveAged serves a GPU that was watched for 90 minutes, and was hot in minutes 10 and 60.
func serveAged(b *tab) string {
	const age = 90 * time.Minute
	clock := &agedClock{origin: time.Now().Add(-age)}
	st := store.New(store.Options{Source: gpu.SampledSource("nvml"), Clock: clock})
	st.SetDriver(nil)
	g := st.Add(gpu.Identity{Model: "NVIDIA H100 80GB HBM3", MaxSMClockMHz: 1980})
	for at := time.Duration(0); at <= age; at += time.Second {
		readings := map[aggregate.Signal]aggregate.Reading{
			aggregate.SMClock: {Value: 1980}, aggregate.Reasons: {}, aggregate.Power: {Value: 600},
			aggregate.Temperature: {Value: 60}, aggregate.Utilization: {Value: 100},
		}
		if minute := at / time.Minute; minute == 10 || minute == 60 {
			readings[aggregate.SMClock] = aggregate.Reading{Value: 495}
			readings[aggregate.Reasons] = aggregate.Reading{Mask: 0x20}
			readings[aggregate.Temperature] = aggregate.Reading{Value: 88}
		}
		sample := aggregate.Sample{At: at}
		for signal, reading := range readings {
			reading.Interval = time.Second
			sample.Set(signal, reading)
		}
		clock.now = at
		g.Add(&sample, store.Loop{Interval: time.Second, Samples: 1})
	}
	handler, err := server.NewHandler(st, server.Config{MetricsPath: "/metrics", Window: time.Minute, Logger: slog.New(slog.DiscardHandler)})
	b.must(err)
	exporter := httptest.NewServer(handler)
	b.Cleanup(exporter.Close)
	return exporter.URL
}

// serveRestarted starts an exporter whose state is two hours old. It has a minute of heat, and an Xid that was repaired.
func serveRestarted(b *tab) string {
	ago := func(minutes time.Duration) string {
		return time.Now().Add(-minutes * time.Minute).UTC().Format(time.RFC3339)
	}
	n := newNode(b.T, "node gpus 1")
	b.must(os.MkdirAll(n.state, 0o700))
	writeFile(b.T, n.state+"/state.json", fmt.Sprintf(`{"format": 1, "since": %q, "boot_id": "first", "gpus": [{
		"gpu": 0, "uuid": "GPU-57a9d190-0000-0000-0000-000000000000", "pci_bus_id": "00000000:10:00.0", "repaired_at": %q,
		"incidents": [
			{"condition": "thermal", "severity": "problem", "action": "check_cooling", "start": %q, "end": %q,
			 "text": "Thermally throttled, at up to 88 °C.", "advice": "Have the fans checked.", "min_mhz": 495, "max_celsius": 88, "lost_seconds": 45},
			{"condition": "serious_xid", "severity": "problem", "action": "reset", "start": %[5]q, "end": %[5]q,
			 "text": "Xid 119.", "advice": "Then reset the GPU.", "cleared": true}
		]}]}`, ago(120), ago(80), ago(30), ago(29), ago(90)))
	awaitHeadline(b.T, n.start().Server, "No problem found")
	return n.URL
}

// followEveryLink opens each page that can be reached from the first.
func (b *tab) followEveryLink(first string) {
	b.Helper()
	seen := map[string]bool{first: true}
	for pages := []string{first}; len(pages) > 0; pages = pages[1:] {
		b.open(pages[0])
		b.want(`performance.getEntriesByType("navigation")[0].responseStatus`, "200")
		b.want(`/not the time that was asked for|Saved report/.test(document.body.innerText)`, "false")
		b.wantText(bannerText, "at 3.60 per GPU-hour")
		b.want(`document.querySelectorAll("#times a").length`, "3")
		b.want(`[...document.links].filter(a => a.hash && !document.getElementById(a.hash.slice(1))).map(a => a.href)`, "")

		// The live page gives its links anew at each update, and each is followed once.
		isLiveAgain := b.eval(pageState) == "live" && pages[0] != first
		for link := range strings.FieldsSeq(b.eval(`[...document.links].map(a => a.href.split("#")[0]).join(" ")`)) {
			if !seen[link] && !isLiveAgain {
				seen[link] = true
				pages = append(pages, link)
			}
		}
	}
	if len(seen) != 5 {
		b.Errorf("want the present, the hour, the day and two incidents: %v", seen)
	}
}

func testLinksOfAnOldExporter(b *tab) {
	now := serveAged(b) + "/status?price=3.6"
	b.followEveryLink(now)

	b.open(now)
	b.wantText(bannerText, "No problem found", "Earlier problems, which are over: thermal throttling on GPU 0")
	b.open(b.eval(incidentLink))
	b.wantText(bannerText, "Problem: GPU 0 is slowed by heat", "Faults cost up to 0.045")

	b.do(chromedp.EmulateViewport(360, 640, chromedp.EmulateTouch))
	b.eval(`document.querySelector("#incidents a").click()`)
	b.wantText(selectionText, "thermal throttling", "60.0 s", "Cost", "45.0 s (0.045)")
	b.want(`document.querySelector(".clock .plot").getBoundingClientRect().top > document.getElementById("bar").offsetHeight`, "true")
	b.want(`document.querySelector(".clock .plot").getBoundingClientRect().bottom < document.getElementById("selection").getBoundingClientRect().top`, "true")
	b.want(`[...document.querySelectorAll("td, th, td *")].filter(e => e.offsetWidth && parseFloat(getComputedStyle(e).fontSize) < 12).length`, "0")
	b.want(`document.querySelectorAll(".distribution .zoomed").length`, "0")
}

func testLinksAfterARestart(b *tab) {
	now := serveRestarted(b) + "/status?price=3.6"
	b.followEveryLink(now)

	b.open(now)
	b.wantText(bannerText, "serious Xid on GPU 0; thermal throttling on GPU 0")
	b.open(b.eval(incidentLink))
	b.wantText(findingsText, "Xid 119", "has been repaired since")
	b.want(`/reset the GPU/.test(document.body.innerText)`, "false")
	b.want(`document.querySelectorAll(".plot").length`, "0")

	b.open(now + "&since=1h")
	b.wantText(bannerText, "Problem: GPU 0 is slowed by heat", "Problems before the restart cost 0.045", "for 1 h")
	b.wantText(findingsText, "before the exporter restarted", "45.0 s of work (0.045)")
	b.wantText(`document.querySelector("#row-gpu0").innerText`, "88 °C")
	b.want(`document.querySelector("#row-gpu0 .time_unknown").width.baseVal.value > 90`, "true")
}
