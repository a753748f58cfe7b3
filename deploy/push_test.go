package deploy_test

import (
	"fmt"
	"net/http"
	"net/http/httptest"
	"net/http/httputil"
	"net/url"
	"os/exec"
	"regexp"
	"strings"
	"sync/atomic"
	"syscall"
	"testing"
	"time"

	"github.com/prometheus/common/model"

	"github.com/gpupulse/gpupulse_exporter/e2e/rig"
)

// receiver is a Prometheus behind a proxy that checks the password, and that
// keeps its address when Prometheus restarts.
type receiver struct {
	*rig.Prometheus
	proxy   *httptest.Server
	dataDir string
	backend atomic.Pointer[url.URL]
	failed  atomic.Int64
}

func newReceiver(t *testing.T) *receiver {
	t.Helper()
	r := &receiver{dataDir: t.TempDir()}
	r.start(t)
	forward := &httputil.ReverseProxy{
		Rewrite: func(request *httputil.ProxyRequest) { request.SetURL(r.backend.Load()) },
		ErrorHandler: func(w http.ResponseWriter, _ *http.Request, _ error) {
			r.failed.Add(1)
			w.WriteHeader(http.StatusBadGateway)
		},
	}
	r.proxy = httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, request *http.Request) {
		if user, password, _ := request.BasicAuth(); user != "gpupulse" || password != "secret" {
			w.WriteHeader(http.StatusUnauthorized)
			return
		}
		forward.ServeHTTP(w, request)
	}))
	t.Cleanup(r.proxy.Close)
	return r
}

func (r *receiver) start(t *testing.T) {
	t.Helper()
	r.Prometheus = rig.StartPrometheus(t, "", r.dataDir, "--web.enable-remote-write-receiver")
	r.backend.Store(&url.URL{Scheme: "http", Host: r.Address})
}

// waitForSamples waits until the receiver has that many samples of a series from between two times.
func (r *receiver) waitForSamples(t *testing.T, series string, from, to time.Time, want int) {
	t.Helper()
	query := fmt.Sprintf("count_over_time(%s[%s] @ %.3f)", series, model.Duration(to.Sub(from)), float64(to.UnixMilli())/1000)
	rig.Eventually(t, 2*time.Minute, func() error {
		if got := r.Query(query); len(got) != 1 || int(got[0].Value) < want {
			return fmt.Errorf("%s gives %v, want at least %d", query, got, want)
		}
		return nil
	})
}

// startAgent runs the command of docs/install.md that begins with name, with the test's paths and addresses.
func startAgent(t *testing.T, name, program, exporter, receiverURL string) {
	t.Helper()
	dir := t.TempDir()
	local := strings.NewReplacer(
		"127.0.0.1:10101", exporter,
		"https://metrics.example.com", receiverURL,
		"/etc/gpupulse_exporter/push-password", write(t, dir, "password", "secret\n"),
		"/var/lib/gpupulse-push", dir+"/queue",
		"scrape_interval: 15s", "scrape_interval: 1s",
		"\\\n", "",
	)
	line := local.Replace(submatch(t, "(?s)```sh\n"+name+" (.*?)```", read(t, "docs/install.md")))
	line = regexp.MustCompile(`([aA]ddr\w*=127\.0\.0\.1):\d+`).ReplaceAllString(line, "$1:0")
	config := submatch(t, `=(\S+\.yml)`, line)
	write(t, dir, config, local.Replace(read(t, "deploy/push/"+config)))

	var log strings.Builder
	cmd := exec.CommandContext(t.Context(), program, strings.Fields(line)...)
	cmd.Dir, cmd.Stderr, cmd.SysProcAttr = dir, &log, &syscall.SysProcAttr{Pdeathsig: syscall.SIGKILL}
	if err := cmd.Start(); err != nil {
		t.Fatal(err)
	}
	t.Cleanup(func() {
		_ = cmd.Wait()
		if t.Failed() {
			t.Logf("log of %s:\n%s", cmd.Args, &log)
		}
	})
}

func TestAgentsPushThroughAnOutage(t *testing.T) {
	t.Parallel()
	build := newBuild(t)
	for name, find := range map[string]func(testing.TB, string) string{"prometheus": rig.Tool, "vmagent": rig.Program} {
		t.Run(name, func(t *testing.T) {
			t.Parallel()
			program, exporter := find(t, name), build.Serve(t, build.Driver(t))
			// The agent reaches the exporter through this, so that the test knows how many scrapes it made.
			var scrapes atomic.Int64
			counter := httputil.NewSingleHostReverseProxy(&url.URL{Scheme: "http", Host: exporter.Address})
			counter.ModifyResponse = func(*http.Response) error { scrapes.Add(1); return nil }
			target := httptest.NewServer(counter)
			t.Cleanup(target.Close)

			const series = `up{job="gpupulse", instance="gpu-node-1"}`
			receiver, started := newReceiver(t), time.Now()
			startAgent(t, name, program, target.Listener.Addr().String(), receiver.proxy.URL)
			receiver.waitForSamples(t, series, started, started.Add(time.Hour), 1)

			receiver.Terminate(time.Minute)
			down, before := time.Now(), scrapes.Load()
			rig.Eventually(t, time.Minute, func() error {
				if made := scrapes.Load() - before; made < 5 || receiver.failed.Load() == 0 {
					return fmt.Errorf("%d scrapes and %d failed writes during the outage", made, receiver.failed.Load())
				}
				return nil
			})
			// The first of them may have begun before the outage.
			made, back := int(scrapes.Load()-before)-1, time.Now()
			receiver.start(t)

			receiver.waitForSamples(t, series, down, back, made)
			receiver.waitForSamples(t, `gpupulse_observed_seconds_total{instance="gpu-node-1"}`, down, back, 1)
			receiver.waitForSamples(t, series, back, back.Add(time.Hour), 1)
			equal(t, "the window", receiver.Value("last_over_time(gpupulse_window_seconds[1h])"), 15)
		})
	}
}
