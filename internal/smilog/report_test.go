package smilog_test

import (
	"errors"
	"fmt"
	"reflect"
	"strings"
	"testing"
	"time"

	"golang.org/x/text/encoding/unicode"

	"github.com/gpupulse/gpupulse_exporter/aggregate"
	"github.com/gpupulse/gpupulse_exporter/internal/gpu"
	"github.com/gpupulse/gpupulse_exporter/internal/store"
)

// h100Report is nvidia-smi -q of a physical H100 under load.
func h100Report(t testing.TB) string {
	return readFile(t, "../../e2e/testdata/h100_580/nvidia-smi-q.txt")
}

func TestTheReportOfAnH100(t *testing.T) {
	node, _ := mustPlay(t, h100Report(t))
	s := node.GPUs[0]
	identity := gpu.Identity{
		UUID: "GPU-00000000-0000-4000-8000-000000000100", Model: "NVIDIA H100 80GB HBM3", Serial: "0000000000100", PCIBusID: "00000000:00:06.0",
		DriverVersion: "580.178.04", PowerSource: gpu.PowerInstant, MaxSMClockMHz: 1980,
	}
	if s.Identity != identity || node.Origin != time.Date(2026, 12, 26, 10, 28, 20, 0, time.Local) || s.Run.Totals.BusyByCause[aggregate.PowerCap] != time.Second {
		t.Errorf("%+v from %s: %+v", s.Identity, node.Origin, s.Run.Totals)
	}
	for signal, want := range map[aggregate.Signal]float64{aggregate.SMClock: 1335, aggregate.Power: 699.5, aggregate.Temperature: 68, aggregate.Utilization: 100} {
		if got := s.Signals[signal].Value; got != want {
			t.Errorf("%s is %v, want %v", signal, got, want)
		}
	}
	for stat, want := range map[gpu.Reading]float64{
		gpu.PowerLimit: 700, gpu.PowerDefaultLimit: 700, gpu.MemoryClock: 2619e6, gpu.MemoryMaxClock: 2619e6, gpu.MemoryTemperature: 65, gpu.ThermalMargin: 17,
		gpu.MemoryUsed: 5463 << 20, gpu.PCIeWidth: 16, gpu.PCIeMaxWidth: 16, gpu.PCIeGeneration: 5, gpu.PCIeMaxGeneration: 5, gpu.PCIeReplays: 6,
		gpu.RecoveryAction: 0, gpu.RowRemapPending: 0, gpu.RowRemapFailed: 0, gpu.MIGEnabled: 0,
	} {
		if got, known := s.Value(stat); !known || got != want {
			t.Errorf("stat %d is %v (known: %t), want %v", stat, got, known, want)
		}
	}
}

func TestFaultsInAReport(t *testing.T) {
	with := func(name, value string) store.GPUSnapshot {
		before, rest, _ := strings.Cut(h100Report(t), " "+name+"  ")
		_, after, _ := strings.Cut(rest, "\n")
		node, _ := mustPlay(t, before+" "+name+" : "+value+"\n"+after)
		return node.GPUs[0]
	}
	if s := with("SRAM Uncorrectable Parity", "3"); s.Values[gpu.Key{Reading: gpu.ECCErrors, Label: gpu.Uncorrectable}] != 3 {
		t.Errorf("an ECC error: %v", s.Values)
	}
	if s := with("GPU Recovery Action", "Reboot"); s.Values[gpu.Key{Reading: gpu.RecoveryAction}] != 2 {
		t.Errorf("a recovery action: %v", s.Values)
	}
	for name, want := range map[string]float64{"Channel Repair Pending": 1, "TPC Repair Pending": 1, "SRAM Threshold Exceeded": 0} {
		if pending, known := new(with(name, "Yes")).Value(gpu.RepairPending); !known || pending != want {
			t.Errorf("%s: a pending repair is %v, and known: %t", name, pending, known)
		}
	}
	if s := with("   SM", "Timeout"); s.Signals[aggregate.SMClock].Errors != 1 || s.Fault != nil {
		t.Errorf("a failed clock: %+v, %v", s.Signals[aggregate.SMClock], s.Fault)
	}
	if s := with("GPU Current Temp", "GPU requires reset"); !errors.Is(s.Fault, gpu.ErrLost) {
		t.Errorf("a GPU that needs a reset: %v", s.Fault)
	}
	if node, _ := mustPlay(t, testCase(t, "smi_q_power_brake.txt")); node.GPUs[0].Run.Totals.Throttled[aggregate.PowerBrake] != time.Second {
		t.Errorf("a power brake: %+v", node.GPUs[0].Run.Totals)
	}
}

func TestAnXMLReport(t *testing.T) {
	node, _ := mustPlay(t, readFile(t, "testdata/report.xml"))
	s := node.GPUs[0]
	got := fmt.Sprintln(s.UUID, s.DriverVersion, s.PartialReasons, s.Run.Totals.ClockLost[aggregate.Thermal], s.Run.Extremes.Power.Max,
		s.Values[gpu.Key{Reading: gpu.PowerLimit}], s.Values[gpu.Key{Reading: gpu.ECCErrors, Label: gpu.Uncorrectable}],
		node.GPUs[1].Index, node.GPUs[1].Signals[aggregate.SMClock].Errors)
	if want := "GPU-a 440.33.01 false 0.5 180.5 250 2 1 1\n"; got != want {
		t.Errorf("got %swant %s", got, want)
	}
}

func TestReportsAsPeopleSaveThem(t *testing.T) {
	for format, c := range map[string]struct{ report, stamp, later, cutAt string }{
		"text": {h100Report(t), "10:28:20", "10:28:22", "35 MHz\n        Memory"},
		"XML":  {readFile(t, "testdata/report.xml"), "10:00:00", "10:00:02", "<max_clocks>"},
	} {
		want, _ := mustPlay(t, c.report)
		utf16, _ := unicode.UTF16(unicode.LittleEndian, unicode.UseBOM).NewEncoder().String(strings.ReplaceAll(c.report, "\n", "\r\n"))
		for name, saved := range map[string]string{
			"UTF-16":              utf16,
			"CR":                  strings.ReplaceAll(c.report, "\n", "\r"),
			"no-break spaces":     strings.ReplaceAll(c.report, " ", "\u00a0"),
			"indented":            strings.ReplaceAll("\n"+c.report, "\n", "\n    "),
			"in a code block":     "It is slow:\n```\n$ nvidia-smi -q\n" + c.report + "```\n",
			"under a plain table": oneTable(t) + c.report,
		} {
			if got, _, err := play(strings.NewReader(saved), ""); err != nil || !reflect.DeepEqual(runs(got), runs(want)) {
				t.Errorf("%s, %s: the result differs; %v", format, name, err)
			}
		}

		second := strings.Replace(c.report, c.stamp, c.later, 1)
		node, notes := mustPlay(t, c.report+second)
		if len(node.GPUs) != len(want.GPUs) || node.GPUs[0].Run.Totals.Observed != 3*time.Second || notes != "" {
			t.Errorf("%s, looped: %d GPUs, %+v, notes %q", format, len(node.GPUs), node.GPUs[0].Run.Totals, notes)
		}
		cut, _, _ := strings.Cut(second, c.cutAt)
		node, notes = mustPlay(t, c.report+cut)
		if clock := node.GPUs[0].Run.Extremes.SMClock; clock.Min != clock.Max || !strings.Contains(notes, "The file is cut off") {
			t.Errorf("%s, interrupted: clock %v, notes %q", format, clock, notes)
		}
	}
}

func TestAReportWithoutIndentationIsRefused(t *testing.T) {
	if _, _, err := play(strings.NewReader(strings.ReplaceAll(h100Report(t), "    ", "")), ""); err == nil || !strings.Contains(err.Error(), "indentation") {
		t.Error(err)
	}
}
