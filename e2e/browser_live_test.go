package e2e

import (
	"fmt"
	"net/http"
	"net/http/httptest"
	"strings"
	"sync/atomic"
	"syscall"
	"time"

	"github.com/gpupulse/gpupulse_exporter/e2e/rig"
)

// These subtests of TestPagesInABrowser cover how /status updates itself.

// With an anchor in the address, a meta refresh only scrolls. The page must still update.
func testAnchor(b *tab) {
	driver := build.Driver(b, "node gpus 3")
	server := build.Serve(b, driver)
	awaitHeadline(b.T, server, "No problem found</h1>")
	b.open(server.URL + "/status#gpu0")
	const top = `Math.round(document.querySelector("#gpu0").getBoundingClientRect().top / 4)`
	b.want(`scrollY > 0`, "true")
	wasTop, wasLoaded := b.eval(top), b.eval(`performance.timeOrigin`)

	// GPU 1 moves above GPU 0, which must stay where the reader has it.
	driver.Set("1 reasons 32", "1 clock 500", "1 temperature 88")
	b.await(headline, hotGPU1)
	b.want(`document.querySelector("section").id`, "gpu1")
	b.want(top, wasTop)
	b.want(`performance.timeOrigin`, wasLoaded)
	b.wantText(`document.title`, hotGPU1)

	b.eval(`document.querySelector("#row-gpu2 a").click()`)
	b.want(`document.elementFromPoint(640, 80).closest("section").id`, "gpu2")
}

func testSelection(b *tab) {
	driver := build.Driver(b, "node gpus 2")
	server := build.Serve(b, driver)
	awaitHeadline(b.T, server, "No problem found</h1>")
	b.open(server.URL + "/status")
	const selected = `getSelection().toString()`

	// The line under the headline changes at every update, but not while it is selected.
	b.eval(`getSelection().selectAllChildren(document.querySelector("#scope"))`)
	was := b.eval(selected)
	b.awaitUpdate()
	b.want(selected, was)
	b.wantText(barText, "except for the selected text")

	// The selection and the focus are in a section that changes places.
	b.eval(`document.querySelector("#gpu1 .timeline").focus(); getSelection().selectAllChildren(document.querySelectorAll("#gpu1 dd")[1])`)
	driver.Set("1 reasons 32", "1 clock 500", "1 temperature 88")
	b.await(`document.querySelector("section").id`, "gpu1")
	b.want(selected, "STANDIN0001")
	b.want(`document.activeElement.matches("#gpu1 .timeline")`, "true")
	b.want(`document.querySelector("#scope").innerText == `+fmt.Sprintf("%q", was), "false")

	// Selecting everything cannot hide a new verdict.
	b.eval(`getSelection().selectAllChildren(document.body)`)
	driver.Set("0 reasons 32", "0 clock 500", "0 temperature 88")
	b.await(headline+`.includes("GPUs")`, "true")
}

func testPauseAndSave(b *tab) {
	b.open(build.Serve(b, hotDriver(b.T)).URL + "/status")
	b.await(headline, hotGPU1)
	b.click("#pause")
	was := b.eval(pageUntil)
	b.await(barText+`.match(/updated (\d+) s ago/)?.[1] >= 5`, "true")
	b.want(pageState, "paused")
	b.want(pageUntil, was)
	b.click("#pause")
	b.awaitUpdate()
	b.want(pageState, "live")

	b.open("file://" + b.download("#save"))
	b.want(headline, hotGPU1)
	b.want(pageState, "saved")
	b.want(`getComputedStyle(document.querySelector("header")).color`, "rgb(255, 255, 255)")
}

func testStoppedExporter(b *tab) {
	server := build.Serve(b, hotDriver(b.T))
	b.open(server.URL + "/status")
	b.await(headline, hotGPU1)
	b.eval(`document.querySelector("#incidents a").click(); scrollTo(0, 0)`)
	b.wantText(selectionText, "thermal throttling")
	server.Terminate(time.Minute)
	b.await(barText+`.includes("cannot be reached")`, "true")
	b.wantDimmed()

	// The page follows a new exporter, and still offers what the old one saw.
	restart := func() *rig.Server {
		return rig.Start(b, build.Command(build.Driver(b, "node gpus 2"), "--web.listen-address="+server.Address))
	}
	second := restart()
	b.await(headline, "No problem found")
	b.await(pageState, "live")
	b.want(opacity, "1")
	// The new exporter's clock begins anew, so the times of a zoom mean nothing to it.
	b.want(selectionText, "")
	second.Terminate(time.Minute)
	restart()
	b.await(`document.querySelectorAll(".earlier").length`, "2")
	if earlier := readFile(b.T, b.download(".earlier:first-of-type")); !strings.Contains(earlier, "<h1>"+hotGPU1) {
		b.Error("the page from before the restart lacks its verdict")
	}
}

func testHungExporter(b *tab) {
	server := build.Serve(b, hotDriver(b.T))
	b.open(server.URL + "/status")
	b.await(headline, hotGPU1)
	b.awaitUpdate()
	b.must(server.Cmd.Process.Signal(syscall.SIGSTOP))
	b.passTime(10 * time.Second)
	b.wantText(barText, "does not answer")
	b.wantDimmed()

	b.must(server.Cmd.Process.Signal(syscall.SIGCONT))
	rig.Eventually(b, time.Minute, func() error {
		b.passTime(500 * time.Millisecond)
		return b.check(pageState, "live")
	})
}

// A proxy in front of the exporter can answer with an error, a login form or an old page.
func testWrongAnswers(b *tab) {
	server := build.Serve(b, hotDriver(b.T))
	awaitHeadline(b.T, server, hotGPU1)
	_, page := server.Get("/status")
	type answer struct {
		status int
		body   string
	}
	var current atomic.Pointer[answer]
	current.Store(&answer{http.StatusOK, page})
	proxy := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, _ *http.Request) {
		a := current.Load()
		w.WriteHeader(a.status)
		_, _ = w.Write([]byte(a.body))
	}))
	defer proxy.Close()

	b.open(proxy.URL)
	for _, c := range []struct {
		answer
		says string
	}{
		{answer{http.StatusOK, page}, "No new data"},
		{answer{http.StatusBadGateway, "Bad gateway"}, "HTTP status 502"},
		{answer{http.StatusOK, "<h1>Log in</h1>"}, "not the exporter's page"},
	} {
		current.Store(&c.answer)
		// A tab that comes into view asks at once.
		b.eval(`document.dispatchEvent(new Event("visibilitychange"))`)
		b.await(fmt.Sprintf("%s.includes(%q)", barText, c.says), "true")
		b.wantDimmed()
	}
}

// A log's time stands still once it has ended, which must not look like a hung exporter.
func testEndedReplay(b *tab) {
	server := build.Serve(b, nil, "--replay="+dipLog(b.T), "--replay.speed=0")
	b.open(server.URL + "/status")
	b.await(pageState, "ended")
	b.wantText(barText, "The replay has ended")
	b.wantText(`document.querySelector(".warning").innerText`, "The replay has ended")
	b.want(`document.querySelectorAll(".measures .now").length`, "0")
}

// wantDimmed checks that the page admits to being old, and still has its evidence.
func (b *tab) wantDimmed() {
	b.Helper()
	b.want(pageState, "stale")
	b.want(opacity+` < 1`, "true")
	b.wantText(barText, "last known state", " s ago")
	b.wantText(`document.title`, "Out of date")
	b.want(headline, hotGPU1)
	b.want(`document.querySelector("#gpu1 .clock .plot").clientWidth > 0`, "true")
}

func (b *tab) awaitUpdate() {
	b.Helper()
	b.await(pageUntil+` > `+b.eval(pageUntil), "true")
}
