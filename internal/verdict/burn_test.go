package verdict_test

import (
	"strconv"
	"strings"
	"testing"

	"github.com/gpupulse/gpupulse_exporter/internal/burn"
	"github.com/gpupulse/gpupulse_exporter/internal/diagnosis"
	"github.com/gpupulse/gpupulse_exporter/internal/store"
	"github.com/gpupulse/gpupulse_exporter/internal/verdict"
)

func burnt(tflops float64) *burn.Result {
	return &burn.Result{Started: true, Ending: burn.Completed, Products: burn.Tally{Amount: tflops * 1e12, Seconds: 1, Checked: 100}}
}

func TestABurnJudgesAGPUByThoseLikeIt(t *testing.T) {
	t.Parallel()
	const (
		sound      = "healthy none"
		slow       = "slow_clock check_settings slower_than_peers"
		incomplete = "unknown none burn_incomplete"
	)
	neverStarted := &burn.Result{Ending: burn.Crashed}
	killedWhileCool := burnt(800)
	killedWhileCool.Ending = burn.Killed

	// The verdict is on the first of three GPUs.
	for name, c := range map[string]struct {
		results    [3]*burn.Result
		otherModel bool
		ignore     []diagnosis.Name
		want       string
	}{
		"9% behind":                      {results: [3]*burn.Result{burnt(91), burnt(100), burnt(100)}, want: sound},
		"11% behind":                     {results: [3]*burn.Result{burnt(89), burnt(100), burnt(100)}, want: slow},
		"one of two that are behind":     {results: [3]*burn.Result{burnt(80), burnt(80), burnt(100)}, want: slow},
		"behind another model":           {results: [3]*burn.Result{burnt(50), burnt(100), burnt(100)}, otherModel: true, want: sound},
		"behind loads that ended early":  {results: [3]*burn.Result{burnt(600), killedWhileCool, killedWhileCool}, want: sound},
		"it alone did not start":         {results: [3]*burn.Result{neverStarted, burnt(100), burnt(100)}, want: "hardware reset load_failed"},
		"only another model could start": {results: [3]*burn.Result{neverStarted, burnt(100), burnt(100)}, otherModel: true, want: incomplete},
		"it got no load":                 {results: [3]*burn.Result{nil, burnt(100), burnt(100)}, want: incomplete},
		"behind, which the user ignores": {
			results: [3]*burn.Result{burnt(50), burnt(100), burnt(100)}, ignore: []diagnosis.Name{diagnosis.SlowerThanPeers},
			want: "healthy none slower_than_peers?",
		},
	} {
		st := scene{length: 3 * second, others: []func(*moment){nil, nil}}.store()
		node := st.SnapshotOfRun(st.Clock().Now(), store.NoTimeline)
		results := burn.Results{}
		for n, result := range c.results {
			node.GPUs[n].UUID = "GPU-" + strconv.Itoa(n)
			if result != nil {
				results[node.GPUs[n].UUID] = result
			}
		}
		if c.otherModel {
			node.GPUs[0].Model = strings.Replace(node.GPUs[0].Model, "H100", "A100", 1)
		}
		expect(t, name, answers(&node, verdict.Options{Burn: results, Ignore: c.ignore})[0], c.want, "")
	}
}
