package fleet_test

import (
	"bytes"
	"encoding/json"
	"errors"
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"slices"
	"strconv"
	"strings"
	"syscall"
	"testing"
	"time"

	v1 "github.com/prometheus/client_golang/api/prometheus/v1"
	"github.com/prometheus/common/model"

	"github.com/gpupulse/gpupulse_exporter/e2e/rig"
)

// patience is generous, because these tests run on the real clock beside others.
const patience = 2 * time.Minute

// diagnoses has each GPU's answer by its index, in the form of scene.want.
type diagnoses map[string]string

func diagnosisOf(verdict, action string, conditions []condition) string {
	var names []string
	for _, c := range conditions {
		if c.Severity != "notice" {
			names = append(names, c.Name)
		}
	}
	slices.Sort(names)
	return strings.Join(append([]string{verdict, action}, names...), " ")
}

func (d diagnoses) wrong(source string) error {
	var errs []error
	for i, s := range scenes() {
		if got := d[strconv.Itoa(i)]; got != s.want {
			errs = append(errs, fmt.Errorf("%s: %s says %q, want %q", s.name, source, got, s.want))
		}
	}
	return errors.Join(errs...)
}

// testAgreement plays the same scenes to check and to the exporter. It then asks
// every part of the product that gives a diagnosis, and all must give the right one.
func testAgreement(t *testing.T, build *rig.Build) {
	const interval = "--sampler.interval=50ms"
	driver := build.Driver(t, append(script(func(s scene) string { return s.first }), fmt.Sprint("node gpus ", len(scenes())))...)
	trace := filepath.Join(t.TempDir(), "trace.csv")
	check, finishCheck := startCheck(t, build, driver, interval, "--save="+trace)
	exporter := build.Serve(t, driver, interval)
	prometheus := rig.StartPrometheus(t, fmt.Sprintf(`
global: {scrape_interval: 2s, evaluation_interval: 2s}
rule_files: ['%[1]s/rules.yaml', '%[1]s/alerts.yaml']
scrape_configs: [{job_name: gpupulse, static_configs: [{targets: ['%[2]s']}]}]
`, filepath.Join(rig.Root(), "mixin", "rendered"), exporter.Address), "")
	watchFor := func(seconds float64) {
		from := waitForValue(t, prometheus, `gpupulse_observed_seconds_total{gpu="0"}`)
		waitForValue(t, prometheus, fmt.Sprintf(`gpupulse_observed_seconds_total{gpu="0"} > %f`, from+seconds))
	}

	watchFor(10)
	// A pause of the watching process is no fault of any GPU.
	signalAll(t, syscall.SIGSTOP, check, exporter.Cmd)
	time.Sleep(4 * time.Second)
	signalAll(t, syscall.SIGCONT, check, exporter.Cmd)
	watchFor(2)
	waitForValue(t, prometheus, `ALERTS{alertname="GPUPowerLimitLowered"}`)
	earlier := alerts(t, prometheus)
	driver.Set(script(func(s scene) string { return s.then })...)
	watchFor(12)

	rig.Eventually(t, patience/2, func() error { return fromMetrics(prometheus).wrong("/metrics") })
	asked, _ := build.Command(nil, "check", "--json", "--url="+exporter.URL).Output()
	live := finishCheck()
	replayed, _ := build.Command(nil, "check", "--json", "--replay="+trace).Output()

	fleet := command{t, build, prometheus.URL}
	ranked, listed := diagnoses{}, map[string]bool{}
	for _, m := range fleet.json("--range=20s").Models {
		for _, g := range m.GPUs {
			ranked[g.GPU] = diagnosisOf(g.Verdict, g.Action, g.Conditions)
			if g.GPU == strconv.Itoa(slices.IndexFunc(scenes(), func(s scene) bool { return s.name == "clock fails" })) && g.Outlier {
				t.Errorf("a failing clock read makes an outlier: %+v", g)
			}
		}
	}
	for _, g := range fleet.json("--problems").gpus() {
		listed[g.GPU] = true
	}
	for i, s := range scenes() {
		if want := len(strings.Fields(s.want)) > 2; listed[strconv.Itoa(i)] != want {
			t.Errorf("%s: on the drain list is %t", s.name, !want)
		}
	}
	if err := errors.Join(fromCheck(t, live).wrong("check"), fromCheck(t, asked).wrong("check --url"),
		fromCheck(t, replayed).wrong("check --replay"), ranked.wrong("fleet")); err != nil {
		t.Error(err)
	}
	rig.Eventually(t, patience/4, func() error {
		time.Sleep(500 * time.Millisecond)
		return alertsAgree(slices.Concat(earlier, alerts(t, prometheus)))
	})
}

func waitForValue(t *testing.T, prometheus *rig.Prometheus, query string) float64 {
	t.Helper()
	var answer model.Vector
	rig.Eventually(t, patience, func() error {
		answer = prometheus.Query(query)
		if len(answer) == 0 {
			time.Sleep(250 * time.Millisecond)
			return fmt.Errorf("%s has no value", query)
		}
		return nil
	})
	return float64(answer[0].Value)
}

func signalAll(t *testing.T, signal syscall.Signal, commands ...*exec.Cmd) {
	t.Helper()
	for _, cmd := range commands {
		if err := cmd.Process.Signal(signal); err != nil {
			t.Fatal(err)
		}
	}
}

// startCheck runs check around a command that lasts until finish is called. finish returns the report.
func startCheck(t *testing.T, build *rig.Build, driver *rig.Driver, flags ...string) (check *exec.Cmd, finish func() []byte) {
	t.Helper()
	dir := t.TempDir()
	started, report := filepath.Join(dir, "started"), filepath.Join(dir, "report.json")
	check = build.Command(driver, slices.Concat([]string{"check", "--json", "--output=" + report}, flags, []string{"--", "tee", started})...)
	var log bytes.Buffer
	check.Stderr, check.SysProcAttr = &log, &syscall.SysProcAttr{Pdeathsig: syscall.SIGKILL}
	input, err := check.StdinPipe()
	err = errors.Join(err, check.Start())
	if err != nil {
		t.Fatal(err)
	}
	t.Cleanup(func() { _, _ = input.Close(), check.Process.Kill() })
	rig.Eventually(t, patience, func() error {
		_, err := os.Stat(started)
		return err
	})
	return check, func() []byte {
		_, _ = input.Close(), check.Wait()
		text, err := os.ReadFile(report)
		if err != nil {
			t.Fatalf("%v\n%s", err, &log)
		}
		return text
	}
}

func fromCheck(t *testing.T, report []byte) diagnoses {
	t.Helper()
	var d struct {
		GPUs []struct {
			GPU, Verdict, Action string
			Conditions           []condition
		}
	}
	if err := json.Unmarshal(report, &d); err != nil {
		t.Errorf("%v: %.500s", err, report)
	}
	all := diagnoses{}
	for _, g := range d.GPUs {
		all[g.GPU] = diagnosisOf(g.Verdict, g.Action, g.Conditions)
	}
	return all
}

func fromMetrics(prometheus *rig.Prometheus) diagnoses {
	conditions := map[model.LabelValue][]condition{}
	for _, c := range prometheus.Query("gpupulse_condition_info") {
		gpu := c.Metric["gpu"]
		conditions[gpu] = append(conditions[gpu], condition{Name: string(c.Metric["condition"]), Severity: string(c.Metric["severity"])})
	}
	all := diagnoses{}
	for _, v := range prometheus.Query("gpupulse_verdict_info") {
		all[string(v.Metric["gpu"])] = diagnosisOf(string(v.Metric["verdict"]), string(v.Metric["action"]), conditions[v.Metric["gpu"]])
	}
	return all
}

func alerts(t *testing.T, prometheus *rig.Prometheus) []v1.Alert {
	t.Helper()
	result, err := prometheus.API.Alerts(t.Context())
	if err != nil {
		t.Fatal(err)
	}
	return result.Alerts
}

// alertsAgree wants a pending or firing alert for each of a scene's conditions,
// and no alert for another condition. An alert names its conditions in an annotation.
func alertsAgree(raised []v1.Alert) error {
	var errs []error
	for i, s := range scenes() {
		want := strings.Fields(s.want)
		want = want[min(2, len(want)):]
		var alerted []string
		for _, alert := range raised {
			if string(alert.Labels["gpu"]) != strconv.Itoa(i) {
				continue
			}
			name, names := alert.Labels["alertname"], strings.FieldsFunc(string(alert.Annotations["conditions"]), func(r rune) bool { return r == ',' })
			alerted = append(alerted, names...)
			if (len(want) == 0 || len(names) > 0) && !slices.ContainsFunc(names, func(name string) bool { return slices.Contains(want, name) }) {
				errs = append(errs, fmt.Errorf("%s: the mixin raises %s", s.name, name))
			}
		}
		for _, name := range want {
			if !slices.Contains(alerted, name) {
				errs = append(errs, fmt.Errorf("%s: the mixin raises no alert for %s", s.name, name))
			}
		}
	}
	return errors.Join(errs...)
}
