package e2e

import (
	"compress/gzip"
	"encoding/csv"
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"regexp"
	"slices"
	"strconv"
	"strings"
	"testing"
	"time"

	"github.com/gpupulse/gpupulse_exporter/e2e/manual"
	"github.com/gpupulse/gpupulse_exporter/e2e/rig"
)

const recordedTrace = "e2e/testdata/h100_580/exporter_trace.csv.gz"

// scrapeOfTheRecording starts the exporter as the page does, and scrapes it once it has read the whole trace.
func scrapeOfTheRecording(t *testing.T, page, program string) rig.Metrics {
	t.Helper()
	manual.Find(t, page, program+" --replay "+recordedTrace+" --replay.speed=0 --log.level=warn &")
	exporter := build.Serve(t, nil, "--replay", filepath.Join(rig.Root(), recordedTrace), "--replay.speed=0")
	rig.Eventually(t, time.Minute, func() error {
		if !strings.Contains(exporter.Log(), "The log has ended") {
			return fmt.Errorf("%s is still being read", recordedTrace)
		}
		return nil
	})
	return exporter.Scrape()
}

func TestTheManualShowsTheMetricsOfTheRecording(t *testing.T) {
	t.Parallel()
	for page, program := range map[string]string{"README.md": "./gpupulse_exporter", "docs/metrics.md": "gpupulse_exporter"} {
		manual.Find(t, page, "curl -s localhost:10101/metrics").Shows(t, scrapeOfTheRecording(t, page, program).Text)
	}
}

// gaugeReadings is what a gauge gives at each scrape, by the name of the trace's column.
type gaugeReadings map[string][]string

// readAsAGauge takes the trace's latest row at its start, and after each interval.
func readAsAGauge(t *testing.T, interval time.Duration) gaugeReadings {
	t.Helper()
	file, err := os.Open(filepath.Join(rig.Root(), recordedTrace))
	if err != nil {
		t.Fatal(err)
	}
	defer file.Close()
	unzipped, err := gzip.NewReader(file)
	if err != nil {
		t.Fatal(err)
	}
	reader := csv.NewReader(unzipped)
	reader.TrimLeadingSpace = true
	table, err := reader.ReadAll()
	if err != nil {
		t.Fatal(err)
	}
	timeOf := func(row []string) time.Time {
		at, err := time.Parse("2006/01/02 15:04:05.000", row[0])
		if err != nil {
			t.Fatal(err)
		}
		return at
	}

	header, rows := table[0], table[1:]
	readings := gaugeReadings{}
	for scrape := timeOf(rows[0]); scrape.Before(timeOf(rows[len(rows)-1])); scrape = scrape.Add(interval) {
		next := slices.IndexFunc(rows, func(row []string) bool { return timeOf(row).After(scrape) })
		for column, name := range header {
			readings[name] = append(readings[name], rows[next-1][column])
		}
	}
	return readings
}

// numbers lists a column's readings as whole numbers, without their units.
func (g gaugeReadings) numbers(t *testing.T, column string) string {
	t.Helper()
	var list []string
	for _, cell := range g[column] {
		value, err := strconv.ParseFloat(strings.Fields(cell)[0], 64)
		if err != nil {
			t.Fatal(err)
		}
		list = append(list, fmt.Sprintf("%.0f", value))
	}
	return strings.Join(list, ", ")
}

// powerCapped lists whether the bit of the power cap was set.
func (g gaugeReadings) powerCapped(t *testing.T) string {
	t.Helper()
	const powerCapBit = 0x4
	var list []string
	for _, cell := range g["clocks_event_reasons.active"] {
		reasons, err := strconv.ParseUint(cell, 0, 64)
		if err != nil {
			t.Fatal(err)
		}
		if reasons&powerCapBit != 0 {
			list = append(list, "yes")
		} else {
			list = append(list, "no")
		}
	}
	return strings.Join(list, ", ")
}

func TestTheReadmeComparesAGaugeWithWhatIsKept(t *testing.T) {
	t.Parallel()
	gauge := readAsAGauge(t, 15*time.Second)
	kept := scrapeOfTheRecording(t, "README.md", "./gpupulse_exporter")
	const powerCap = `cause="power_cap"`
	readme := manual.Read(t, "README.md")
	for _, row := range []string{
		fmt.Sprintf("| power | %s W | up to %.0f W |", gauge.numbers(t, "power.draw.instant [W]"), kept.Value("power_window_max_watts")),
		fmt.Sprintf("| SM clock | %s MHz | down to %.0f MHz |", gauge.numbers(t, "clocks.current.sm [MHz]"), kept.Value("sm_clock_window_min_hertz")/1e6),
		fmt.Sprintf("| temperature | %s °C | up to %.0f °C |", gauge.numbers(t, "temperature.gpu"), kept.Value("temperature_window_max_celsius")),
		fmt.Sprintf("| utilisation | %s%% | kernels ran for %.1f s |", gauge.numbers(t, "utilization.gpu [%]"), kept.Value("utilization_seconds_total")),
		fmt.Sprintf("| held back by the power limit | %s | for %.1f s, in %.0f episodes |",
			gauge.powerCapped(t), kept.Value("throttled_seconds_total", powerCap), kept.Value("throttle_episodes_total", powerCap)),
	} {
		if !strings.Contains(readme, row) {
			t.Errorf("the README lacks the row %s", row)
		}
	}
}

func TestTheReadmesStepsGiveAValidConfiguration(t *testing.T) {
	t.Parallel()
	promtool := rig.Tool(t, "promtool")
	folder := t.TempDir()
	for _, name := range []string{"rules.yaml", "alerts.yaml"} {
		writeFile(t, filepath.Join(folder, name), manual.Read(t, "mixin/rendered/"+name))
	}
	config := regexp.MustCompile("(?s)```yaml\n(.*?)```").FindStringSubmatch(manual.Read(t, "README.md"))[1]
	path := writeFile(t, filepath.Join(folder, "prometheus.yml"), config)
	finish(t, exec.Command(promtool, "check", "config", path)).want(t, 0, "2 rule files found")
}

func TestTheReadmeListsEveryPage(t *testing.T) {
	t.Parallel()
	pages, err := filepath.Glob(filepath.Join(rig.Root(), "docs", "*.md"))
	if err != nil {
		t.Fatal(err)
	}
	_, table, _ := strings.Cut(manual.Read(t, "README.md"), "\n## Manual\n")
	for _, page := range pages {
		if link := "(docs/" + filepath.Base(page) + ")"; !strings.Contains(table, link) {
			t.Errorf("the README's table of pages has no link %s", link)
		}
	}
}
