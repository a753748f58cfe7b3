package e2e

import (
	"bufio"
	"errors"
	"fmt"
	"net/http"
	"os"
	"os/exec"
	"path/filepath"
	"regexp"
	"strconv"
	"strings"
	"syscall"
	"testing"
	"time"

	"github.com/gpupulse/gpupulse_exporter/e2e/rig"
)

func newPipe(t *testing.T) (r, w *os.File) {
	t.Helper()
	r, w, err := os.Pipe()
	if err != nil {
		t.Fatal(err)
	}
	t.Cleanup(func() { _, _ = r.Close(), w.Close() })
	return r, w
}

func newFIFO(t *testing.T) string {
	t.Helper()
	path := filepath.Join(t.TempDir(), "fifo")
	if err := syscall.Mkfifo(path, 0o600); err != nil {
		t.Fatal(err)
	}
	return path
}

// fillPipe writes until the pipe is full, so that the next write to it blocks.
func fillPipe(t *testing.T, w *os.File) {
	t.Helper()
	if err := w.SetWriteDeadline(time.Now().Add(time.Second)); err != nil {
		t.Fatal(err)
	}
	if _, err := w.Write(make([]byte, 4<<20)); !errors.Is(err, os.ErrDeadlineExceeded) {
		t.Fatalf("the pipe did not fill: %v", err)
	}
}

// background starts cmd. The function that it returns waits for the exit status, which is -1 after a fatal signal.
func background(t *testing.T, cmd *exec.Cmd) (exitStatus func() int) {
	t.Helper()
	if err := cmd.Start(); err != nil {
		t.Fatal(err)
	}
	t.Cleanup(func() { _ = cmd.Process.Kill() })
	return func() int {
		defer time.AfterFunc(time.Minute, func() { _ = cmd.Process.Kill() }).Stop()
		_ = cmd.Wait()
		return cmd.ProcessState.ExitCode()
	}
}

func sendSignal(t *testing.T, cmd *exec.Cmd, signal syscall.Signal) {
	t.Helper()
	if err := cmd.Process.Signal(signal); err != nil {
		t.Fatal(err)
	}
}

func awaitContent(t *testing.T, path string) {
	t.Helper()
	rig.Eventually(t, time.Minute, func() error {
		if info, err := os.Stat(path); err != nil || info.Size() == 0 {
			return fmt.Errorf("%s is still empty", path)
		}
		return nil
	})
}

func TestAClosedPipeCostsNeitherThePageNorTheStatus(t *testing.T) {
	t.Parallel()
	for want, args := range map[int][]string{3: {"--duration=200ms", "--expect-gpus=9"}, 7: {"--", "sh", "-c", "exit 7"}} {
		page := filepath.Join(t.TempDir(), "page.html")
		cmd := build.Command(nil, append([]string{"check", "--demo", "--html=" + page}, args...)...)
		r, w := newPipe(t)
		_ = r.Close()
		cmd.Stdout, cmd.Stderr = w, w
		if status := background(t, cmd)(); status != want || !strings.Contains(readFile(t, page), "<title>") {
			t.Errorf("%v: exit status %d, want %d, with a page of %d bytes", args, status, want, len(readFile(t, page)))
		}
	}
}

func TestAWrappedJobKeepsItsSignals(t *testing.T) {
	t.Parallel()
	const ignored = "grep SigIgn /proc/self/status"
	for _, before := range []string{"", "trap '' HUP; "} {
		alone := finish(t, exec.Command("sh", "-c", before+"exec "+ignored))
		wrapped := finish(t, exec.Command("sh", "-c", before+`exec "$0" check --demo -- `+ignored, build.Binary))
		if !strings.HasPrefix(alone.stdout, "SigIgn") || wrapped.stdout != alone.stdout {
			t.Errorf("after %q the job has %q, but alone it has %q", before, wrapped.stdout, alone.stdout)
		}
	}
	if got := run(t, nil, "check", "--demo", "--", "sh", "-c", "kill -PIPE $$"); got.status != 128+int(syscall.SIGPIPE) {
		t.Errorf("a job that gets SIGPIPE exits with %d", got.status)
	}
}

func TestAHangupEndsCheckWithAReport(t *testing.T) {
	t.Parallel()
	trace := filepath.Join(t.TempDir(), "trace.csv")
	cmd := build.Command(nil, "check", "--demo", "--duration=1h", "--expect-gpus=9", "--save="+trace)
	var out strings.Builder
	cmd.Stdout = &out
	exitStatus := background(t, cmd)
	awaitContent(t, trace)
	sendSignal(t, cmd, syscall.SIGHUP)
	if status := exitStatus(); status != 3 || !strings.Contains(out.String(), "1 GPU missing") {
		t.Errorf("exit status %d, with the report %q", status, &out)
	}
}

func TestServeOutlivesItsLogPipeAndAHangup(t *testing.T) {
	t.Parallel()
	cmd := build.Command(nil, anyPort, "--demo")
	r, w := newPipe(t)
	cmd.Stderr = w
	exitStatus := background(t, cmd)
	_ = w.Close()
	log := bufio.NewScanner(r)
	logged := func(pattern string) []string {
		for log.Scan() {
			if match := regexp.MustCompile(pattern).FindStringSubmatch(log.Text()); match != nil {
				return match
			}
		}
		t.Fatalf("the log ended without %q", pattern)
		return nil
	}
	address := logged(`Listening on" address=(\S+)`)[1]
	sendSignal(t, cmd, syscall.SIGHUP)
	logged("Ignoring SIGHUP")

	// Each further hangup is logged into the closed pipe.
	_ = r.Close()
	for range 5 {
		sendSignal(t, cmd, syscall.SIGHUP)
		response, err := http.Get("http://" + address + "/metrics")
		if err != nil {
			t.Fatal(err)
		}
		_ = response.Body.Close()
	}
	sendSignal(t, cmd, syscall.SIGTERM)
	if status := exitStatus(); status != 0 {
		t.Errorf("exit status %d", status)
	}
}

func TestSavingIntoANamedPipe(t *testing.T) {
	t.Parallel()
	t.Run("that is read", func(t *testing.T) {
		t.Parallel()
		fifo, read := newFIFO(t), make(chan []byte, 1)
		go func() {
			trace, _ := os.ReadFile(fifo)
			read <- trace
		}()
		run(t, nil, "check", "--demo", "--save="+fifo, "--", "sleep", "1").want(t, 0, "Demo")
		path := writeFile(t, filepath.Join(t.TempDir(), "trace.csv"), string(<-read))
		run(t, nil, "check", "--replay="+path, "--expect-gpus=9").want(t, 3, "Found 8 of the 9")
	})
	t.Run("that nothing opens", func(t *testing.T) {
		t.Parallel()
		run(t, nil, "check", "--demo", "--save="+newFIFO(t)).want(t, 1, "--save", "nothing opened it for reading")
	})
	t.Run("that nothing reads", func(t *testing.T) {
		t.Parallel()
		fifo, err := os.OpenFile(newFIFO(t), os.O_RDWR, 0)
		if err != nil {
			t.Fatal(err)
		}
		defer fifo.Close()
		fillPipe(t, fifo)
		run(t, nil, "check", "--demo", "--save="+fifo.Name(), "--", "sh", "-c", "exit 7").want(t, 7, "Demo", "--save: nothing is reading")
	})
}

func TestSIGTERMEndsTheWaitForAFullPipe(t *testing.T) {
	t.Parallel()
	const jobStatus = 7
	dir := t.TempDir()
	started, page := filepath.Join(dir, "started"), filepath.Join(dir, "page.html")
	_, w := newPipe(t)
	fillPipe(t, w)
	cmd := build.Command(nil, "check", "--demo", "--save=-", "--html="+page, "--",
		"sh", "-c", `trap '' TERM; echo >"$0"; exit `+strconv.Itoa(jobStatus), started)
	cmd.Stdout, cmd.Stderr = w, w
	exitStatus := background(t, cmd)
	awaitContent(t, started)
	sendSignal(t, cmd, syscall.SIGTERM)
	if status := exitStatus(); status != jobStatus || !strings.Contains(readFile(t, page), "<title>") {
		t.Errorf("exit status %d, with a page of %d bytes", status, len(readFile(t, page)))
	}
}
