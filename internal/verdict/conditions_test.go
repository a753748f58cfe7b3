package verdict_test

import (
	"time"

	"github.com/gpupulse/gpupulse_exporter/aggregate"
	"github.com/gpupulse/gpupulse_exporter/internal/diagnosis"
	"github.com/gpupulse/gpupulse_exporter/internal/gpu"
)

// story is a scene with its right answer.
type story struct {
	name string
	scene
	// want is the verdict, the action, and each condition that holds. A notice has ? after it.
	want string
	// says is a pattern for the sentences.
	says string
}

const (
	fine, resting, capped = "healthy none", "idle none", "power_limited none power_capped?"
	starting              = "unknown none starting"
	geForce, laptop       = "NVIDIA GeForce RTX 4090", "NVIDIA GeForce RTX 4060 Laptop GPU"
)

// stories has, for each condition, GPUs on which it holds and healthy ones that look like them.
func stories() map[diagnosis.Name][]story {
	rest := (*moment).rest
	hotMemory := func(m *moment) { m.set(gpu.MemoryTemperature, 96) }
	return map[diagnosis.Name][]story{
		diagnosis.NoAnswer: {
			{"lost", down(5*second, time.Hour, errRead), "lost reset no_answer", "^It last answered at 2026-01-05 10:00:04 UTC.*15.0 s: unknown error"},
			{"dead from the start", down(0, time.Hour, gpu.ErrLost), "lost reset no_answer", "^There are no readings from it"},
			{"lost and back", down(5*second, 7*second, gpu.ErrLost), "lost reset no_answer", "^It has recovered.*after 2.0 s"},
			{"hung for long", down(5*second, 11*second, gpu.ErrSilent), "lost reset no_answer", "after 6.0 s"},
			{"lost once, and then often held up", down(second, 2*second, gpu.ErrLost).and(func(m *moment) {
				if m.at > 3*second && m.at%(500*ms) == 100*ms {
					m.fault = gpu.ErrSilent
				}
			}), "lost reset no_answer", "silent 2. times.*GPU lost"},
			{"hangs that add up", always(func(m *moment) {
				if m.at%(7*second) >= 3*second && m.at < 19*second {
					m.fault = gpu.ErrSilent
				}
			}), "lost reset no_answer", "silent 3 times, for 10.0 s of 16.0 s"},
			{"a delay each minute", always(func(m *moment) {
				if m.at%minute >= 30*second && m.at%minute < 32*second {
					m.fault = gpu.ErrSilent
				}
			}).lasting(10 * minute), fine, "^$"},
			{"held up by a starting job", down(5*second, 7*second, gpu.ErrSilent), fine, "no readings for 2.0 s"},
			{"a paused process", always(func(m *moment) { m.paused = m.between(2*second, 19*second) }), fine, "no readings for 16.8 s"},
			{"a process that has just woken", always(func(m *moment) { m.paused = m.at > 3*second }), fine, "no readings for 17.0 s"},
		},
		diagnosis.SeriousXid: {
			{"a double-bit error", xids(48), "hardware reset serious_xid", `^Xid 48 \(double-bit.*10:00:05`},
			{"the most drastic action wins", xids(45, 74, 79), "hardware reboot serious_xid xid?", `^Xid 79 .* and Xid 74 `},
			{"after a flood of other codes", xids(48).and(always(func(m *moment) { m.xid = 1000 + uint64(m.at/ms) }).during(0, second).at), "hardware reset serious_xid xid?", "^Xid 48"},
			{"a Blackwell link fault", xids(149), "hardware reset serious_xid", "NVLink"},
			{"a harmless Blackwell link error", xids(147, 148), "healthy none xid?", "no fault of the GPU"},
			{"a fatal code that the catalog has no action for", xids(173), "hardware reset serious_xid", "^Xid 173"},
			{"a link error that is not fatal", reported(logged(145, gpu.NonFatal), gpu.Xid{Code: 145}), "healthy none xid?", "not fatal"},
			{"the same, with the event first", reported(gpu.Xid{Code: 145}, logged(145, gpu.NonFatal)), "healthy none xid?", "not fatal"},
			{"the same of a code that is mostly fatal", reported(gpu.Xid{Code: 149}, logged(149, gpu.NonFatal)), "healthy none xid?", "not fatal"},
			{"a link error without the kernel log", reported(gpu.Xid{Code: 145}), "healthy none xid?", "not known whether"},
			{"a fatal one, and then one that is not", reported(gpu.Xid{Code: 145}, logged(145, gpu.Fatal), logged(145, gpu.NonFatal)), "hardware check_link serious_xid xid?", ", fatal"},
			{"a mild code that the log calls fatal", reported(logged(147, gpu.Fatal)), "hardware check_link serious_xid", ", fatal"},
			{"an event without a code", reported(gpu.Xid{Route: gpu.ByOwnEvent}), "hardware reboot serious_xid", "^An Xid without a code"},
			{"the same, and its line", reported(gpu.Xid{Route: gpu.ByOwnEvent}, logged(119, "")), "hardware reset serious_xid", `^Xid 119 \([^)]*\), last`},
			{"found, half an hour old", reported(gpu.Xid{Code: 62, Found: true, Age: 30 * minute}), "hardware reset serious_xid", "09:30:05"},
			{"found, two hours old", reported(gpu.Xid{Code: 62, Found: true, Age: 2 * time.Hour}), "healthy none serious_xid?", "08:00:05.*whether it was repaired"},
			{"an application's, found", reported(gpu.Xid{Code: 31, Found: true, Age: 30 * minute}), fine, "^$"},
			{"and then lost", xids(79).and(down(6*second, time.Hour, gpu.ErrLost).at), "lost reboot no_answer serious_xid", "Xid 79"},
		},
		diagnosis.SwitchError: {
			{"fatal", reported(gpu.Xid{Code: 20034, Switch: true, Fatality: gpu.Fatal}), "hardware check_link switch_error", "^SXid 20034"},
			{"not fatal, with the number of a serious Xid", reported(gpu.Xid{Code: 79, Switch: true, Fatality: gpu.NonFatal}), "healthy none xid?", "^SXid 79 .*survived"},
		},
		diagnosis.FabricNotReady: {
			{"still joining, an hour after the boot", with(gpu.FabricState, 2).bootedSince(time.Hour), "hardware check_link fabric_not_ready", "not finished joining"},
			{"not begun, with no time of boot", with(gpu.FabricState, 1), "hardware check_link fabric_not_ready", "not begun"},
			{"failed, just after the boot", with(gpu.FabricState, 3).and(with(gpu.FabricUnhealthy, 1).at).bootedSince(minute), "hardware check_link fabric_not_ready", "has failed"},
			{"completed", with(gpu.FabricState, 3), fine, "^$"},
		},
		diagnosis.Starting: {
			{"joining the fabric, just after the boot", with(gpu.FabricState, 2).bootedSince(minute), starting, "not joined"},
			{"links that are down, just after the boot", always(links(0, 18)).besidePeer().bootedSince(minute), starting, "NVLinks"},
			{"no licence, just after the boot", with(gpu.VGPUUnlicensed, 1).bootedSince(minute), starting, "no licence"},
			{"links that came up", always(links(0, 18)).during(0, 12*second).besidePeer().bootedSince(minute), fine, "^$"},
			{"links that never come up", always(links(0, 18)).besidePeer().bootedSince(290 * second), "hardware check_link nvlink_down", ""},
			{"a link that was up already", always(links(17, 1)).during(8*second, time.Hour).bootedSince(minute), "hardware check_link nvlink_down", ""},
			{"a card without a bridge", always(links(0, 18)).of("NVIDIA H100 PCIe").bootedSince(minute), "healthy none nvlink_down?", ""},
		},
		diagnosis.MemoryUnrepairable: {
			{"the SRAM threshold", with(gpu.SRAMThresholdExceeded, 1), "hardware replace memory_unrepairable", "SRAM"},
			{"the flag", with(gpu.MemoryUnrepairable, 1), "hardware replace memory_unrepairable", "cannot repair"},
			{"no pages left", with(gpu.RetiredPages, 63), "hardware replace memory_unrepairable", "63 pages"},
			{"some pages", with(gpu.RetiredPages, 12), fine, "^$"},
		},
		diagnosis.RepairPending: {
			{"pending", with(gpu.RepairPending, 1), "hardware reset repair_pending", "to be repaired"},
			{"done", with(gpu.RepairPending, 1).during(0, 8*second), fine, "^$"},
		},
		diagnosis.VGPUUnlicensed: {
			{"no licence", with(gpu.VGPUUnlicensed, 1), "slow_clock check_settings vgpu_unlicensed", "no licence"},
			{"it came after a while", with(gpu.VGPUUnlicensed, 1).during(0, 8*second), fine, "^$"},
		},
		diagnosis.InfoROMCorrupt: {
			{"corrupt", with(gpu.InfoROMCorrupt, 1), "healthy none inforom_corrupt?", "InfoROM"},
			{"valid", with(gpu.InfoROMCorrupt, 0), fine, "^$"},
		},
		diagnosis.ErrorsRising: {
			{"corrected errors", counts(gpu.ECCErrors, gpu.Correctable, 0, 50), "healthy none errors_rising?", "corrected ECC errors within a minute"},
			{"PCIe replays", counts(gpu.PCIeReplays, "", 0, 5), "healthy none errors_rising?", "PCIe replays"},
			{"a few NVLink replays", counts(gpu.NVLinkErrors, "replay", 0, 0.2), "healthy none errors_rising?", "NVLink replay, recovery or receive errors"},
			{"a few receive errors of NVLink 5", counts(gpu.NVLinkErrors, "receive", 0, 0.2), "healthy none errors_rising?", "receive errors"},
			{"many old ones", counts(gpu.ECCErrors, gpu.Correctable, 1e6, 0), fine, "^$"},
			{"a replay each five seconds, for long", counts(gpu.PCIeReplays, "", 0, 0.2).lasting(20 * minute), fine, "^$"},
			{"some CRC errors", counts(gpu.NVLinkErrors, "crc", 0, 10), fine, "^$"},
		},
		diagnosis.RunningHot: {
			{"with no flag", always(heat(92)), "healthy none running_hot?", "92 °C"},
			{"no margin left", with(gpu.ThermalMargin, 1).and(heat(82)), "healthy none running_hot?", "82 °C"},
			{"a card that is made for more", with(gpu.ThermalMargin, 12).and(heat(89)), fine, "^$"},
			{"for a moment", always(heat(92)).during(5*second, 8*second), fine, "^$"},
		},
		diagnosis.OtherXid: {
			{"an application's", xids(13, 31, 43, 45), "healthy none xid?", "no fault of the GPU"},
			{"a code that is not listed", xids(999), "healthy none xid?", "^Xid 999, last.*may be serious"},
			{"none", scene{}, fine, "^$"},
		},
		diagnosis.UncorrectableECC: {
			{"two errors", always(func(m *moment) { m.stats[eccErrors()] = 2 }), "hardware reset uncorrectable_ecc", "2 uncorrectable ECC errors"},
			{"cleared by the driver", always(func(m *moment) { m.stats[eccErrors()] = 1 }).during(0, 8*second), fine, "^$"},
			{"corrected errors", always(func(m *moment) { m.stats[gpu.Key{Reading: gpu.ECCErrors, Label: gpu.Correctable}] = 900 }), fine, ""},
		},
		diagnosis.RowRemapPending: {
			{"pending", with(gpu.RowRemapPending, 1), "hardware reset row_remap_pending", "waiting to be remapped"},
			{"done", always(func(m *moment) { m.stats[gpu.Key{Reading: gpu.RemappedRows, Label: gpu.Uncorrectable}] = 2 }), fine, ""},
		},
		diagnosis.RowRemapFailed: {
			{"failed, with an error", with(gpu.RowRemapFailed, 1).and(func(m *moment) { m.stats[eccErrors()] = 1 }), "hardware replace row_remap_failed uncorrectable_ecc", "could not be remapped"},
			{"a card without remapping", always(lacks(gpu.RowRemapFailed, gpu.ECCErrors, gpu.NVLinks)), fine, ""},
		},
		diagnosis.RecoveryPending: {
			{"a reset", with(gpu.RecoveryAction, 1).and(rest), "hardware reset recovery_pending", "reset the GPU"},
			{"a reboot", with(gpu.RecoveryAction, 2), "hardware reboot recovery_pending", "reboot the node"},
			{"a system reboot", with(gpu.RecoveryAction, 7), "hardware reboot recovery_pending", "action 7"},
			{"a future code", with(gpu.RecoveryAction, 8), "hardware reset recovery_pending", "newer than this program"},
			{"carried out", with(gpu.RecoveryAction, 1).during(0, 8*second), fine, ""},
		},
		diagnosis.PowerBrake: {
			{"on an idle GPU", always(rest).and(func(m *moment) { m.reasons |= brakeBits }), "hardware check_power power_brake", "set for 20.0 s of 20.0 s"},
			{"blips that cost", bursts(30*ms, brakeBits, 500), "hardware check_power power_brake", "in 20 episodes of 30 ms"},
			{"blips that do not", bursts(10*ms, brakeBits, 500), fine, "too briefly"},
		},
		diagnosis.HWSlowdown: {
			{"held for two seconds", throttled(slowdownBit, 500).during(5*second, 7*second), "hardware check_power hw_slowdown", "from 10:00:05 to 10:00:07, for 2.0 s. That cost up to 1.5 s"},
			{"flashes during clock changes", bursts(10*ms, slowdownBit, 1985), fine, "^$"},
		},
		diagnosis.PowerSensorFault: {
			{"frozen high", throttled(capBit, 210).and(draws(1500)), "hardware check_firmware power_sensor_fault", "1500 W.*limit of 700 W.*cuts the clock"},
			{"frozen, with a lowered limit", throttled(capBit, 210).and(draws(1500)).and(limit(500)), "hardware check_firmware power_sensor_fault", ""},
			{"the peaks of a real H100", bursts(100*ms, 0, 2000).and(func(m *moment) { m.watts = 690 + 260*float64(m.at%second/(900*ms)) }), fine, "^$"},
		},
		diagnosis.PowerSpike: {
			{"far above the limit", always(draws(2400)).during(5*second, 5100*ms), "healthy none power_spike?", "2400 W"},
			{"a short job on an idle GPU", always(lacks(gpu.PowerLimit)).and(func(m *moment) {
				if !m.between(5*second, 5200*ms) {
					m.rest()
				}
			}), resting, ""},
		},
		diagnosis.PCIeDegraded: {
			{"narrower than its peer", with(gpu.PCIeWidth, 1).besidePeer(), "hardware check_link pcie_degraded", "x1 of x16.*GPU 1"},
			{"slower than before", with(gpu.PCIeGeneration, 2).during(5*second, time.Hour), "hardware check_link pcie_degraded", "generation 2 of 5.*at other times"},
			{"narrow for a while", with(gpu.PCIeWidth, 4).during(0, 12*second), "hardware check_link pcie_degraded", "x4 of x16 for 15.0 s"},
			{"a narrow slot by design", with(gpu.PCIeWidth, 8), "healthy none pcie_degraded?", "by design"},
			{"a desktop's second slot", with(gpu.PCIeWidth, 4).of(geForce).besidePeer(), "healthy none pcie_degraded?", "by design"},
			{"a workstation's", with(gpu.PCIeWidth, 8).of("NVIDIA RTX PRO 6000 Blackwell Max-Q Workstation Edition").besidePeer(), "healthy none pcie_degraded?", "by design"},
			{"an integrated GPU", with(gpu.PCIeWidth, 1).of("NVIDIA GB10").besidePeer(), fine, "^$"},
			{"generation 1 at idle", with(gpu.PCIeGeneration, 1).and(rest).besidePeer(), resting, ""},
			{"read at idle, just before each step of work", always(func(m *moment) {
				if m.at%(5*second) < 200*ms {
					m.rest()
					m.set(gpu.PCIeGeneration, 1)
				}
			}).besidePeer(), fine, ""},
		},
		diagnosis.NVLinkDown: {
			{"all, unlike its peer", always(links(0, 18)).besidePeer(), "hardware check_link nvlink_down", "18 of its 18"},
			{"one, on an idle GPU", always(rest).and(always(links(17, 1)).during(8*second, time.Hour).at), "hardware check_link nvlink_down", "1 of its 18"},
			{"no bridge fitted", always(links(0, 18)).of("NVIDIA H100 PCIe").besidePeer(), "healthy none nvlink_down?", "no bridge"},
			{"under MIG", with(gpu.MIGEnabled, 1).and(links(0, 18)).besidePeer(), fine, ""},
			{"those to a GPU that goes under MIG", always(links(12, 6)).during(8*second, time.Hour).beside(with(gpu.MIGEnabled, 1).and(links(0, 18)).during(8*second, time.Hour).at), fine, "^$"},
			{"long before another goes under MIG", always(links(12, 6)).beside(nil, with(gpu.MIGEnabled, 1).during(90*second, time.Hour).at).lasting(2 * minute), "hardware check_link nvlink_down", "6 of its 18"},
			{"a part of a mesh", always(links(4, 2)).beside(links(4, 2), links(5, 1), links(5, 1)).of("Tesla V100-SXM2-16GB"), "healthy none nvlink_down?", "normal where"},
			{"all of a node that has a fabric", with(gpu.FabricState, 3).and(links(0, 18)).beside(links(0, 18)), "hardware check_link nvlink_down", "belongs to an NVLink fabric"},
			{"all of a node that has none", always(links(0, 18)).beside(links(0, 18)), "healthy none nvlink_down?", "normal where"},
		},
		diagnosis.ThermalThrottling: {
			{"throughout", throttled(thermalBit, 500), "thermal check_cooling thermal", "500 of 2000 MHz.*took up to 4.0 times as long"},
			{"a dip that is over", throttled(thermalBit, 500).during(5*second, 8*second), "healthy none thermal?", "to 10:00:08, for 3.0 s"},
			{"dips that keep coming", always(func(m *moment) {
				if m.at%minute < 2*second {
					m.throttle(thermalBit, 500)
				}
			}).lasting(330 * second), "thermal check_cooling thermal", "held 6 times.*cost up to 9.0 s"},
			{"70 ms bursts", bursts(70*ms, thermalBit, 500), "thermal check_cooling thermal", "7.0% of busy time, in 20 episodes of 70 ms.*fell to 500"},
			{"in a log with no maximum", throttled(thermalBit, 500).as(gpu.Identity{MaxSMClockMHz: 500, MaxClockSeen: true}), "thermal check_cooling thermal", "100% of busy"},
			{"without a reference", bursts(70*ms, thermalBit, 500).as(gpu.Identity{}), "thermal check_cooling thermal", "--reference-clock-mhz"},
			{"by the hardware, at idle", always(rest).and(heat(95)).and(func(m *moment) { m.reasons |= hwThermalBits }), "thermal check_cooling thermal", "own slowdown held for 20.0 s"},
			{"much that only a counter shows", unseen(40 * ms), "thermal check_cooling thermal", "counter showed.*depth is unknown"},
			{"little that only a counter shows", unseen(10 * ms), fine, "too little to be a fault.*depth is unknown"},
			{"20 ms bursts", bursts(20*ms, thermalBit, 500), fine, "too little to be a fault"},
			{"a GeForce's stray bits", throttled(0, 1780).and(bursts(300*ms, thermalBit, 1780).at).of(geForce), fine, "too little to be a fault"},
			{"a glimpse of one", throttled(thermalBit, 1780).of(geForce).lasting(50 * ms), fine, "too little to be a fault"},
			{"a laptop's stray bits", throttled(0, 1380).and(bursts(300*ms, thermalBit, 1380).at).of(laptop), fine, "too little to be a fault"},
		},
		diagnosis.MemoryThermal: {
			{"hot memory", throttled(thermalBit, 900).and(hotMemory), "thermal check_cooling memory_thermal", "memory at up to 96 °C"},
			{"hot memory that has cooled since", throttled(thermalBit, 900).and(hotMemory).during(0, 12*second).lasting(minute), "thermal check_cooling memory_thermal", "96 °C"},
			{"the chip is hot too", throttled(thermalBit, 900).and(hotMemory).and(heat(88)), "thermal check_cooling thermal", "88 °C"},
			{"warm memory that costs nothing", always(hotMemory), fine, "^$"},
		},
		diagnosis.ThermalFlagWhenCool: {
			{"at 40 °C", throttled(thermalBit, 200).and(heat(40)), "thermal check_firmware thermal_flag_when_cool", "only 40 °C"},
			{"though it was warm before", throttled(thermalBit, 200).and(heat(40)).during(10*second, time.Hour), "thermal check_firmware thermal_flag_when_cool", "only 40 °C"},
			{"a flag that costs nothing", bursts(20*ms, thermalBit, 2000).and(heat(51)), fine, "too little to be a fault"},
		},
		diagnosis.ClockHeld: {
			{"idle, with no utilisation and a clear idle bit", throttled(0, 195).and(draws(70)).and(underMIG), resting, "no load"},
			{"idle, after MIG was switched on", throttled(0, 195).and(draws(70)).and(underMIG).during(5*second, time.Hour), fine, ""},
			{"locked, with no utilisation", throttled(0, 900).and(draws(300)).and(underMIG), "slow_clock check_settings clock_held", "900 of 2000"},
			{"factory application clocks", throttled(settingBit, 1100).and(applicationClocks(1100, 1100)), fine, "that it was made with"},
			{"lowered application clocks", throttled(settingBit, 1100).and(applicationClocks(1100, 2000)), "slow_clock check_settings clock_held", "setting"},
			{"a lock under the factory clocks", throttled(settingBit, 600).and(applicationClocks(1100, 1100)), "slow_clock check_settings clock_held", "setting"},
			{"locked", throttled(settingBit, 1000).and(with(gpu.PerformanceState, 2).at), "slow_clock check_settings clock_held", "clock setting.*P2"},
			{"locked at three quarters", throttled(settingBit, 1520), "slow_clock check_settings clock_held", "clock setting.*1520 of 2000"},
			{"a little low for a time", throttled(0, 1840).during(minute, 3*minute).lasting(10 * minute), "healthy none clock_held?", "no stated cause.*for 2.0 min"},
			{"a GeForce under its usual clock", throttled(0, 1780).and(throttled(0, 1600).during(minute, 4*minute).at).of(geForce).lasting(5 * minute), "healthy none clock_held?", "for 3.0 min"},
			{"stuck with the idle bit", throttled(idleBit, 210).and(works(99)), "slow_clock check_settings clock_held", "210 of 2000"},
			{"capped far under its like", throttled(capBit, 800).and(draws(695)).besidePeer(), "slow_clock check_power clock_held power_capped?", "far under GPU 1"},
			{"capped as far, alone", throttled(capBit, 800).and(draws(695)), capped, ""},
			{"a matrix product beside lighter work", throttled(capBit, 1150).and(draws(695)).besidePeer(), capped, ""},
			{"for no reason", throttled(0x400, 500), "slow_clock check_settings clock_held", "gives no reason"},
			{"on a laptop", throttled(0, 400).of(laptop), "slow_clock check_settings clock_held", "400 of 2000"},
			{"while utilisation fails", throttled(settingBit, 700).and(always(fails(gpu.Utilization)).during(4*second, time.Hour).at), "slow_clock check_settings clock_held unreadable", "2.9 times"},
			{"while the clock fails", throttled(settingBit, 1400).and(always(fails(gpu.SMClock)).during(14*second, time.Hour).at), "slow_clock check_settings clock_held unreadable", "1400 of 2000"},
			{"a laptop at its boost", throttled(0, 1300).of(laptop), fine, "^$"},
			{"a light load", throttled(0, 500).and(works(20)), "starved none starved?", "4.0 s of the 20.0 s"},
			{"a desktop at 2%", throttled(0, 210).and(works(2)), resting, "no load"},
			{"a desktop, then real work", throttled(0, 210).and(works(6)).during(0, 7*second), fine, "^$"},
			{"a desktop, then a capped job", throttled(0, 210).and(works(6)).and(throttled(capBit, 1300).and(works(100)).during(7*second, time.Hour).at), capped, ""},
			{"a desktop, then a locked job", throttled(0, 210).and(works(6)).and(throttled(0, 900).and(works(100)).during(11*second, time.Hour).at), "slow_clock check_settings clock_held", ""},
			{"no reasons", throttled(0, 500).and(lacks(gpu.Reasons)), "unknown none", "not recorded.*600 W.*73 °C"},
			{"only some reasons", throttled(0, 500).as(gpu.Identity{MaxSMClockMHz: 2000, PartialReasons: true}), "unknown none", "not recorded"},
		},
		diagnosis.PowerLimitLowered: {
			{"by the BMC", throttled(capBit, 1400).and(limit(450)).and(draws(447)).and(with(gpu.PowerRequestedLimit, 700).at), "slow_clock check_firmware power_limit_lowered power_capped?", "already asks for 700 W"},
			{"to half", throttled(capBit, 1400).and(limit(350)).and(draws(350)), "slow_clock check_settings power_limit_lowered power_capped?", "350 of 700 W.*-pl 700"},
			{"and restored", throttled(capBit, 900).and(limit(200)).and(draws(200)).during(0, 12*second).lasting(minute), "slow_clock check_settings power_limit_lowered power_capped?", "was lowered to 200 of 700 W"},
			{"by 3%", throttled(capBit, 1400).and(limit(680)).and(draws(680)), capped, "680 W power limit"},
			{"with a counter that is slower than its bit", throttled(capBit, 600).and(limit(200)).and(draws(200)).and(func(m *moment) {
				m.counters.Set(aggregate.ReasonSWPowerCap, m.at/(100*ms)*7*ms)
			}), "slow_clock check_settings power_limit_lowered power_capped?", "100% of busy time"},
			{"but not reached", always(limit(650)), "healthy none power_limit_lowered?", "cost little here"},
			{"only after the capped job", throttled(capBit, 1400).and(draws(700)).during(0, 10*second).and(always(limit(650)).during(12*second, time.Hour).at).lasting(30 * second),
				"power_limited none power_capped? power_limit_lowered?", "700 W power limit"},
		},
		diagnosis.CappedBelowLimit: {
			{"at half", throttled(capBit, 1000).and(draws(340)), "slow_clock check_firmware capped_below_limit", "only 340 of 700 W"},
			{"for half of the run", throttled(capBit, 1300).and(draws(250)).during(10*second, time.Hour), "slow_clock check_firmware capped_below_limit", "averaged 1300"},
			{"at three quarters", throttled(capBit, 1400).and(draws(520)), "slow_clock check_firmware capped_below_limit", "only 520 of 700 W"},
			{"at a small cost", throttled(capBit, 1800).and(draws(400)), fine, "at most 400 W.*1800 of 2000"},
			{"30 ms bursts, through which the bit stays", throttled(capBit, 1900).and(draws(200)).and(works(12)), "starved none starved?", "power read at most 200 W"},
			{"bursts between small kernels", throttled(capBit, 1500).and(draws(250)).and(func(m *moment) {
				if m.inBurst(100 * ms) {
					m.watts = 900
				}
			}), capped, ""},
			{"at no cost", throttled(capBit, 1950).and(draws(300)), fine, "power read at most 300 W"},
			{"a limit that was lowered between two reads", throttled(capBit, 900).and(draws(200)).and(limit(200)).during(15100*ms, 20*second), capped, ""},
		},
		diagnosis.MemoryClockLow: {
			{"stuck", with(gpu.MemoryClock, 405e6), "slow_clock check_settings memory_clock_low", "405 of 2600 MHz"},
			{"stuck for a while", with(gpu.MemoryClock, 810e6).during(0, 9*second), "slow_clock check_settings memory_clock_low", "810 of 2600 MHz for 10.0 s"},
			{"a GeForce under CUDA", with(gpu.MemoryClock, 2340e6).of(geForce), fine, "^$"},
			{"at idle", with(gpu.MemoryClock, 405e6).and(rest), resting, ""},
			{"one reading as the load starts", with(gpu.MemoryClock, 405e6).during(0, second), fine, "^$"},
		},
		diagnosis.Stalled: {
			{"after work", spinning(nil).during(10*second, time.Hour).lasting(2 * minute), "starved none stalled?", "flat 130 W.* from 10:00:10 to the end, for 110.0 s"},
			{"with a memory reading", spinning(func(m *moment) { m.set(gpu.MemoryUtilization, 0) }).lasting(70 * second), "starved none stalled?", "hangs"},
			{"for all of a short run", spinning(nil), "starved none stalled?", "for 20.0 s"},
			{"products that draw as little", spinning(func(m *moment) { m.set(gpu.MemoryUtilization, 0) }).and(func(m *moment) { m.smActivity = 95 }).lasting(90 * second), fine, "^$"},
			{"for under a minute", spinning(nil).during(30*second, 80*second).lasting(2 * minute), fine, "^$"},
			{"a small job that uses memory", spinning(func(m *moment) { m.set(gpu.MemoryUtilization, 0.1) }).lasting(2 * minute), fewSMs, ""},
			{"an upload", spinning(counts(gpu.PCIeBytes, "receive", 0, 50e9).at).lasting(2 * minute), fewSMs, ""},
			{"power that varies", spinning(func(m *moment) { m.watts += float64(m.at / second % 2 * 60) }).lasting(2 * minute), fewSMs, ""},
		},
		diagnosis.Starving: {
			{"idle for half of each second", always(func(m *moment) {
				if m.inBurst(500 * ms) {
					m.rest()
				}
			}), "starved none starved?", "10.0 s of the 19.5 s"},
			{"one second of work in 25", always(func(m *moment) {
				if m.at%(25*second) >= second {
					m.rest()
				}
			}).lasting(3 * minute), "starved none starved?", "8.0 s of the 2.6 min"},
			{"a job that has ended", always(rest).during(8*second, time.Hour), fine, "^$"},
			{"a probe now and then", always(func(m *moment) {
				if m.at%(8*second) >= 100*ms {
					m.rest()
				}
			}), resting, "no load"},
		},
		diagnosis.PowerCapped: {
			{"a matrix product", throttled(capBit, 1330).and(draws(695)), capped, "700 W power limit for 100%.*normal"},
			{"for a small part of a long run", throttled(capBit, 1330).and(draws(695)).during(minute, 90*second).lasting(10 * minute), fine, "for 5.0% of busy time.*1330"},
			{"now and then", bursts(60*ms, capBit, 1900), fine, "^$"},
		},
		diagnosis.SlowerThanPeers: {
			{"capped deeper than its like", cappedAt(1150).beside(cappedAt(1750).at, cappedAt(1700).at), capped + " slower_than_peers?", `longer\. Its clock averaged 1150 MHz, against 1700 MHz`},
			{"beside a rank that spins while it waits", cappedAt(1150).beside(cappedAt(1750).and(bursts(350*ms, 0, 2000).at).and(func(m *moment) {
				if m.inBurst(350 * ms) {
					m.watts = 150
				}
			}).at), capped + " slower_than_peers?", "against 18.. MHz"},
			{"a little capped, beside one that is not", cappedAt(1840).besidePeer(), capped, `longer\.$`},
			{"within the usual spread", cappedAt(1620).beside(cappedAt(1750).at), capped, "normal"},
			{"like most, beside one that is faster", cappedAt(1400).beside(cappedAt(1400).at, cappedAt(1750).at), capped, "normal"},
			{"beside a peer that waits", cappedAt(1400).beside(cappedAt(1750).and(works(70)).at), capped, `longer\.$`},
			{"slower for heat", throttled(thermalBit, 1150).besidePeer(), "thermal check_cooling thermal", ""},
		},
		diagnosis.HotAtIdle: {
			{"a stopped fan", always(rest).and(heat(80)), "idle none hot_at_idle?", "80 °C"},
			{"cooling down after a job", always(rest).and(func(m *moment) { m.celsius = 84 - m.at.Seconds() }), resting, ""},
		},
		diagnosis.FewSMsActive: {
			{"a fifth", always(func(m *moment) { m.smActivity = 20 }), "healthy none few_sms_active?", "only 20%"},
			{"under half", always(func(m *moment) { m.smActivity = 45 }), fine, "^$"},
		},
		diagnosis.MemoryInUse: {
			{"left after a job", with(gpu.MemoryUsed, 2<<30).and(always(rest).during(12*second, time.Hour).at).lasting(11 * minute), "starved none starved? memory_in_use?", "2048 MiB"},
			{"by a job that saves a checkpoint", with(gpu.MemoryUsed, 2<<30).and(always(rest).during(5*minute, time.Hour).at).lasting(8 * minute), fine, "^$"},
			{"a vGPU's reserve", with(gpu.MemoryUsed, 336<<20).and(with(gpu.MemoryTotal, 2<<30).at).and(rest).of("GRID T4-2Q"), resting, ""},
			{"more than a vGPU's reserve", with(gpu.MemoryUsed, 1<<30).and(with(gpu.MemoryTotal, 2<<30).at).and(rest).of("GRID T4-2Q"), "idle none memory_in_use?", ""},
			{"by a running job", with(gpu.MemoryUsed, 70<<30), fine, "^$"},
			{"last read before the job ended", with(gpu.MemoryUsed, 70<<30).and(always(rest).during(15500*ms, time.Hour).at).lasting(19900 * ms), fine, "^$"},
		},
		diagnosis.SamplingSlowed: {
			{"slow calls", always(func(m *moment) { m.interval = 200 * ms }).during(5*second, time.Hour), "healthy none sampling_slowed?", "every 10 ms to every 200 ms"},
			{"a long interval by choice", always(func(m *moment) { m.interval = second }), fine, "^$"},
		},
		diagnosis.Unreadable: {
			{"the clock and the reasons", always(fails(gpu.SMClock, gpu.Reasons)).during(10*second, time.Hour), "unknown check_driver unreadable", "^The SM clock and throttle reasons could not be read for 10.0 s of 20.0 s"},
			{"the clock, from the start", always(fails(gpu.SMClock)), "unknown check_driver unreadable", "^The SM clock"},
			{"for a while", always(fails(gpu.Reasons)).during(5*second, 8*second), "unknown check_driver unreadable", "for 3.0 s of 20.0 s. "},
			{"nonsense with a success code", always(heat(82505)).during(5*second, time.Hour), "unknown check_driver unreadable", "^The temperature"},
			{"a reading that is withdrawn", always(lacks(gpu.Reasons)).during(5*second, time.Hour), "unknown check_driver unreadable", "^The throttle reasons"},
			{"ECC, on an idle GPU", always(rest).and(fails(gpu.ECCErrors)), "unknown check_driver unreadable", "^The ECC errors"},
			{"collectors that never return", always(func(m *moment) { m.hung = true }).lasting(2 * second), "unknown check_driver unreadable", "ECC errors"},
			{"collectors that go stale", always(func(m *moment) { m.hung = m.at > second }), "unknown check_driver unreadable", "ECC errors"},
			{"beside a notice", throttled(capBit, 1500).and(fails(gpu.Xids)), "unknown check_driver unreadable power_capped?", "^The Xid errors"},
			{"no reading for long", always(func(m *moment) { m.paused = m.at > 3*second }).lasting(minute), "unknown check_driver unreadable", "57.0 s old"},
			{"one failed read", always(fails(gpu.SMClock, gpu.PowerLimit, gpu.ECCErrors)).during(5*second, 5010*ms), fine, "^$"},
			{"MIG takes utilisation away", always(lacks(gpu.Utilization)).during(5*second, time.Hour), fine, ""},
			{"a vGPU guest", always(lacks(gpu.Reasons, gpu.Power, gpu.Temperature, gpu.PowerLimit, gpu.ECCErrors)), "unknown none", "Not measured"},
		},
	}
}
