package fleet_test

import (
	"fmt"
	"strings"
)

// scene is one GPU of the stand-in, and the right answer about it.
type scene struct {
	name string
	// first and then are script lines without the GPU, separated by commas. then is added while it runs.
	first, then string
	// want is the verdict, the action, and the conditions that are not notices.
	// It is empty for a GPU that must be left out.
	want string
}

func scenes() []scene {
	const healthy = "healthy none"
	return []scene{
		{name: "sound", want: healthy},
		{name: "double-bit error", first: "xid 48", want: "hardware reset serious_xid"},
		{name: "fell off the bus", then: "xid 79", want: "hardware reboot serious_xid"},
		{name: "uncontained error", first: "xid 95", want: "hardware reset serious_xid"},
		{name: "firmware timeout", first: "xid 119", want: "hardware reset serious_xid"},
		{name: "failed fabric", first: "fabric_state 3, fabric_status 999", want: "hardware check_link fabric_not_ready"},
		{name: "worn SRAM", first: "sram_exceeded 1", want: "hardware replace memory_unrepairable"},
		{name: "repair pending", first: "tpc_repair 1", want: "hardware reset repair_pending"},
		{name: "dead NVLinks", first: "nvlinks_down 18", want: "hardware check_link nvlink_down"},
		{name: "one PCIe lane", first: "pcie_width 1", want: "hardware check_link pcie_degraded"},
		{name: "needs a reboot", first: "recovery 2", want: "hardware reboot recovery_pending"},
		{name: "remapping failed", first: "remap_failed 1", want: "hardware replace row_remap_failed"},
		{name: "ECC error", first: "ecc_uncorrectable 1", want: "hardware reset uncorrectable_ecc"},
		{name: "ECC error behind a failing read", first: "ecc_uncorrectable 1, fail.ecc 999", want: "unknown check_driver unreadable"},
		{name: "ECC error beside a hung read", first: "ecc_uncorrectable 1, hang.memory 1", want: "unknown check_driver unreadable"},
		{name: "clock and reasons fail", then: "fail.clock 999, fail.reasons 999", want: "unknown check_driver unreadable"},
		{name: "clock fails", then: "fail.clock 999", want: "unknown check_driver unreadable"},
		{name: "slow, and utilisation fails", first: "clock 900", then: "fail.utilization 999", want: "slow_clock check_settings clock_held unreadable"},
		{name: "hot", first: "clock 600, reasons 32, temperature 88", want: "thermal check_cooling thermal"},
		{name: "power brake", first: "clock 495, reasons 136", want: "hardware check_power power_brake"},
		{
			name: "limit lowered for a while", first: "limit 200, power 200, reasons 4, clock 900", then: "limit 700, power 400, reasons 0, clock 1980",
			want: "slow_clock check_settings power_limit_lowered",
		},
		{name: "lost from the start", first: "fail 15", want: "lost reset no_answer"},
		{name: "lost later", then: "fail 15", want: "lost reset no_answer"},

		// These look like faults, but are none.
		{name: "an application's Xid", first: "xid 31", want: healthy},
		{name: "integrated", first: "name NVIDIA GB10, pcie_width 1, nvlinks 0", want: healthy},
		{name: "narrow slot", first: "name NVIDIA GeForce RTX 4090, pcie_width 4, nvlinks 0", want: healthy},
		{name: "Gen1 at idle", first: "utilization 0, sm_active 0, reasons 1, clock 345, power 70, temperature 35, pcie_generation 1", want: "idle none"},
		{name: "heavy load at the cap", first: "reasons 4, clock 1700, power 698", want: "power_limited none"},
		{
			name:  "bursts at the cap",
			first: "reasons 4, clock 1500, power 120, burst_every 1000, burst_length 300, burst_reasons 4, burst_clock 1400, burst_power 690",
			want:  "power_limited none",
		},
		{name: "not ours to use", first: "fail.handle 4"},
	}
}

// script returns the lines of one phase of all scenes. A scene's GPU is its index.
func script(phase func(scene) string) []string {
	var lines []string
	for i, s := range scenes() {
		for setting := range strings.SplitSeq(phase(s), ", ") {
			if setting != "" {
				lines = append(lines, fmt.Sprint(i, " ", setting))
			}
		}
	}
	return lines
}
