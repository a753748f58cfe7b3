package e2e

import (
	"bytes"
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"regexp"
	"strings"
	"testing"
	"time"

	"github.com/chromedp/chromedp"
	"github.com/chromedp/chromedp/kb"

	"github.com/gpupulse/gpupulse_exporter/e2e/rig"
)

// TestPagesInABrowser shares one Chromium, which is slow to start, among its subtests.
func TestPagesInABrowser(t *testing.T) {
	t.Parallel()
	browser := openBrowser(t)
	for _, c := range []struct {
		name string
		test func(*tab)
	}{
		{"layout", testLayout},
		{"without JavaScript", testWithoutJavaScript},
		{"values under the pointer", testValuesUnderThePointer},
		{"two dips", testTwoDipsOnThePage},
		{"print", testPrint},
		{"anchor", testAnchor},
		{"a GPU that goes bad", testReaderStaysOnAGPUThatGoesBad},
		{"looking closer", testLookingCloser},
		{"the links of an old exporter", testLinksOfAnOldExporter},
		{"links after a restart", testLinksAfterARestart},
		{"a tapped moment", testATappedMomentStays},
		{"every row in print", testPrintShowsEveryRow},
		{"selection", testSelection},
		{"pause and save", testPauseAndSave},
		{"stopped exporter", testStoppedExporter},
		{"hung exporter", testHungExporter},
		{"wrong answers", testWrongAnswers},
		{"ended replay", testEndedReplay},
	} {
		t.Run(c.name, func(t *testing.T) { c.test(openTab(browser, t)) })
	}
}

const (
	headline  = `document.querySelector("h1").innerText.split(". ")[0]`
	pageState = `document.body.dataset.state`
	pageUntil = `document.querySelector("main").dataset.until`
	barText   = `document.getElementById("bar").innerText`
	bodyText  = `document.body.innerText`
	opacity   = `getComputedStyle(document.querySelector("main")).opacity`
	hotGPU1   = "Problem: GPU 1 is slowed by heat"
)

func hotDriver(t *testing.T, lines ...string) *rig.Driver {
	return build.Driver(t, append([]string{"node gpus 2", "1 reasons 32", "1 clock 500", "1 temperature 88"}, lines...)...)
}

func savedPage(t *testing.T, driver *rig.Driver, what string) string {
	path := filepath.Join(t.TempDir(), "report.html")
	run(t, driver, "check", what, "--html="+path).want(t, 3)
	return "file://" + path
}

func testLayout(b *tab) {
	const model = "<img src=x onerror=alert(1)>"
	driver := hotDriver(b.T, "* name "+model)
	for _, url := range []string{savedPage(b.T, driver, "--duration=2s"), build.Serve(b, driver).URL + "/status"} {
		b.open(url)
		b.await(headline, hotGPU1)
		for _, width := range []int64{1280, 800, 360} {
			b.do(chromedp.EmulateViewport(width, 800))
			b.want(`document.documentElement.scrollWidth <= innerWidth`, "true")
			b.want(`[...document.querySelectorAll(".scrolls")].some(e => e.scrollWidth > e.clientWidth)`, "false")
			b.want(`document.querySelector("#node").getBoundingClientRect().top < 400 && document.querySelector("#node").getBoundingClientRect().bottom < innerHeight`, "true")
			b.want(`[...document.querySelectorAll("#gpu1 figure:not(.times)")].filter(f => f.querySelector(".plot").clientWidth > 250).length`, "5")
		}
		b.want(`document.querySelector("h2").innerText`, "GPU 1: "+b.eval(`document.querySelector("#row-gpu1 .chip").innerText`))
		b.want(`document.images.length + performance.getEntriesByType("resource").filter(r => r.name != location.href).length`, "0")
		b.wantText(bodyText, model, "STANDIN0001", "reference 1980 MHz")
	}

	const background = `getComputedStyle(document.querySelector("section")).backgroundColor`
	b.want(background, "rgb(255, 255, 255)")
	b.preferDark()
	b.want(background, "rgb(23, 27, 34)")

	// The policy lets nothing run but the page's own script.
	b.want(`window.ran = false; document.body.append(Object.assign(document.createElement("script"), {text: "ran = true"})); ran`, "false")
}

func testWithoutJavaScript(b *tab) {
	server := build.Serve(b, hotDriver(b.T))
	awaitHeadline(b.T, server, hotGPU1)
	b.disableScripts()
	b.open(server.URL + "/status")
	b.wantText(bodyText, hotGPU1, "does not update without JavaScript", "SM clock, MHz", "Worst episodes")
	b.want(`[...document.querySelectorAll("button")].some(e => e.offsetWidth)`, "false")
}

func awaitHeadline(t *testing.T, server *rig.Server, want string) {
	t.Helper()
	rig.Eventually(t, time.Minute, func() error {
		if _, page := server.Get("/status"); !strings.Contains(page, "<h1>"+want) {
			return fmt.Errorf("the headline is not %q", want)
		}
		return nil
	})
}

// dipLog writes a log of ten seconds, of which the eighth is throttled.
func dipLog(t *testing.T) string {
	log := "timestamp, clocks.sm, clocks.max.sm, clocks_throttle_reasons.active, temperature.gpu, power.draw, utilization.gpu\n"
	for tenth := range 100 {
		state := "1980, 1980, 0x0, 60, 400, 100"
		if tenth >= 70 && tenth < 80 {
			state = "510, 1980, 0x20, 88, 250, 90"
		}
		log += fmt.Sprintf("2026/01/05 10:00:%06.3f, %s\n", float64(tenth)/10, state)
	}
	return writeFile(t, filepath.Join(t.TempDir(), "log.csv"), log)
}

func testValuesUnderThePointer(b *tab) {
	b.open(savedPage(b.T, nil, "--replay="+dipLog(b.T)))

	x, y := b.pointIn(".clock .plot", 0.755)
	b.do(chromedp.MouseEvent("mouseMoved", x, y))
	b.wantText(tipText, "10:00:07.4", "510 MHz", "Throttled: thermal", "(100%)", "90%", "250 W", "88 °C")
	b.do(chromedp.MouseEvent("mouseMoved", 5, 5))
	b.want(tipText, "")

	b.do(chromedp.Focus(".timeline"), chromedp.KeyEvent(kb.ArrowLeft))
	b.wantText(tipText, "10:00:09.8", "1980 MHz")

	b.do(chromedp.EmulateViewport(360, 1200, chromedp.EmulateTouch))
	b.await(tipText, "")
	b.do(chromedp.TapXY(b.pointIn(".clock .plot", 0.25)))
	b.wantText(tipText, "10:00:02.4", "1980 MHz", "60 °C")
	b.want(`document.documentElement.scrollWidth <= innerWidth`, "true")
}

func testTwoDipsOnThePage(b *tab) {
	// A busy machine can keep the sampler from a dip, so the run may be repeated.
	rig.Eventually(b, 2*time.Minute, func() error {
		driver := build.Driver(b, "node cue 0", "0 dip 200 900 600 88", "0 dip 1500 400 900 85")
		server := build.Serve(b, driver)
		defer server.Terminate(time.Minute)
		b.open(server.URL + "/status")
		driver.Cue()
		b.await(`document.querySelectorAll(".episodes tbody tr").length`, "2")
		b.awaitUpdate()

		for i, want := range []struct {
			after, length time.Duration
			rest          string
		}{
			{200 * time.Millisecond, 900 * time.Millisecond, "thermal,600,88"},
			{1500 * time.Millisecond, 400 * time.Millisecond, "thermal,900,85"},
		} {
			cells := strings.Split(b.eval(fmt.Sprintf(`document.querySelectorAll(".episodes tbody tr")[%d].innerText`, i)), "\t")
			wantStart, _ := time.Parse(time.TimeOnly, driver.Tally().Cue.Add(want.after).UTC().Format("15:04:05.000"))
			start, _ := time.Parse(time.TimeOnly, cells[1])
			length, _ := time.ParseDuration(strings.ReplaceAll(cells[2], " ", ""))
			const late = lateMS * time.Millisecond
			if start.Sub(wantStart).Abs() > late || (length-want.length).Abs() > late || strings.Join(cells[3:6], ",") != want.rest {
				return fmt.Errorf("the page has %q, want %s and %+v", cells, wantStart.Format("15:04:05.000"), want)
			}
		}
		return nil
	})
}

var endsWithAHeading = regexp.MustCompile(`(GPU \d: |Busy time at each SM clock|Worst episodes|Power of all GPUs).*\s*$`)

func testPrint(b *tab) {
	pdftotext := rig.Program(b.T, "pdftotext")
	b.open(savedPage(b.T, build.Driver(b, "node gpus 8", "5 burst_every 200", "5 burst_length 100"), "--duration=2s"))
	pdf, err := chromedp.Run(b.ctx, chromedp.PrintToPDF())
	b.must(err)
	cmd := exec.Command(pdftotext, "-layout", "-", "-")
	cmd.Stdin = bytes.NewReader(pdf)
	pages := strings.Split(strings.TrimSuffix(finish(b.T, cmd).stdout, "\f"), "\f")

	result{stdout: pages[0]}.want(b.T, 0, "Problem: ", "GPU 7", "GPU 5: ", "SM clock, MHz", "STANDIN0005")
	result{stdout: pages[0] + pages[1]}.want(b.T, 0, "Worst episodes")
	host, _ := os.Hostname()
	date := b.eval(`new Date(Number(` + pageUntil + `)).toISOString().slice(0, 10)`)
	for _, page := range pages {
		result{stdout: page}.want(b.T, 0, host+" · "+date)
		if heading := endsWithAHeading.FindString(page); heading != "" {
			b.Errorf("a page ends with %q, and not with its chart", heading)
		}
	}
	if len(pages) < 3 {
		b.Errorf("eight GPUs were printed on %d pages", len(pages))
	}
}
