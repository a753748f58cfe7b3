package e2e

import (
	"crypto/tls"
	"crypto/x509"
	"encoding/pem"
	"fmt"
	"net"
	"net/http"
	"net/http/httptest"
	"os"
	"os/exec"
	"path/filepath"
	"strings"
	"testing"
	"time"

	"github.com/chromedp/chromedp"
	"golang.org/x/crypto/bcrypt"

	"github.com/gpupulse/gpupulse_exporter/e2e/rig"
)

const anyPort = "--web.listen-address=127.0.0.1:0"

func TestRoutes(t *testing.T) {
	t.Parallel()
	s := build.ServeRaced(t, nil, "--demo")
	for _, c := range []struct {
		path   string
		status int
		text   string
	}{
		{"/", 200, `href="/status"`},
		{"/-/healthy", 200, "Healthy"},
		{"/metrics", 200, `source="demo"`},
		{"/metrics", 200, "gpupulse_exporter_build_info{"},
		{"/metrics", 200, "gpupulse_window_seconds 60"},
		{"/metrics", 200, "process_resident_memory_bytes"},
		{"/metrics?window=15s", 200, "gpupulse_window_seconds 15"},
		{"/metrics?window=soon", 400, `window: "soon"`},
		{"/metrics?window=6m", 400, "1s to 5m"},
		{"/metrics?window=", 400, "window"},
		{"/status", 200, "<title>"},
		{"/status/", 200, "<title>"},
		{"/status/?format=json", 200, `"source": "demo"`},
		{"/status/elsewhere", 404, ""},
		{"/status?format=json", 200, `"source": "demo"`},
		{"/status?format=xml", 400, "format"},
		{"/debug/pprof/", 404, ""},
		{"/elsewhere", 404, ""},
	} {
		if status, body := s.Get(c.path); status != c.status || !strings.Contains(body, c.text) {
			t.Errorf("GET %s: %d %.200q, want %d with %q", c.path, status, body, c.status, c.text)
		}
	}
	if status := s.Terminate(5 * time.Second); status != 0 {
		t.Errorf("exit status %d on SIGTERM", status)
	}
}

func TestWebFlags(t *testing.T) {
	t.Parallel()
	s := build.ServeRaced(t, nil, "--demo", "--web.telemetry-path=/gpu", "--web.disable-exporter-metrics", "--web.enable-pprof", "--log.format=json")
	if m := s.ScrapePath("/gpu"); strings.Contains(m.Text, "go_goroutines") || m.Value("gpus") != 8 || !strings.HasPrefix(s.Log(), "{") {
		t.Errorf("%v GPUs, with the log\n%s", m.Value("gpus"), s.Log())
	}
	if status, _ := s.Get("/debug/pprof/heap"); status != http.StatusOK {
		t.Errorf("pprof answers %d", status)
	}
}

func TestVersion(t *testing.T) {
	t.Parallel()
	run(t, nil, "--version").want(t, 0, "gpupulse_exporter, version "+strings.TrimSpace(readFile(t, "../VERSION")))
}

func TestABadFlagIsNamed(t *testing.T) {
	t.Parallel()
	for _, flag := range []string{
		"--sampler.interval=0", "--sampler.driver-budget=NaN", "--aggregate.window=10m", "--reference-clock-mhz=fast", "--devices=-1",
		"--replay=/nonexistent", "--replay=", "--replay.speed=-1", "--replay.columns=index", "--web.telemetry-path=metrics", "--web.telemetry-path=/status/check", "--web.max-requests=x",
		"--web.config.file=/nonexistent", "--log.level=loud", "--no-such-flag",
	} {
		name, _, _ := strings.Cut(flag, "=")
		run(t, nil, anyPort, flag).want(t, 1, name)
	}
}

func TestTLSAndBasicAuth(t *testing.T) {
	t.Parallel()
	// It has a certificate for 127.0.0.1, and a client that trusts it.
	lender := httptest.NewTLSServer(nil)
	lender.Close()
	key, keyErr := x509.MarshalPKCS8PrivateKey(lender.TLS.Certificates[0].PrivateKey)
	hash, err := bcrypt.GenerateFromPassword([]byte("secret"), bcrypt.MinCost)
	if err != nil || keyErr != nil {
		t.Fatal(err, keyErr)
	}
	dir := t.TempDir()
	writeFile(t, filepath.Join(dir, "cert"), string(pem.EncodeToMemory(&pem.Block{Type: "CERTIFICATE", Bytes: lender.Certificate().Raw})))
	writeFile(t, filepath.Join(dir, "key"), string(pem.EncodeToMemory(&pem.Block{Type: "PRIVATE KEY", Bytes: key})))
	config := writeFile(t, filepath.Join(dir, "web.yml"),
		fmt.Sprintf("tls_server_config: {cert_file: cert, key_file: key}\nbasic_auth_users: {prometheus: %q}\n", hash))
	s := rig.Start(t, build.Command(nil, anyPort, "--demo", "--web.config.file="+config))

	for credentials, want := range map[string]int{"": 401, "prometheus:wrong@": 401, "prometheus:secret@": 200} {
		for _, path := range []string{"/metrics", "/status"} {
			response, err := lender.Client().Get("https://" + credentials + s.Address + path)
			if err != nil {
				t.Fatal(err)
			}
			_ = response.Body.Close()
			if response.StatusCode != want || response.TLS.Version < tls.VersionTLS12 {
				t.Errorf("%s as %q: %d, want %d", path, credentials, response.StatusCode, want)
			}
		}
	}
}

func TestSocketActivation(t *testing.T) {
	t.Parallel()
	listener, err := net.ListenTCP("tcp", &net.TCPAddr{IP: net.IPv4(127, 0, 0, 1)})
	if err != nil {
		t.Fatal(err)
	}
	defer listener.Close()
	socket, err := listener.File()
	if err != nil {
		t.Fatal(err)
	}
	defer socket.Close()
	cmd := exec.Command("sh", "-c", `LISTEN_PID=$$ LISTEN_FDS=1 exec "$0" --demo --web.systemd-socket`, build.Binary)
	cmd.ExtraFiles = []*os.File{socket}
	if s := rig.Start(t, cmd).Ready(); s.Address != listener.Addr().String() || s.Scrape().Value("gpus") != 8 {
		t.Errorf("it serves %s, not %s", s.Address, listener.Addr())
	}
}

func TestAScrapeCallsNoDriver(t *testing.T) {
	t.Parallel()
	driver := build.Driver(t)
	s := build.ServeRaced(t, driver, "--sampler.interval=1m", "--collector.disable-defaults")
	start, before := time.Now(), driver.Tally()
	for range 50 {
		s.Scrape()
		s.Get("/status?format=json")
		s.Get("/status/check")
	}
	after, seconds := driver.Tally(), time.Since(start).Seconds()
	ring := after.BySubject["samples"] - before.BySubject["samples"]
	// The power ring is read at the start and then once a second, with two calls. The GPUs are counted every 2 s.
	if others := after.Calls - before.Calls - ring; before.Calls == 0 || float64(others) > 1+seconds/2 || float64(ring) > 2*(2+seconds) {
		t.Errorf("%d calls for the ring and %d others in %.1f s, after %d before the first scrape", ring, others, seconds, before.Calls)
	}
}

func TestTheLandingPageFitsAPhone(t *testing.T) {
	t.Parallel()
	b := openTab(openBrowser(t), t)
	b.do(chromedp.EmulateViewport(280, 600))
	b.open(build.ServeRaced(t, nil, "--demo", "--web.enable-pprof").URL)
	b.want(`document.documentElement.scrollWidth <= innerWidth`, "true")
}
