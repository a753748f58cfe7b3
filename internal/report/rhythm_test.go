package report

import (
	"os"
	"testing"
	"time"

	"github.com/gpupulse/gpupulse_exporter/internal/gpu"
	"github.com/gpupulse/gpupulse_exporter/internal/replay"
	"github.com/gpupulse/gpupulse_exporter/internal/smilog"
	"github.com/gpupulse/gpupulse_exporter/internal/store"
)

func reportOfCase(t *testing.T, name string) *Report {
	t.Helper()
	file, err := os.Open("../verdict/testdata/cases/" + name)
	if err != nil {
		t.Fatal(err)
	}
	defer file.Close()
	to := store.NewReplay(store.Options{NoWindow: true}, gpu.AllGroups(), 0)
	result, err := replay.Play(t.Context(), file, to, smilog.Options{Interval: time.Second})
	if err != nil {
		t.Fatal(err)
	}
	return New(to.SnapshotOfRun(result.End, store.NoTimeline), Options{})
}

func TestARippleAtIdleIsNoStepTime(t *testing.T) {
	if sentence := reportOfCase(t, "ripple_before_the_job.csv").rhythmSentence(); sentence != "" {
		t.Error(sentence)
	}
}
