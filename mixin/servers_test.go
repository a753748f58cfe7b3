package mixin

import (
	"bytes"
	"fmt"
	"net"
	"net/http"
	"net/http/httptest"
	"os/exec"
	"syscall"
	"testing"
	"time"

	"github.com/gpupulse/gpupulse_exporter/e2e/rig"
)

// patience is how long a test waits before it fails.
const patience = 3 * time.Minute

// poll is rig.Eventually with pauses, which leave the CPU to the servers.
func poll(t *testing.T, check func() error) {
	t.Helper()
	rig.Eventually(t, patience, func() error {
		err := check()
		if err != nil {
			time.Sleep(time.Second)
		}
		return err
	})
}

func newBuild(t *testing.T) *rig.Build {
	t.Helper()
	build, err := rig.NewBuild()
	if err != nil {
		t.Fatal(err)
	}
	t.Cleanup(build.Remove)
	return build
}

func serveDemo(t *testing.T, flags ...string) *rig.Server {
	t.Helper()
	return newBuild(t).Serve(t, nil, append(flags, "--demo", "--collector.workloads")...)
}

// serveText stands in for another exporter, and returns its address.
func serveText(t *testing.T, metrics func() string) string {
	t.Helper()
	server := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, _ *http.Request) {
		w.Header().Set("Content-Type", "text/plain; version=0.0.4")
		_, _ = fmt.Fprintln(w, metrics())
	}))
	t.Cleanup(server.Close)
	return server.Listener.Addr().String()
}

// serveDcgm stands in for dcgm-exporter, with a pod on the badly cooled GPU.
func serveDcgm(t *testing.T) string {
	t.Helper()
	return serveText(t, func() string {
		return `DCGM_FI_DEV_FB_USED{UUID="GPU-00000000-0000-0000-0000-de3000000001",namespace="team",pod="train"} 1024`
	})
}

// serveKubeState stands in for kube-state-metrics, and names the pod on the demo's GPU 5.
func serveKubeState(t *testing.T) string {
	t.Helper()
	return serveText(t, func() string {
		return `kube_pod_info{uid="00000000-0000-0000-0000-de3000000105",namespace="team",pod="serve"} 1`
	})
}

// otherJobs scrapes node_exporter, kube-state-metrics and dcgm-exporter. As in
// Kubernetes, the labels of dcgm-exporter's own pod displace those that it serves.
func otherJobs(t *testing.T, nodeExporter string) string {
	t.Helper()
	return fmt.Sprintf(`
  - job_name: node
    static_configs: [{targets: [%q]}]
  - job_name: dcgm
    static_configs: [{targets: [%q], labels: {namespace: monitoring, pod: dcgm-exporter}}]
  - job_name: kube-state-metrics
    static_configs: [{targets: [%q]}]
`, nodeExporter, serveDcgm(t), serveKubeState(t))
}

// serve runs an installed program until the test ends, and returns its address.
// It picks the port, because these programs do not say which one they got.
func serve(t *testing.T, program, addressFlag string, args ...string) string {
	t.Helper()
	listener, err := net.Listen("tcp", "127.0.0.1:0")
	if err != nil {
		t.Fatal(err)
	}
	address := listener.Addr().String()
	_ = listener.Close()

	var log bytes.Buffer
	cmd := exec.CommandContext(t.Context(), program, append(args, addressFlag+"="+address)...)
	cmd.Stderr = &log
	// A test binary that panics runs no clean-up.
	cmd.SysProcAttr = &syscall.SysProcAttr{Pdeathsig: syscall.SIGKILL}
	if err := cmd.Start(); err != nil {
		t.Fatalf("%v; install it from Debian's packages", err)
	}
	t.Cleanup(func() {
		_ = cmd.Wait()
		if t.Failed() {
			t.Logf("end of the log of %s:\n%s", program, log.Bytes()[max(0, log.Len()-4096):])
		}
	})
	poll(t, func() error {
		connection, err := net.Dial("tcp", address)
		if err != nil {
			return err
		}
		return connection.Close()
	})
	return address
}
