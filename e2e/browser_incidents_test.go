package e2e

import (
	"fmt"
	"path/filepath"
	"strings"
	"time"

	"github.com/chromedp/cdproto/emulation"
	"github.com/chromedp/cdproto/input"
	"github.com/chromedp/chromedp"
	"github.com/chromedp/chromedp/kb"
)

// These subtests of TestPagesInABrowser cover incidents, and looking closer.

const (
	tipText       = `document.getElementById("tip").hidden ? "" : document.getElementById("tip").innerText`
	selectionText = `document.getElementById("selection").hidden ? "" : document.getElementById("selection").innerText`
	shownWidth    = `Math.round(document.querySelector(".clock .plot > svg").viewBox.baseVal.width)`
)

func testReaderStaysOnAGPUThatGoesBad(b *tab) {
	driver := build.Driver(b, "node gpus 4")
	server := build.Serve(b, driver)
	awaitHeadline(b.T, server, "No problem found</h1>")
	b.open(server.URL + "/status")
	// The end of GPU 1's section is still at the top of the screen.
	b.eval(`scrollTo(0, document.querySelector("#gpu2").offsetTop - 150)`)
	const inTheMiddle = `document.elementFromPoint(640, 400).closest("section").id`
	b.want(inTheMiddle, "gpu2")
	b.wantText(barText, "No problem found")

	driver.Set("2 reasons 32", "2 clock 500", "2 temperature 88")
	b.await(`document.querySelector("section").id`, "gpu2")
	b.want(inTheMiddle, "gpu2")
	b.want(`Math.round(document.querySelector("#gpu2").getBoundingClientRect().top / 10)`, "15")
	b.wantText(barText, "Problem: GPU 2 is slowed by heat")
	b.wantText(`document.querySelector("#incidents").innerText`, "last day", "thermal throttling", "so far")
}

func testLookingCloser(b *tab) {
	b.open(savedPage(b.T, nil, "--replay=../internal/verdict/testdata/cases/night_with_13_bad_minutes.csv"))
	b.wantText(`document.querySelector("#incidents").innerText`, "thermal throttling", "Feb 4 02:00:00", "13 min", "9.3 min")
	b.want(`document.querySelectorAll(".clock path.incident.bad").length`, "1")
	b.want(shownWidth, "1920")

	b.click("#incidents a")
	b.wantText(selectionText, "GPU 0", "Feb 4 02:00:00", "Length 13 min", "Cost up to 9.3 min")
	b.want(shownWidth+` < 100`, "true")
	b.wantText(`[...document.querySelectorAll(".x.zoomed")].map(e => e.textContent)`, "2026-02-04 02:06:30")
	x, y := b.pointIn(".clock .plot", 0.5)
	b.do(chromedp.MouseEvent("mouseMoved", x, y))
	b.wantText(tipText, "2026-02-04 02:0", "510 MHz")

	b.do(chromedp.KeyEvent(kb.Escape))
	b.want(selectionText, "")
	b.want(shownWidth, "1920")

	from, _ := b.pointIn(".clock .plot", 0.1)
	to, y := b.pointIn(".clock .plot", 0.35)
	left := chromedp.ButtonType(input.MouseButtonLeft)
	b.do(chromedp.MouseEvent("mousePressed", from, y, left), chromedp.MouseEvent("mouseMoved", to, y, left), chromedp.MouseEvent("mouseReleased", to, y, left))
	b.wantText(selectionText, "2026-02-03 22:4", "for 2 h", "1785 MHz", "340 W")
	b.click("#unzoom")
	b.want(shownWidth, "1920")
}

func testATappedMomentStays(b *tab) {
	server := build.Serve(b, hotDriver(b.T))
	awaitHeadline(b.T, server, hotGPU1)
	b.do(chromedp.EmulateViewport(360, 1600, chromedp.EmulateTouch))
	b.open(server.URL + "/status")
	b.awaitUpdate()
	b.wantText(bodyText, "Cost", "Peak W", "Clock lost")
	b.do(chromedp.TapXY(b.pointIn(".clock .plot", 0.5)))
	const moment = `document.querySelector("#tip:not([hidden]) b").innerText`
	was := b.eval(moment)
	b.awaitUpdate()
	b.want(moment, was)

	// The time is that of the point's start, to the millisecond.
	start, _, _ := strings.Cut(was, ",")
	b.want(fmt.Sprintf(`(Date.parse("1970-01-01T%sZ") - document.querySelector("main").dataset.origin) %% 1000 == 0`, start), "true")
}

func testPrintShowsEveryRow(b *tab) {
	log := "timestamp, clocks.sm, clocks.max.sm, clocks_throttle_reasons.active, temperature.gpu, utilization.gpu\n"
	for second := range 15 * 60 {
		state := "1980, 1980, 0x0, 60, 100"
		if second%60 < 10 {
			state = "510, 1980, 0x20, 88, 100"
		}
		log += time.Unix(int64(1767600000+second), 0).Format(time.RFC3339) + ", " + state + "\n"
	}
	b.open(savedPage(b.T, nil, "--replay="+writeFile(b.T, filepath.Join(b.TempDir(), "log.csv"), log)))
	const rows = `["#incidents", ".episodes"].map(list => [...document.querySelectorAll(list + " tbody tr")].filter(row => row.offsetHeight).length)`
	b.want(rows, "10,5")
	call(b, emulation.SetEmulatedMedia, emulation.SetEmulatedMediaParams{Media: "print"})
	b.want(rows, "15,15")
}
