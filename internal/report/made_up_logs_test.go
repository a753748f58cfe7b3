package report

import (
	"fmt"
	"os"
	"path/filepath"
	"strings"
	"testing"
	"time"
)

// logRow is what a GPU of a made-up log does. The zero value leaves the row out.
type logRow struct {
	mhz, reasons, watts, limit, celsius, utilization, memoryActivity, usedMiB, memoryMHz int
}

func workingRow() logRow {
	return logRow{mhz: 1980, watts: 600, limit: 700, celsius: 65, utilization: 100, usedMiB: 20000, memoryMHz: 2619}
}

func hotRow() logRow {
	row := workingRow()
	row.mhz = 990
	row.reasons = 0x20
	row.celsius = 87
	return row
}

func brakedRow() logRow {
	row := workingRow()
	row.mhz = 495
	row.reasons = 0x88
	return row
}

func cappedRow(limit, mhz int) logRow {
	row := workingRow()
	row.mhz = mhz
	row.reasons = 0x4
	row.watts = limit
	row.limit = limit
	return row
}

func restingRow(usedMiB int) logRow {
	return logRow{mhz: 1980, watts: 100, limit: 700, celsius: 40, usedMiB: usedMiB, memoryMHz: 2619}
}

const (
	h100Model   = "NVIDIA H100 80GB HBM3"
	laptopModel = "NVIDIA GeForce RTX 4070 Laptop GPU"
)

// reportOfHour plays a log that has a row every 10 s from 09:00 to 10:00.
func reportOfHour(t *testing.T, model string, gpus int, rowOf func(index, minute int) logRow) *Report {
	t.Helper()
	var log strings.Builder
	log.WriteString("timestamp, index, name, clocks.sm, clocks.max.sm, clocks_throttle_reasons.active, power.draw, enforced.power.limit, " +
		"power.default_limit, temperature.gpu, utilization.gpu, utilization.memory, memory.used, clocks.mem, clocks.max.mem\n")
	for second := 0; second <= 3600; second += 10 {
		stamp := time.Date(2026, 5, 4, 9, 0, second, 0, time.UTC).Format("2006/01/02 15:04:05.000")
		for index := range gpus {
			if row := rowOf(index, second/60); row != (logRow{}) {
				fmt.Fprintf(&log, "%s, %d, %s, %d, 1980, 0x%016X, %d, %d, 700, %d, %d, %d, %d, %d, 2619\n", stamp, index, model,
					row.mhz, row.reasons, row.watts, row.limit, row.celsius, row.utilization, row.memoryActivity, row.usedMiB, row.memoryMHz)
			}
		}
	}
	return reportOfText(t, log.String())
}

func reportOfText(t *testing.T, log string) *Report {
	t.Helper()
	path := filepath.Join(t.TempDir(), "log.txt")
	if err := os.WriteFile(path, []byte(log), 0o600); err != nil {
		t.Fatal(err)
	}
	return reportOfLog(t, path)
}

func wantInText(t *testing.T, r *Report, parts ...string) {
	t.Helper()
	text := textOf(t, r, 1000)
	for _, part := range parts {
		if !strings.Contains(text, part) {
			t.Errorf("want %q in\n%s", part, text)
		}
	}
}

func TestTheFirstLineNamesEachFaultThatSlowedTheWork(t *testing.T) {
	r := reportOfHour(t, h100Model, 1, func(_, minute int) logRow {
		switch minute / 10 {
		case 1, 2:
			return hotRow()
		case 3:
			return brakedRow()
		default:
			return workingRow()
		}
	})
	wantInText(t, r, "Problem: GPU 0 is slowed by the power brake. Its work took 41% longer (causes: power brake and thermal throttling).\n")
}

func TestAProblemDoesNotHideAHang(t *testing.T) {
	r := reportOfHour(t, h100Model, 1, func(_, minute int) logRow {
		row := workingRow()
		row.memoryActivity = 30
		switch {
		case minute >= 30:
			row.watts = 128
			row.memoryActivity = 0
		case minute >= 20:
			row = hotRow()
		}
		return row
	})
	wantInText(t, r, "Problem: GPU 0 is slowed by heat.", "\nAlso, the job seems to hang: 48% of the time stalled.\n")
}

func TestASynchronousJobWaitsForWhicheverGPUIsSlowest(t *testing.T) {
	r := reportOfHour(t, h100Model, 4, func(index, minute int) logRow {
		switch {
		case index == 0 && minute >= 10 && minute < 30:
			return hotRow()
		case index == 3 && minute >= 20 && minute < 40:
			return brakedRow()
		default:
			return workingRow()
		}
	})
	// Each of four GPUs loses half of 10 minutes, and then three quarters of 20 minutes.
	const want = 4 * (300 + 900)
	if got := r.summary().synchronousLost; got < 0.99*want || got > 1.01*want {
		t.Errorf("lost %.0f s, want %d s", got, want)
	}
}

func TestAGPUThatJoinsLateHasANote(t *testing.T) {
	r := reportOfHour(t, h100Model, 2, func(index, minute int) logRow {
		if index == 1 && minute < 30 {
			return logRow{}
		}
		return workingRow()
	})
	wantInText(t, r, "Note: GPU 1: Its readings begin only at 2026-05-04 09:30:00, so its figures leave out the first 30 min.")
}

func TestIncidentsWithoutAPauseAreOneTime(t *testing.T) {
	// While heat holds the clock, the lowered limit is not reached.
	r := reportOfHour(t, h100Model, 1, func(_, minute int) logRow {
		row := cappedRow(400, 1400)
		if minute >= 20 && minute < 40 {
			row = hotRow()
			row.watts = 350
			row.limit = 400
		}
		return row
	})
	wantInText(t, r, "power_limit_lowered\n  When  from 09:00 to the end, for 1 h\n")
}

func TestAnOutageThatGoesOnHasItsCost(t *testing.T) {
	r := reportOfHour(t, h100Model, 2, func(index, minute int) logRow {
		if index == 1 && minute >= 30 {
			return logRow{}
		}
		return workingRow()
	})
	wantInText(t, r, "Cost  30 min of the GPU's time")
}

func TestWaitingLastsNoLongerThanTheJobs(t *testing.T) {
	r := reportOfHour(t, h100Model, 1, func(_, minute int) logRow {
		if minute%2 == 1 {
			return restingRow(0)
		}
		row := workingRow()
		row.utilization = 30
		return row
	})
	wantInText(t, r, ", on and off\n  Seen  Kernels ran for 9.0 min of the 30 min in which it had a job.")
}

func TestALaptopGetsAdviceThatWorksOnALaptop(t *testing.T) {
	r := reportOfHour(t, laptopModel, 1, func(_, minute int) logRow {
		if minute < 30 {
			return workingRow()
		}
		onBattery := cappedRow(260, 700)
		onBattery.memoryMHz = 810
		return onBattery
	})
	wantInText(t, r, "power_limit_lowered", "memory_clock_low")
	if text := textOf(t, r, 1000); strings.Count(text, "charger") != 2 || strings.Contains(text, "nvidia-smi -") {
		t.Error(text)
	}
}

func TestAPowerLimitThatMovesIsToldAsARange(t *testing.T) {
	r := reportOfHour(t, laptopModel, 1, func(_, minute int) logRow { return cappedRow(700+100*(minute%2), 1700) })
	wantInText(t, r, "At its 700-800 W power limit for 100% of busy time.")
}

func TestAFaultWithoutAClockIsNotWorkingTime(t *testing.T) {
	log := "clocks_throttle_reasons.active, temperature.gpu\n" +
		strings.Repeat("0x0000000000000000, 70\n", 100) + strings.Repeat("0x0000000000000020, 87\n", 100)
	wantInText(t, reportOfText(t, log), "thermal  ██████████??????????  50%")
}

func TestAGPUOfTheKernelLogMayHaveAnsweredBefore(t *testing.T) {
	r := reportOfText(t, "[100.000000] NVRM: Xid (PCI:0000:5f:00): 79, pid=1, GPU has fallen off the bus.\n")
	wantInText(t, r, "There are no readings from it: the kernel log says that it has fallen off the bus.")
}

func TestAFlagThatTheDriverClearedIsAnEarlierProblem(t *testing.T) {
	const row = "0x0000000000000000, 100, "
	log := "clocks_throttle_reasons.active, utilization.gpu, ecc.errors.uncorrected.volatile.total\n" +
		strings.Repeat(row+"3\n", 100) + strings.Repeat(row+"0\n", 100)
	wantInText(t, reportOfText(t, log), "No problem found.", "Earlier problems, which are over: uncorrectable ECC error on GPU 0.")
}

func TestAGPUThatAwaitsAResetIsSilentSinceItsOutageBegan(t *testing.T) {
	log := "clocks.sm, utilization.gpu\n" + strings.Repeat("1980, 100\n", 60) + strings.Repeat("[GPU requires reset], 100\n", 121)
	wantInText(t, reportOfText(t, log), "It last answered 60.0 s into the log, and has been silent for 2.0 min")
}

func TestASilenceOfUnknownLengthHasNoFigures(t *testing.T) {
	log := "timestamp, index, clocks.sm\n"
	for second := range 10 {
		log += fmt.Sprintf("2026/05/04 09:00:0%d.000, 0, 1980\n2026/05/04 09:00:0%[1]d.002, 1, 1980\n", second)
	}
	log += "NVIDIA-SMI has failed because it couldn't communicate with the NVIDIA driver.\n"
	if text := textOf(t, reportOfText(t, log), 1000); !strings.Contains(text, "GPUs 0, 1: no_answer") || strings.Contains(text, "silent for") {
		t.Error(text)
	}
}

func TestAClockSettingUnderLightLoadHasANote(t *testing.T) {
	r := reportOfHour(t, h100Model, 1, func(_, _ int) logRow {
		row := workingRow()
		row.mhz = 705
		row.reasons = 0x2
		row.utilization = 30
		return row
	})
	wantInText(t, r, "Note: A clock setting was on for 100% of busy time. Meanwhile, the clock averaged 705 of 1980 MHz.")
}

func TestAJobThatMayHangFromTheFirstRowIsInTheFirstLine(t *testing.T) {
	for name, job := range map[string]struct {
		watts, memoryActivity int
		wantsNote             bool
	}{
		"hung":          {128, 0, true},
		"small kernels": {128, 10, false},
		"no memory":     {600, 0, false},
	} {
		r := reportOfHour(t, h100Model, 1, func(_, _ int) logRow {
			row := workingRow()
			row.watts = job.watts
			row.memoryActivity = job.memoryActivity
			return row
		})
		if text := textOf(t, r, 1000); strings.Contains(text, "A job that hangs looks like this") != job.wantsNote {
			t.Errorf("%s:\n%s", name, text)
		}
		if line := r.headline(); strings.HasPrefix(line, "No fault found, but the job may hang: ") != job.wantsNote {
			t.Errorf("%s: %s", name, line)
		}
	}
}

func TestASwitchAloneIsNotCalledAGPU(t *testing.T) {
	r := reportOfText(t, "nvidia-nvswitch1: SXid (PCI:0000:06:00.0): 12028, Non-fatal, x\nnvidia-nvswitch0: SXid (PCI:0000:05:00.0): 10006, x\n")
	wantInText(t, r, "Problem: NVSwitch 0000:05:00.0 failed.\n", "\nNVSwitch 0000:05:00.0: switch_error\n", "Drain the node")
	if text := textOf(t, r, 1000) + r.Brief(); strings.Contains(text, "GPU 0") {
		t.Error(text)
	}
}

func TestACardForGamesGetsAdviceForGames(t *testing.T) {
	for model, mayPlay := range map[string]bool{"NVIDIA GeForce RTX 4090": true, laptopModel: true, h100Model: false} {
		r := reportOfHour(t, model, 1, func(_, _ int) logRow {
			row := workingRow()
			row.utilization = 45
			return row
		})
		wantInText(t, r, "GPU 0: starved")
		if text := textOf(t, r, 1000); strings.Contains(text, "In a game with a frame cap") != mayPlay {
			t.Errorf("%s:\n%s", model, text)
		}
	}
}
