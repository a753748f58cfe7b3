package deploy_test

import (
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"regexp"
	"slices"
	"syscall"
	"testing"
	"time"

	"github.com/gpupulse/gpupulse_exporter/e2e/rig"
	"github.com/gpupulse/gpupulse_exporter/internal/allocation/kubelettest"
)

// restricted has the values for a namespace that allows no privileges.
const restricted = `
kernelLog: {enabled: false}
allocations: {enabled: false}
state: {hostPath: ""}
`

// inRoot moves each absolute path among a container's arguments into a directory of the test.
func inRoot(root string, args []string) []string {
	path := regexp.MustCompile(`(^|=)/`)
	var moved []string
	for _, arg := range args {
		moved = append(moved, path.ReplaceAllString(arg, "${1}"+root+"/"))
	}
	return moved
}

func must(t *testing.T, err error) {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
}

func TestOnlyTheRelayIsPrivileged(t *testing.T) {
	t.Parallel()
	pod, exporter := render(t, chart, "").pod(t)
	relay := only(t, pod.Containers[1:])
	equal(t, "the exporter is privileged", exporter.SecurityContext.Privileged, false)
	equal(t, "the exporter's mounts", exporter.Mounts, []mount{{"state", "/var/lib/gpupulse_exporter", false}, {"relay", "/run/gpupulse", true}})
	equal(t, "the relay is privileged", relay.SecurityContext.Privileged, true)
	equal(t, "the relay's ports", len(relay.Ports), 0)
	equal(t, "the relay's mounts", relay.Mounts, []mount{{"relay", "/run/gpupulse", false}, {"pod-resources", "/var/lib/kubelet/pod-resources", true}})
	equal(t, "the medium that a reboot empties", pod.Volumes[1].EmptyDir.Medium, "Memory")

	pod, _ = render(t, chart, "kernelLog: {enabled: false}").pod(t)
	equal(t, "the relay's security without the kernel log", only(t, pod.Containers[1:]).SecurityContext,
		security{AllowPrivilegeEscalation: new(false), ReadOnlyRoot: true, Capabilities: capabilities{Drop: []string{"ALL"}}})

	pod, _ = render(t, chart, restricted).pod(t)
	equal(t, "containers in a restricted namespace", len(pod.InitContainers)+len(pod.Containers), 1)
	equal(t, "volumes in a restricted namespace", pod.Volumes, []volume{{Name: "state"}})
}

// TestTheDefaultPodSeesFaultsAndHolders runs each container with its rendered arguments, and restarts both.
func TestTheDefaultPodSeesFaultsAndHolders(t *testing.T) {
	t.Parallel()
	pod, exporterContainer := render(t, chart, "").pod(t)
	build := newBuild(t)
	driver := build.Driver(t, "node gpus 2")
	const uuidOfGPU1 = "GPU-57a9d190-0000-0000-0000-000000000001"
	kubelet := kubelettest.Start(t, kubelettest.Pod("research", "notebook", uuidOfGPU1))

	root := t.TempDir()
	for _, dir := range []string{"dev", "run/gpupulse", "var/lib/gpupulse_exporter", "var/lib/kubelet"} {
		must(t, os.MkdirAll(filepath.Join(root, dir), 0o700))
	}
	must(t, os.Symlink(driver.KernelLog(), root+"/dev/kmsg"))
	must(t, os.Symlink(filepath.Dir(kubelet.Socket), root+"/var/lib/kubelet/pod-resources"))
	startRelay := func() (kill func()) {
		relay := build.Command(nil, inRoot(root, pod.Containers[1].Args)...)
		relay.SysProcAttr = &syscall.SysProcAttr{Pdeathsig: syscall.SIGKILL}
		must(t, relay.Start())
		kill = func() {
			_ = relay.Process.Kill()
			_ = relay.Wait()
		}
		t.Cleanup(kill)
		return kill
	}
	startExporter := func() *rig.Server { return build.Serve(t, driver, inRoot(root, exporterContainer.Args[1:])...) }
	// The driver sends no event for this Xid.
	log := ""
	raiseXid119 := func(sequence int) {
		log += fmt.Sprintf("4,%d,1000000,-;NVRM: Xid (PCI:0000:10:00): 119, Timeout waiting for RPC from GSP\n", sequence)
		write(t, filepath.Dir(driver.KernelLog()), filepath.Base(driver.KernelLog()), log)
	}

	raiseXid119(1)
	for _, init := range pod.InitContainers {
		run(t, build.Binary, inRoot(root, init.Args)...)
	}
	exporter := startExporter()
	awaitValue(t, exporter, 1, "xid_errors_total", `xid="119"`)
	exporter.Scrape().Want(1, 0, "kernel_log_up")
	awaitValue(t, exporter, 1, "allocation_info", `gpu="1"`, `namespace="research"`)

	killRelay := startRelay()
	kubelet.SetPods(kubelettest.Pod("serving", "next", uuidOfGPU1))
	awaitValue(t, exporter, 1, "allocation_info", `gpu="1"`, `namespace="serving"`)
	raiseXid119(2)
	awaitValue(t, exporter, 2, "xid_errors_total", `xid="119"`)

	killRelay()
	awaitValue(t, exporter, 0, "kernel_log_up")
	raiseXid119(3)
	startRelay()
	awaitValue(t, exporter, 1, "kernel_log_up")
	awaitValue(t, exporter, 3, "xid_errors_total", `xid="119"`)

	exporter.Terminate(time.Minute)
	raiseXid119(4)
	awaitValue(t, startExporter(), 4, "xid_errors_total", `xid="119"`)
	equal(t, "the relay's copy", read(t, root+"/run/gpupulse/kmsg"), log)
}

func awaitValue(t *testing.T, exporter *rig.Server, want float64, name string, labels ...string) {
	t.Helper()
	rig.Eventually(t, time.Minute, func() error {
		if got := exporter.Scrape().All(name, labels...); !slices.Equal(got, []float64{want}) {
			return fmt.Errorf("%s%v is %v, want %v", name, labels, got, want)
		}
		return nil
	})
}

func TestNoInitContainerKeepsThePodFromStarting(t *testing.T) {
	t.Parallel()
	pod, _ := render(t, chart, "").pod(t)
	build := newBuild(t)
	// There is neither a state directory nor a kernel log.
	root := t.TempDir()
	must(t, os.MkdirAll(root+"/run/gpupulse", 0o700))
	equal(t, "init containers", len(pod.InitContainers), 2)
	for _, init := range pod.InitContainers {
		log, err := exec.Command(build.Binary, inRoot(root, init.Args)...).CombinedOutput()
		if err != nil || !regexp.MustCompile(`level=WARN.*no such file`).Match(log) {
			t.Errorf("%s: %v\n%s", init.Name, err, log)
		}
	}
}
