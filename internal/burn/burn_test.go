package burn_test

import (
	"context"
	"errors"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/gpupulse/gpupulse_exporter/internal/burn"
	"github.com/gpupulse/gpupulse_exporter/internal/burn/burntest"
)

const (
	sound  = "GPU-sound"
	faulty = "GPU-faulty"
)

func shortBurn(python string) burn.Burn {
	return burn.Burn{Python: python, Duration: 200 * time.Millisecond, Timeout: time.Minute}
}

func onStart(started func()) burn.Observer {
	return burn.Observer{Started: started, Progressed: func(string, burn.Result) {}}
}

func run(ctx context.Context, t *testing.T, b burn.Burn, uuids ...string) burn.Results {
	t.Helper()
	results, err := b.Run(ctx, uuids, onStart(func() {}))
	if err != nil {
		t.Fatal(err)
	}
	return results
}

func wantNoneRunning(t *testing.T, load *burntest.Load) {
	t.Helper()
	if pids := load.Running(); len(pids) > 0 {
		t.Errorf("the processes %v are left", pids)
	}
}

func TestEvenTheShortestBurnMeasuresAndChecksEverything(t *testing.T) {
	t.Parallel()
	load := burntest.New(t)
	b := shortBurn(load.Python)
	b.Duration = time.Nanosecond
	result := run(t.Context(), t, b, sound)[sound]

	want := []string{"greeting", "prepare", "uploads", "copies", "pattern", "products", "pattern"}
	if got := load.Steps(sound); !slices.Equal(got, want) {
		t.Errorf("the steps were %v, want %v", got, want)
	}
	flops, _ := result.Products.Rate()
	if result.Ending != burn.Completed || flops != 650e12 || result.PatternBytes != 72e9 || result.Checked() != 3+600+2*536 {
		t.Errorf("the result is %+v", result)
	}
	wantNoneRunning(t, load)
}

func TestALoadThatFailsLeavesTheOthersToFinish(t *testing.T) {
	t.Parallel()
	for name, c := range map[string]struct {
		step, commands string
		ending         burn.Ending
		reason         string
	}{
		"a CUDA error":         {"products", `answer '"error": "CUDA error: launch failure"'`, burn.Crashed, "CUDA error: launch failure"},
		"a crash":              {"products", `echo first >&2; printf 'last\033[2J\n\n' >&2; kill -SEGV $$`, burn.Crashed, `after "last�[2J"`},
		"a silent exit":        {"copies", "exit 0", burn.Crashed, "exit status 0"},
		"a child lives on":     {"copies", `sleep 600 & echo $! >>"$folder/pids"; exit 1`, burn.Crashed, "exit status 1"},
		"a garbled answer":     {"products", `answer '"wrong": -1'`, burn.Crashed, "cannot be read"},
		"the OOM killer":       {"products", "kill -KILL $$", burn.Killed, "signal: killed"},
		"the same, in a shell": {"products", "exit 137", burn.Killed, "exit status 137"},
		"too little memory":    {"prepare", `answer '"error": "CUDA out of memory", "out_of_memory": true'`, burn.Killed, "out of memory"},
	} {
		t.Run(name, func(t *testing.T) {
			t.Parallel()
			load := burntest.New(t)
			load.On(faulty, c.step, c.commands)
			results := run(t.Context(), t, shortBurn(load.Python), sound, faulty)

			got := results[faulty]
			if got.Ending != c.ending || !strings.Contains(got.Reason, c.reason) || got.Started != (c.step != "prepare") {
				t.Errorf("the result is %+v, want %s with %q", got, c.ending, c.reason)
			}
			if got.Products.Checked > 0 {
				t.Errorf("%d products count as checked", got.Products.Checked)
			}
			if results[sound].Ending != burn.Completed {
				t.Errorf("the other GPU has %+v", results[sound])
			}
		})
	}
}

func TestALoadThatHangsIsKilledWithItsChildren(t *testing.T) {
	t.Parallel()
	load := burntest.New(t)
	load.On(faulty, "products", "hang")
	b := shortBurn(load.Python)
	b.Timeout = 2 * time.Second
	result := run(t.Context(), t, b, faulty)[faulty]
	if _, measured := result.Copies.Rate(); result.Ending != burn.Hung || !measured {
		t.Errorf("the result is %+v", result)
	}
	wantNoneRunning(t, load)
}

func TestAnInterruptEndsEveryLoad(t *testing.T) {
	t.Parallel()
	load := burntest.New(t)
	load.On(sound, "uploads", "hang")
	ctx, interrupt := context.WithCancel(t.Context())
	results, err := shortBurn(load.Python).Run(ctx, []string{sound}, onStart(interrupt))
	if err != nil || results[sound].Ending != burn.Interrupted {
		t.Errorf("the result is %+v, %v", results[sound], err)
	}
	wantNoneRunning(t, load)
}

func TestAResultIsNeverCompleteBeforeItsEnd(t *testing.T) {
	t.Parallel()
	var seen []burn.Result
	observer := burn.Observer{
		Started:    func() {},
		Progressed: func(_ string, result burn.Result) { seen = append(seen, result) },
	}
	results, err := shortBurn(burntest.New(t).Python).Run(t.Context(), []string{sound}, observer)
	if err != nil {
		t.Fatal(err)
	}
	last := len(seen) - 1
	if seen[0].Started || seen[last] != *results[sound] {
		t.Errorf("the first result is %+v, and the last %+v", seen[0], seen[last])
	}
	for _, result := range seen[:last] {
		if result.Ending != burn.Interrupted {
			t.Errorf("a result before the end is %+v", result)
		}
	}
}

func TestOutputThatIsNoAnswerIsPassedOver(t *testing.T) {
	t.Parallel()
	load := burntest.New(t)
	load.On(sound, "copies", "head -c 1000000 /dev/zero; echo; head -c 1000000 /dev/zero >&2")
	if result := run(t.Context(), t, shortBurn(load.Python), sound)[sound]; result.Ending != burn.Completed {
		t.Errorf("the result is %+v", result)
	}
}

func TestProbe(t *testing.T) {
	t.Parallel()
	load := burntest.New(t)
	if software, err := shortBurn(load.Python).Probe(t.Context()); err != nil || software.PyTorch != "2.11.0" {
		t.Errorf("got %+v, %v", software, err)
	}
	wantNoneRunning(t, load)

	if _, err := shortBurn("/no/such/python").Probe(t.Context()); err == nil {
		t.Error("a missing interpreter gave no error")
	}

	load.On(burntest.Probe, "greeting", "hang")
	ctx, interrupt := context.WithCancel(t.Context())
	interrupt()
	if _, err := shortBurn(load.Python).Probe(ctx); !errors.Is(err, context.Canceled) {
		t.Errorf("an interrupt gave %v", err)
	}
}
