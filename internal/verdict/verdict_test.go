package verdict_test

import (
	"fmt"
	"maps"
	"math/rand/v2"
	"regexp"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/gpupulse/gpupulse_exporter/internal/diagnosis"
	"github.com/gpupulse/gpupulse_exporter/internal/gpu"
	"github.com/gpupulse/gpupulse_exporter/internal/store"
	"github.com/gpupulse/gpupulse_exporter/internal/verdict"
)

// summary has the form of story.want.
func summary(r answer) string {
	text := fmt.Sprint(r.Verdict, " ", r.Action)
	for _, c := range r.Conditions {
		if text += " " + string(c.Name); c.Severity == diagnosis.Notice {
			text += "?"
		}
	}
	return text
}

func expect(t *testing.T, what string, r answer, want, says string) {
	t.Helper()
	if summary(r) != want || !regexp.MustCompile(says).MatchString(r.sentences) {
		t.Errorf("%s:\n got %s: %s\nwant %s: %s", what, summary(r), r.sentences, want, says)
	}
}

func TestEveryConditionHasACaseAndAHealthyLookAlike(t *testing.T) {
	t.Parallel()
	all := stories()
	for _, row := range diagnosis.Table() {
		holds, passes := false, false
		for _, s := range all[row.Name] {
			r := s.judge(verdict.Options{})
			expect(t, string(row.Name)+", "+s.name, r, s.want, s.says)
			holds = holds || r.Has(row.Name) && r.Severity() == row.Severity
			passes = passes || !r.Has(row.Name) && !r.Problem() && !r.Unreadable()
		}
		if !holds || !passes {
			t.Errorf("%s has a case: %t; a healthy look-alike: %t", row.Name, holds, passes)
		}
	}
}

// Every reading that a condition can need fails in every scene, two at a time: one with its
// namesakes, and one alone. A read may fail from the start, from some time on, for a while, or at random.
func TestAFailingReadNeverHidesAProblem(t *testing.T) {
	t.Parallel()
	dice := rand.New(rand.NewPCG(1980, 700))
	var needed []gpu.Reading
	for reading := range gpu.NumReadings {
		if reading.Info().Title != "" {
			needed = append(needed, reading)
		}
	}
	all := stories()
	for _, name := range slices.Sorted(maps.Keys(all)) {
		for _, s := range all[name] {
			if word, _, _ := strings.Cut(s.want, " "); !diagnosis.Verdict(word).Problem() {
				continue
			}
			for pair := range slices.Chunk(dice.Perm(len(needed)), 2) {
				in, other := needed[pair[0]], needed[pair[len(pair)-1]]
				fail := fails(in)
				from := time.Duration(dice.IntN(12000)) * ms
				to, chance := from+time.Duration(dice.IntN(20000))*ms, 1.0
				switch dice.IntN(4) {
				case 0:
					from, to = 0, time.Hour
				case 1:
					to = time.Hour
				case 2:
					from, to, chance = 0, time.Hour, dice.Float64()
				}
				served := dice.IntN(2) == 0
				failing := s.and(func(m *moment) {
					if m.between(from, to) && dice.Float64() < chance {
						fail(m)
						m.failing[other] = true
					}
				})
				var r answer
				if served {
					r = judgeSpan(failing.store(), -time.Hour, 0)
				} else {
					r = failing.judge(verdict.Options{})
				}
				if !r.Problem() && !r.Unreadable() {
					t.Errorf("%s, %s: %s and %s fail from %s to %s with a chance of %.2f: %s", name, s.name, in.Info().Title, other.Info().Title, from, to, chance, summary(r))
				}
			}
		}
	}
}

// thrice has a story for 20 s in each of the three minutes before the given one.
func thrice(s scene, before time.Duration) scene {
	return always(func(m *moment) {
		if m.between(before-3*minute, before) && m.at%minute < 20*second {
			s.at(m)
		}
	})
}

func TestARunningExporterTellsWhatHoldsNow(t *testing.T) {
	t.Parallel()
	const thermal, linkDown, end = "thermal check_cooling thermal", "hardware check_link nvlink_down", 15 * minute
	hot := throttled(thermalBit, 500).lasting(end)
	idleFrom := func(at time.Duration) func(*moment) { return always((*moment).rest).during(at, time.Hour).at }
	narrow := with(gpu.PCIeWidth, 8).lasting(end)
	for _, s := range []story{
		{"heat that has just begun", hot.during(end-2*second, time.Hour), thermal, "until now, for 2.0 s"},
		{"heat that goes on", hot.during(end-2*minute, time.Hour), thermal, "until now, for 2.0 min"},
		{"heat, and then half a minute of work", hot.during(end-3*minute, end-30*second), thermal, "from 10:12:00 to 10:14:30"},
		{"heat, and then a minute of work", hot.during(end-3*minute, end-61*second), fine, "^$"},
		{"heat, and then no load", hot.during(minute, end-4*minute).and(idleFrom(end - 4*minute)), thermal, ""},
		{"heat, and then no load for long", hot.during(minute, end-6*minute).and(idleFrom(end - 6*minute)), resting, ""},
		{"a link that has recovered", narrow.during(end-minute, end-10*second), fine, "^$"},
		{"a link that was wider long ago", narrow.during(minute, time.Hour), "hardware check_link pcie_degraded", "at other times.*until now"},
		{"the same, and no load to tell by", narrow.during(minute, time.Hour).and(idleFrom(2 * minute)), "hardware check_link pcie_degraded", ""},
		{"a link that flaps", thrice(always(links(17, 1)), end-5*minute).lasting(end), linkDown, ""},
		{"a link that flapped long ago", thrice(always(links(17, 1)), 4*minute).lasting(end), fine, "^$"},
		{"an outage that is over", down(end-minute, end-10*second, gpu.ErrLost).lasting(end), fine, ""},
		{"outages that keep coming", thrice(down(0, end, gpu.ErrLost), end-minute).lasting(end), "lost reset no_answer", ""},
		{"reads that fail", always(fails(gpu.SMClock)).lasting(end).during(end-9*second, time.Hour), "unknown check_driver unreadable", ""},
		{"reads that work again", always(fails(gpu.SMClock)).lasting(end).during(end-minute, end-8*second), fine, "^$"},
		{"reads that keep failing", thrice(always(fails(gpu.SMClock)), end-minute).lasting(end), "unknown check_driver unreadable", ""},
		{"an Xid within the hour", xids(79, 13).lasting(time.Hour), "hardware reboot serious_xid", "Xid 79"},
		{"an older Xid", xids(79).lasting(61 * minute), fine, "^$"},
	} {
		expect(t, s.name, s.judgeRecent(), s.want, s.says)
	}
}

func TestAWholeRunForgetsNothing(t *testing.T) {
	t.Parallel()
	s := throttled(capBit, 900).and(limit(200)).and(draws(200)).lasting(30*minute).during(minute, 2*minute)
	expect(t, "a limit lowered long ago", s.judge(verdict.Options{}), "slow_clock check_settings power_limit_lowered", "200 of 700 W.*for 60.0 s")
}

func judgeSpan(st *store.Store, from, until time.Duration) answer {
	return answers(new(st.SnapshotOf(store.Span{From: from, Until: until}, store.NoTimeline)), verdict.Options{})[0]
}

func TestSinceCountsXidsAndOutagesFromThenOn(t *testing.T) {
	t.Parallel()
	st := xids(48).and(down(minute, 70*second, gpu.ErrLost).at).lasting(70 * minute).store()
	for since, want := range map[time.Duration]string{
		-time.Hour: "lost reset no_answer serious_xid", 30 * second: "lost reset no_answer", 2 * minute: fine,
	} {
		expect(t, since.String(), judgeSpan(st, since, 0), want, "")
	}
	stillDown := down(second, time.Hour, gpu.ErrLost)
	expect(t, "still down", judgeSpan(stillDown.store(), 20*second, 0), "lost reset no_answer", "")
}

func TestAConditionSaysSinceWhenItHolds(t *testing.T) {
	t.Parallel()
	const end = 12 * minute
	for want, s := range map[time.Duration]scene{
		5 * second:        xids(48, 48, 48),
		minute:            throttled(thermalBit, 500).during(minute, time.Hour),
		2 * minute:        always(links(0, 18)).during(2*minute, time.Hour),
		3*minute - 100*ms: down(3*minute, time.Hour, gpu.ErrLost),
		10 * minute:       throttled(brakeBits, 500).during(0, minute).and(throttled(brakeBits, 500).during(10*minute, time.Hour).at),
	} {
		if c := s.lasting(end).judgeRecent().Conditions[0]; *c.Since != want {
			t.Errorf("%s holds since %s, want %s", c.Name, *c.Since, want)
		}
	}
}

func TestIgnoreAndFailOn(t *testing.T) {
	t.Parallel()
	names := func(list string) []diagnosis.Name {
		parsed, err := diagnosis.ParseNames(list)
		if err != nil {
			t.Fatal(err)
		}
		return parsed
	}
	hotAndFaulty := throttled(thermalBit, 500).and(xids(48).at)
	leftover := with(gpu.MemoryUsed, 2<<30).and((*moment).rest)
	for _, c := range []struct {
		scene
		ignore, failOn, want string
		problem              bool
	}{
		{hotAndFaulty, "serious_xid", "", "thermal check_cooling thermal serious_xid?", true},
		{hotAndFaulty, "serious_xid, thermal", "", "healthy none serious_xid? thermal?", false},
		{with(gpu.PCIeWidth, 8), "", "pcie_degraded", "hardware check_link pcie_degraded", true},
		{leftover, "", "memory_in_use", "idle none memory_in_use", true},
		{leftover.and(fails(gpu.MemoryUsed)), "", "", resting, false},
		{leftover.and(fails(gpu.MemoryUsed)), "", "memory_in_use", "unknown check_driver unreadable", false},
		{always(fails(gpu.ECCErrors)), "uncorrectable_ecc", "", fine, false},
		{always(fails(gpu.ECCErrors)), "unreadable", "", "unknown none unreadable?", false},
		{always(fails(gpu.ECCErrors)), "", "unreadable", "unknown check_driver unreadable", true},
	} {
		r := c.judge(verdict.Options{Ignore: names(c.ignore), FailOn: names(c.failOn)})
		if summary(r) != c.want || r.Problem() != c.problem {
			t.Errorf("ignoring %q and failing on %q: %s, problem %t; want %s", c.ignore, c.failOn, summary(r), r.Problem(), c.want)
		}
	}
	if _, err := diagnosis.ParseNames("thermal,hot"); err == nil || !strings.Contains(err.Error(), `"hot"`) || !strings.Contains(err.Error(), "hot_at_idle") {
		t.Errorf("a wrong name gives %v", err)
	}
}

func BenchmarkJudgeALiveGPU(b *testing.B) {
	node := bursts(100*ms, thermalBit, 500).lasting(10*minute).store().Snapshot(0, store.NoTimeline)
	b.ReportAllocs()
	for b.Loop() {
		verdict.Of(&node, verdict.Options{})
	}
}
