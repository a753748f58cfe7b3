// Package fleet_test runs the built fleet command against a real Prometheus.
package fleet_test

import (
	"bytes"
	"encoding/json"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/gpupulse/gpupulse_exporter/e2e/rig"
)

func TestFleet(t *testing.T) {
	rig.Tool(t, "prometheus")
	build, err := rig.NewBuild()
	if err != nil {
		t.Fatal(err)
	}
	t.Cleanup(build.Remove)
	for name, test := range map[string]func(*testing.T, *rig.Build){
		"Longhorn":          testLonghorn,
		"Peers":             testPeers,
		"Churn":             testChurn,
		"Pick":              testPick,
		"FailingClock":      testFailingClock,
		"DroppedVerdict":    testDroppedVerdict,
		"Duplicates":        testDuplicates,
		"Problems":          testProblems,
		"Jobs":              testJobs,
		"Accounts":          testAccounts,
		"Stall":             testStall,
		"History":           testHistory,
		"HistoryOfRestarts": testHistoryOfRestarts,
		"HistoryOfACrash":   testHistoryOfACrash,
		"Month":             testMonth,
		"Manual":            testManual,
		"Pods":              testPods,
		"IdleHolder":        testIdleHolder,
		"BlindSource":       testBlindSource,
		"Agreement":         testAgreement,
		"Cluster":           testCluster,
		"Demo":              testDemo,
		"Authentication":    testAuthentication,
		"BadFlags":          testBadFlags,
		"Scale":             testScale,
	} {
		t.Run(name, func(t *testing.T) {
			t.Parallel()
			test(t, build)
		})
	}
}

// command is the fleet command, pointed at a server.
type command struct {
	t     *testing.T
	build *rig.Build
	url   string
}

func (c command) run(args ...string) (stdout, stderr string, status int) {
	c.t.Helper()
	cmd := c.build.Command(nil, append([]string{"fleet", "--prometheus.url=" + c.url}, args...)...)
	var out, errOut bytes.Buffer
	cmd.Stdout, cmd.Stderr = &out, &errOut
	if err := cmd.Run(); err != nil && cmd.ProcessState == nil {
		c.t.Fatal(err)
	}
	return out.String(), errOut.String(), cmd.ProcessState.ExitCode()
}

// document is the JSON output as a user's script knows it.
type document struct {
	Format int
	Models []struct {
		Model     string
		MedianMHz float64 `json:"median_mhz"`
		Variation float64
		Groups    []struct {
			Group string
			Count int
		}
		GPUs []verdict
	}
	Accounted struct{ Seconds float64 }
	Jobs      []job
	account
	Accounts []struct {
		Group string
		account
	}
	History []struct {
		Serial   string
		Present  bool
		Times    int
		Seconds  float64
		Lost     float64 `json:"lost_seconds"`
		Cost     float64
		Problems []struct {
			Condition string
			Xids      []int
			Times     int
		}
	}
	Pick struct {
		Model     string
		Instances []string
		Cost      float64
		GPUs      []verdict
	}
}

type account struct {
	Time   map[string]float64 `json:"time_seconds"`
	Cost   map[string]float64
	Wasted float64 `json:"wasted_seconds"`
	Mostly string
	Tensor float64 `json:"tensor_flops_ratio"`
}

type job struct {
	account
	Stall                     struct{ UUID, State string }
	Group, Cluster, Namespace string
	Count                     int
	Hours                     float64 `json:"gpu_hours"`
	Lost                      float64 `json:"lost_gpu_hours"`
	Synchronous               float64 `json:"synchronous_lost_gpu_hours"`
	Slowest                   struct{ Instance, GPU, UUID, Cause string }
}

type condition struct{ Name, Severity, Action string }

type verdict struct {
	Instance, GPU, UUID, Unjudged string
	Verdict, Action, Serial       string
	Conditions                    []condition
	NoVerdict                     string `json:"no_verdict"`
	BusID                         string `json:"pci_bus_id"`
	Since                         time.Time
	Observed                      float64 `json:"observed_seconds"`
	HotForPower                   float64 `json:"hot_for_power_celsius"`
	Score                         float64
	Outlier, Capped, Up           bool
	MHz                           float64            `json:"busy_mhz"`
	ClockLost                     map[string]float64 `json:"clock_lost_share"`
	Celsius                       float64            `json:"max_temperature_celsius"`
	Watts                         float64            `json:"mean_power_watts"`
}

func (c command) json(args ...string) document {
	c.t.Helper()
	stdout, stderr, status := c.run(append(args, "--json")...)
	var d document
	if err := json.Unmarshal([]byte(stdout), &d); err != nil || status != 0 || d.Format != 1 {
		c.t.Fatalf("%q: status %d, %v\n%s%s", args, status, err, stdout, stderr)
	}
	return d
}

// wantError checks that the command fails, says why, and prints no table.
func (c command) wantError(cause string, args ...string) {
	c.t.Helper()
	if stdout, stderr, status := c.run(args...); status != 1 || stdout != "" || !strings.Contains(stderr, cause) {
		c.t.Errorf("%q: status %d, want 1 and %q\n%s%s", args, status, cause, stdout, stderr)
	}
}

func (d document) gpus() map[string]verdict {
	all := map[string]verdict{}
	for _, m := range d.Models {
		for _, g := range m.GPUs {
			all[g.UUID] = g
		}
	}
	return all
}

func (d document) outliers() []string {
	var uuids []string
	for uuid, g := range d.gpus() {
		if g.Outlier {
			uuids = append(uuids, uuid)
		}
	}
	slices.Sort(uuids)
	return uuids
}
