package allocation_test

import (
	"context"
	"errors"
	"log/slog"
	"strings"
	"testing"
	"testing/synctest"
	"time"

	"github.com/gpupulse/gpupulse_exporter/internal/allocation"
)

// scriptedSource ends each read with the next error that it is sent, and hangs until then.
type scriptedSource chan error

func (scriptedSource) Name() string { return "scripted" }

func (s scriptedSource) Read(ctx context.Context) ([]allocation.Allocation, error) {
	select {
	case err := <-s:
		if err != nil {
			return nil, err
		}
		return []allocation.Allocation{{Holder: allocation.Holder{Pod: "pod"}}}, nil
	case <-ctx.Done():
		return nil, ctx.Err()
	}
}

func TestHoldersOutlastAShortOutageAndNotALongOne(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		var log strings.Builder
		source := make(scriptedSource)
		watcher := allocation.Watch(t.Context(), slog.New(slog.NewTextHandler(&log, nil)), source)
		want := func(when string, up bool, allocations int) {
			t.Helper()
			synctest.Wait()
			if got := watcher.Answers()[0]; got.Up != up || len(got.Allocations) != allocations {
				t.Errorf("%s: %+v", when, got)
			}
		}

		want("before the first answer", false, 0)
		source <- nil
		want("after an answer", true, 1)
		source <- errors.New("refused")
		source <- errors.New("refused")
		want("after failures", false, 1)
		source <- nil
		want("after the next answer", true, 1)
		time.Sleep(30 * time.Second)
		want("in a hang", false, 1)
		time.Sleep(31 * time.Second)
		want("in a long hang", false, 0)

		for _, line := range []string{"refused", "known again", "do not tell which GPU"} {
			if count := strings.Count(log.String(), line); count != 1 {
				t.Errorf("%q is logged %d times:\n%s", line, count, &log)
			}
		}
	})
}
