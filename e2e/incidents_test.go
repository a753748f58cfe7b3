package e2e

import (
	"encoding/json"
	"errors"
	"fmt"
	"math"
	"net/http"
	"os"
	"os/exec"
	"path/filepath"
	"strings"
	"syscall"
	"testing"
	"time"

	"github.com/gpupulse/gpupulse_exporter/e2e/rig"
)

const (
	cases = "../internal/verdict/testdata/cases/"
	night = cases + "night_with_13_bad_minutes.csv"
)

type incidentReport struct {
	Host        string
	Start       time.Time
	AssumedZone string `json:"assumed_time_zone"`
	Seconds     float64
	SlowestGPU  string `json:"slowest_gpu"`
	GPUs        []struct {
		Verdict   string
		Throttled map[string]float64 `json:"throttled_seconds"`
		Incidents []struct {
			Condition, Severity string
			Start               time.Time
			Seconds             float64
			Lost                float64 `json:"lost_seconds"`
		}
	}
}

func (r result) incidents(t *testing.T) (report incidentReport) {
	t.Helper()
	if err := json.Unmarshal([]byte(r.stdout), &report); err != nil {
		t.Fatalf("%v:\n%s%s", err, r.stdout, r.stderr)
	}
	return report
}

func runWithEnv(t *testing.T, driver *rig.Driver, variable string, args ...string) result {
	t.Helper()
	cmd := build.Command(driver, args...)
	cmd.Env = append(cmd.Environ(), variable)
	return finish(t, cmd)
}

func TestSinceAndUntilChooseTheTimeOfALog(t *testing.T) {
	t.Parallel()
	for flags, want := range map[string]struct {
		status           int
		seconds, thermal float64
	}{
		"--since=2026-02-04T02:05:07Z --until=2026-02-04T02:06:00Z": {3, 53, 53},
		"--since=2026-02-04T02:10:00":                               {3, 13785, 180},
		"--until=2026-02-04T02:00:00Z":                              {0, 14400, 0},
		"--since=1h --until=10m":                                    {0, 3000, 0},
		"--since=1d":                                                {3, 28785, 780},
	} {
		cmd := build.Command(nil, append([]string{"check", "--json", "--replay=-"}, strings.Fields(flags)...)...)
		cmd.Env, cmd.Stdin = append(cmd.Environ(), "TZ=UTC"), strings.NewReader(readFile(t, night))
		r := finish(t, cmd)
		if got := r.incidents(t); r.status != want.status || got.Seconds != want.seconds || got.GPUs[0].Throttled["thermal"] != want.thermal {
			t.Errorf("%s: status %d, %+v", flags, r.status, got)
		}
	}
	run(t, nil, "check", "--replay="+night, "--since=1m", "--until=1h").want(t, 1, "--until is not after --since")
	run(t, nil, "check", "--replay="+night, "--until=2d").want(t, 1, "before the first reading")
}

func TestALogIsReadInTheLocalZoneAndATraceKeepsItsOwn(t *testing.T) {
	t.Parallel()
	trace := filepath.Join(t.TempDir(), "trace.csv")
	ofLog := runWithEnv(t, nil, "TZ=Asia/Tokyo", "check", "--json", "--replay="+night, "--save="+trace).incidents(t)
	ofTrace := runWithEnv(t, nil, "TZ=America/Lima", "check", "--json", "--replay="+trace).incidents(t)
	for _, got := range []incidentReport{ofLog, ofTrace} {
		if got.AssumedZone != "JST, +09:00" || got.GPUs[0].Incidents[0].Start.Format(time.RFC3339) != "2026-02-03T17:00:00Z" {
			t.Errorf("%+v", got)
		}
	}
	runWithEnv(t, nil, "TZ=America/Lima", "check", "--replay="+trace).want(t, 3, "from Feb 4 02:00:00 to")

	live := runWithEnv(t, build.Driver(t), "TZ=Asia/Tokyo", "check", "--json", "--duration=200ms", "--save="+trace).incidents(t)
	replayed := runWithEnv(t, nil, "TZ=America/Lima", "check", "--json", "--replay="+trace).incidents(t)
	if host, _ := os.Hostname(); replayed.Host != host || !replayed.Start.Equal(live.Start) || replayed.AssumedZone != "" {
		t.Errorf("live %+v, replayed %+v", live, replayed)
	}
}

func awaitLogged(t *testing.T, log func() string, text string) {
	t.Helper()
	rig.Eventually(t, 2*time.Minute, func() error {
		if !strings.Contains(log(), text) {
			return fmt.Errorf("%q is not logged", text)
		}
		return nil
	})
}

func TestAnExporterTellsOfAnIncidentAndRemembersIt(t *testing.T) {
	t.Parallel()
	driver := build.Driver(t, "node gpus 2", "node cue 0", "1 dip 1000 12000 510 88")
	s := build.Serve(t, driver)
	cue := driver.Cue()
	awaitLogged(t, s.Log, "Incident ended")
	wantLogged(t, s, 1, `msg="Incident started" gpu=1`)
	wantLogged(t, s, 1, `msg="Incident ended" gpu=1`)
	wantLogged(t, s, 2, "condition=thermal severity=problem")
	wantLogged(t, s, 2, "lost_seconds=")

	at := func(flag string, after time.Duration) string { return flag + cue.Add(after).Format(time.RFC3339Nano) }
	got := ask(t, s.URL, "--json", at("--since=", 0), at("--until=", 20*time.Second)).incidents(t).GPUs[1]
	if len(got.Incidents) != 1 || got.Verdict != "thermal" || math.Abs(got.Incidents[0].Seconds-12) > 1.5 || math.Abs(got.Incidents[0].Lost-8.9) > 1 {
		t.Errorf("%+v", got)
	}
	ask(t, s.URL, at("--since=", 20*time.Second)).want(t, 0, "No problem found")
	if status, page := s.Get("/status?since=10s"); status != http.StatusOK || !strings.Contains(page, "<h1>No problem found") {
		t.Errorf("the page of the last 10 s has status %d, or a problem", status)
	}
	if status, text := s.Get("/status?until=soon"); status != http.StatusBadRequest {
		t.Errorf("a wrong time gives %d: %.100s", status, text)
	}
}

func TestALongCheckThatIsKilledHasToldAndLeavesAPage(t *testing.T) {
	t.Parallel()
	dir := t.TempDir()
	page, logPath := filepath.Join(dir, "gpu.html"), filepath.Join(dir, "log")
	log, err := os.Create(logPath)
	if err != nil {
		t.Fatal(err)
	}
	defer log.Close()
	cmd := build.Command(hotDriver(t), "check", "--duration=1h", "--html="+page)
	cmd.Stderr = log
	if err := cmd.Start(); err != nil {
		t.Fatal(err)
	}
	t.Cleanup(func() { _ = errors.Join(cmd.Process.Kill(), cmd.Wait()) })
	awaitLogged(t, func() string { return readFile(t, logPath) }, `msg="Incident started" gpu=1`)
	awaitLogged(t, func() string { return readFile(t, page) }, "<h1>")
	_ = cmd.Process.Kill()
	result{stdout: readFile(t, page)}.want(t, 0, "<h1>"+hotGPU1, "still running", "</html>")
}

func TestTheFaultThatEndsAJobIsSeen(t *testing.T) {
	t.Parallel()
	const job = `sleep 1.1; cp "$STANDIN_SCRIPT" next; printf '0 xid 48\n0 ecc_uncorrectable 1\n' >>next; mv next "$STANDIN_SCRIPT"; sleep 0.3`
	cmd := build.Command(build.Driver(t), "check", "--", "sh", "-c", job)
	cmd.Dir = t.TempDir()
	finish(t, cmd).want(t, 0, ": serious_xid", ": uncorrectable_ecc", "reset the GPU")
}

func TestATraceReplaysToItsLiveVerdictHoweverTheRunEnded(t *testing.T) {
	t.Parallel()
	for name, job := range map[string]string{
		"paused":     `sleep 1; kill -STOP $PPID; (sleep 3; kill -CONT $PPID) &`,
		"unreadable": `sleep 2; cp "$STANDIN_SCRIPT" next; echo '0 fail 999' >>next; mv next "$STANDIN_SCRIPT"; sleep 0.6`,
		"lost":       `sleep 1; cp "$STANDIN_SCRIPT" next; echo '0 fail 15' >>next; mv next "$STANDIN_SCRIPT"; sleep 0.3`,
	} {
		dir := t.TempDir()
		cmd := build.Command(build.Driver(t), "check", "--brief", "--output=live", "--save=trace.csv", "--", "sh", "-c", job)
		cmd.Dir, cmd.SysProcAttr = dir, &syscall.SysProcAttr{Setpgid: true}
		finish(t, cmd).want(t, 0)
		live, replayed := readFile(t, filepath.Join(dir, "live")), run(t, nil, "check", "--brief", "--replay="+filepath.Join(dir, "trace.csv")).stdout
		if live != replayed || strings.HasPrefix(live, "No problem") != (name == "paused") {
			t.Errorf("%s: live %q, replayed %q", name, live, replayed)
		}
	}
}

func TestAProblemKeepsItsStatusWhenAFileCannotBeWritten(t *testing.T) {
	t.Parallel()
	for _, flag := range []string{"--save", "--html", "--output"} {
		run(t, nil, "check", "--replay="+night, flag+"=/dev/full").want(t, 3, flag, "no space left")
	}
	run(t, nil, "check", "--replay="+cases+"two_models.csv", "--html=/dev/full").want(t, 1, "no space left")
}

func TestGPUsAreComparedOnlyWithTheirLike(t *testing.T) {
	t.Parallel()
	if got := run(t, nil, "check", "--json", "--replay="+cases+"two_models.csv").incidents(t); got.SlowestGPU != "" {
		t.Errorf("GPU %s is the slowest of two models", got.SlowestGPU)
	}
	driver := build.Driver(t, "node gpus 3", "0 clock 1900", "1 clock 1950")
	for visible, want := range map[string]string{"1,2": "1", "2": "", "GPU-57a9d190": "0"} {
		if got := runWithEnv(t, driver, "CUDA_VISIBLE_DEVICES="+visible, "check", "--json", "--output=-", "--", "sleep", "0.5").incidents(t); got.SlowestGPU != want {
			t.Errorf("with %s visible, the slowest is %q", visible, got.SlowestGPU)
		}
	}
	lost := run(t, build.Driver(t, "node gpus 3", "1 fail 15"), "check", "--duration=1s")
	if lost.status != 3 || strings.Contains(lost.stdout, "same pace") {
		t.Errorf("with a GPU lost: %s", lost.stdout)
	}
}

func TestAGzippedTraceOpensAlsoAfterAKill(t *testing.T) {
	t.Parallel()
	dir := t.TempDir()
	whole, killed := filepath.Join(dir, "whole.csv.gz"), filepath.Join(dir, "killed.csv.gz")
	live := run(t, hotDriver(t), "check", "--brief", "--duration=2s", "--save="+whole)
	run(t, nil, "check", "--brief", "--replay="+whole).want(t, 3, strings.TrimSpace(live.stdout))
	t.Run("gzip accepts it", func(t *testing.T) {
		finish(t, exec.Command(rig.Program(t, "gzip"), "--test", whole)).want(t, 0)
	})

	cmd := build.Command(hotDriver(t), "check", "--duration=1h", "--save="+killed)
	if err := cmd.Start(); err != nil {
		t.Fatal(err)
	}
	t.Cleanup(func() { _ = cmd.Process.Kill() })
	rig.Eventually(t, patience, func() error {
		if got := run(t, nil, "check", "--replay="+killed); got.status != 3 {
			return fmt.Errorf("the trace so far gives %+v", got)
		}
		return nil
	})
	sendSignal(t, cmd, syscall.SIGKILL)
	_ = cmd.Wait()
	run(t, nil, "check", "--replay="+killed).want(t, 3, "thermal", "no end")
}
