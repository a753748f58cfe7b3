package e2e

import (
	"bufio"
	"bytes"
	"encoding/json"
	"os"
	"path/filepath"
	"reflect"
	"strings"
	"syscall"
	"testing"
	"time"

	"github.com/gpupulse/gpupulse_exporter/e2e/rig"
)

type checkReport struct {
	Format  int
	Source  string
	Seconds float64
	GPUs    []gpuReport
}

type gpuReport struct {
	GPU, UUID, Model, Serial, Verdict string

	Observed    float64            `json:"observed_seconds"`
	Busy        float64            `json:"busy_seconds"`
	Throttled   map[string]float64 `json:"throttled_seconds"`
	Episodes    map[string]float64 `json:"episodes"`
	Lost        map[string]float64 `json:"clock_lost_seconds"`
	Clock       map[string]float64 `json:"sm_clock_mhz"`
	Power       map[string]float64 `json:"power_watts"`
	Temperature map[string]float64 `json:"temperature_celsius"`
}

func parseReport(t *testing.T, text string) (report checkReport) {
	t.Helper()
	if err := json.Unmarshal([]byte(text), &report); err != nil || report.Format != 1 {
		t.Fatalf("%v:\n%s", err, text)
	}
	return report
}

func checkJSON(t *testing.T, status int, driver *rig.Driver, args ...string) checkReport {
	t.Helper()
	r := run(t, driver, append([]string{"check", "--json"}, args...)...)
	r.want(t, status)
	return parseReport(t, r.stdout)
}

func TestTwoSecondsServeAsAHealthCheck(t *testing.T) {
	t.Parallel()
	for name, c := range map[string]struct {
		script  []string
		verdict string
		status  int
	}{
		"healthy":       {nil, "healthy", 0},
		"idle":          {[]string{"1 utilization 0", "1 reasons 1"}, "idle", 0},
		"capped":        {[]string{"1 reasons 4", "1 clock 1400", "1 power 690"}, "power_limited", 0},
		"capped early":  {[]string{"1 reasons 4", "1 clock 1400", "1 power 400"}, "slow_clock", 3},
		"GeForce":       {[]string{"1 clock 1760", "1 burst_every 300", "1 burst_length 20", "1 burst_clock 1760"}, "healthy", 0},
		"bursts":        {[]string{"1 burst_every 1000", "1 burst_length 70"}, "thermal", 3},
		"lowered limit": {[]string{"1 limit 350", "1 reasons 4", "1 clock 1400"}, "slow_clock", 3},
		"idle brake":    {[]string{"1 utilization 0", "1 reasons 137"}, "hardware", 3},
		"ECC":           {[]string{"1 ecc_uncorrectable 1"}, "hardware", 3},
		"dead":          {[]string{"1 fail" + gpuIsLost}, "lost", 3},
		"hung":          {[]string{"1 hang 1"}, "lost", 3},
	} {
		t.Run(name, func(t *testing.T) {
			t.Parallel()
			report := checkJSON(t, c.status, build.Driver(t, append(c.script, "node gpus 2")...), "--duration=2s", "--expect-gpus=2")
			if report.Source != "nvml" || report.GPUs[0].Verdict != "healthy" || report.GPUs[1].Verdict != c.verdict || report.Seconds < 2 {
				t.Errorf("%+v", report)
			}
		})
	}
}

func TestCheckSaysWhyItCannot(t *testing.T) {
	t.Parallel()
	run(t, build.Driver(t), "check", "--duration=1s", "--expect-gpus=8").want(t, 3, "Found 1 of the 8 GPUs")
	run(t, build.Driver(t, "node gpus 0"), "check", "--expect-gpus=8").want(t, 3, "Found 0 of the 8 GPUs")
	run(t, build.Driver(t, "node gpus 0"), "check").want(t, 1, "finds no GPU")
	run(t, build.Driver(t, "node fail.init"+notLoaded), "check").want(t, 1, "kernel module is not loaded", "nvidia-persistenced")
	run(t, build.Driver(t), "check", "--devices=5").want(t, 1, "--devices names GPU 5")
	run(t, build.Driver(t), "check", "--html=/nonexistent/x").want(t, 1, "--html")
	run(t, build.Driver(t), "check", "--duration=1s", "--output=/dev/full").want(t, 1, "--output", "no space")
	run(t, nil, "check", "--demo", "--").want(t, 1, "no command")
	run(t, nil, "check", "--demo", "--duration=1s", "--", "true").want(t, 1, "--duration")
}

func TestCheckDestroysNoFile(t *testing.T) {
	t.Parallel()
	dir := t.TempDir()
	log := writeFile(t, filepath.Join(dir, "log.csv"), readFile(t, madeUpLog))
	old, unmade := writeFile(t, filepath.Join(dir, "old"), strings.Repeat("an older report\n", 1000)), filepath.Join(dir, "unmade")

	run(t, nil, "check", "--replay="+log, "--save="+dir+"/./log.csv").want(t, 1, "--save and --replay name the same file")
	run(t, nil, "check", "--replay="+log, "--output="+old, "--html="+old).want(t, 1, "the same file")
	run(t, nil, "check", "--replay=../LICENSE", "--save="+old, "--html="+unmade).want(t, 1, "no header")
	if _, err := os.Stat(unmade); err == nil || readFile(t, log) != readFile(t, madeUpLog) || len(readFile(t, old)) != 16000 {
		t.Error("a check that failed changed a file, or left one")
	}

	if r := run(t, nil, "check", "--replay="+log, "--json", "--output="+old); r.stdout != "" || len(parseReport(t, readFile(t, old)).GPUs) != 2 {
		t.Errorf("standard output has %q", r.stdout)
	}
}

func TestASavedTraceGivesTheSameReport(t *testing.T) {
	t.Parallel()
	trace := filepath.Join(t.TempDir(), "trace.csv")
	driver := build.Driver(t, "node gpus 3", "1 burst_every 300", "1 burst_length 70", "1 burst_power 650", "2 limit 350", "2 reasons 4", "2 clock 1200")
	live := checkJSON(t, 3, driver, "--duration=3s", "--save="+trace)
	replayed := checkJSON(t, 3, nil, "--replay="+trace)
	if !reflect.DeepEqual(live.GPUs, replayed.GPUs) {
		t.Errorf("live\n%+v\nreplayed\n%+v", live.GPUs, replayed.GPUs)
	}
}

func TestAProblemIsTheStatusOfACommandOnlyOnRequest(t *testing.T) {
	t.Parallel()
	const faulty, healthy = "0 ecc_uncorrectable 1", "0 ecc_uncorrectable 0"
	for _, c := range []struct {
		script, flag, exit string
		want               int
	}{
		{faulty, "--brief", "0", 0},
		{faulty, "--fail-on=stalled", "0", 3},
		{faulty, "--exit-codes=nagios", "0", 2},
		{faulty, "--exit-codes=default", "7", 7},
		{healthy, "--exit-codes=default", "0", 0},
	} {
		run(t, build.Driver(t, c.script), "check", c.flag, "--", "sh", "-c", "sleep 0.5; exit "+c.exit).want(t, c.want)
	}
}

func TestACommandPassesThrough(t *testing.T) {
	t.Parallel()
	cmd := build.Command(build.Driver(t, "0 reasons 32", "0 clock 500"), "check", "--", "sh", "-c", `cat; echo "$0" >&2; sleep 1; exit 7`, "--json")
	cmd.Stdin = strings.NewReader("input")
	r := finish(t, cmd)
	r.want(t, 7, "GPU 0 is slowed by heat")
	if r.stdout != "input" || !strings.HasPrefix(r.stderr, "--json\n") {
		t.Errorf("standard output %q, and error %q", r.stdout, r.stderr)
	}

	run(t, nil, "check", "--demo", "--", "true").want(t, 0, "simulated")
	run(t, nil, "check", "--demo", "--", "sh", "-c", "kill -KILL $$").want(t, 137, "GPU")
	run(t, nil, "check", "--demo", "--", "no-such-command").want(t, 127, "no-such-command")
	run(t, build.Driver(t, "node fail.init"+notLoaded), "check", "--", "echo", "the job ran").want(t, 0, "the job ran", "cannot check")
}

func TestSignalsReachTheCommand(t *testing.T) {
	t.Parallel()
	for _, signal := range []syscall.Signal{syscall.SIGINT, syscall.SIGTERM, syscall.SIGUSR1} {
		cmd := build.Command(nil, "check", "--demo", "--", "sh", "-c", `trap "exit 42" INT TERM USR1; echo ready; for i in $(seq 300); do sleep 0.1; done`)
		// Away from the terminal, if the tests have one.
		cmd.SysProcAttr = &syscall.SysProcAttr{Setsid: true}
		var report bytes.Buffer
		cmd.Stderr = &report
		stdout, err := cmd.StdoutPipe()
		if err != nil || cmd.Start() != nil {
			t.Fatal("it did not start", err)
		}
		if _, err := bufio.NewReader(stdout).ReadString('\n'); err != nil || cmd.Process.Signal(signal) != nil {
			t.Fatal("the command did not start", err)
		}
		_ = cmd.Wait()
		result{stderr: report.String(), status: cmd.ProcessState.ExitCode()}.want(t, 42, "Verdict")
	}
}

func TestAnInterruptReportsWhatWasSeen(t *testing.T) {
	t.Parallel()
	trace := filepath.Join(t.TempDir(), "trace.csv")
	cmd := build.Command(nil, "check", "--demo", "--json", "--duration=1h", "--save="+trace)
	var stdout bytes.Buffer
	cmd.Stdout = &stdout
	if err := cmd.Start(); err != nil {
		t.Fatal(err)
	}
	defer func() { _ = cmd.Process.Kill() }()
	rig.Eventually(t, time.Minute, func() error {
		if info, err := os.Stat(trace); err != nil || info.Size() < 200_000 {
			return os.ErrNotExist
		}
		return cmd.Process.Signal(os.Interrupt)
	})
	_ = cmd.Wait()
	if report := parseReport(t, stdout.String()); cmd.ProcessState.ExitCode() != 3 || report.GPUs[1].Verdict != "thermal" {
		t.Errorf("exit status %d: %+v", cmd.ProcessState.ExitCode(), report)
	}
}
