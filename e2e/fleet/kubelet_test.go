package fleet_test

import (
	"encoding/json"
	"fmt"
	"testing"
	"time"

	"github.com/gpupulse/gpupulse_exporter/e2e/rig"
	"github.com/gpupulse/gpupulse_exporter/internal/allocation/kubelettest"
)

// testIdleHolder follows a pod that runs nothing all the way: from the kubelet, through
// the exporter and the shipped rules, to the bill of its namespace.
func testIdleHolder(t *testing.T, build *rig.Build) {
	const (
		uuidOfGPU0   = "GPU-57a9d190-0000-0000-0000-000000000000"
		rangeSeconds = 30.0
		// At this price for an hour, a second costs 1.
		price = "--price=3600"
	)
	kubelet := kubelettest.Start(t, kubelettest.Pod("research", "notebook", uuidOfGPU0))
	driver := build.Driver(t, "node gpus 2", "0 utilization 0", "0 reasons 1")
	exporter := build.Serve(t, driver, "--kubelet.socket="+kubelet.Socket)
	config := fmt.Sprintf("global: {evaluation_interval: 3s}\nrule_files: [%q]\nscrape_configs:", quickRules(t, 3*time.Second))
	prometheus := rig.StartPrometheus(t, config+rig.ScrapeJob("gpupulse", exporter.Address, false), "")
	fleet := command{t, build, prometheus.URL}

	var jobs []job
	rig.Eventually(t, 3*time.Minute, func() error {
		time.Sleep(2 * time.Second) // each try costs Prometheus many queries
		stdout, stderr, _ := fleet.run("--by=namespace", fmt.Sprintf("--range=%gs", rangeSeconds), price, "--json")
		var d document
		if json.Unmarshal([]byte(stdout), &d) != nil || len(d.Jobs) != 2 || d.Jobs[0].Wasted < 0.85*rangeSeconds {
			return fmt.Errorf("the range is not yet booked:\n%s%s", stdout, stderr)
		}
		jobs = d.Jobs
		return nil
	})

	holder, rest := jobs[0], jobs[1]
	if holder.Group != "research" || holder.Count != 1 || holder.Time["working"] != 0 {
		t.Errorf("the holder: %+v", holder)
	}
	rig.Near(t, "what the idle GPU cost its holder", holder.Cost["idle"]+holder.Cost["waiting"], rangeSeconds, 0.15*rangeSeconds)
	if rest.Group != "(nobody)" || rest.Time["working"] == 0 {
		t.Errorf("the GPU that nobody holds: %+v", rest)
	}
}
