package mixin

import (
	"fmt"
	"strings"
	"testing"
	"time"

	v1 "github.com/prometheus/client_golang/api/prometheus/v1"
)

// wantDcgmDashboardData runs the queries of NVIDIA's dashboard, which is
// grafana/dcgm-exporter-dashboard.json in dcgm-exporter. Of the demo's eight
// GPUs, the rules must serve the seven that the stand-in for dcgm-exporter does not.
func wantDcgmDashboardData(t *testing.T, api v1.API) {
	t.Helper()
	// Grafana fills the dashboard's two variables with all values of their labels.
	var matchers []string
	for _, label := range []string{"instance", "gpu"} {
		poll(t, func() error {
			values, _, _, err := api.LabelValues(t.Context(), label, []string{"DCGM_FI_DEV_GPU_TEMP"}, time.Now().Add(-time.Hour), time.Now())
			if err != nil || len(values) == 0 {
				return fmt.Errorf("the variable %s has no options: %w", label, err)
			}
			var options []string
			for _, value := range values {
				options = append(options, string(value))
			}
			matchers = append(matchers, fmt.Sprintf("%s=~%q", label, strings.Join(options, "|")))
			return nil
		})
	}

	for _, want := range []struct {
		query     string
		series    int
		low, high float64 // of the largest value
	}{
		{`DCGM_FI_DEV_GPU_TEMP{%s}`, 7, 60, 95},
		{`avg(DCGM_FI_DEV_GPU_TEMP{%s})`, 1, 40, 85},
		{`DCGM_FI_DEV_POWER_USAGE{%s}`, 7, 250, 750},
		{`sum(DCGM_FI_DEV_POWER_USAGE{%s})`, 1, 1000, 4000},
		{`DCGM_FI_DEV_SM_CLOCK{%s} * 1000000`, 7, 1.7e9, 2e9},
		{`DCGM_FI_DEV_GPU_UTIL{%s}`, 6, 95, 100}, // one is in MIG mode
		{`DCGM_FI_DEV_FB_USED{%s}`, 7, 10_000, 82_000},
		{`DCGM_FI_PROF_PIPE_TENSOR_ACTIVE{%s}`, 7, 0.2, 1},
		// Not on the dashboard: the labels that other queries use, and GPU 5's pod and Xid.
		{`DCGM_FI_DEV_FB_USED{%s, UUID=~"GPU-.+", device=~"nvidia.", modelName!="", pci_bus_id!="", DCGM_FI_DRIVER_VERSION!="", hostname="127.0.0.1", Hostname="127.0.0.1"}`, 7, 10_000, 82_000},
		{`DCGM_FI_DEV_GPU_UTIL{%s, gpu="5", namespace="team", exported_pod="serve"}`, 1, 95, 100},
		{`DCGM_FI_DEV_XID_ERRORS{%s, err_code="31"}`, 1, 31, 31},
		{`DCGM_FI_DEV_XID_ERRORS{%s, err_code="0"}`, 0, 0, 0}, // the demo has no kernel log
	} {
		query := fmt.Sprintf(want.query, strings.Join(matchers, ", "))
		poll(t, func() error {
			vector, err := instant(t.Context(), api, query)
			largest := 0.0
			for _, sample := range vector {
				largest = max(largest, float64(sample.Value))
			}
			if err == nil && (len(vector) != want.series || !(largest >= want.low && largest <= want.high)) {
				return fmt.Errorf("%s gives %v, want %d series whose largest value is from %v to %v", query, vector, want.series, want.low, want.high)
			}
			return err
		})
	}
}
