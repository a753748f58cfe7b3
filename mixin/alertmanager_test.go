package mixin

import (
	"encoding/json"
	"fmt"
	"io"
	"log"
	"net/http"
	"net/http/httptest"
	"net/http/httputil"
	"net/url"
	"os"
	"path/filepath"
	"regexp"
	"slices"
	"strings"
	"sync"
	"sync/atomic"
	"testing"
	"time"

	"github.com/prometheus/common/model"
	"go.yaml.in/yaml/v3"

	"github.com/gpupulse/gpupulse_exporter/e2e/rig"
)

// speedUp divides every wait in the alerts and in Alertmanager's configuration.
const speedUp = 20

// pager is a real Prometheus and Alertmanager with the rendered files.
type pager struct {
	*rig.Prometheus
	*inbox
}

// target is a node. The clusters use the same names for their racks and nodes.
type target struct{ cluster, name, address string }

func startPager(t *testing.T, targets []target) pager {
	t.Helper()
	rig.Tool(t, "prometheus")
	program := rig.Program(t, "prometheus-alertmanager")

	dir, inbox := t.TempDir(), newInbox(t)
	hurried := func(name string, changes ...string) string {
		path := filepath.Join(dir, filepath.Base(name))
		text := strings.NewReplacer(changes...).Replace(shortenWaits(t, readTree(t, "rendered")[name]))
		if err := os.WriteFile(path, []byte(text), 0o600); err != nil {
			t.Fatal(err)
		}
		return path
	}
	webhook := fmt.Sprintf("\n    webhook_configs: [{url: %q}]", inbox.url)
	config := hurried("alertmanager/alertmanager.yml", `name: "page"`, `name: "page"`+webhook, `name: "ticket"`, `name: "ticket"`+webhook)
	alertmanager := serve(t, program, "--web.listen-address", "--cluster.listen-address=", "--config.file="+config, "--storage.path="+dir)

	var configs strings.Builder
	for _, node := range targets {
		fmt.Fprintf(&configs, "      - {targets: [%q], labels: {cluster: %s, rack: r1, instance: %s}}\n", node.address, node.cluster, node.name)
	}
	return pager{inbox: inbox, Prometheus: rig.StartPrometheus(t, fmt.Sprintf(`
global: {scrape_interval: 1s, evaluation_interval: 1s}
rule_files: [%q, %q]
alerting: {alertmanagers: [{static_configs: [{targets: [%q]}]}]}
scrape_configs:
  - job_name: gpupulse
    static_configs:
%s`, hurried("rules.yaml"), hurried("alerts.yaml"), alertmanager, &configs), "", "--rules.alert.resend-delay=2s")}
}

// simulated serves GPUs that all have the same fault.
func simulated(t *testing.T, cluster, name string, gpus int, fault func(labels string, seconds float64) string) target {
	t.Helper()
	started := time.Now()
	return target{cluster, name, serveText(t, func() string {
		var text strings.Builder
		for gpu := range gpus {
			text.WriteString(fault(fmt.Sprintf(`gpu="%d",uuid="GPU-%s-%s-%[1]d"`, gpu, cluster, name), time.Since(started).Seconds()))
		}
		return text.String()
	})}
}

// settle waits until an alert has fired for longer than Alertmanager holds a notification back, which is at most five minutes.
func (p pager) settle(t *testing.T, matchers string) {
	t.Helper()
	poll(t, func() error {
		if len(p.Query(fmt.Sprintf(`ALERTS{%s, alertstate="firing"} offset %s`, matchers, model.Duration(6*time.Minute/speedUp)))) == 0 {
			return fmt.Errorf("%s has not fired for long; notifications so far: %q", matchers, p.received())
		}
		return nil
	})
}

func (p pager) want(t *testing.T, want ...string) {
	t.Helper()
	if got := p.received(); !slices.Equal(got, want) {
		t.Errorf("the notifications are\n%q, want\n%q", got, want)
	}
}

func TestOneFaultPagesOnce(t *testing.T) {
	t.Parallel()
	p := startPager(t, []target{
		simulated(t, "hot-rack", "a", 8, overheated), simulated(t, "hot-rack", "b", 8, overheated),
		simulated(t, "braked-rack", "a", 2, braked), simulated(t, "braked-rack", "b", 2, braked),
		simulated(t, "hot-node", "a", 8, overheated),
		simulated(t, "lost-gpu", "a", 1, fallenOffTheBus),
		simulated(t, "hung-job", "a", 8, noticed("stalled")), simulated(t, "worn", "a", 1, noticed("errors_rising")),
	})
	p.settle(t, `alertname="GPUErrorsRising"`) // it comes last
	p.want(t,
		"braked-rack page: 1 GPURackThrottlingSevere",
		"hot-node page: 8 GPUThermalThrottling",
		"hot-node ticket: 1 GPUNodeThrottling",
		"hot-rack page: 1 GPURackThrottlingSevere",
		"hung-job ticket: 8 GPUStalled",
		"lost-gpu page: 1 GPUSeriousXid",
		"worn ticket: 1 GPUErrorsRising")
	// For each of 16 GPUs two thermal alerts, then two nodes and two for the rack.
	if firing := p.Value(`count(ALERTS{cluster="hot-rack", alertstate="firing"})`); firing != 36 {
		t.Errorf("%v alerts fire for the hot rack, want 36", firing)
	}
}

// machine is a real exporter on the stand-in, at an address that outlasts it.
type machine struct {
	driver   *rig.Driver
	exporter atomic.Pointer[rig.Server]
}

func TestNoPageGoesMissing(t *testing.T) {
	t.Parallel()
	build := newBuild(t)
	boot := func(m *machine, flags []string, script ...string) {
		m.driver = build.Driver(t, script...)
		m.exporter.Store(build.Serve(t, m.driver, append(flags, "--metrics.profile=lean", "--sampler.interval=50ms")...))
	}
	var targets []target
	start := func(cluster string, flags []string, script ...string) *machine {
		m := &machine{}
		boot(m, flags, script...)
		front := httptest.NewServer(&httputil.ReverseProxy{
			Rewrite:  func(r *httputil.ProxyRequest) { r.SetURL(&url.URL{Scheme: "http", Host: m.exporter.Load().Address}) },
			ErrorLog: log.New(io.Discard, "", 0),
		})
		t.Cleanup(front.Close)
		targets = append(targets, target{cluster, "a", front.Listener.Addr().String()})
		return m
	}
	rebooted, reset, worse := start("rebooted", nil, "0 xid 79"), start("reset", nil, "0 ecc_uncorrectable 1"), start("worse", nil, "node fail.init 9")
	start("short", []string{"--expect-gpus=2"})
	start("braked", nil, "0 utilization 0", "0 reasons 1", "0 dip 1000 2000 345 40 70 137")
	start("lowered", nil, "0 limit 600")
	p := startPager(t, targets)
	await := func(notifications ...string) {
		t.Helper()
		poll(t, func() error {
			got := p.received()
			for _, want := range notifications {
				n := slices.Index(got, want)
				if n < 0 {
					return fmt.Errorf("%q is not among %q", want, p.received())
				}
				got = slices.Delete(got, n, n+1)
			}
			return nil
		})
	}
	const xid, ecc, serial = "rebooted page: 1 GPUSeriousXid", "reset page: 1 GPUUncorrectableECC", " STANDIN0000"
	await(xid+serial, ecc+serial, "worse page: 1 GPUDriverDown", "short page: 1 GPUMissing")

	worse.exporter.Load().Terminate(patience)
	rebooted.exporter.Load().Terminate(patience)
	boot(rebooted, nil)
	reset.driver.Set("0 ecc_uncorrectable 0")
	await(xid+serial+" resolved", ecc+serial+" resolved")

	rebooted.driver.Set("0 fail 15")
	reset.driver.Set("0 ecc_uncorrectable 2")
	await("rebooted page: 1 GPUDown"+serial, ecc+serial, ecc+serial)
	p.settle(t, `alertname="GPUExporterDown"`)
	p.want(t,
		"braked ticket: 1 GPUHardwareSlowdown"+serial,
		"rebooted page: 1 GPUDown"+serial, xid+serial, xid+serial+" resolved",
		ecc+serial, ecc+serial, ecc+serial+" resolved",
		"short page: 1 GPUMissing",
		"worse page: 1 GPUDriverDown", "worse ticket: 1 GPUExporterDown")
}

// The nodes of a rollout fail one after the other. So does a second GPU of a node that has paged.
func TestRolloutsJobsAndSecondFaults(t *testing.T) {
	t.Parallel()
	var began, second atomic.Pointer[time.Time]
	isAfter := func(event *atomic.Pointer[time.Time], delay time.Duration) bool {
		return event.Load() != nil && time.Since(*event.Load()) >= delay/speedUp
	}
	var targets []target
	for index := range 200 {
		name := fmt.Sprint("n", index)
		targets = append(targets, target{"rollout", name, serveText(t, func() string {
			if isAfter(&began, time.Duration(index)*2*time.Second) {
				return "gpupulse_driver_up 0"
			}
			return "gpupulse_driver_up 1"
		})})
	}
	heldAndStalled := func(labels string, seconds float64) string {
		return noticed("stalled")(labels, seconds) + fmt.Sprintf("gpupulse_allocation_info{%s,slurm_job=\"4242\"} 1\n", labels)
	}
	blind := serveText(t, func() string { return "gpupulse_kernel_log_up 0" })
	twice := func(labels string, seconds float64) string {
		if strings.Contains(labels, `gpu="0"`) {
			return reporting(labels, 1, seconds, "problem", "row_remap_failed")
		}
		if isAfter(&second, 0) {
			return reporting(labels, 1, seconds, "problem", "uncorrectable_ecc")
		}
		return reporting(labels, 1, seconds, "problem")
	}
	p := startPager(t, append(targets,
		simulated(t, "hung-job", "a", 8, heldAndStalled), simulated(t, "hung-job", "b", 8, heldAndStalled),
		target{"blind", "a", blind}, target{"blind", "b", blind}, simulated(t, "twice", "a", 2, twice)))

	const first = "twice page: 1 GPURowRemapFailed"
	poll(t, func() error {
		if !slices.Contains(p.received(), first) {
			return fmt.Errorf("%q is not among %q", first, p.received())
		}
		return nil
	})
	began.Store(new(time.Now()))
	second.Store(new(time.Now()))
	p.settle(t, `alertname="GPUMonitoringIncomplete"`)
	p.want(t,
		"blind ticket: 1 GPUMonitoringIncomplete",
		"hung-job ticket: 1 GPUStalled",
		"rollout page: 1 GPUManyNodesFailing",
		first, "twice page: 2 GPURowRemapFailed , GPUUncorrectableECC")
}

// The tests above run at twenty times the speed, where a minute cannot be told from five.
func TestASecondFaultWaitsForAMinute(t *testing.T) {
	t.Parallel()
	var config struct {
		Route struct {
			Routes []struct {
				Receiver string
				Interval string `yaml:"group_interval"`
			}
		}
	}
	if err := yaml.Unmarshal([]byte(readTree(t, "rendered")["alertmanager/alertmanager.yml"]), &config); err != nil {
		t.Fatal(err)
	}
	if page := config.Route.Routes[0]; page.Receiver != "page" || page.Interval != "1m" {
		t.Errorf("the first route is %+v", page)
	}
}

func shortenWaits(t *testing.T, text string) string {
	t.Helper()
	// An incident is new for five minutes.
	isNew := model.Duration(5 * time.Minute / speedUp).String()
	text = regexp.MustCompile(`(gpupulse_incident\w+\{[^}]*\}\[|\[1d\] offset )5m`).ReplaceAllString(text, "${1}"+isNew)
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

func overheated(labels string, seconds float64) string { return throttled(labels, "thermal", seconds) }
func braked(labels string, seconds float64) string     { return throttled(labels, "power_brake", seconds) }

// reporting gives the series of a GPU with those conditions.
func reporting(labels string, up int, seconds float64, severity string, conditions ...string) string {
	text := fmt.Sprintf("gpupulse_gpu_info{%[1]s,model=\"simulated\"} 1\ngpupulse_gpu_up{%[1]s} %[2]d\ngpupulse_observed_seconds_total{%[1]s} %[3]f\n", labels, up, seconds)
	for _, condition := range conditions {
		text += fmt.Sprintf("gpupulse_condition_info{%s,condition=%q,severity=%q} 1\n", labels, condition, severity)
	}
	return text
}

func noticed(condition string) func(string, float64) string {
	return func(labels string, seconds float64) string { return reporting(labels, 1, seconds, "notice", condition) }
}

// throttled gives the series of a busy GPU that loses half of its work. They count so
// fast that a rate over five minutes is as it would be with the waits at their true length.
func throttled(labels, cause string, seconds float64) string {
	seconds *= speedUp
	return reporting(labels, 1, seconds/speedUp, "problem", cause) + fmt.Sprintf(`gpupulse_busy_seconds_total{%[1]s} %[3]f
gpupulse_throttled_seconds_total{%[1]s,cause=%[2]q} %[3]f
gpupulse_time_seconds_total{%[1]s,state="working"} %[4]f
gpupulse_time_seconds_total{%[1]s,state="slowed_by_fault"} %[4]f
`, labels, cause, seconds, seconds/2)
}

func fallenOffTheBus(labels string, _ float64) string {
	return reporting(labels, 0, 10, "problem", "no_answer", "serious_xid", "uncorrectable_ecc", "recovery_pending") +
		fmt.Sprintf("gpupulse_xid_last_timestamp_seconds{%s,xid=\"79\"} 1\n", labels)
}

// inbox receives Alertmanager's webhook calls.
type inbox struct {
	url           string
	mutex         sync.Mutex
	notifications []string
	// announced has each alert that a notification has shown as firing, by its fingerprint and its start.
	announced map[string]bool
}

type notification struct {
	Receiver, Status string
	CommonLabels     map[string]string
	Alerts           []struct {
		Status, Fingerprint, StartsAt string
		Labels                        map[string]string
	}
}

func newInbox(t *testing.T) *inbox {
	t.Helper()
	box := &inbox{announced: map[string]bool{}}
	server := httptest.NewServer(http.HandlerFunc(func(_ http.ResponseWriter, r *http.Request) {
		var message notification
		if err := json.NewDecoder(r.Body).Decode(&message); err != nil {
			t.Error(err)
		}
		box.add(message)
	}))
	t.Cleanup(server.Close)
	box.url = server.URL
	return box
}

// add keeps a notification, unless its only news is that some alerts of a firing group have resolved. Prometheus
// sends a resolved alert again for 15 minutes, so Alertmanager can add that news to a page that has already gone out.
func (b *inbox) add(message notification) {
	b.mutex.Lock()
	defer b.mutex.Unlock()
	var names []string
	hasNewAlert := false
	for _, alert := range message.Alerts {
		if alert.Status == message.Status {
			names = append(names, alert.Labels["alertname"]+" "+alert.Labels["serial"])
		}
		if id := alert.Fingerprint + alert.StartsAt; alert.Status == "firing" && !b.announced[id] {
			b.announced[id] = true
			hasNewAlert = true
		}
	}
	isPartlyResolved := len(names) < len(message.Alerts)
	if isPartlyResolved && !hasNewAlert {
		return
	}
	text := fmt.Sprintf("%s %s: %d %s %s", message.CommonLabels["cluster"], message.Receiver,
		len(names), strings.Join(slices.Compact(names), ", "), strings.TrimPrefix(message.Status, "firing"))
	b.notifications = append(b.notifications, strings.Join(strings.Fields(text), " "))
}

func (b *inbox) received() []string {
	b.mutex.Lock()
	defer b.mutex.Unlock()
	return slices.Sorted(slices.Values(b.notifications))
}

// Alertmanager sends the second of these when Prometheus repeats the resolved Xid. The others are pages.
func TestNewsOfAResolvedAlertIsNoSecondPage(t *testing.T) {
	t.Parallel()
	const (
		down      = `{"status": "firing", "fingerprint": "1", "startsAt": "10:00", "labels": {"alertname": "GPUDown"}}`
		downAgain = `{"status": "firing", "fingerprint": "1", "startsAt": "10:05", "labels": {"alertname": "GPUDown"}}`
		xid       = `{"status": "resolved", "fingerprint": "2", "startsAt": "09:00", "labels": {"alertname": "GPUSeriousXid"}}`
	)
	box := newInbox(t)
	for _, step := range []struct {
		alerts string
		pages  int
	}{{down, 1}, {down + "," + xid, 1}, {down, 2}, {downAgain + "," + xid, 3}} {
		var message notification
		if err := json.Unmarshal([]byte(`{"status": "firing", "alerts": [`+step.alerts+`]}`), &message); err != nil {
			t.Fatal(err)
		}
		box.add(message)
		if got := box.received(); len(got) != step.pages {
			t.Errorf("after %s the pages are %q, want %d", step.alerts, got, step.pages)
		}
	}
}
