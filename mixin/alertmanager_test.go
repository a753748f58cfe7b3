package mixin

import (
	"encoding/json"
	"fmt"
	"net/http"
	"net/http/httptest"
	"os"
	"os/exec"
	"path/filepath"
	"regexp"
	"slices"
	"strings"
	"sync"
	"testing"
	"time"

	"github.com/prometheus/common/model"

	"github.com/gpupulse/gpupulse_exporter/e2e/rig"
)

// speedUp divides every wait in the alerts and in Alertmanager's configuration.
const speedUp = 20

// TestOneFaultPagesOnce plants a fault in each of four clusters, and records
// what a real Prometheus and Alertmanager send with the rendered files.
func TestOneFaultPagesOnce(t *testing.T) {
	t.Parallel()
	rig.Tool(t, "prometheus")
	const program = "prometheus-alertmanager"
	if _, err := exec.LookPath(program); err != nil {
		if os.Getenv("GPUPULSE_REQUIRE_TOOLS") != "" {
			t.Fatal(err)
		}
		rig.Skip(t, "it needs Debian's "+program)
	}

	dir, inbox := t.TempDir(), newInbox(t)
	hurried := func(name string, changes ...string) string {
		path := filepath.Join(dir, filepath.Base(name))
		text := strings.NewReplacer(changes...).Replace(shortenWaits(t, readTree(t, "rendered")[name]))
		if err := os.WriteFile(path, []byte(text), 0o600); err != nil {
			t.Fatal(err)
		}
		return path
	}
	webhook := fmt.Sprintf("\n    webhook_configs: [{url: %q, send_resolved: false}]", inbox.url)
	config := hurried("alertmanager/alertmanager.yml", `name: "page"`, `name: "page"`+webhook, `name: "ticket"`, `name: "ticket"`+webhook)
	alertmanager := serve(t, program, "--web.listen-address", "--cluster.listen-address=", "--config.file="+config, "--storage.path="+dir)

	// The clusters use the same names for their racks and nodes.
	var targets strings.Builder
	for _, node := range []struct {
		cluster, name string
		gpus          int
		fault         func(labels string, seconds float64) string
	}{
		{"hot-rack", "a", 8, overheated}, {"hot-rack", "b", 8, overheated},
		{"braked-rack", "a", 2, braked}, {"braked-rack", "b", 2, braked},
		{"hot-node", "a", 8, overheated},
		{"lost-gpu", "a", 1, fallenOffTheBus},
	} {
		started := time.Now()
		address := serveText(t, func() string {
			var text strings.Builder
			for gpu := range node.gpus {
				labels := fmt.Sprintf(`gpu="%d",uuid="GPU-%s-%s-%[1]d"`, gpu, node.cluster, node.name)
				text.WriteString(node.fault(labels, time.Since(started).Seconds()))
			}
			return text.String()
		})
		fmt.Fprintf(&targets, "      - {targets: [%q], labels: {cluster: %s, rack: r1, instance: %s}}\n", address, node.cluster, node.name)
	}
	prometheus := rig.StartPrometheus(t, fmt.Sprintf(`
global: {scrape_interval: 1s, evaluation_interval: 1s}
rule_files: [%q, %q]
alerting: {alertmanagers: [{static_configs: [{targets: [%q]}]}]}
scrape_configs:
  - job_name: gpupulse
    static_configs:
%s`, hurried("rules.yaml"), hurried("alerts.yaml"), alertmanager, &targets), "", "--rules.alert.resend-delay=2s")

	// The margin warnings come last. Every alert must have fired for longer than
	// Alertmanager holds a notification back, which is at most five minutes.
	settled := fmt.Sprintf(`count(ALERTS{alertname="GPUThermalMarginLow", alertstate="firing"} offset %s) == 24`, model.Duration(6*time.Minute/speedUp))
	want := []string{
		"braked-rack page: 1 GPURackThrottlingSevere",
		"hot-node page: 8 GPUThermalThrottling",
		"hot-node ticket: 1 GPUNodeThrottling",
		"hot-rack page: 1 GPURackThrottlingSevere",
		"lost-gpu page: 1 GPUSeriousXid",
	}
	poll(t, func() error {
		if got := inbox.received(); len(prometheus.Query(settled)) == 0 || len(got) < len(want) {
			return fmt.Errorf("not all alerts have fired; notifications so far: %q", got)
		}
		return nil
	})
	if got := inbox.received(); !slices.Equal(got, want) {
		t.Errorf("the notifications are\n%q, want\n%q", got, want)
	}
	// For each of 16 GPUs two thermal alerts and the margin, then two nodes and two for the rack.
	if firing := prometheus.Value(`count(ALERTS{cluster="hot-rack", alertstate="firing"})`); firing != 52 {
		t.Errorf("%v alerts fire for the hot rack, want 52", firing)
	}
}

func shortenWaits(t *testing.T, text string) string {
	t.Helper()
	wait := regexp.MustCompile(`(\bfor"?|group_wait|group_interval): "(\w+)"`)
	return wait.ReplaceAllStringFunc(text, func(line string) string {
		match := wait.FindStringSubmatch(line)
		duration, err := model.ParseDuration(match[2])
		if err != nil {
			t.Fatal(err)
		}
		return fmt.Sprintf("%s: %s", match[1], duration/speedUp)
	})
}

func overheated(labels string, seconds float64) string {
	return throttled(labels, "thermal", seconds) + fmt.Sprintf("gpupulse_thermal_margin_celsius{%s} 0\n", labels)
}

func braked(labels string, seconds float64) string {
	return throttled(labels, "power_brake", seconds) +
		fmt.Sprintf("gpupulse_clock_event_seconds_total{%s,reason=\"hw_power_brake_slowdown\"} %f\n", labels, seconds)
}

// throttled gives the series of a busy GPU that loses half of its clock.
func throttled(labels, cause string, seconds float64) string {
	return fmt.Sprintf(`gpupulse_gpu_info{%[1]s,model="simulated"} 1
gpupulse_gpu_up{%[1]s} 1
gpupulse_observed_seconds_total{%[1]s} %[3]f
gpupulse_busy_seconds_total{%[1]s} %[3]f
gpupulse_sm_clock_observed_busy_seconds_total{%[1]s} %[3]f
gpupulse_signal_observed_seconds_total{%[1]s,signal="reasons"} %[3]f
gpupulse_throttled_busy_seconds_total{%[1]s,cause=%[2]q} %[3]f
gpupulse_clock_lost_seconds_total{%[1]s,cause=%[2]q} %[4]f
gpupulse_clock_lost_seconds_total{%[1]s,cause="unexplained"} 0
`, labels, cause, seconds, seconds/2)
}

func fallenOffTheBus(labels string, _ float64) string {
	return fmt.Sprintf(`gpupulse_gpu_info{%[1]s,model="simulated"} 1
gpupulse_gpu_up{%[1]s} 0
gpupulse_observed_seconds_total{%[1]s} 10
gpupulse_xid_last_timestamp_seconds{%[1]s,xid="79"} %[2]d
gpupulse_ecc_errors_total{%[1]s,type="uncorrectable"} 1
gpupulse_recovery_action{%[1]s} 2
`, labels, time.Now().Unix())
}

// inbox receives Alertmanager's webhook calls.
type inbox struct {
	url           string
	mutex         sync.Mutex
	notifications []string
}

func newInbox(t *testing.T) *inbox {
	t.Helper()
	box := &inbox{}
	server := httptest.NewServer(http.HandlerFunc(func(_ http.ResponseWriter, r *http.Request) {
		var message struct {
			Receiver     string
			CommonLabels map[string]string
			Alerts       []json.RawMessage
		}
		if err := json.NewDecoder(r.Body).Decode(&message); err != nil {
			t.Error(err)
		}
		box.mutex.Lock()
		defer box.mutex.Unlock()
		box.notifications = append(box.notifications, fmt.Sprintf("%s %s: %d %s",
			message.CommonLabels["cluster"], message.Receiver, len(message.Alerts), message.CommonLabels["alertname"]))
	}))
	t.Cleanup(server.Close)
	box.url = server.URL
	return box
}

func (b *inbox) received() []string {
	b.mutex.Lock()
	defer b.mutex.Unlock()
	return slices.Sorted(slices.Values(b.notifications))
}
