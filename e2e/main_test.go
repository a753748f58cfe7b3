// Package e2e tests the built binary, against the stand-in driver library, on
// the real clock. The sampler's own tests hold the exact timings.
package e2e

import (
	"bytes"
	"errors"
	"fmt"
	"os"
	"os/exec"
	"os/signal"
	"strings"
	"syscall"
	"testing"
	"time"

	"github.com/gpupulse/gpupulse_exporter/e2e/rig"
)

// build is shared by all the tests, and does not change once they start.
var build *rig.Build

func TestMain(m *testing.M) {
	var err error
	build, err = rig.NewBuild()
	if err != nil {
		fmt.Fprintln(os.Stderr, err)
		os.Exit(1)
	}
	defer build.Remove()
	stopPassingOnIgnoredSignals()
	m.Run()
}

// stopPassingOnIgnoredSignals lets the tests run under nohup, or in the background of a script.
// A child inherits a signal that is ignored, but gets the default action for one that is caught.
func stopPassingOnIgnoredSignals() {
	for _, number := range []os.Signal{syscall.SIGHUP, syscall.SIGINT} {
		if signal.Ignored(number) {
			signal.Notify(make(chan os.Signal, 1), number)
		}
	}
}

const (
	gpu0 = `gpu="0"`
	gpu1 = `gpu="1"`
	// slowRound is long enough for the collectors that are read every 5 s.
	slowRound = 8 * time.Second
)

// await scrapes until the series has that value, and returns that scrape.
func await(t *testing.T, s *rig.Server, limit time.Duration, want float64, name string, labels ...string) (m rig.Metrics) {
	t.Helper()
	rig.Eventually(t, limit, func() error {
		if m = s.Scrape(); m.Value(name, labels...) != want {
			return fmt.Errorf("%s%v = %v, want %v", name, labels, m.All(name, labels...), want)
		}
		return nil
	})
	return m
}

func wantLogged(t *testing.T, s *rig.Server, times int, text string) {
	t.Helper()
	if got := strings.Count(s.Log(), text); got != times {
		t.Errorf("%q was logged %d times, want %d", text, got, times)
	}
}

type result struct {
	stdout, stderr string
	status         int
}

func finish(t *testing.T, cmd *exec.Cmd) result {
	t.Helper()
	var stdout, stderr bytes.Buffer
	cmd.Stdout, cmd.Stderr = &stdout, &stderr
	if err := cmd.Run(); err != nil && !errors.As(err, new(*exec.ExitError)) {
		t.Fatal(err)
	}
	return result{stdout.String(), stderr.String(), cmd.ProcessState.ExitCode()}
}

func run(t *testing.T, driver *rig.Driver, args ...string) result {
	t.Helper()
	return finish(t, build.Command(driver, args...))
}

// want checks the status, and that the output has each text, however it is wrapped.
func (r result) want(t *testing.T, status int, texts ...string) {
	t.Helper()
	output := strings.Join(strings.Fields(r.stdout+" "+r.stderr), " ")
	for _, text := range texts {
		if !strings.Contains(output, text) {
			t.Errorf("the output lacks %q:\n%s%s", text, r.stdout, r.stderr)
		}
	}
	if r.status != status {
		t.Errorf("exit status %d, want %d:\n%s%s", r.status, status, r.stdout, r.stderr)
	}
}

func writeFile(t *testing.T, path, text string) string {
	t.Helper()
	if err := os.WriteFile(path, []byte(text), 0o600); err != nil {
		t.Fatal(err)
	}
	return path
}

func readFile(t *testing.T, path string) string {
	t.Helper()
	text, err := os.ReadFile(path)
	if err != nil {
		t.Fatal(err)
	}
	return string(text)
}
