package deploy_test

import (
	"fmt"
	"regexp"
	"strings"
	"testing"
	"time"

	"github.com/gpupulse/gpupulse_exporter/e2e/rig"
)

// TestNodeProblemDetectorPlugin runs the plugin as node-problem-detector does: status 0
// makes the condition False, 1 makes it True and any other Unknown. Its message is the output.
func TestNodeProblemDetectorPlugin(t *testing.T) {
	t.Parallel()
	config := parse[struct {
		Global struct {
			Timeout   time.Duration
			MaxOutput int `yaml:"max_output_length"`
		} `yaml:"pluginConfig"`
		Conditions []struct{ Type string }
		Rules      []struct {
			Condition, Path string
			Args            []string
		}
	}](t, read(t, "deploy/node-problem-detector/gpupulse.json"))
	plugin := only(t, config.Rules)
	args := strings.Join(plugin.Args, " ")
	equal(t, "the rule's condition", plugin.Condition, only(t, config.Conditions).Type)
	equal(t, "the program", plugin.Path, submatch(t, `ExecStart=(\S+)`, read(t, "deploy/systemd/gpupulse_exporter.service")))
	if timeout, err := time.ParseDuration(submatch(t, `--timeout=(\S+)`, args)); err != nil || timeout >= config.Global.Timeout {
		t.Errorf("check's timeout %s (%v) must end before it is killed at %s", timeout, err, config.Global.Timeout)
	}

	build := newBuild(t)
	driver := build.Driver(t, slowedNode()...)
	exporter := build.Serve(t, driver)
	want := func(status int, message string) {
		t.Helper()
		rig.Eventually(t, time.Minute, func() error {
			cmd := build.Command(nil, strings.Fields(strings.Replace(args, "127.0.0.1:10101", exporter.Address, 1))...)
			out, _ := cmd.Output()
			out = out[:min(len(out), config.Global.MaxOutput)]
			if cmd.ProcessState.ExitCode() != status || !regexp.MustCompile(message).Match(out) {
				return fmt.Errorf("%s with %q, want status %d with %q", cmd.ProcessState, out, status, message)
			}
			return nil
		})
	}
	awaitCondition(t, exporter, "thermal", "power_limit_lowered")
	want(0, ".")
	driver.Set("0 fail 15")
	awaitCondition(t, exporter, "no_answer")
	want(0, ".")
	driver.Set("1 xid 79")
	want(1, "GPU 1.*Xid 79")
	exporter.Terminate(time.Minute)
	want(2, "Could not check")
}
