package fleet

import (
	"bytes"
	"encoding/csv"
	"encoding/json"
	"io"
	"os"
	"path/filepath"
	"strings"
	"testing"
	"time"

	"github.com/prometheus/common/model"
)

func written(t *testing.T, write func(io.Writer) error) string {
	t.Helper()
	var out bytes.Buffer
	if err := write(&out); err != nil {
		t.Fatal(err)
	}
	return out.String()
}

// The JSON keys and CSV columns are a contract. GPUPULSE_UPDATE=1 rewrites the files.
func TestGoldenOutput(t *testing.T) {
	gpus := busyAt(1755, 900, 1755, 1740, 1755, 1600, 345)
	gpus[1].LostSeconds = map[string]float64{"thermal": 0.45 * hour, "power_cap": 0.037 * hour, "setting": 0}
	gpus[1].MaxCelsius, gpus[1].WattMilliseconds, gpus[1].PowerMilliseconds = new(88.0), 2105, 10
	gpus[5].CappedSeconds, gpus[5].Free = hour, false
	gpus[6].BusySeconds, gpus[6].BusyCycles, gpus[6].Up, gpus[6].Free = new(0.0), new(0.0), false, false
	gpus[1].Health, gpus[6].Health, gpus[6].Scraped = sick("thermal", "thermal", "check_cooling"), Health{}, false
	gpus[1].Labels["serial"], gpus[1].Labels["pci_bus_id"], gpus[5].Health = "1320922047651", "00000000:3B:00.0", Health{}
	report := rankHour(gpus)
	problems := written(t, rankHour(gpus).DrainList().WriteTable)
	advice, err := report.Pick(2, 1.5)
	if err != nil {
		t.Fatal(err)
	}
	pick := written(t, advice.WriteTable) + written(t, advice.WriteCSV) + written(t, advice.WriteJSON)
	ranking := written(t, report.WriteTable)
	if err := report.GroupBy("instance"); err != nil {
		t.Fatal(err)
	}
	for name, got := range map[string]string{
		"report.txt": ranking + written(t, report.WriteTable), "report.csv": written(t, report.WriteCSV),
		"report.json": written(t, report.WriteJSON), "pick.txt": pick, "problems.txt": problems,
	} {
		path := filepath.Join("testdata", name)
		if os.Getenv("GPUPULSE_UPDATE") != "" {
			if err := os.WriteFile(path, []byte(got), 0o644); err != nil {
				t.Fatal(err)
			}
		}
		if want, err := os.ReadFile(path); err != nil || got != string(want) {
			t.Errorf("%s differs (%v):\n%s", path, err, got)
		}
	}

	// The files in released/ are the first release's output for these GPUs. They are never rewritten.
	for name, got := range map[string]string{"report.json": written(t, report.WriteJSON), "pick.json": written(t, advice.WriteJSON)} {
		wantKeysRemain(t, name, json.RawMessage(released(t, name)), json.RawMessage(got))
	}
	if header := strings.TrimSpace(released(t, "header.csv")); !strings.HasPrefix(written(t, report.WriteCSV), header+",") {
		t.Error("the released CSV columns have moved")
	}
}

func released(t *testing.T, name string) string {
	t.Helper()
	text, err := os.ReadFile(filepath.Join("testdata", "released", name))
	if err != nil {
		t.Fatal(err)
	}
	return string(text)
}

// wantKeysRemain checks that everything in old is in now, with the same value.
func wantKeysRemain(t *testing.T, path string, old, now json.RawMessage) {
	t.Helper()
	var oldObject, nowObject map[string]json.RawMessage
	var oldList, nowList []json.RawMessage
	switch {
	case json.Unmarshal(old, &oldObject) == nil && json.Unmarshal(now, &nowObject) == nil:
		for key := range oldObject {
			wantKeysRemain(t, path+"."+key, oldObject[key], nowObject[key])
		}
	case json.Unmarshal(old, &oldList) == nil && json.Unmarshal(now, &nowList) == nil && len(oldList) == len(nowList):
		for i := range oldList {
			wantKeysRemain(t, path+"[]", oldList[i], nowList[i])
		}
	case strings.HasSuffix(path, ".fence") && now != nil:
		// The statistic behind it has been corrected.
	case !bytes.Equal(old, now):
		t.Errorf("%s was %s, and is %s", path, old, now)
	}
}

func TestLabelsStayTextInASpreadsheet(t *testing.T) {
	text := spreadsheetText()
	for label, want := range map[string]string{
		"=1+1": "'=1+1", "+1": "'+1", "-1": "'-1", "@SUM(A1)": "'@SUM(A1)", " =1": "' =1", "\t=1": "' =1", "a;=1": "a;'=1",
		"007": "'007", "1e3": "'1e3", "3-12": "'3-12", "535.10": "'535.10", "1320922047651": "'1320922047651",
		"": "", "0": "0", "12": "12", "GPU-1a": "GPU-1a", "10.0.0.1:10101": "10.0.0.1:10101", "Tesla V100-SXM2": "Tesla V100-SXM2",
	} {
		if got := text(label); got != want {
			t.Errorf("%q is written as %q, want %q", label, got, want)
		}
	}
}

func TestHostileLabelsBreakNoOutput(t *testing.T) {
	gpus := busyAt(1500)
	const hostile = "=a,\"b\"\x1b[2J\n\tc"
	for _, name := range []string{"instance", "gpu", "uuid", "model", "rack", "source"} {
		gpus[0].Labels[model.LabelName(name)] = hostile
	}
	report := rankHour(gpus)
	ranking := written(t, report.WriteTable)
	if err := report.GroupBy("rack"); err != nil {
		t.Fatal(err)
	}
	if table := ranking + written(t, report.WriteTable); strings.ContainsAny(table, "\x1b\t") || strings.Count(table, "\n") != 12 {
		t.Errorf("%q", table)
	}
	gpus[0].Health = sick(hostile, hostile, hostile)
	gpus[0].Labels["serial"], gpus[0].Cluster, gpus[0].LostSeconds[hostile] = hostile, hostile, hour/2
	job := &JobUsage{key: jobKey{hostile, hostile, hostile}, Held: map[*Usage]*Usage{gpus[0]: gpus[0]}}
	jobs := Rank(Survey{Range: time.Hour, GPUs: gpus, Jobs: []*JobUsage{job}, NoDriver: []string{hostile}}, DefaultOptions())
	jobs.By = "pod"
	for _, write := range []func(io.Writer) error{jobs.WriteTable, jobs.WriteCSV, jobs.DrainList().WriteTable, jobs.DrainList().WriteCSV} {
		if text := written(t, write); strings.ContainsAny(text, "\x1b\t") || strings.Contains(text, `"=a`) || !strings.Contains(text, "=a") {
			t.Errorf("%q", text)
		}
	}
	rows, err := csv.NewReader(strings.NewReader(written(t, report.WriteCSV))).ReadAll()
	if err != nil || len(rows) != 2 {
		t.Fatal(rows, err)
	}
	for i, cell := range rows[1][:6] {
		if cell != "'=a,\"b\"\ufffd[2J  c" {
			t.Errorf("%s is %q", rows[0][i], cell)
		}
	}
}
