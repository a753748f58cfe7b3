package e2e

import (
	"encoding/json"
	"strings"
	"testing"
)

func TestAnIdleGPUTellsWhatIsUnusual(t *testing.T) {
	t.Parallel()
	for oddity, c := range map[string]struct {
		script []string
		says   string
	}{
		"a narrow PCIe link":          {[]string{"1 pcie_width 4"}, "Link 4 of 16 PCIe lanes. UNUSUAL"},
		"a lowered power limit":       {[]string{"1 limit 350"}, "Limit 350 W, against a default of 700 W. UNUSUAL"},
		"a lowered application clock": {[]string{"1 applications_clock 990", "1 default_applications_clock 1980"}, "990 MHz, against a default of 1980 MHz. UNUSUAL"},
		"ECC off":                     {[]string{"1 ecc_enabled 0"}, "ECC off. UNUSUAL"},
		"a high idle temperature":     {[]string{"1 temperature 72"}, "72 °C at idle. UNUSUAL"},
		"been throttled before":       {[]string{"1 thermal_seconds 11520"}, "GPU 1: Throttled by heat for 3 h 12 min since the driver loaded"},
	} {
		t.Run(oddity, func(t *testing.T) {
			t.Parallel()
			run(t, idleNode(t, 2, c.script...), "check", "--duration=1s").
				want(t, 0, "No fault found without load, but GPU 1 has "+oddity+".", c.says, "check --burn")
		})
	}
}

func TestALinkIsComparedWithThoseOfItsModel(t *testing.T) {
	t.Parallel()
	run(t, idleNode(t, 2, "1 pcie_width 8"), "check", "--duration=1s").want(t, 0, "but GPU 1 has a narrow PCIe link.")
	run(t, idleNode(t, 2, "* pcie_width 1"), "check", "--duration=1s").want(t, 0, "but GPUs 0, 1 have a narrow PCIe link.")
}

func TestASoundIdleGPURaisesNoAlarm(t *testing.T) {
	t.Parallel()
	for name, script := range map[string][]string{
		"a link that saves power":     {"* pcie_generation 1"},
		"a power cap's counter":       {"* cap_seconds 7015", "* cap_creep 100"},
		"a few seconds of heat":       {"* thermal_seconds 7"},
		"factory application clocks":  {"* applications_clock 1095", "* default_applications_clock 1095"},
		"a cloud's eight lanes":       {"* pcie_width 8"},
		"a desktop":                   {"* name NVIDIA GeForce RTX 4090", "* pcie_width 16", "* ecc_enabled 0"},
		"a module with a single lane": {"* name NVIDIA GH200 480GB", "* pcie_width 1"},
	} {
		t.Run(name, func(t *testing.T) {
			t.Parallel()
			r := run(t, idleNode(t, 2, script...), "check", "--duration=1s")
			r.want(t, 0, "No problem found, but there was no load", "GPUs 0, 1: set-up", "700 W, the default", "check --burn")
			if strings.Contains(r.stdout, "UNUSUAL") || strings.Contains(r.stdout, "Throttled") {
				t.Error(r.stdout)
			}
		})
	}
}

func TestTheJSONHasTheSetup(t *testing.T) {
	t.Parallel()
	r := run(t, idleNode(t, 1, "0 pcie_width 1", "0 limit 350", "0 cap_seconds 12"), "check", "--duration=1s", "--json")
	var report struct {
		GPUs []struct {
			Setup struct {
				Lanes     float64            `json:"pcie_width"`
				Limit     float64            `json:"power_limit_watts"`
				ECC       bool               `json:"ecc_enabled"`
				Throttled map[string]float64 `json:"driver_throttled_seconds"`
			}
		}
	}
	if err := json.Unmarshal([]byte(r.stdout), &report); err != nil {
		t.Fatal(err)
	}
	if setup := report.GPUs[0].Setup; setup.Lanes != 1 || setup.Limit != 350 || !setup.ECC || setup.Throttled["sw_power_cap"] != 12 {
		t.Errorf("got %+v", setup)
	}
}
