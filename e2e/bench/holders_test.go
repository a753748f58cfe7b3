package bench

import (
	"fmt"
	"testing"
	"time"

	podresources "k8s.io/kubelet/pkg/apis/podresources/v1"

	"github.com/gpupulse/gpupulse_exporter/internal/allocation/kubelettest"
)

// BenchmarkKubelet is BenchmarkResident on a full node: 110 pods, which share the eight GPUs by time-slicing.
func BenchmarkKubelet(b *testing.B) {
	var pods []*podresources.PodResources
	for pod := range 110 {
		slice := fmt.Sprintf("GPU-57a9d190-0000-0000-0000-%012x::%d", pod%8, pod/8)
		pods = append(pods, kubelettest.Pod("team", fmt.Sprint("pod-", pod), slice))
	}
	kubelet := kubelettest.Start(b, pods...)
	build := newBuild(b)
	dropFromPageCache(b, build.Binary)
	s := startWithFlags(b, build, 8, nil, "--kubelet.socket="+kubelet.Socket)
	s.watch(15*time.Second, traffic{"/metrics", openMetrics, 250 * time.Millisecond})
	if holders := len(s.Scrape().All("allocation_info")); holders != len(pods) {
		b.Fatalf("%d holders are served", holders)
	}
	resident, peak := s.residentMiB()
	report(b, map[string]float64{"MiB": resident, "MiB-peak": peak})
}
