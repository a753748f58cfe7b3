package smilog_test

import (
	"bytes"
	"compress/gzip"
	"errors"
	"fmt"
	"io"
	"reflect"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/gpupulse/gpupulse_exporter/aggregate"
	"github.com/gpupulse/gpupulse_exporter/internal/gpu"
	"github.com/gpupulse/gpupulse_exporter/internal/replay"
	"github.com/gpupulse/gpupulse_exporter/internal/smilog"
	"github.com/gpupulse/gpupulse_exporter/internal/store"
	"github.com/gpupulse/gpupulse_exporter/internal/trace"
)

// everySecond makes a log from what cells gives for each second: a row, or several.
func everySecond(columns string, seconds int, cells func(second int) []string) string {
	log := "timestamp, " + columns + "\n"
	for second := range seconds {
		for _, row := range cells(second) {
			if !strings.HasPrefix(row, "Unable") {
				row = fmt.Sprintf("2026/01/05 10:%02d:%02d.000, %s", second/60, second%60, row)
			}
			log += row + "\n"
		}
	}
	return log
}

func TestASingleRowCountsForOneInterval(t *testing.T) {
	node, notes := mustPlay(t, testCase(t, "snapshot_thermal.csv"))
	if s := node.GPUs[0]; !s.Up || s.Run.Totals.BusyByCause[aggregate.Thermal] != time.Second || !strings.Contains(notes, "single snapshot") {
		t.Errorf("up %t, %+v, notes %q", s.Up, s.Run.Totals, notes)
	}
}

func TestCountsOfErrorsAsPeopleSaveThem(t *testing.T) {
	const header = "index;clocks.sm;ecc.errors.uncorrected.volatile.total\n"
	for name, c := range map[string]struct {
		rows string
		want []float64
	}{
		"with thousands marks":      {"0;1980;1,234\n1;1980;1.234\n2;1980;12 345\n3;1980;1.234.567\n4;1980;2.0\n", []float64{1234, 1234, 12345, 1234567, 2}},
		"without a last line break": {"0;1980;12\n1;1980;3", []float64{12, 3}},
		"under a GPU without ECC":   {"0;1980;[N/A]\n1;1980;3", []float64{0, 3}},
		"cut off":                   {"0;1980;1234\n0;1980;12", []float64{1234}},
	} {
		node, _ := mustPlay(t, header+c.rows)
		var got []float64
		for _, state := range node.GPUs {
			got = append(got, state.Values[gpu.Key{Reading: gpu.ECCErrors, Label: gpu.Uncorrectable}])
		}
		if !slices.Equal(got, c.want) {
			t.Errorf("%s: got %v, want %v", name, got, c.want)
		}
	}
}

func TestMemoryWithAThousandsMark(t *testing.T) {
	for _, cell := range []string{"61440", "61440.000", "61,440", "61.440 MiB", "61\u202f440"} {
		node, _ := mustPlay(t, "clocks.sm;memory.used\n1980;"+cell+"\n")
		if got, _ := node.GPUs[0].Value(gpu.MemoryUsed); got != 60<<30 {
			t.Errorf("%q gives %v bytes", cell, got)
		}
	}
}

func TestAFailedCellIsAFailedRead(t *testing.T) {
	const reasons = "clocks_event_reasons.sw_power_cap, clocks_event_reasons.sw_thermal_slowdown"
	for name, c := range map[string]struct {
		log    string
		signal aggregate.Signal
		errors uint64
	}{
		"the clock":          {testCase(t, "clock_fails.csv"), aggregate.SMClock, 20},
		"the mask":           {testCase(t, "clock_fails.csv"), aggregate.Reasons, 20},
		"utilisation":        {testCase(t, "utilization_fails.csv"), aggregate.Utilization, 20},
		"one of the reasons": {reasons + "\nNot Active, Not Active\nNot Active, [Unknown Error]\n", aggregate.Reasons, 1},
		"an unheard-of one":  {"power.draw\n100\n[Timeout]\nERR!\n", aggregate.Power, 2},
		"a deprecated one":   {"power.draw, clocks.sm\n[Requested functionality has been deprecated], 1755\n", aggregate.Power, 0},
	} {
		node, _ := mustPlay(t, c.log)
		if s := node.GPUs[0]; s.Signals[c.signal].Errors != c.errors || s.Fault != nil || len(node.outages.Of(&s)) > 0 {
			t.Errorf("%s: %+v, fault %v, outages %v", name, s.Signals[c.signal], s.Fault, node.outages.Of(&s))
		}
	}
}

func TestOutages(t *testing.T) {
	const good, message = "1980, 400, 60", "Unable to determine the device handle for GPU1: 0000:28:00.0: Unknown Error"
	during := func(from, to int, row string) string {
		return everySecond("index, clocks.sm, power.draw, temperature.gpu", 20, func(second int) []string {
			switch {
			case second < from || second >= to:
				return []string{"0, " + good, "1, " + good}
			case row == "":
				return []string{"0, " + good}
			default:
				return []string{"0, " + good, row}
			}
		})
	}
	const unknown = "1, [Unknown Error], [Unknown Error], [Unknown Error]"
	for name, c := range map[string]struct{ log, want string }{
		"lost and back":          {testCase(t, "lost_and_back.csv"), "10s to 50s"},
		"one cell needs a reset": {during(5, 7, "1, [GPU requires reset], 400, 60"), "5s to 7s"},
		"lost from the start":    {during(0, 20, "1, [GPU is lost], [GPU is lost], [GPU is lost]"), "down"},
		"every read fails":       {during(5, 15, unknown), "8s to 15s"},
		"every read goes absent": {during(5, 15, "1, -, -, -"), "8s to 15s"},
		"every read fails once":  {during(5, 6, unknown), ""},
		"its rows are missing":   {during(5, 15, ""), "7s to 15s"},
		"one row is missing":     {during(5, 6, ""), ""},
		"never any value":        {during(0, 20, "1, [N/A], [N/A], [N/A]"), ""},
		"a message for its row":  {during(5, 15, message), "5s to 15s"},
		"only ever the message":  {during(0, 20, message), "down"},
		"a message at the end":   {during(19, 20, message), "down"},
	} {
		node, _ := mustPlay(t, c.log)
		s, got := node.GPUs[1], ""
		for _, outage := range node.outages.Of(&s) {
			got += fmt.Sprintf("%s to %s", outage.Start, outage.End)
		}
		if errors.Is(s.Fault, gpu.ErrLost) {
			got += "down"
		}
		if other := node.GPUs[0]; got != c.want || !other.Up || len(node.outages.Of(&other)) > 0 || node.DriverErr != nil {
			t.Errorf("%s: got %q, want %q; GPU 0 is up: %t; %v", name, got, c.want, other.Up, node.DriverErr)
		}
	}
}

func TestALostGPUThatTheLogDoesNotIdentifyIsAFaultOfTheNode(t *testing.T) {
	for _, lost := range []string{"Unable to determine the device handle for GPU0000:C2:00.0: GPU is lost.  Reboot the system", "[GPU is lost], [GPU is lost]"} {
		node, _ := mustPlay(t, everySecond("uuid, power.draw", 5, func(int) []string { return []string{"GPU-a, 100", lost} }))
		if len(node.GPUs) != 1 || !errors.Is(node.DriverErr, gpu.ErrLost) || !strings.Contains(node.DriverErr.Error(), "line 3") {
			t.Errorf("%s: %d GPUs, %v", lost, len(node.GPUs), node.DriverErr)
		}
	}
}

func TestSlowColumnsReachTheStore(t *testing.T) {
	uncorrectable := gpu.Key{Reading: gpu.ECCErrors, Label: gpu.Uncorrectable}
	const ecc = "ecc.errors.uncorrected.volatile."
	for _, c := range []struct {
		columns, cells string
		key            gpu.Key
		want           float64
	}{
		{"clocks.mem, clocks.max.mem", "405 MHz, 5005 MHz", gpu.Key{Reading: gpu.MemoryClock}, 405e6},
		{"clocks.max.memory [MHz]", "11501 MHz", gpu.Key{Reading: gpu.MemoryMaxClock}, 11501e6},
		{"temperature.memory", "93", gpu.Key{Reading: gpu.MemoryTemperature}, 93},
		{"pcie.link.gen.current, pcie.link.gen.gpucurrent", "[N/A], 2", gpu.Key{Reading: gpu.PCIeGeneration}, 2},
		{"pcie.link.gen.max", "5", gpu.Key{Reading: gpu.PCIeMaxGeneration}, 5},
		{"pcie.link.width.current", "8", gpu.Key{Reading: gpu.PCIeWidth}, 8},
		{"power.limit, enforced.power.limit", "700 W, 200 W", gpu.Key{Reading: gpu.PowerLimit}, 200},
		{"gpu_recovery_action", "Reset", gpu.Key{Reading: gpu.RecoveryAction}, 1},
		{"gpu_recovery_action", "Reboot", gpu.Key{Reading: gpu.RecoveryAction}, 2},
		{"gpu_recovery_action", "Drain and Reset", gpu.Key{Reading: gpu.RecoveryAction}, 4},
		{"reset_status.reset_required, reset_status.drain_and_reset_recommended", "No, Yes", gpu.Key{Reading: gpu.RecoveryAction}, 4},
		{"remapped_rows.pending", "Yes", gpu.Key{Reading: gpu.RowRemapPending}, 1},
		{"remapped_rows.failure", "1", gpu.Key{Reading: gpu.RowRemapFailed}, 1},
		{ecc + "dram, " + ecc + "sram", "2, 1", uncorrectable, 3},
		{ecc + "dram, " + ecc + "total", "2, 2", uncorrectable, 2},
	} {
		node, _ := mustPlay(t, "power.draw, "+c.columns+"\n100, "+c.cells+"\n")
		if got, known := node.GPUs[0].Values[c.key]; !known || got != c.want {
			t.Errorf("%s of %s gives %v, want %v", c.columns, c.cells, node.GPUs[0].Values, c.want)
		}
	}
}

func TestAFailedSlowCellMakesItsGroupIncomplete(t *testing.T) {
	for _, cell := range []string{"[Unknown Error]", "Some New Action"} {
		node, _ := mustPlay(t, "power.draw, remapped_rows.failure, gpu_recovery_action\n100, Yes, "+cell+"\n")
		s := node.GPUs[0]
		if whole, tried := s.Collected[gpu.GroupHealth]; whole || !tried || !reflect.DeepEqual(s.Values, map[gpu.Key]float64{{Reading: gpu.RowRemapFailed}: 1}) {
			t.Errorf("%s: collected %v, stats %v", cell, s.Collected, s.Values)
		}
	}
}

// limitJournal notes each power limit that reaches the store, when it held, and the store's time.
type limitJournal struct {
	store.Journal
	clock  gpu.Clock
	limits *[]string
}

func (j limitJournal) Group(at time.Duration, _ gpu.Group, t gpu.Telemetry, _ error) {
	*j.limits = append(*j.limits, fmt.Sprint(t.Measures[0].Value, " at ", at, " of ", j.clock.Now()))
}

func TestASlowReadingArrivesAtTheTimeItHeldAndTheClockNeverGoesBack(t *testing.T) {
	// The log is sorted by GPU, so GPU 1's rows come after the clock has reached the end.
	log := "timestamp, index, power.draw, power.limit\n"
	for index := range 2 {
		for tenth, limit := range []int{700, 700, 200, 700, 700} {
			log += fmt.Sprintf("2026/01/05 10:00:00.%d00, %d, 100, %d\n", tenth, index, limit)
		}
	}
	var limits []string
	options := store.Options{NewJournal: func(s *store.Store) store.Journal {
		return limitJournal{trace.NewWriter(io.Discard).NewJournal(s), s.Clock(), &limits}
	}}
	if _, err := replay.Play(t.Context(), strings.NewReader(log), store.NewReplay(options, gpu.AllGroups(), 0), smilog.Options{}); err != nil {
		t.Fatal(err)
	}
	want := []string{"700 at 0s of 0s", "200 at 200ms of 200ms", "700 at 300ms of 300ms", "700 at 0s of 400ms", "200 at 200ms of 400ms", "700 at 300ms of 400ms"}
	if !slices.Equal(limits, want) {
		t.Errorf("got %q", limits)
	}
}

func TestStrayTimestamps(t *testing.T) {
	log := everySecond("index, power.draw", 30, func(int) []string { return []string{"0, 100", "1, 200"} })
	want, _ := mustPlay(t, log)
	for _, year := range []string{"2027", "1970"} {
		for _, lines := range [][]int{{2}, {3}, {2, 3}, {20}, {20, 21, 22, 23, 24}, {60}, {61}} {
			rows := strings.SplitAfter(log, "\n")
			for _, line := range lines {
				rows[line-1] = strings.Replace(rows[line-1], "2026", year, 1)
			}
			got, notes := mustPlay(t, strings.Join(rows, ""))
			if !reflect.DeepEqual(runs(got), runs(want)) || got.Origin != want.Origin || !strings.Contains(notes, fmt.Sprintf("line %d does not fit", lines[0])) {
				t.Errorf("%s in lines %v: %s from %s; notes %q", year, lines, got.Now, got.Origin, notes)
			}
		}
	}
	if node, notes := mustPlay(t, testCase(t, "stray_timestamp.csv")); node.Now != 59*time.Second || !node.GPUs[1].Up || !strings.Contains(notes, "line 62") {
		t.Errorf("the case: %s, notes %q", node.Now, notes)
	}
}

func TestAGapThatAllGPUsShareIsUnobservedTime(t *testing.T) {
	node, notes := mustPlay(t, everySecond("index, power.draw", 120, func(second int) []string {
		if second >= 10 && second < 110 {
			return nil
		}
		return []string{"0, 100", "1, 100"}
	}))
	for _, s := range node.GPUs {
		if node.Now != 119*time.Second || s.Run.Totals.Observed != 21*time.Second || len(node.outages.Of(&s)) > 0 || notes != "" {
			t.Errorf("%s of %s; outages %v, notes %q", s.Run.Totals.Observed, node.Now, node.outages.Of(&s), notes)
		}
	}
}

func TestGPUsAreToldApart(t *testing.T) {
	for name, c := range map[string]struct {
		columns      string
		first, later []string
	}{
		"a shared bus number":       {"pci.bus, index", []string{"0x00, 0", "0x00, 1"}, nil},
		"a shared serial":           {"serial, index", []string{"123, 0", "123, 1"}, nil},
		"a masked UUID":             {"uuid, index", []string{"GPU-x, 0", "GPU-x, 1"}, nil},
		"only serials":              {"serial", []string{"123", "456"}, nil},
		"serial and bus number":     {"serial, pci.bus", []string{"123, 0x01", "123, 0x02"}, nil},
		"a UUID that fails":         {"uuid, index", []string{"GPU-a, 0", "GPU-b, 1"}, []string{"GPU-a, 0", "[Unknown Error], 1"}},
		"a UUID that fails at once": {"uuid, index", []string{"GPU-a, 0", "[Unknown Error], 1"}, []string{"GPU-a, 0", "GPU-b, 1"}},
		"indexes that change":       {"uuid, index", []string{"GPU-a, 0", "GPU-b, 1"}, []string{"GPU-a, 1", "GPU-b, 0"}},
	} {
		node, _ := mustPlay(t, everySecond(c.columns+", power.draw", 10, func(second int) []string {
			tags := c.first
			if second >= 5 && c.later != nil {
				tags = c.later
			}
			return []string{tags[0] + ", 100", tags[1] + ", 200"}
		}))
		var got []aggregate.Range
		for _, s := range node.GPUs {
			got = append(got, s.Run.Extremes.Power)
		}
		if len(got) != 2 || got[0].Max != 100 || got[1].Min != 200 {
			t.Errorf("%s: the GPUs' power is %v", name, got)
		}
	}
	if node, _ := mustPlay(t, testCase(t, "same_bus_byte.csv")); len(node.GPUs) != 2 || node.GPUs[0].Run.Extremes.SMClock.Min != 1755 {
		t.Errorf("the case has %d GPUs", len(node.GPUs))
	}
	twins := everySecond("serial, power.draw", 10, func(int) []string { return []string{"123, 100", "123, 200"} })
	if _, _, err := play(strings.NewReader(twins), ""); err == nil || !strings.Contains(err.Error(), "several GPUs") {
		t.Errorf("two GPUs with only a shared serial: %v", err)
	}
}

func TestDmonRowsAboveTheHeaderAreRead(t *testing.T) {
	log := testCase(t, "dmon_rows_before_header.txt")
	for prefix, skipped := range map[string]bool{"": false, "# Idx W C % % % % MHz MHz\n": false, "5005  1837\n": true} {
		node, notes := mustPlay(t, prefix+log)
		if s := node.GPUs[0]; s.Loop.Samples != 12 || s.Run.Extremes.Power.Max != 169 || strings.Contains(notes, "Skipped 1 of") != skipped {
			t.Errorf("after %q: %d rows, %v, notes %q", prefix, s.Loop.Samples, s.Run.Extremes.Power, notes)
		}
	}
}

// oneTable is the plain table of nvidia-smi, once.
func oneTable(t *testing.T) string {
	table, _, _ := strings.Cut(testCase(t, "smi_table_loop.txt"), "Mon Jan  5 10:00:01")
	return table
}

func TestOtherFormatsAreRefusedByName(t *testing.T) {
	for _, c := range []struct{ log, name string }{
		{testCase(t, "smi_table_loop.txt"), "plain table of nvidia-smi"},
		{oneTable(t), "plain table of nvidia-smi"},
		{testCase(t, "dcgmi_dmon.txt"), "dcgmi dmon"},
		{"# Entity  POWER\n Id\n GPU 0  185.3\n", "dcgmi dmon"},
		{testCase(t, "gpuz.txt"), "GPU-Z"},
	} {
		_, _, err := play(strings.NewReader(c.log), "")
		if err == nil || !strings.Contains(err.Error(), c.name) || !strings.HasSuffix(err.Error(), smilog.UsableLog) || strings.Contains(err.Error(), "replay.columns") {
			t.Errorf("%s: %v", c.name, err)
		}
	}
}

func TestAFileThatIsNoLogIsToldWhatItIs(t *testing.T) {
	for log, want := range map[string]string{
		testCase(t, "q_excerpt.txt"): "a part of the output of nvidia-smi -q", testCase(t, "no_devices.txt"): "No devices were found",
		testCase(t, "watch_redirected.txt"): "recording of a terminal", testCase(t, "own_column_names.csv"): "its names are not those of nvidia-smi",
		"[1.5] eth0: link up\n": "its kernel log has no Xid", "[1.5] NVRM: RmInitAdapter failed! (0x26)\n": "looks like a fault, but was not understood",
	} {
		if _, _, err := play(strings.NewReader(log), ""); err == nil || !strings.Contains(err.Error(), want) || strings.Contains(err.Error(), "noheader") {
			t.Errorf("want %q, got %v", want, err)
		}
	}
}

func TestTheColumnsOfOneCounterAddUpOnce(t *testing.T) {
	const header = "clocks.sm, ecc.errors.uncorrected.volatile.dram, ecc.errors.uncorrected.volatile.sram\n"
	node, _ := mustPlay(t, header+strings.Repeat("1980, 2, 1\n1980, 2, [Unknown Error]\n", 2)+"1980, 2, 1\n")
	if got := node.GPUs[0].Values[gpu.Key{Reading: gpu.ECCErrors, Label: gpu.Uncorrectable}]; got != 3 {
		t.Errorf("%v errors", got)
	}
}

func TestAGzippedFileReadsAsThePlainOne(t *testing.T) {
	var packed bytes.Buffer
	packer := gzip.NewWriter(&packed)
	if _, err := packer.Write([]byte(clean(t))); err != nil || packer.Close() != nil {
		t.Fatal(err)
	}
	want, _ := mustPlay(t, clean(t))
	if got, _ := mustPlay(t, packed.String()); got.GPUs[1].Run.Totals != want.GPUs[1].Run.Totals {
		t.Errorf("got %+v", got.GPUs[1].Run.Totals)
	}
	packed.Bytes()[packed.Len()-6] ^= 0xff
	if _, _, err := play(&packed, ""); err == nil || !strings.Contains(err.Error(), "gzip") {
		t.Errorf("a damaged file gives %v", err)
	}
}

func TestTheManualGivesTheSameCommand(t *testing.T) {
	if !strings.Contains(readFile(t, "../../docs/logs.md"), smilog.UsableLog) {
		t.Errorf("docs/logs.md lacks the line\n%s", smilog.UsableLog)
	}
}
