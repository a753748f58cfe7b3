package e2e

import (
	"context"
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"strings"
	"testing"
	"time"

	"github.com/chromedp/cdproto/browser"
	"github.com/chromedp/cdproto/cdp"
	"github.com/chromedp/cdproto/emulation"
	"github.com/chromedp/chromedp"

	"github.com/gpupulse/gpupulse_exporter/e2e/rig"
)

func openBrowser(t *testing.T) context.Context {
	t.Helper()
	path := rig.Program(t, "chromium")
	options := append(chromedp.DefaultExecAllocatorOptions[:], chromedp.ExecPath(path), chromedp.DisableGPU, chromedp.WSURLReadTimeout(time.Minute),
		chromedp.Flag("disable-quic", true), chromedp.Flag("disable-component-update", true), chromedp.Flag("no-sandbox", os.Geteuid() == 0))
	ctx, cancel := context.WithTimeout(context.Background(), 8*time.Minute)
	t.Cleanup(cancel)
	ctx, cancel = chromedp.NewExecAllocator(ctx, options...)
	t.Cleanup(cancel)
	ctx, cancel = chromedp.NewContext(ctx)
	t.Cleanup(cancel)
	if err := chromedp.Do(ctx); err != nil {
		t.Fatal(err)
	}
	return ctx
}

// tab is one test and its browser tab. Its methods take JavaScript expressions,
// and compare their values as text.
type tab struct {
	*testing.T
	ctx context.Context
}

func openTab(browser context.Context, t *testing.T) *tab {
	ctx, cancel := chromedp.NewContext(browser)
	t.Cleanup(cancel)
	b := &tab{t, ctx}
	b.do(chromedp.EmulateViewport(1280, 800))
	return b
}

func (b *tab) must(err error) {
	b.Helper()
	if err != nil {
		b.Fatal(err)
	}
}

func (b *tab) do(steps ...chromedp.Action[chromedp.Void]) {
	b.Helper()
	b.must(chromedp.Do(b.ctx, steps...))
}

func (b *tab) open(url string) {
	b.Helper()
	b.do(chromedp.Navigate(url))
}

func (b *tab) eval(expression string) string {
	b.Helper()
	text, err := chromedp.Run(b.ctx, chromedp.Evaluate[string](fmt.Sprintf("String(eval(%q))", expression)))
	b.must(err)
	return text
}

func (b *tab) check(expression, want string) error {
	b.Helper()
	if got := b.eval(expression); got != want {
		return fmt.Errorf("%s is %q, want %q", expression, got, want)
	}
	return nil
}

func (b *tab) want(expression, want string) {
	b.Helper()
	if err := b.check(expression, want); err != nil {
		b.Error(err)
	}
}

func (b *tab) await(expression, want string) {
	b.Helper()
	rig.Eventually(b, time.Minute, func() error { return b.check(expression, want) })
}

func (b *tab) wantText(expression string, texts ...string) {
	b.Helper()
	got := b.eval(expression)
	for _, text := range texts {
		if !strings.Contains(got, text) {
			b.Errorf("%s lacks %q:\n%s", expression, text, got)
		}
	}
}

// pointIn returns the point at that share of an element's width, and half its height.
func (b *tab) pointIn(selector string, share float64) (x, y float64) {
	b.Helper()
	box, err := chromedp.Run(b.ctx, chromedp.Evaluate[struct{ X, Y, Width, Height float64 }](
		fmt.Sprintf("document.querySelector(%q).getBoundingClientRect().toJSON()", selector)))
	b.must(err)
	return box.X + share*box.Width, box.Y + box.Height/2
}

func (b *tab) click(selector string) {
	b.Helper()
	b.do(chromedp.MouseClickXY(b.pointIn(selector, 0.5)))
}

func call[P, R any](b *tab, command cdp.Command[P, R], parameters P) {
	b.Helper()
	b.do(chromedp.Func(func(ctx context.Context, target *chromedp.Target) error {
		_, err := cdp.Call(ctx, target, command, parameters)
		return err
	}))
}

func (b *tab) preferDark() {
	call(b, emulation.SetEmulatedMedia, emulation.SetEmulatedMediaParams{Features: []*emulation.MediaFeature{{Name: "prefers-color-scheme", Value: "dark"}}})
}

func (b *tab) disableScripts() {
	call(b, emulation.SetScriptExecutionDisabled, emulation.SetScriptExecutionDisabledParams{Value: true})
}

// passTime moves the page's clock on by exactly that much, and then stops it.
// So a limit in seconds can be tested however busy the machine is.
func (b *tab) passTime(d time.Duration) {
	b.Helper()
	start := b.eval("Date.now()")
	call(b, emulation.SetVirtualTimePolicy, emulation.SetVirtualTimePolicyParams{Policy: emulation.VirtualTimePolicyAdvance, Budget: new(float64(d.Milliseconds()))})
	b.await(fmt.Sprintf("Date.now() - %s >= %d", start, d.Milliseconds()-2), "true")
}

// download clicks a button, and returns the path of the page that it saves.
func (b *tab) download(button string) (path string) {
	b.Helper()
	dir := b.TempDir()
	call(b, browser.SetDownloadBehavior, browser.SetDownloadBehaviorParams{Behavior: browser.SetDownloadBehaviorBehaviorAllow, DownloadPath: dir})
	b.click(button)
	rig.Eventually(b, time.Minute, func() error {
		saved, _ := filepath.Glob(filepath.Join(dir, "*.html"))
		if len(saved) == 0 {
			return errors.New("nothing was saved")
		}
		path = saved[0]
		return nil
	})
	return path
}
