package smilog_test

import (
	"bytes"
	"context"
	"fmt"
	"io"
	"math"
	"os"
	"reflect"
	"regexp"
	"runtime"
	"strings"
	"testing"
	"testing/synctest"
	"time"

	"golang.org/x/text/encoding/unicode"

	"github.com/gpupulse/gpupulse_exporter/aggregate"
	"github.com/gpupulse/gpupulse_exporter/internal/gpu"
	"github.com/gpupulse/gpupulse_exporter/internal/replay"
	"github.com/gpupulse/gpupulse_exporter/internal/smilog"
	"github.com/gpupulse/gpupulse_exporter/internal/store"
	"github.com/gpupulse/gpupulse_exporter/internal/store/storetest"
)

const ms = time.Millisecond

// played is the end of a log, with the outages in it.
type played struct {
	store.Node
	outages *storetest.Outages
}

func play(input io.Reader, columns string) (node played, notes string, err error) {
	outages := &storetest.Outages{}
	to := store.NewReplay(store.Options{NewJournal: outages.NewJournal}, gpu.AllGroups(), 0)
	result, err := replay.Play(context.Background(), input, to, smilog.Options{Columns: columns, Interval: time.Second})
	return played{to.SnapshotOfRun(result.End, store.NoTimeline), outages}, strings.Join(result.Notes, "\n"), err
}

func mustPlay(t *testing.T, log string) (played, string) {
	t.Helper()
	node, notes, err := play(strings.NewReader(log), "")
	if err != nil {
		t.Fatal(err)
	}
	return node, notes
}

func readFile(t testing.TB, path string) string {
	t.Helper()
	text, err := os.ReadFile(path)
	if err != nil {
		t.Fatal(err)
	}
	return string(text)
}

// clean is a made-up log of two GPUs, the second of which is throttled twice.
func clean(t testing.TB) string { return readFile(t, "testdata/two_gpus.csv") }

// testCase is one of the made-up logs whose verdicts package diagnosis tests.
func testCase(t testing.TB, name string) string {
	return readFile(t, "../verdict/testdata/cases/"+name)
}

func runs(node played) (runs []aggregate.Summary) {
	for _, state := range node.GPUs {
		runs = append(runs, state.Run)
	}
	return runs
}

func TestTheCleanLog(t *testing.T) {
	node, notes := mustPlay(t, clean(t))
	if len(node.GPUs) != 2 || notes != "" || node.Origin != time.Date(2026, 3, 29, 1, 59, 58, 0, time.Local) {
		t.Fatalf("%d GPUs from %s; notes %q", len(node.GPUs), node.Origin, notes)
	}
	first, second := node.GPUs[0].Run.Totals, node.GPUs[1].Run.Totals
	if first.Busy != 1002*ms || first.IdleGapTime != 200*ms || second.Throttled[aggregate.Thermal] != 400*ms ||
		second.Episodes[aggregate.Thermal] != 2 || math.Abs(second.ClockLost[aggregate.Thermal]-0.3) > 1e-9 {
		t.Errorf("%+v\n%+v", first, second)
	}
}

func TestALogAsPeopleSaveItGivesTheCleanResult(t *testing.T) {
	log := clean(t)
	header, rows, _ := strings.Cut(log, "\n")
	lines := strings.SplitAfter(log, "\n")
	replace := func(pairs ...string) string { return strings.NewReplacer(pairs...).Replace(log) }
	rewrite := func(pattern, with string) string { return regexp.MustCompile(pattern).ReplaceAllString(log, with) }
	insert := func(text string) string { return strings.Join(lines[:9], "") + text + strings.Join(lines[9:], "") }
	utf16 := func(order unicode.Endianness) string {
		text, _ := unicode.UTF16(order, unicode.UseBOM).NewEncoder().String(replace("\n", "\r\n"))
		return text
	}

	want, _ := mustPlay(t, log)
	for name, c := range map[string]struct{ log, columns, note string }{
		"no units":         {log: replace(" MHz,", ",", " W,", ",", " %\n", "\n")},
		"no header":        {log: rows, columns: "timestamp,index,name,clocks.sm,clocks.max.sm,clocks_throttle_reasons.active,power.draw,temperature.gpu,utilization.gpu"},
		"old names":        {log: replace("clocks_event_", "clocks_throttle_", "clocks.current.sm", "clocks.sm", " name", " gpu_name")},
		"names as words":   {log: replace("clocks_event_reasons.active", "Clocks event reasons active", "power.draw [W]", "Power draw (W)")},
		"by UUID":          {log: replace("index", "uuid", ", 0, ", ", GPU-a, ", ", 1, ", ", GPU-b, ")},
		"by bus id":        {log: replace("index", "pci.bus_id", ", 0, ", ", 00000000:18:00.0, ", ", 1, ", ", 00000000:28:00.0, ")},
		"repeated header":  {log: insert(header + "\n")},
		"appended, by BOM": {log: insert("\ufeff" + header + "\n")},
		"empty rows":       {log: "\n" + insert("\n,,,,,,,,\n  \n") + "\n\n"},
		"CRLF":             {log: replace("\n", "\r\n")},
		"CR":               {log: replace("\n", "\r")},
		"BOM":              {log: "\ufeff" + log},
		"UTF-16LE":         {log: utf16(unicode.LittleEndian)},
		"UTF-16BE":         {log: utf16(unicode.BigEndian)},
		"tabs":             {log: replace(", ", "\t")},
		"quotes":           {log: rewrite(`([^,\n]+)`, `"$1"`)},
		"upper case":       {log: strings.ToUpper(log)},
		"lower case":       {log: strings.ToLower(log)},
		"ISO dates":        {log: rewrite(`2026/03/29 ([^,]+)`, "2026-03-29T${1}Z")},
		"no last newline":  {log: strings.TrimSuffix(log, "\n")},
		"semicolons and decimal commas": {
			log: regexp.MustCompile(`(\d)\.(\d\d W)`).ReplaceAllString(replace(", ", ";"), "$1,$2"),
		},
		"a column for each reason": {log: replace(
			"clocks_event_reasons.active", "clocks_event_reasons.gpu_idle, clocks_event_reasons.sw_thermal_slowdown",
			"0x0000000000000000", "Not Active, Not Active", "0x0000000000000001", "Active, Not Active", "0x0000000000000020", "Not Active, Active")},
		"stray first line": {log: "nohup: ignoring input\n" + log, note: "Skipped 1 of 28 lines; the first was line 1"},
		"stray message":    {log: insert("Failed to query\n"), note: "line 10: it has 1 values for 9 columns"},
		"cut last line":    {log: log + "2026/03/29 01:59:59.300, 0, Made-up H100, 19", note: "line 28"},
		"cut last value":   {log: log + strings.TrimSuffix(lines[1], "00 %\n"), note: "cut off in line 28. Its times end at 2026-03-29 01:59:59."},
		"clocks forward":   {log: replace("01:59:59", "02:59:59"), note: "timestamps jump"},
		"clocks back":      {log: replace("01:59:59", "00:59:59"), note: "timestamps jump"},
	} {
		got, notes, err := play(strings.NewReader(c.log), c.columns)
		if err != nil || !reflect.DeepEqual(runs(got), runs(want)) {
			t.Errorf("%s: the result differs; error %v, notes %q", name, err, notes)
		}
		if !strings.Contains(notes, c.note) || c.note == "" && notes != "" {
			t.Errorf("%s: notes %q, want %q", name, notes, c.note)
		}
	}
}

func TestAPauseOfAnHourIsDaylightSavingOnlyAtNightAndWithoutAZone(t *testing.T) {
	for _, c := range []struct {
		layout string
		hour   int
		joined bool
	}{
		{smilog.TimeLayout, 2, true},
		{smilog.TimeLayout, 12, false},
		{time.RFC3339, 2, false},
	} {
		log := "timestamp, power.draw\n"
		pause := time.Date(2026, time.March, 29, c.hour, 0, 0, 0, time.UTC)
		for second := -10; second < 10; second++ {
			at := pause.Add(time.Duration(second) * time.Second)
			if second >= 0 {
				at = at.Add(time.Hour)
			}
			log += at.Format(c.layout) + ", 100\n"
		}
		node, notes := mustPlay(t, log)
		if joined := node.Now < time.Hour; joined != c.joined || strings.Contains(notes, "timestamps jump") != c.joined {
			t.Errorf("%+v: the log lasts %s, with the notes %q", c, node.Now, notes)
		}
	}
}

func TestBadLogsAreRefusedWithTheLineAndTheCause(t *testing.T) {
	log := clean(t)
	header, rows, _ := strings.Cut(log, "\n")
	many := "index, power.draw\n"
	for index := range 257 {
		many += fmt.Sprintf("%d, 100\n", index)
	}
	for want, bad := range map[string]string{
		"the log has no rows":                       header + "\n",
		"line 1: there is no header.*replay.column": rows,
		"line 1: there is no header":                "\x89PNG\r\n\x1a\n\x00\x00",
		"line 2 is longer than 64 KiB":              header + "\n" + strings.Repeat("x", 64<<10+1) + "\n" + rows,
		"line 258: the log has more than 256 GPUs":  many,
		`line 1: power.draw is in "mW"`:             strings.Replace(log, "[W]", "[mW]", 1),
		`line 2: "03/04/2026.*" is not a time`:      strings.ReplaceAll(log, "2026/03/29", "03/04/2026"),
		"line 3: .*several GPUs.*groups of 2":       everySecond("power.draw", 10, func(int) []string { return []string{"100", "200"} }),
		"several GPUs.*temperature jumps":           "temperature.gpu\n" + strings.Repeat("40\n80\n", 10),
		"several GPUs.*name changes":                "name, power.draw\nT4, 30\nA100, 200\n",
		"no row has a .* reading":                   "power.draw\n[N/A]\n[Not Supported]\n",
		"format 3, from a newer":                    "power.draw, gpupulse.format\n100, 3\n",
	} {
		if _, _, err := play(strings.NewReader(bad), ""); err == nil || !regexp.MustCompile(want).MatchString(err.Error()) {
			t.Errorf("got %v, want %q", err, want)
		}
	}
}

func TestMissingValuesAreAbsentAndErrorsCounted(t *testing.T) {
	node, notes := mustPlay(t, "clocks.sm, power.draw, temperature.gpu, utilization.gpu\n"+
		"[N/A], 100 W, [Not Supported], 50 %\n[N/A], [Unknown Error], [Not Supported], 2619 %\n[N/A], 300 W, [Not Supported], 50 %\n")
	s := node.GPUs[0]
	if mean, _ := s.Run.Totals.Power.Mean(); mean != 100 || s.Signals[aggregate.Power].Errors != 1 || s.Signals[aggregate.Utilization].Implausible != 1 ||
		s.Signals[aggregate.SMClock].Supported || s.Signals[aggregate.Temperature].Supported || !strings.Contains(notes, "no timestamps") {
		t.Errorf("mean power %v, signals %+v, notes %q", mean, s.Signals, notes)
	}
}

func TestDmon(t *testing.T) {
	for name, log := range map[string]string{
		"old": "# gpu   pwr  temp    sm   mem  mclk  pclk\n# Idx     W     C     %     %   MHz   MHz\n" +
			"    0   250    70   100    40   877  1530\n    0   260    71   100    40   877   765\n    0    40    60     0     0   877   135\n",
		"new, with date and time": "#Date       Time        gpu    pwr  gtemp  mtemp     sm    jpg   mclk   pclk\n" +
			"#YYYYMMDD   HH:MM:SS    Idx      W      C      C      %      %    MHz    MHz\n" +
			" 20260329   10:00:00      0    250     70      -    100      -    877   1530\n" +
			" 20260329   10:00:01      0    260     71      -    100      -    877    765\n" +
			" 20260329   10:00:02      0     40     60      -      0      -    877    135\n",
		"with the time, over midnight": "#Time        gpu    pwr  gtemp     sm   pclk\n#HH:MM:SS    Idx      W      C      %    MHz\n" +
			" 23:59:59      0    250     70    100   1530\n 00:00:00      0    260     71    100    765\n 00:00:01      0     40     60      0    135\n",
	} {
		node, _ := mustPlay(t, log)
		run := node.GPUs[0].Run
		if run.Totals.Busy != 2*time.Second || math.Abs(run.Totals.ClockLost[aggregate.Unknown]-0.5) > 1e-9 ||
			run.Extremes.Power.Max != 260 || run.Extremes.Temperature.Max != 71 {
			t.Errorf("%s: %+v %+v", name, run.Totals, run.Extremes)
		}
	}
}

func TestAPipeHasNoReferenceAndSaysSo(t *testing.T) {
	node, notes, err := play(io.MultiReader(strings.NewReader("clocks.sm\n1755\n500\n")), "")
	if err != nil || node.GPUs[0].ReferenceMHz != 0 || !strings.Contains(notes, "--reference-clock-mhz") {
		t.Errorf("%v, notes %q", err, notes)
	}
}

func TestReplayKeepsItsSpeedAndThenStandsStill(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		to := store.NewReplay(store.Options{}, nil, 2)
		go func() { _, _ = replay.Play(t.Context(), strings.NewReader(clean(t)), to, smilog.Options{}) }()
		time.Sleep(310 * ms)
		if now := to.Now(); now != 602*ms {
			t.Errorf("after 310 ms at twice the speed it is at %s", now)
		}
		time.Sleep(time.Hour)
		if s := to.Snapshot(time.Minute, store.NoTimeline).GPUs[1]; !s.Up || s.Window.Extremes.SMClock.Min != 495 {
			t.Errorf("an hour after the end: up %t, window %v", s.Up, s.Window.Extremes.SMClock)
		}
	})
}

// longLog has a row every 10 ms, to about that size.
func longLog(size int) []byte {
	log := bytes.NewBufferString("timestamp, utilization.gpu [%], temperature.gpu, power.draw.instant [W], clocks.current.sm [MHz]\n")
	for i := 0; log.Len() < size; i++ {
		stamp := time.Date(2026, 1, 5, 0, 0, 0, 0, time.UTC).Add(time.Duration(i) * 10 * ms).Format("2006/01/02 15:04:05.000")
		fmt.Fprintf(log, "%s, 100 %%, 70, %d.25 W, %d MHz\n", stamp, 200+i*37%150, 1755-i%40*15)
	}
	return log.Bytes()
}

// heapProbe notes the live heap when its reader runs dry, with all that the player holds.
type heapProbe struct {
	io.Reader
	heap uint64
}

func (p *heapProbe) Read(b []byte) (int, error) {
	n, err := p.Reader.Read(b)
	if err != nil {
		var stats runtime.MemStats
		runtime.GC()
		runtime.ReadMemStats(&stats)
		p.heap = stats.HeapAlloc
	}
	return n, err
}

func TestMemoryDoesNotGrowWithTheLog(t *testing.T) {
	log := longLog(5 << 20)
	heap := func(size int) int {
		probe := &heapProbe{Reader: bytes.NewReader(log[:size])}
		if _, _, err := play(probe, ""); err != nil {
			t.Fatal(err)
		}
		return int(probe.heap)
	}
	if usual, tenfold := heap(len(log)/10), heap(len(log)); tenfold > usual+64<<10 {
		t.Errorf("the heap is %d bytes, and with ten times the log %d", usual, tenfold)
	}
	runtime.KeepAlive(log)
}

func FuzzPlay(f *testing.F) {
	f.Add(clean(f))
	f.Add("# gpu pwr temp sm pclk pviol tviol\n# Idx W C % MHz % bool\n 0 250 70 100 1530 10 0\n 1 - - - - - -\n")
	f.Add("timestamp;power.draw [W];pstate\n2026-01-05T10:00:00+01:00;\"1,5\";P0\n0001-01-01 00:00:00;[N/A];P8\n")
	f.Add("clocks.sm, gpupulse.next_reading, gpupulse.reference\n1755, 10 0 0 0 0 0, 1980\n")
	f.Add(readFile(f, "testdata/report.xml"))
	f.Add(testCase(f, "smi_q_power_brake.txt"))
	f.Add("index, power.draw\nUnable to determine the device handle for GPU1: 0000:28:00.0: Unknown Error\n0, 100\n")
	f.Add(readFile(f, "../trace/testdata/trace_format2.csv")[:4000])
	f.Fuzz(func(t *testing.T, log string) {
		node, notes, err := play(strings.NewReader(log), "")
		if err != nil {
			return
		}
		if notes := strings.ReplaceAll(notes, "\n", ""); notes != gpu.Printable(notes) {
			t.Errorf("notes %q", notes)
		}
		labels := map[string]bool{}
		for _, s := range node.GPUs {
			totals, extremes := s.Run.Totals, s.Run.Extremes
			label := fmt.Sprint(s.Index, " ", s.UUID)
			if labels[label] || totals.Observed < 0 || totals.Observed > s.Run.End || totals.Busy > totals.Observed ||
				!(extremes.SMClock.Max <= 5000 && extremes.Power.Max <= 3000 && s.ReferenceMHz <= 5000 && totals.ClockLost[aggregate.Unknown] >= 0) {
				t.Errorf("GPU %s after %s: %+v %+v", label, node.Now, totals, extremes)
			}
			labels[label] = true
		}
	})
}
