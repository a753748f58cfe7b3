package e2e

import (
	"encoding/json"
	"fmt"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"syscall"
	"testing"
	"time"

	"golang.org/x/crypto/bcrypt"

	"github.com/gpupulse/gpupulse_exporter/e2e/rig"
)

// ask runs check --url with no driver library in reach. The timeout allows for a loaded machine.
func ask(t *testing.T, url string, args ...string) result {
	t.Helper()
	return run(t, nil, append([]string{"check", "--url=" + url, "--timeout=30s"}, args...)...)
}

// awaitStatus asks until the exit status is the one wanted.
func awaitStatus(t *testing.T, s *rig.Server, status int, args ...string) (got result) {
	t.Helper()
	rig.Eventually(t, time.Minute, func() error {
		if got = ask(t, s.URL, args...); got.status != status {
			return fmt.Errorf("%v: exit status %d, want %d:\n%s%s", args, got.status, status, got.stdout, got.stderr)
		}
		return nil
	})
	return got
}

// wantLine checks that standard output is one line, with each text in its first 80 characters.
func (r result) wantLine(t *testing.T, status int, texts ...string) {
	t.Helper()
	if strings.Count(r.stdout, "\n") != 1 || !strings.HasSuffix(r.stdout, "\n") || r.stderr != "" {
		t.Errorf("want one line on standard output and nothing else, got %q and %q", r.stdout, r.stderr)
	}
	result{stdout: fmt.Sprintf("%.80s", r.stdout), status: r.status}.want(t, status, texts...)
}

func TestTheGateSeesAnXidFromBeforeItRan(t *testing.T) {
	t.Parallel()
	driver := build.Driver(t, "node gpus 2")
	s := build.Serve(t, driver)
	awaitStatus(t, s, 0).want(t, 0, "No problem found", "Stand-in H100")
	before := time.Now().Add(-time.Second)
	driver.Set("1 xid 79")
	awaitStatus(t, s, 3, "--brief").wantLine(t, 3, "GPU 1", "serious_xid")
	time.Sleep(50 * time.Millisecond)
	after := time.Now()

	for flags, status := range map[string]int{
		"--exit-codes=npd": 1, "--exit-codes=nagios": 2, "--exit-codes=default": 3,
		"--devices=0": 0, "--devices=1": 3, "--devices=0,2": 1, "--devices=0 --expect-gpus=2": 3,
		"--ignore=serious_xid": 0, "--ignore=thermal": 3, "--ignore=thermal --ignore=starved,serious_xid": 0,
		"--since=1h": 3, "--since=1ms": 0, fmt.Sprint("--since=", before.Unix()): 3, "--since=" + after.Format(time.RFC3339Nano): 0,
		"--since=" + after.Add(time.Hour).Format(time.RFC3339): 1,
	} {
		if got := ask(t, s.URL, strings.Fields(flags)...); got.status != status {
			t.Errorf("%s: exit status %d, want %d:\n%s%s", flags, got.status, status, got.stdout, got.stderr)
		}
	}
	ask(t, s.URL+"/", "--since=1d").want(t, 3, "has watched only since")

	for ignored, problem := range map[string]bool{"thermal": true, "serious_xid": false} {
		var report struct {
			Problem bool
			GPUs    []struct{ GPU, Action string }
		}
		got := ask(t, s.URL, "--json", "--devices=1", "--ignore="+ignored)
		err := json.Unmarshal([]byte(got.stdout), &report)
		if err != nil || report.Problem != problem || len(report.GPUs) != 1 || report.GPUs[0].GPU != "1" || (report.GPUs[0].Action != "none") != problem {
			t.Errorf("ignoring %s: %v\n%s", ignored, err, got.stdout)
		}
	}
}

func TestAChosenGPUIsStillComparedWithTheOthers(t *testing.T) {
	t.Parallel()
	s := build.Serve(t, build.Driver(t, "node gpus 2", "1 pcie_width 8"))
	awaitStatus(t, s, 3, "--brief", "--devices=1").wantLine(t, 3, "GPU 1", "pcie_degraded")
	ask(t, s.URL, "--devices=0").want(t, 0)
}

func TestTheFirstAnswerAlreadyKnowsOfAFault(t *testing.T) {
	t.Parallel()
	driver := build.Driver(t, "0 ecc_uncorrectable 2", "* latency.ecc 1000")
	s := rig.Start(t, build.Command(driver, anyPort))
	rig.Eventually(t, time.Minute, func() error {
		got := ask(t, s.URL, "--brief")
		if got.status == 0 {
			t.Fatalf("a GPU with uncorrectable ECC errors passed: %s", got.stdout)
		} else if got.status != 3 {
			return fmt.Errorf("no problem so far: %s", got.stdout)
		}
		return nil
	})
}

func TestMemoryLeftInUseFailsOnlyOnRequest(t *testing.T) {
	t.Parallel()
	driver := build.Driver(t, "node gpus 2", "* utilization 0", "* reasons 1", "0 memory_used 0", "1 memory_used 2e10")
	s := build.Serve(t, driver)
	awaitStatus(t, s, 3, "--brief", "--fail-on=memory_in_use").wantLine(t, 3, "GPU 1", "memory_in_use")
	ask(t, s.URL).want(t, 0)
	ask(t, s.URL, "--fail-on=memory_in_use", "--devices=0").want(t, 0)
	run(t, driver, "check", "--duration=2s", "--brief", "--fail-on=memory_in_use", "--exit-codes=npd").wantLine(t, 1, "GPU 1", "memory_in_use")
}

func TestAnUnreadableGPUCouldNotBeChecked(t *testing.T) {
	t.Parallel()
	driver := build.Driver(t, "node gpus 2", "1 fail.reasons 999")
	s := build.Serve(t, driver)
	awaitStatus(t, s, 2, "--brief", "--exit-codes=npd").wantLine(t, 2, "GPU 1", "unreadable")
	ask(t, s.URL, "--devices=0").want(t, 0)
	run(t, driver, "check", "--duration=1s").want(t, 1, "could not be read")
	// A problem is worth more to the caller than a doubt.
	driver.Set("0 xid 79")
	awaitStatus(t, s, 3, "--brief").wantLine(t, 3, "GPU 0", "serious_xid")
}

func TestTheGateFlagsApplyToALog(t *testing.T) {
	t.Parallel()
	const cases = "--replay=../internal/verdict/testdata/cases/"
	run(t, nil, "check", cases+"memory_clock_stuck.csv", "--brief", "--exit-codes=nagios").wantLine(t, 2, "memory_clock_low")
	run(t, nil, "check", cases+"memory_clock_stuck.csv", "--brief", "--ignore=memory_clock_low").wantLine(t, 0)
	run(t, nil, "check", cases+"hot_while_idle.csv", "--brief", "--fail-on=hot_at_idle").wantLine(t, 3, "hot_at_idle")
	run(t, nil, "check", cases+"clock_fails.csv", "--brief").wantLine(t, 1, "unreadable")
	run(t, nil, "check", cases+"lost_and_back.csv", "--brief", "--since=1d").wantLine(t, 3, "no_answer")
	run(t, nil, "check", cases+"lost_and_back.csv", "--brief", "--since=1s").wantLine(t, 0)
}

func TestAnExporterThatCannotKnowIsNeverHealthy(t *testing.T) {
	t.Parallel()
	couldNot := func(t *testing.T, url, why string, args ...string) {
		t.Helper()
		run(t, nil, append([]string{"check", "--url=" + url, "--brief", "--exit-codes=npd"}, args...)...).wantLine(t, 2, "Could not check: ", why)
	}
	t.Run("hung, and then absent", func(t *testing.T) {
		s := build.Serve(t, build.Driver(t))
		sendSignal(t, s.Cmd, syscall.SIGSTOP)
		rig.Eventually(t, time.Minute, func() error {
			if stat := readFile(t, fmt.Sprintf("/proc/%d/stat", s.Cmd.Process.Pid)); !strings.Contains(stat, ") T ") {
				return fmt.Errorf("it has not stopped: %s", stat)
			}
			return nil
		})
		couldNot(t, s.URL, "did not answer within --timeout", "--timeout=300ms")
		sendSignal(t, s.Cmd, syscall.SIGKILL)
		s.Exit(time.Minute)
		couldNot(t, s.URL, "no answer from the exporter")
		ask(t, s.URL).want(t, 1, "cannot check", "connection refused")
	})
	t.Run("without a driver", func(t *testing.T) {
		couldNot(t, build.Serve(t, build.Driver(t, "node gpus 0")).URL, "no GPU")
		couldNot(t, build.Serve(t, build.Driver(t, "node fail.init 9")).URL, "kernel module is not loaded")
	})
	t.Run("replaying a log", func(t *testing.T) {
		couldNot(t, build.Serve(t, nil, "--replay=../internal/verdict/testdata/cases/laptop_at_its_boost.csv", "--replay.speed=0").URL, "replaying a log")
	})
	t.Run("at a wrong address", func(t *testing.T) {
		couldNot(t, build.Serve(t, nil, "--demo").URL+"/metrics", "no exporter answers checks at this address")
	})
}

func TestABadFlagCouldNotBeChecked(t *testing.T) {
	t.Parallel()
	const url = "--url=http://127.0.0.1:0"
	for _, args := range [][]string{
		{"--no-such-flag"}, {"--ignore=nonsense"}, {"--fail-on=nonsense"}, {"--since=600", url}, {"--since=", url}, {"--since=1h", "--demo"},
		{"--url="}, {"--url=127.0.0.1:10101"}, {"--demo", url}, {"--duration=2s", url}, {"--html=page.html", url}, {"--no-collector.health", url},
		{"--json", "--demo"}, {"--timeout=1s", "--demo"}, {"--ignore=thermal", "--fail-on=thermal", "--demo"}, {"--http.config.file=/nonexistent", url},
	} {
		name, _, _ := strings.Cut(strings.TrimPrefix(strings.TrimPrefix(args[0], "--"), "no-"), "=")
		for codes, status := range map[string]int{"--exit-codes=npd": 2, "--exit-codes nagios": 3} {
			run(t, nil, slices.Concat([]string{"check"}, args, strings.Fields(codes), []string{"--brief"})...).wantLine(t, status, "Could not check: ", name)
		}
	}
	run(t, nil, "check", "--exit-codes=slurm").want(t, 1, "--exit-codes", "npd")
	run(t, nil, "check", "--demo", "--exit-codes=npd", "--since=1m", "--", "true").want(t, 2, "--since cannot be used with a command")
}

func TestTheGateLogsIn(t *testing.T) {
	t.Parallel()
	hash, err := bcrypt.GenerateFromPassword([]byte("secret"), bcrypt.MinCost)
	if err != nil {
		t.Fatal(err)
	}
	dir := t.TempDir()
	web := writeFile(t, filepath.Join(dir, "web.yml"), fmt.Sprintf("basic_auth_users: {slurm: %q}\n", hash))
	client := writeFile(t, filepath.Join(dir, "client.yml"), "basic_auth: {username: slurm, password: secret}\n")
	s := rig.Start(t, build.Command(build.Driver(t), anyPort, "--web.config.file="+web))
	awaitStatus(t, s, 0, "--http.config.file="+client)
	refused := ask(t, "http://slurm:wrong-password@"+s.Address)
	if refused.want(t, 1, "401", "--http.config.file"); strings.Contains(refused.stderr, "wrong-password") {
		t.Errorf("the error shows the password: %s", refused.stderr)
	}
}

// BenchmarkCheckURL times the whole command 100 times, against eight stand-in GPUs. Run it with -benchtime 1x.
func BenchmarkCheckURL(b *testing.B) {
	s := build.Serve(b, build.Driver(b, "node gpus 8"))
	// The exporter judges five minutes, so it does the most work once it has run for that long.
	if warmUp, err := time.ParseDuration(os.Getenv("GPUPULSE_WARM_UP")); err == nil {
		time.Sleep(warmUp)
	}
	took := make([]time.Duration, 100)
	for i := range took {
		start := time.Now()
		if out, err := build.Command(nil, "check", "--url="+s.URL, "--brief").CombinedOutput(); err != nil {
			b.Fatalf("%v: %s", err, out)
		}
		took[i] = time.Since(start)
	}
	slices.Sort(took)
	b.ReportMetric(0, "ns/op")
	b.ReportMetric(took[len(took)/2].Seconds()*1000, "median-ms")
	b.ReportMetric(took[len(took)-1].Seconds()*1000, "slowest-ms")
}
