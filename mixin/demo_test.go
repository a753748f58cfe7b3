package mixin

import (
	"fmt"
	"maps"
	"slices"
	"testing"

	v1 "github.com/prometheus/client_golang/api/prometheus/v1"
)

// wantDemoAlerts waits until each sick GPU of the demo raises its alerts and no
// other, and checks that the healthy ones never raised any.
func wantDemoAlerts(t *testing.T, api v1.API) {
	t.Helper()
	want := map[string][]string{
		"1": {"GPUSlowerThanPeers/info", "GPUThermalThrottling/critical", "GPUThermalThrottling/warning"},
		"2": {"GPUThermalBursts/warning", "GPUThermalThrottling/warning"},
		"4": {"GPUHardwareSlowdown/warning"},
		"6": {"GPUStarved/info"},
	}
	// On a loaded machine the sampler really does miss ticks. The alerts of GPUs 5 and 7 change as their stories go on.
	// A stall of GPU 5 is an alert of its pod.
	const firing = `ALERTS{alertstate="firing", alertname!="GPUSamplerMissingTicks", gpu!~"5|7", pod_group!="serve"}`
	alertsByGPU := func(query string) (map[string][]string, error) {
		vector, err := instant(t.Context(), api, query)
		alerts := map[string][]string{}
		for _, sample := range vector {
			gpu := string(sample.Metric["gpu"])
			alerts[gpu] = append(alerts[gpu], fmt.Sprintf("%s/%s", sample.Metric["alertname"], sample.Metric["severity"]))
			slices.Sort(alerts[gpu])
		}
		return alerts, err
	}

	poll(t, func() error {
		got, err := alertsByGPU(firing)
		if err == nil && !maps.EqualFunc(got, want, slices.Equal) {
			return fmt.Errorf("alerts by GPU are %v, want %v", got, want)
		}
		return err
	})
	if of5, err := alertsByGPU(`count_over_time(ALERTS{gpu="5", alertname="GPUFewSMsActive"}[1h]) or count_over_time(ALERTS{pod_group="serve"}[1h])`); len(of5) == 0 {
		t.Errorf("GPU 5 raised no alert: %v", err)
	}
	ever, err := alertsByGPU("count_over_time(" + firing + "[1h])")
	if err != nil {
		t.Fatal(err)
	}
	for gpu, alerts := range ever {
		if want[gpu] == nil {
			t.Errorf("GPU %q raised %v", gpu, alerts)
		}
	}
}

// wantDemoFigures compares recorded series with what the demo simulates.
func wantDemoFigures(t *testing.T, api v1.API) {
	t.Helper()
	for _, want := range []struct {
		query     string
		low, high float64
	}{
		{`count(gpu:gpupulse_gpu_info:current)`, 8, 8},
		{`gpu:gpupulse_sm_busy_clock_hertz:mean5m{gpu="0"}`, 1.74e9, 1.77e9},
		{`gpu_cause:gpupulse_clock_lost:ratio_rate5m{gpu="3", cause="power_cap"}`, 0.14, 0.18},
		{`gpu:gpupulse_work_lost_to_faults:ratio_rate5m{gpu="1"}`, 0.5, 0.66},
		{`gpu:gpupulse_power_window_watts:quantile{gpu="7", quantile="0.5"}`, 46, 51},
		{`fleet:gpupulse_power_watts:quantile5m{quantile="0.99"}`, 340, 400},
	} {
		poll(t, func() error {
			vector, err := instant(t.Context(), api, want.query)
			if err == nil && (len(vector) != 1 || !(float64(vector[0].Value) >= want.low && float64(vector[0].Value) <= want.high)) {
				return fmt.Errorf("%s gives %v, want one value from %v to %v", want.query, vector, want.low, want.high)
			}
			return err
		})
	}
}

// wantRecordedData checks that every rule of the ruler is healthy, and that
// every recording rule has given data.
func wantRecordedData(t *testing.T, ruler, api v1.API, native bool) {
	t.Helper()
	otherForm := "node:gpupulse_power_sampled_watts:rate5m"
	if native {
		otherForm = "node_le:gpupulse_power_sampled_watts_bucket:rate5m"
	}
	loaded, err := ruler.Rules(t.Context(), nil)
	if err != nil || len(loaded.Groups) == 0 {
		t.Fatalf("no rules are loaded: %v", err)
	}
	for _, group := range loaded.Groups {
		for _, rule := range group.Rules {
			if rule, ok := rule.(v1.AlertingRule); ok && rule.LastError != "" {
				t.Errorf("%s: %s", rule.Name, rule.LastError)
			}
			if rule, ok := rule.(v1.RecordingRule); ok {
				if rule.LastError != "" {
					t.Errorf("%s: %s", rule.Name, rule.LastError)
				}
				poll(t, func() error {
					vector, err := instant(t.Context(), api, "last_over_time("+rule.Name+"[1h])")
					// The demo's node never lacks a GPU, and has no serious event.
					isEmpty := slices.Contains([]string{otherForm, "gpu:gpupulse_gpu_absent:info", "gpu_condition:gpupulse_incidents:new5m"}, rule.Name)
					if err == nil && (len(vector) == 0) != isEmpty {
						return fmt.Errorf("%s has %d series", rule.Name, len(vector))
					}
					return err
				})
			}
		}
	}
}
