package deploy_test

import (
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"regexp"
	"strings"
	"testing"
	"time"

	"github.com/gpupulse/gpupulse_exporter/e2e/rig"
)

// fakeScontrol keeps the reason of one node in a file. The package slurmcheck has the tests under a real Slurm.
const fakeScontrol = `#!/bin/bash
reason=$(dirname "$0")/reason
case "$1 $3" in
  "update State=DRAIN") echo "   $4" >"$reason" ;;
  "update State=UNDRAIN") : >"$reason" ;;
  show*) echo "   Gres=gpu:2"; cat "$reason" ;;
  *) exit 1 ;;
esac
`

// slowedNode is a script for the stand-in, with one hot GPU and one whose power limit is lowered.
func slowedNode() []string {
	return []string{"node gpus 2", "0 clock 495", "0 reasons 32", "0 temperature 88", "1 limit 500", "1 power 499", "1 reasons 4", "1 clock 1400"}
}

func awaitCondition(t *testing.T, exporter *rig.Server, names ...string) {
	t.Helper()
	rig.Eventually(t, time.Minute, func() error {
		_, metrics := exporter.Get("/metrics")
		for _, name := range names {
			if !regexp.MustCompile(`gpupulse_condition_info.*condition="` + name + `".*severity="problem"`).MatchString(metrics) {
				time.Sleep(200 * time.Millisecond)
				return fmt.Errorf("%s is not a problem", name)
			}
		}
		return nil
	})
}

// slurmNode runs the shipped health check against an exporter.
type slurmNode struct {
	t   *testing.T
	dir string
}

func newSlurmNode(t *testing.T, build *rig.Build, exporter *rig.Server, settings string) slurmNode {
	t.Helper()
	dir := t.TempDir()
	for name, text := range map[string]string{
		"scontrol":      fakeScontrol,
		"reason":        "",
		"health-check":  read(t, "deploy/slurm/gpupulse-health-check"),
		"gpupulse.conf": fmt.Sprintf("PATH=%s:%s:$PATH URL=%s RETRY_SECONDS=1 %s\n", dir, build.Dir, exporter.URL, settings),
	} {
		if err := os.WriteFile(filepath.Join(dir, name), []byte(text), 0o700); err != nil {
			t.Fatal(err)
		}
	}
	return slurmNode{t: t, dir: dir}
}

// check runs the script once, with those variables, and returns the node's reason afterwards.
func (n slurmNode) check(env ...string) string {
	n.t.Helper()
	script := exec.Command(rig.Program(n.t, "bash"), filepath.Join(n.dir, "health-check"))
	script.Env = append([]string{"SLURMD_NODENAME=gpu1"}, env...)
	if out, err := script.CombinedOutput(); err != nil {
		n.t.Fatalf("%v: %s", err, out)
	}
	reason, err := os.ReadFile(filepath.Join(n.dir, "reason"))
	if err != nil {
		n.t.Fatal(err)
	}
	return strings.TrimPrefix(strings.TrimSpace(string(reason)), "Reason=")
}

func (n slurmNode) awaitReason(pattern string) {
	n.t.Helper()
	rig.Eventually(n.t, time.Minute, func() error {
		if reason := n.check(); !regexp.MustCompile(pattern).MatchString(reason) {
			time.Sleep(500 * time.Millisecond)
			return fmt.Errorf("the reason is %q, want %s", reason, pattern)
		}
		return nil
	})
}

func TestSlurmDrainsOnlyForASlowdownThatLasts(t *testing.T) {
	t.Parallel()
	build := newBuild(t)
	exporter := build.Serve(t, build.Driver(t, slowedNode()...))
	awaitCondition(t, exporter, "thermal", "power_limit_lowered")
	equal(t, "the reason after some seconds of heat", newSlurmNode(t, build, exporter, "").check(), "")
	newSlurmNode(t, build, exporter, "SLOWDOWN_SECONDS=10").awaitReason(`^gpupulse: GPU 0 thermal`)
	equal(t, "the reason for a lasting setting", newSlurmNode(t, build, exporter, "SLOWDOWN_SECONDS=10 CHECK_ARGS=--devices=1").check(), "")
}

const shortGrace = "GRACE_ARGS=--grace=no_answer=3s"

func TestSlurmWaitsOutABriefStateExceptBeforeTheNextJob(t *testing.T) {
	t.Parallel()
	build := newBuild(t)
	driver := build.Driver(t, "node gpus 2")
	exporter := build.Serve(t, driver)
	driver.Set("1 fail 15")
	awaitCondition(t, exporter, "no_answer")
	node := newSlurmNode(t, build, exporter, "")
	equal(t, "the reason after some seconds without an answer", node.check(), "")

	afterJob := node.check("SLURM_JOB_ID=7")
	submatch(t, `^gpupulse: Until it heals: (GPU 1 no_answer)`, afterJob)
	equal(t, "the reason after the next regular check", node.check(), afterJob)
}

func TestSlurmTakesADriverThatIsDownForAState(t *testing.T) {
	t.Parallel()
	build := newBuild(t)
	driver := build.Driver(t, "node gpus 2")
	exporter := build.Serve(t, driver)
	driver.Set("* fail 999", "node fail 999")
	awaitValue(t, exporter, 0, "driver_up")
	equal(t, "the reason after some seconds", newSlurmNode(t, build, exporter, "").check(), "")

	node := newSlurmNode(t, build, exporter, shortGrace)
	node.awaitReason(`^gpupulse: Until it heals: the driver is down`)
	driver.Set("* fail 0", "node fail 0")
	node.awaitReason(`^$`)
}

func TestSlurmLiftsADrainOnlyForAStateThatHasHealed(t *testing.T) {
	t.Parallel()
	build := newBuild(t)
	driver := build.Driver(t, "node gpus 2")
	exporter := build.Serve(t, driver)
	node := newSlurmNode(t, build, exporter, shortGrace)
	node.awaitReason(`^$`)

	driver.Set("1 fail 15")
	node.awaitReason(`^gpupulse: Until it heals: GPU 1 no_answer`)
	driver.Set("1 fail 0")
	node.awaitReason(`^$`)

	driver.Set("0 ecc_uncorrectable 1")
	node.awaitReason(`^gpupulse: GPU 0 uncorrectable_ecc`)
	exporter.Terminate(time.Minute)
	node.awaitReason(`^gpupulse: GPU 0 uncorrectable_ecc`)
}

// After a boot, the driver loads later than the exporter and slurmd.
func TestSlurmLiftsTheDrainOfABoot(t *testing.T) {
	t.Parallel()
	build := newBuild(t)
	state := "--state.dir=" + t.TempDir()
	build.Serve(t, build.Driver(t, "node gpus 2"), state).Ready().Terminate(time.Minute)

	driver := build.Driver(t, "node gpus 2", "node fail.init 9")
	node := newSlurmNode(t, build, rig.Start(t, build.Command(driver, state, "--web.listen-address=127.0.0.1:0")), "CHECK_ARGS=--expect-gpus=2")
	node.awaitReason(`^gpupulse: `)
	driver.Set("node fail.init 0")
	node.awaitReason(`^$`)
}
