// Package installcheck_test installs the exporter in each way that there is,
// and runs it against the stand-in driver. `make install-check` runs it.
package installcheck_test

import (
	"debug/elf"
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"runtime"
	"strings"
	"syscall"
	"testing"
	"time"

	"github.com/gpupulse/gpupulse_exporter/e2e/rig"
)

const (
	listen         = "--web.listen-address=127.0.0.1:0"
	nobody         = 65534
	maxBinaryBytes = 20_000_000
)

// site is a folder outside the checkout that every user can read, with a
// stand-in driver whose one GPU is throttled for half of the time.
type site struct {
	t   *testing.T
	dir string
	// driver has the library and its script. The library creates a file in it,
	// whose owner shows who loaded it.
	driver string
}

func newSite(t *testing.T) *site {
	t.Helper()
	rig.OnlyInTarget(t, "install-check", "GPUPULSE_SYSROOTS")
	// The parent of t.TempDir is closed to other users.
	dir, err := os.MkdirTemp("", "gpupulse-install-")
	s := &site{t: t, dir: dir, driver: dir + "/driver"}
	s.must(err)
	t.Cleanup(func() { _ = os.RemoveAll(dir) })
	s.run("make", "-C", rig.Root(), "standin", "STANDIN="+s.driver)
	s.must(os.WriteFile(s.driver+"/script", []byte("0 burst_every 200\n0 burst_length 100\nnode stats "+s.driver+"/stats\n"), 0o600))
	s.run("chmod", "-R", "a+rX", dir)
	s.must(os.Chmod(s.driver, 0o777))
	return s
}

func (s *site) must(err error) {
	s.t.Helper()
	if err != nil {
		s.t.Fatal(err)
	}
}

// run runs a program in the site, and returns its standard output.
func (s *site) run(name string, args ...string) string {
	s.t.Helper()
	var stderr strings.Builder
	cmd := exec.Command(name, args...)
	cmd.Dir, cmd.Stderr = s.dir, &stderr
	out, err := cmd.Output()
	if err != nil {
		s.t.Fatalf("%s: %v\n%s%s", cmd, err, out, &stderr)
	}
	return strings.TrimSpace(string(out))
}

// find returns the one path that matches.
func (s *site) find(pattern ...string) string {
	s.t.Helper()
	paths, _ := filepath.Glob(filepath.Join(pattern...))
	if len(paths) != 1 {
		s.t.Fatalf("%s matches %v, want one path", filepath.Join(pattern...), paths)
	}
	return paths[0]
}

func (s *site) driverEnv() []string {
	return []string{"LD_LIBRARY_PATH=" + s.driver + "/current", "STANDIN_SCRIPT=" + s.driver + "/script"}
}

// unprivileged returns a command that has the driver and nothing else of ours, and is not root.
func (s *site) unprivileged(name string, args ...string) *exec.Cmd {
	cmd := exec.Command(name, args...)
	cmd.Dir, cmd.Env = s.dir, s.driverEnv()
	if os.Geteuid() == 0 {
		cmd.SysProcAttr = &syscall.SysProcAttr{Credential: &syscall.Credential{Uid: nobody, Gid: nobody}}
	}
	return cmd
}

// wantThrottling starts the exporter, waits until it has counted throttled time, and stops it.
func (s *site) wantThrottling(cmd *exec.Cmd) (metrics rig.Metrics) {
	s.t.Helper()
	exporter := rig.Start(s.t, cmd).Ready()
	throttled := func() float64 { return metrics.Value("throttled_seconds_total", `cause="thermal"`) }
	rig.Eventually(s.t, time.Minute, func() error {
		if metrics = exporter.Scrape(); throttled() >= 1 {
			return nil
		}
		return fmt.Errorf("%v throttled seconds, want 1", throttled())
	})
	metrics.Want(1, 0, "gpu_info", `source="nvml"`)
	exporter.Terminate(time.Minute)

	stats, err := os.Stat(s.driver + "/stats")
	s.must(err)
	user := stats.Sys().(*syscall.Stat_t).Uid
	if user == 0 {
		s.t.Error("it ran as root")
	}
	s.t.Logf("as user %d, on the stand-in: throttled for %.2f s of %.2f s", user, throttled(), metrics.Value("observed_seconds_total"))
	return metrics
}

func (s *site) version() string { return s.run("cat", filepath.Join(rig.Root(), "VERSION")) }

func (s *site) revision() string { return s.run("git", "-C", rig.Root(), "rev-parse", "HEAD") }

func (s *site) wantStamp(metrics rig.Metrics) {
	s.t.Helper()
	metrics.Want(1, 0, "exporter_build_info", `version="`+s.version()+`"`, `revision="`+s.revision()+`"`)
}

func (s *site) wantFiles(dir string, names ...string) {
	s.t.Helper()
	for _, name := range names {
		if info, err := os.Stat(filepath.Join(dir, name)); err != nil || info.Size() == 0 || info.Mode()&0o004 == 0 {
			s.t.Errorf("%s is missing from %s, or is empty or closed to others", name, dir)
		}
	}
}

func (s *site) wantNotices(dir string) {
	s.t.Helper()
	s.wantFiles(dir, "LICENSE", "NOTICE", "THIRD_PARTY_NOTICES")
}

func (s *site) wantSmallBinary(path string) {
	s.t.Helper()
	info, err := os.Stat(path)
	s.must(err)
	binary, err := elf.Open(path)
	s.must(err)
	defer binary.Close()
	if info.Size() > maxBinaryBytes || binary.Section(".symtab") != nil {
		s.t.Errorf("%s has %d bytes, want it stripped and at most %d", path, info.Size(), maxBinaryBytes)
	}
	s.t.Logf("the binary has %.1f MB", float64(info.Size())/1e6)
}

// wantPackage checks an unpacked deb or rpm, and runs what its unit would.
func (s *site) wantPackage(root string) {
	s.t.Helper()
	s.wantNotices(root + "/usr/share/doc/gpupulse-exporter")
	s.wantFiles(root, "usr/lib/sysusers.d/gpupulse_exporter.conf", "usr/share/gpupulse-exporter/rules.yaml", "usr/share/gpupulse-exporter/alerts.yaml")
	s.wantFiles(root+"/usr/share/gpupulse-exporter", "alertmanager/alertmanager.yml", "node-problem-detector/gpupulse.json", "push/vmagent.yml")
	s.run("test", "-x", root+"/usr/share/gpupulse-exporter/slurm/gpupulse-health-check", "-a", "-x", root+"/usr/share/gpupulse-exporter/slurm/gpupulse-epilog")
	unit := root + "/usr/lib/systemd/system/gpupulse_exporter.service"
	s.wantFiles(root, s.run("sed", "-n", "s/^EnvironmentFile=-//p", unit))
	program := s.run("sed", "-n", `s/^ExecStart=\([^ ]*\).*/\1/p`, unit)
	s.wantSmallBinary(root + program)
	s.wantStamp(s.wantThrottling(s.unprivileged(root+program, listen)))
}

func (s *site) unpackTarball() string {
	s.t.Helper()
	s.run("tar", "-xpf", s.find(rig.Root(), "dist/*.linux-"+runtime.GOARCH+".tar.gz"))
	return s.find(s.dir, "gpupulse_exporter-*")
}

func TestChecksums(t *testing.T) {
	s := newSite(t)
	dist := filepath.Join(rig.Root(), "dist")
	checked := s.run("env", "--chdir="+dist, "sha256sum", "--check", "--strict", "sha256sums.txt")
	packages, err := filepath.Glob(dist + "/gpupulse*")
	s.must(err)
	for _, path := range packages {
		if !strings.Contains(checked, filepath.Base(path)+":") {
			t.Errorf("%s has no checksum", path)
		}
	}
}

func TestTarball(t *testing.T) {
	s := newSite(t)
	dir := s.unpackTarball()
	s.wantNotices(dir)
	s.wantSmallBinary(dir + "/gpupulse_exporter")
	s.wantStamp(s.wantThrottling(s.unprivileged(dir+"/gpupulse_exporter", listen)))
}

func TestDeb(t *testing.T) {
	s := newSite(t)
	s.run("dpkg-deb", "--extract", s.find(rig.Root(), "dist/*_"+runtime.GOARCH+".deb"), "root")
	s.wantPackage(s.dir + "/root")
}

func TestRPM(t *testing.T) {
	s := newSite(t)
	rpm := s.find(rig.Root(), "dist/*."+s.run("uname", "-m")+".rpm")
	s.run("bash", "-o", "pipefail", "-c", `umask 022 && mkdir root && rpm2archive - <"$0" | tar -xzp -C root`, rpm)
	s.wantPackage(s.dir + "/root")
}

// TestOldestGlibc runs the packaged binary on the loader and libraries that it was linked against.
func TestOldestGlibc(t *testing.T) {
	s := newSite(t)
	sysroot := s.find(os.Getenv("GPUPULSE_SYSROOTS"), runtime.GOARCH, "*-conda-linux-gnu/sysroot")
	s.run("make", "-C", rig.Root(), "standin", "STANDIN="+s.driver,
		fmt.Sprintf("CC=gcc --sysroot=%[1]s -B%[1]s/usr/lib64 -L%[1]s/usr/lib64 -L%[1]s/lib64", sysroot))
	s.run("cp", "-RL", sysroot+"/lib64", "glibc")
	s.run("chmod", "-R", "a+rX", s.dir)
	s.wantThrottling(s.unprivileged(s.find(s.dir, "glibc/ld-2.28.so"),
		"--inhibit-cache", "--library-path", s.dir+"/glibc:"+s.driver+"/current", s.unpackTarball()+"/gpupulse_exporter", listen))
}

// TestGoInstall builds the last commit, and not the working tree.
func TestGoInstall(t *testing.T) {
	s := newSite(t)
	s.run("git", "clone", "--quiet", "file://"+rig.Root(), "clone")
	// Without the Makefile's variables, as in a user's shell.
	s.run("env", "-u", "CGO_CFLAGS", "-u", "CGO_ENABLED", "GOBIN="+s.dir+"/bin", "go", "-C", "clone", "install", ".")
	s.must(os.RemoveAll(s.dir + "/clone"))
	s.run("chmod", "-R", "a+rX", "bin")
	s.wantThrottling(s.unprivileged(s.dir+"/bin/gpupulse_exporter", listen))
}
