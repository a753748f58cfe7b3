package report

import (
	"encoding/json"
	"io"
	"os"
	"path/filepath"
	"regexp"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/gpupulse/gpupulse_exporter/internal/gpu"
	"github.com/gpupulse/gpupulse_exporter/internal/replay"
	"github.com/gpupulse/gpupulse_exporter/internal/smilog"
	"github.com/gpupulse/gpupulse_exporter/internal/store"
)

const (
	ownCases     = "testdata/cases/"
	verdictCases = "../verdict/testdata/cases/"
)

// reportOfLog plays a made-up log, at a price of 3.
func reportOfLog(t *testing.T, path string) *Report {
	t.Helper()
	file, err := os.Open(path)
	if err != nil {
		t.Fatal(err)
	}
	defer file.Close()
	to := store.NewReplay(store.Options{NoWindow: true, KeepRunTimeline: true}, gpu.AllGroups(), 0)
	result, err := replay.Play(t.Context(), file, to, smilog.Options{Interval: time.Second})
	if err != nil {
		t.Fatal(err)
	}
	return New(to.SnapshotOfRun(result.End, store.RunTimeline), Options{Price: 3})
}

func TestWhatTheReportSaysOfALog(t *testing.T) {
	for path, want := range map[string]struct{ first, says, never string }{
		ownCases + "hot_until_the_job_ends.csv.gz": {
			first: "Problem: GPU 0 is slowed by heat. Its work took 62% longer.",
			says:  "from 08:01:00 until the work ended at 08:05:00",
			never: "over",
		},
		verdictCases + "hang_on_a_4090.csv.gz": {
			first: "No fault found, but the job seems to hang: 75% of the time stalled.",
			says:  "9.0 min of the GPU's time (0.45)",
			never: "Note",
		},
		ownCases + "one_capped_gpu_is_slower.csv.gz": {
			first: "No fault found, but GPU 1 is slower than its peers: 1150 against 1750 MHz.",
			says:  "GPU 1: slower_than_peers",
			never: "65% longer. That is normal",
		},
		ownCases + "capped_to_700_mhz.csv.gz": {
			first: "No fault found, but the power limit takes more than half of the clock of GPU 0.",
			says:  "700 of 1980 MHz",
			never: "normal",
		},
		ownCases + "one_rank_waits_for_input.csv.gz": {
			first: "No fault found, but GPU 1 waits for work, while GPUs 0, 2, 3 seem to spin.",
			says:  "fell from 620 to 400 W",
			never: "same pace",
		},
		ownCases + "step_slowed_by_input.csv.gz": {
			first: "No fault found, but the step time rose from 0.70 to 1.30 s.",
			says:  "Utilisation fell from 90 to 48%.\n  Do    The GPUs wait longer between kernels. Look at the input",
			never: "clock fell",
		},
		ownCases + "step_slow_in_the_middle.csv.gz": {
			first: "No fault found, but the step time rose from 0.70 to 1.30 s for a while.",
			says:  "from 1.30 to 0.70 s",
			never: "input",
		},
		ownCases + "inference_server.csv.gz": {
			first: "No fault found, but GPU 0 waits for work: 26% of its capacity was used.",
			says:  "Paid 3.00.\n",
			never: "bought",
		},
		verdictCases + "ripple_before_the_job.csv": {says: "Paid", never: "step time"},
	} {
		r := reportOfLog(t, path)
		text := textOf(t, r, 1000)
		if !strings.HasPrefix(text, want.first) || !strings.Contains(text, want.says) || strings.Contains(text, want.never) {
			t.Errorf("%s: want %+v in\n%s", path, want, text)
		}
		if strings.HasPrefix(text, wasteOpening) && (r.Problem() || r.pageTone() != toneDoubt) {
			t.Errorf("%s: problem %t, and the banner is %s", path, r.Problem(), r.pageTone())
		}
	}
}

func TestTheJSONHasEachStepTime(t *testing.T) {
	var got jsonReport
	if err := json.Unmarshal([]byte(written(t, reportOfLog(t, ownCases+"step_slow_in_the_middle.csv.gz").WriteJSON)), &got); err != nil {
		t.Fatal(err)
	}
	isNear := func(period jsonPeriod, seconds float64) bool {
		return period.Period > seconds-0.01 && period.Period < seconds+0.01 && !period.Start.IsZero()
	}
	if periods := got.NodePower.Periods; !slices.EqualFunc(periods, []float64{0.7, 1.3, 0.7}, isNear) {
		t.Errorf("%+v", periods)
	}
}

func TestAGPUThatOnlyTheKernelKnowsHasOneName(t *testing.T) {
	const log = "[100.000000] NVRM: Xid (PCI:0000:5f:00): 79, pid=1, GPU has fallen off the bus.\n"
	path := filepath.Join(t.TempDir(), "dmesg.txt")
	if err := os.WriteFile(path, []byte(log), 0o600); err != nil {
		t.Fatal(err)
	}
	r := reportOfLog(t, path)
	outputs := map[string]string{
		"line": r.Brief(),
		"text": written(t, func(w io.Writer) error { return r.WriteText(w, TextOptions{Width: 100, Verbose: true}) }),
		"page": written(t, func(w io.Writer) error { return r.WriteHTML(w, 0) }),
	}
	// The index would stand after the word, or first in a row of a table.
	index := regexp.MustCompile(`(?m)(GPU |^|<th>)0\b`)
	for form, output := range outputs {
		if !strings.Contains(output, "GPU 0000:5f:00.0") || index.MatchString(output) {
			t.Errorf("the %s has the index %q, or lacks the address:\n%s", form, index.FindString(output), output)
		}
	}
}
