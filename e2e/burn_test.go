package e2e

import (
	"bytes"
	"encoding/json"
	"errors"
	"fmt"
	"os/exec"
	"path/filepath"
	"reflect"
	"slices"
	"strings"
	"syscall"
	"testing"
	"time"

	"github.com/gpupulse/gpupulse_exporter/e2e/rig"
	"github.com/gpupulse/gpupulse_exporter/internal/burn/burntest"
)

func standInUUID(index int) string { return fmt.Sprintf("GPU-57a9d190-0000-0000-0000-%012d", index) }

func idleNode(t *testing.T, gpus int, script ...string) *rig.Driver {
	t.Helper()
	idle := []string{
		fmt.Sprint("node gpus ", gpus), "* utilization 0", "* sm_active 0", "* reasons 1", "* clock 345", "* power 70", "* temperature 35", "* memory_used 0",
	}
	return build.Driver(t, append(idle, script...)...)
}

// tellDriver returns shell commands with which a load changes the stand-in's script.
func tellDriver(lines ...string) string {
	return `printf '%s\n' '` + strings.Join(lines, "' '") + `' | cat "$STANDIN_SCRIPT" - >"$STANDIN_SCRIPT.$$"; mv "$STANDIN_SCRIPT.$$" "$STANDIN_SCRIPT"`
}

// burnNode is three idle GPUs, which work at their power limit once the burn begins.
type burnNode struct {
	driver *rig.Driver
	load   *burntest.Load
}

func newBurnNode(t *testing.T, script ...string) burnNode {
	t.Helper()
	n := burnNode{driver: idleNode(t, 3, script...), load: burntest.New(t)}
	n.on(0, "uploads", tellDriver("* utilization 100", "* sm_active 95", "* reasons 4", "* clock 1400", "* power 695", "* temperature 70"))
	return n
}

func (n burnNode) on(index int, step, commands string) { n.load.On(standInUUID(index), step, commands) }

func (n burnNode) command(args ...string) *exec.Cmd {
	if !slices.ContainsFunc(args, func(arg string) bool { return strings.HasPrefix(arg, "--duration") }) {
		args = append(args, "--duration=3s")
	}
	return build.Command(n.driver, append([]string{"check", "--burn", "--burn.python=" + n.load.Python}, args...)...)
}

func (n burnNode) wasLoaded(index int) bool { return len(n.load.Steps(standInUUID(index))) > 0 }

func (n burnNode) awaitNoProcess(t *testing.T) {
	t.Helper()
	rig.Eventually(t, time.Minute, func() error {
		if pids := n.load.Running(); len(pids) > 0 {
			return fmt.Errorf("the processes %v are left", pids)
		}
		return nil
	})
}

// start returns when GPU 0 has been asked for products.
func (n burnNode) start(t *testing.T, args ...string) (*exec.Cmd, *bytes.Buffer) {
	t.Helper()
	cmd := n.command(args...)
	stdout := &bytes.Buffer{}
	cmd.Stdout = stdout
	if err := cmd.Start(); err != nil {
		t.Fatal(err)
	}
	t.Cleanup(func() { _ = cmd.Process.Kill() })
	rig.Eventually(t, time.Minute, func() error {
		if !slices.Contains(n.load.Steps(standInUUID(0)), "products") {
			return errors.New("the burn has not begun")
		}
		return nil
	})
	return cmd, stdout
}

type burntGPU struct {
	Verdict    string
	Action     string
	Conditions []struct{ Name, Severity string }
	Time       map[string]float64 `json:"time_seconds"`
	Burn       struct {
		Ending string
		TFLOPS float64
		Memory float64 `json:"memory_bytes_per_second"`
		Host   float64 `json:"host_bytes_per_second"`
		Wrong  *int    `json:"wrong_results"`
	}
}

// summary gives the verdict, the action and the conditions that are more than notices.
func (g burntGPU) summary() string {
	text := g.Verdict + " " + g.Action
	for _, condition := range g.Conditions {
		if condition.Severity != "notice" {
			text += " " + condition.Name
		}
	}
	return text
}

func parseBurn(t *testing.T, text string) []burntGPU {
	t.Helper()
	var report struct{ GPUs []burntGPU }
	if err := json.Unmarshal([]byte(text), &report); err != nil {
		t.Fatalf("%v:\n%s", err, text)
	}
	return report.GPUs
}

const soundUnderBurn = "power_limited none"

func TestABurnMeasuresAGoodNode(t *testing.T) {
	t.Parallel()
	n := newBurnNode(t)
	// Sound GPUs differ a little.
	n.on(1, "products", "amount=610e12")
	finish(t, n.command()).want(t, 0, "650 TFLOP/s", "610 TFLOP/s", "3000 GB/s", "50.0 GB/s", "none wrong", "PyTorch 2.11.0")
	n.awaitNoProcess(t)

	r := finish(t, newBurnNode(t).command("--json"))
	r.want(t, 0)
	for _, g := range parseBurn(t, r.stdout) {
		if g.summary() != soundUnderBurn || g.Burn.TFLOPS != 650 || g.Burn.Memory != 3e12 || g.Burn.Host != 50e9 || g.Burn.Wrong == nil || *g.Burn.Wrong != 0 {
			t.Errorf("got %+v", g)
		}
	}
}

func TestABurnFindsTheFaultyGPU(t *testing.T) {
	t.Parallel()
	const hotLater = `if [ "$(grep -c products "$folder/$gpu.steps")" = 7 ]; then %s; fi`
	for name, c := range map[string]struct {
		step, commands string
		status         int
		want, says     string
	}{
		"slow":        {"products", "amount=560e12", 3, "slow_clock check_settings slower_than_peers", "560 TFLOP/s"},
		"slow memory": {"copies", "amount=2e12", 3, "slow_clock check_settings slower_than_peers", "2000 GB/s"},
		"hot later": {
			"products", fmt.Sprintf(hotLater, tellDriver("1 reasons 32", "1 clock 700", "1 temperature 88")), 3, "thermal check_cooling thermal", "88 °C",
		},
		"a wrong product": {"products", "wrong=1", 3, "hardware replace wrong_results", "products differed"},
		"always wrong":    {"prepare", "wrong=2", 3, "hardware replace wrong_results", "2 of 3 matrix products with a known answer"},
		"a wrong block":   {"pattern", "wrong=1", 3, "hardware replace wrong_results", "memory"},
		"a crash":         {"products", `answer '"error": "CUDA error: launch failure"'`, 3, "hardware reset load_failed", "CUDA error: launch failure"},
		"no start":        {"prepare", "exit 1", 3, "hardware reset load_failed", "exit status 1"},
		"a hang":          {"products", "hang", 3, "hardware reset load_failed", "no answer for 4"},
		"the OOM killer":  {"products", "kill -KILL $$", 1, "unknown none burn_incomplete", "signal: killed"},
	} {
		t.Run(name, func(t *testing.T) {
			t.Parallel()
			n := newBurnNode(t)
			n.on(1, c.step, c.commands)
			r := finish(t, n.command("--json", "--duration=6s", "--burn.timeout=4s"))
			r.want(t, c.status, c.says)
			gpus := parseBurn(t, r.stdout)
			if gpus[0].summary() != soundUnderBurn || gpus[1].summary() != c.want || gpus[2].summary() != soundUnderBurn {
				t.Errorf("got %+v, want GPU 1 to be %s", gpus, c.want)
			}
			n.awaitNoProcess(t)
		})
	}
}

func TestTheTraceAndThePageOfABurn(t *testing.T) {
	t.Parallel()
	n := newBurnNode(t)
	n.on(1, "products", "wrong=1")
	trace := filepath.Join(t.TempDir(), "burn.csv")
	page := filepath.Join(t.TempDir(), "burn.html")
	finish(t, n.command("--save="+trace, "--html="+page)).want(t, 3, "Problem: GPU 1 gave wrong results.")
	result{stdout: readFile(t, page)}.want(t, 0, "GPU 1 gave wrong results", "Products: 650 TFLOP/s.")
	run(t, nil, "check", "--replay="+trace).want(t, 3, "Problem: GPU 1 gave wrong results.")
	run(t, nil, "check", "--replay="+trace, "--since=1s").want(t, 3, "Problem: GPU 1 gave wrong results.")
}

func TestABurnReplaysToTheSameReport(t *testing.T) {
	t.Parallel()
	n := newBurnNode(t, "node gpus 6", "5 fail"+gpuIsLost)
	n.on(0, "prepare", "sleep 2")
	n.on(1, "prepare", "wrong=1")
	n.on(2, "products", "amount=500e12")
	n.on(3, "copies", `answer '"error": "CUDA error: launch failure, 100% sure"'`)
	trace := filepath.Join(t.TempDir(), "burn.csv")
	copied := filepath.Join(t.TempDir(), "copy.csv")
	cmd := n.command("--json", "--save="+trace)
	cmd.Env = append(cmd.Env, "CUDA_VISIBLE_DEVICES=0,1,2,3,5")
	live := finish(t, cmd)
	live.want(t, 3, "wrong_results", "slower_than_peers", "load_failed", "skipped")

	for _, args := range [][]string{{"--replay=" + trace, "--save=" + copied}, {"--replay=" + copied}} {
		replayed := run(t, nil, append([]string{"check", "--json"}, args...)...)
		replayed.want(t, 3, "launch failure, 100% sure")
		if got, want := parseBurn(t, replayed.stdout), parseBurn(t, live.stdout); !reflect.DeepEqual(got, want) {
			t.Errorf("%v gives\n%+v\nand the burn gave\n%+v", args, got, want)
		}
	}
	run(t, nil, "check", "--replay="+trace, "--devices=0").want(t, 0, "none wrong")
	run(t, nil, "check", "--replay="+trace, "--devices=4").want(t, 1, "GPU 4, which was not a part of this trace's burn")
}

func TestADamagedTraceOfABurnCannotPass(t *testing.T) {
	t.Parallel()
	trace := filepath.Join(t.TempDir(), "burn.csv")
	finish(t, newBurnNode(t).command("--save="+trace)).want(t, 0)
	run(t, nil, "check", "--replay="+trace).want(t, 0, "none wrong")

	whole := readFile(t, trace)
	beforeEnding, _, _ := strings.Cut(whole, "ending=completed")
	for name, damaged := range map[string]string{
		"cut short":         beforeEnding,
		"an unknown ending": strings.Replace(whole, "ending=completed", "ending=fine", 1),
		"a negative count":  strings.Replace(whole, "ending=completed", "products.wrong=-1 ending=completed", 1),
		"no number":         strings.Replace(whole, "ending=completed", "exact_products.amount=NaN ending=completed", 1),
	} {
		t.Run(name, func(t *testing.T) {
			path := writeFile(t, filepath.Join(t.TempDir(), "damaged.csv"), damaged)
			run(t, nil, "check", "--replay="+path).want(t, 1, "burn_incomplete", "650 TFLOP/s")
		})
	}
}

// slowStart keeps all loads waiting for one, for long enough that the slow readings are taken.
const slowStart = "sleep 6"

func TestTheStartOfCUDAIsNotTheGPUsTime(t *testing.T) {
	t.Parallel()
	n := newBurnNode(t)
	n.on(0, "prepare", tellDriver("* memory_used 72e9")+"; "+slowStart)
	r := finish(t, n.command("--json"))
	r.want(t, 0)
	for _, g := range parseBurn(t, r.stdout) {
		if g.summary() != soundUnderBurn || g.Time["working"] == 0 || g.Time["waiting"]+g.Time["idle"] > g.Time["working"]/2 {
			t.Errorf("got %+v", g)
		}
	}
}

func TestAnXidInTheStartOfCUDACounts(t *testing.T) {
	t.Parallel()
	n := newBurnNode(t)
	n.on(0, "prepare", tellDriver("1 xid 48")+"; "+slowStart)
	finish(t, n.command()).want(t, 3, "GPU 1", "Xid 48")
}

func TestLoadsThatAllFailAtOnceAreReported(t *testing.T) {
	t.Parallel()
	n := newBurnNode(t)
	for index := range 3 {
		n.on(index, "uploads", "exit 1")
	}
	r := finish(t, n.command("--json"))
	r.want(t, 3)
	for _, g := range parseBurn(t, r.stdout) {
		if g.summary() != "hardware reset load_failed" {
			t.Errorf("got %+v", g)
		}
	}
}

func TestSoftwareThatStartsOnNoGPUBlamesNone(t *testing.T) {
	t.Parallel()
	n := newBurnNode(t)
	for index := range 3 {
		n.on(index, "prepare", `answer '"error": "The NVIDIA driver on your system is too old"'`)
	}
	finish(t, n.command()).want(t, 1, "Could not check", "driver on your system is too old", "not checked", "check --")

	r := finish(t, n.command("--json"))
	for _, g := range parseBurn(t, r.stdout) {
		if g.summary() != "unknown none burn_incomplete" || g.Burn.Wrong != nil {
			t.Errorf("got %+v", g)
		}
	}
}

func TestAnInterruptedBurnReportsWhatItSaw(t *testing.T) {
	t.Parallel()
	n := newBurnNode(t)
	n.on(0, "products", "hang")
	cmd, stdout := n.start(t, "--duration=10s")
	if err := cmd.Process.Signal(syscall.SIGINT); err != nil {
		t.Fatal(err)
	}
	_ = cmd.Wait() // the status is checked below
	result{stdout: stdout.String(), status: cmd.ProcessState.ExitCode()}.want(t, 1, "interrupted", "3000 GB/s")
	n.awaitNoProcess(t)
}

func TestAKilledCheckLeavesNoLoad(t *testing.T) {
	t.Parallel()
	n := newBurnNode(t)
	// This load hangs, and never looks at its input again.
	n.on(0, "products", "exec sleep 600")
	cmd, _ := n.start(t, "--duration=10s")
	if err := cmd.Process.Kill(); err != nil {
		t.Fatal(err)
	}
	_ = cmd.Wait() // it was killed
	n.awaitNoProcess(t)
}

func TestABurnRefusesAGPUThatIsNotFree(t *testing.T) {
	t.Parallel()
	for says, script := range map[string][]string{
		"GPU 1 is 80% utilised":               {"1 utilization 80", "1 memory_used 2e8"},
		"GPU 1 has 1024 MiB of memory in use": {"1 memory_used 1073741824"},
		"GPU 1 is split by MIG":               {"1 mig 2"},
		"GPU 1 does not tell":                 {"1 fail.memory 999"},
	} {
		t.Run(says, func(t *testing.T) {
			t.Parallel()
			n := newBurnNode(t, script...)
			finish(t, n.command()).want(t, 1, says, "--devices")
			if n.wasLoaded(0) || n.wasLoaded(1) {
				t.Error("a GPU was loaded")
			}
		})
	}
}

func TestABurnTakesAGPUThatOnlySeemsInUse(t *testing.T) {
	t.Parallel()
	finish(t, newBurnNode(t, "1 utilization 60").command()).want(t, 0, "none wrong")
	finish(t, newBurnNode(t, "1 memory_used 6e8").command("--ignore=memory_in_use")).want(t, 0, "none wrong")
}

func TestABurnGoesOnWithoutALostGPU(t *testing.T) {
	t.Parallel()
	n := newBurnNode(t, "1 fail"+gpuIsLost)
	finish(t, n.command()).want(t, 3, "Problem: GPU 1 stopped answering", "It got no load", "not checked", "650 TFLOP/s")
	if n.wasLoaded(1) || !n.wasLoaded(2) {
		t.Error("the wrong GPUs were loaded")
	}
}

func TestABurnLoadsOnlyTheChosenGPUs(t *testing.T) {
	t.Parallel()
	for name, choose := range map[string]func(*exec.Cmd){
		"by the flag":        func(cmd *exec.Cmd) { cmd.Args = append(cmd.Args, "--devices=0,2") },
		"by the environment": func(cmd *exec.Cmd) { cmd.Env = append(cmd.Env, "CUDA_VISIBLE_DEVICES=0,"+standInUUID(2)) },
	} {
		t.Run(name, func(t *testing.T) {
			t.Parallel()
			n := newBurnNode(t, "1 memory_used 1e10")
			cmd := n.command("--json")
			choose(cmd)
			r := finish(t, cmd)
			r.want(t, 0)
			if len(parseBurn(t, r.stdout)) != 2 || !n.wasLoaded(0) || n.wasLoaded(1) || !n.wasLoaded(2) {
				t.Errorf("other GPUs were loaded or judged:\n%s", r.stdout)
			}
		})
	}
}

func TestABurnWithoutPyTorchShowsAnotherWay(t *testing.T) {
	t.Parallel()
	rig.Program(t, "python3")
	// The option -S hides every package from the real script, whatever this machine has.
	bare := burntest.Interpreter(t, t.TempDir(), "#!/bin/sh\nexec python3 -E -S \"$@\"\n")
	for python, says := range map[string]string{bare: "No module named 'torch'", "/no/such/python": "no such file"} {
		run(t, idleNode(t, 1), "check", "--burn", "--burn.python="+python).want(t, 1, says, "--burn.python", "check -- ")
	}
}

func TestOnlyABurnLoadsAGPU(t *testing.T) {
	t.Parallel()
	for says, args := range map[string][]string{
		"--burn.python cannot be used when watching": {"--burn.python=python3"},
		"--burn cannot be used with a command":       {"--burn", "--", "true"},
		"--burn cannot be used with --replay":        {"--burn", "--replay=log.csv"},
		"--demo cannot be used with --burn":          {"--burn", "--demo"},
	} {
		run(t, idleNode(t, 1), append([]string{"check"}, args...)...).want(t, 1, says)
	}
}
