// Package slurmcheck_test runs the scripts of deploy/slurm under a real
// slurmctld, slurmd and munged, with the stand-in driver. `make test-slurm` runs
// it in a network namespace that has only loopback, because Slurm listens on
// every address.
package slurmcheck_test

import (
	"fmt"
	"net"
	"os"
	"os/exec"
	"path/filepath"
	"regexp"
	"strings"
	"syscall"
	"testing"
	"time"

	"github.com/gpupulse/gpupulse_exporter/e2e/rig"
)

// Slurm needs a character device for each GPU. It never opens them here.
const slurmConf = `
ClusterName=test
SlurmctldHost=%[2]s(127.0.0.1)
SlurmUser=root
AuthInfo=socket=%[1]s/munge.socket
StateSaveLocation=%[1]s/state
SlurmdSpoolDir=%[1]s/spool-%%n
SlurmctldPidFile=%[1]s/slurmctld.pid
SlurmdPidFile=%[1]s/%%n.pid
ProctrackType=proctrack/pgid
MpiDefault=none
MailProg=/bin/true
SelectType=select/cons_tres
SlurmdParameters=config_overrides
GresTypes=gpu
NodeName=gpu1 NodeHostname=%[2]s NodeAddr=127.0.0.1 Port=17001 Gres=gpu:2
NodeName=cpu1 NodeHostname=%[2]s NodeAddr=127.0.0.1 Port=17002
PartitionName=all Nodes=ALL Default=YES
%[3]s
`

// cluster has the nodes gpu1 and cpu1, which share this machine.
type cluster struct {
	t   *testing.T
	dir string
}

func newBuild(t *testing.T) *rig.Build {
	t.Helper()
	rig.OnlyInTarget(t, "test-slurm", "GPUPULSE_SLURM")
	if interfaces, _ := net.Interfaces(); len(interfaces) == 0 || !onlyLoopbackIsUp(interfaces) {
		t.Fatal("this is not a network namespace with only loopback")
	}
	build, err := rig.NewBuild()
	if err != nil {
		t.Fatal(err)
	}
	t.Cleanup(build.Remove)
	return build
}

func onlyLoopbackIsUp(interfaces []net.Interface) bool {
	for _, i := range interfaces {
		if i.Flags&net.FlagUp != 0 && i.Flags&net.FlagLoopback == 0 {
			return false
		}
	}
	return true
}

// serve starts the exporter at the address that the scripts use by default.
func serve(t *testing.T, build *rig.Build, driver *rig.Driver) *rig.Server {
	t.Helper()
	return rig.Start(t, build.Command(driver, "--web.listen-address=127.0.0.1:10101")).Ready()
}

// startCluster installs the scripts, and adds settings to slurm.conf. In them, DIR is the scripts' folder.
func startCluster(t *testing.T, build *rig.Build, settings string) *cluster {
	t.Helper()
	c := &cluster{t: t, dir: t.TempDir()}
	host, _, _ := strings.Cut(c.run("hostname"), ".")
	c.run("cp", "-R", filepath.Join(rig.Root(), "deploy/slurm")+"/.", c.dir)
	c.write("gpupulse.conf", fmt.Sprintf("PATH=%s:$PATH\nexport SLURM_CONF=%s/slurm.conf\nJOB_DIR=%[2]s/jobs\nRETRY_SECONDS=5\n", build.Dir, c.dir))
	c.write("slurm.conf", fmt.Sprintf(slurmConf, c.dir, host, strings.ReplaceAll(settings, "DIR", c.dir)))
	c.write("gres.conf", "NodeName=gpu1 Name=gpu File=/dev/null,/dev/zero\n")
	c.run("mungekey", "--create", "--keyfile="+c.dir+"/munge.key")

	c.daemon("munged", "--foreground", "--force", "--key-file="+c.dir+"/munge.key", "--socket="+c.dir+"/munge.socket",
		"--pid-file="+c.dir+"/munge.pid", "--seed-file="+c.dir+"/munge.seed")
	rig.Eventually(t, time.Minute, func() error { return exec.Command("munge", "--no-input", "--socket="+c.dir+"/munge.socket").Run() })
	c.daemon("slurmctld", "-D", "-c")
	for _, node := range []string{"gpu1", "cpu1"} {
		c.daemon("slurmd", "-D", "-N", node)
		c.waitFor(node, "State=IDLE ")
	}
	return c
}

func (c *cluster) write(name, text string) {
	c.t.Helper()
	if err := os.WriteFile(filepath.Join(c.dir, name), []byte(text), 0o600); err != nil {
		c.t.Fatal(err)
	}
}

func (c *cluster) command(name string, args ...string) *exec.Cmd {
	cmd := exec.Command(name, args...)
	cmd.Dir, cmd.Env = c.dir, append(os.Environ(), "SLURM_CONF="+c.dir+"/slurm.conf")
	return cmd
}

func (c *cluster) run(name string, args ...string) string {
	c.t.Helper()
	out, err := c.command(name, args...).CombinedOutput()
	if err != nil {
		c.t.Fatalf("%s %s: %v\n%s", name, args, err, out)
	}
	return strings.TrimSpace(string(out))
}

func (c *cluster) daemon(name string, args ...string) {
	c.t.Helper()
	var log strings.Builder
	cmd := c.command(name, args...)
	cmd.Stderr, cmd.WaitDelay, cmd.SysProcAttr = &log, time.Second, &syscall.SysProcAttr{Pdeathsig: syscall.SIGKILL}
	if err := cmd.Start(); err != nil {
		c.t.Fatal(err)
	}
	c.t.Cleanup(func() {
		_ = cmd.Process.Signal(syscall.SIGTERM)
		_ = cmd.Wait()
		if c.t.Failed() {
			c.t.Logf("log of %s:\n%s", cmd.Args, &log)
		}
	})
}

// waitFor waits until the node's description matches.
func (c *cluster) waitFor(node, pattern string) {
	c.t.Helper()
	rig.Eventually(c.t, 2*time.Minute, func() error {
		description, _ := c.command("scontrol", "show", "node", node).CombinedOutput()
		if !regexp.MustCompile("(?s)" + pattern).Match(description) {
			return fmt.Errorf("%s does not match:\n%s", pattern, description)
		}
		return nil
	})
}

// checkNow runs the health check as slurmd would, and returns the node's reason afterwards.
func (c *cluster) checkNow(node string) string {
	c.t.Helper()
	c.run("env", "-i", "SLURMD_NODENAME="+node, c.dir+"/gpupulse-health-check")
	return c.reason(node)
}

func (c *cluster) reason(node string) string {
	c.t.Helper()
	return c.run("sinfo", "--noheader", "--nodes="+node, "--format=%E")
}
