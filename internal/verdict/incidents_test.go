package verdict_test

import (
	"fmt"
	"math/rand/v2"
	"slices"
	"testing"
	"time"

	"github.com/gpupulse/gpupulse_exporter/internal/gpu"
	"github.com/gpupulse/gpupulse_exporter/internal/store"
	"github.com/gpupulse/gpupulse_exporter/internal/verdict"
)

// slowdown is a fault that is on for a part of each period, with healthy time around it.
type slowdown struct {
	kind                  string
	mhz                   float64
	on, period            time.Duration
	before, length, after time.Duration
}

func slowdownKinds() map[string]func(*moment) {
	reasons := func(bits uint64) func(*moment) { return func(m *moment) { m.reasons = bits } }
	return map[string]func(*moment){
		"heat": reasons(thermalBit), "a brake": reasons(brakeBits), "a slowdown": reasons(slowdownBit), "a setting": reasons(settingBit), "no reason": reasons(0),
		"a lowered limit": func(m *moment) { m.reasons, m.watts = capBit, 300; limit(300)(m) },
		"a foreign cap":   func(m *moment) { m.reasons, m.watts = capBit, 300 },
	}
}

func randomSlowdown(dice *rand.Rand) slowdown {
	kinds := []string{"heat", "a brake", "a slowdown", "a setting", "no reason", "a lowered limit", "a foreign cap"}
	f := slowdown{kind: kinds[dice.IntN(len(kinds))], mhz: float64(300 + dice.IntN(1700)), on: second, period: second, length: time.Duration(15+dice.IntN(100)) * second}
	if dice.IntN(2) == 0 {
		f.period = time.Duration(1+dice.IntN(20)) * second
		f.on = time.Duration(1+dice.IntN(int(f.period/(100*ms)))) * 100 * ms
	}
	return f
}

func (f slowdown) scene() scene {
	apply := slowdownKinds()[f.kind]
	return scene{length: f.before + f.length + f.after, step: 100 * ms, at: func(m *moment) {
		if m.between(f.before, f.before+f.length) && (m.at-f.before)%f.period < f.on {
			m.mhz = f.mhz
			apply(m)
		}
	}}
}

// gravity is 2 for a problem, 1 for an incident that is only a notice, and 0 for neither.
func gravity(r answer) int {
	if r.Problem() {
		return 2
	}
	if slices.ContainsFunc(r.Incidents, func(i verdict.Incident) bool { return i.Unlisted == nil }) {
		return 1
	}
	return 0
}

func (f slowdown) gravity() int { return gravity(f.scene().judge(verdict.Options{})) }

// someTime is a whole number of the periods at which slow readings are taken.
func someTime(dice *rand.Rand, most time.Duration) time.Duration {
	return time.Duration(dice.IntN(int(most/(5*second))+1)) * 5 * second
}

func TestHealthyTimeNeverMakesAFaultDisappear(t *testing.T) {
	t.Parallel()
	dice, seen := rand.New(rand.NewPCG(510, 88)), map[int]int{}
	for range 150 {
		alone := randomSlowdown(dice)
		over := alone
		over.after = 15 * second
		padded := over
		padded.before, padded.after = someTime(dice, 10*minute), over.after+someTime(dice, 10*minute)
		// A slowdown that cost only a few seconds becomes a notice once it is over, and no less.
		got, want := padded.gravity(), over.gravity()
		if got < want || got == 0 && alone.on == alone.period && alone.gravity() == 2 {
			t.Errorf("%+v has gravity %d, and %d with less healthy time", padded, got, want)
		}
		seen[want]++
	}
	if len(seen) != 3 {
		t.Errorf("the faults have only these gravities: %v", seen)
	}
}

func TestADeeperOrLongerFaultNeverImprovesTheVerdict(t *testing.T) {
	t.Parallel()
	dice, worsened := rand.New(rand.NewPCG(1785, 13)), 0
	for range 300 {
		mild := randomSlowdown(dice)
		mild.before, mild.after = someTime(dice, minute), someTime(dice, 30*second)
		mild.length = time.Duration(1+dice.IntN(6)) * mild.period
		worse := mild
		switch dice.IntN(3) {
		case 0:
			worse.mhz = 300 + (mild.mhz-300)*dice.Float64()
		case 1:
			worse.length += time.Duration(1+dice.IntN(10)) * mild.period
		case 2:
			worse.on += (time.Duration(dice.Float64() * float64(mild.period-mild.on))).Truncate(100 * ms)
		}
		was, is := mild.gravity(), worse.gravity()
		if is < was {
			t.Errorf("%+v has gravity %d, and the milder %+v has %d", worse, is, mild, was)
		}
		worsened += min(is-was, 1)
	}
	if worsened < 10 {
		t.Errorf("only %d verdicts became worse", worsened)
	}
}

func TestShortPausesDoNotSplitAnIncident(t *testing.T) {
	t.Parallel()
	for pause, want := range map[time.Duration]int{5 * second: 1, 25 * second: 1, 45 * second: 3} {
		f := slowdown{kind: "heat", mhz: 500, on: 20 * second, period: 20*second + pause, before: minute, length: minute + 2*pause, after: minute}
		got := f.scene().judge(verdict.Options{}).Incidents
		lost := 0.0
		for _, i := range got {
			lost += i.Lost
		}
		if len(got) != want || fmt.Sprintf("%.1f", lost) != "45.0" {
			t.Errorf("pauses of %s: %d incidents that cost %.1f s: %+v", pause, len(got), lost, got)
		}
	}
}

func TestTracesOfHeatDoNotProlongAFault(t *testing.T) {
	t.Parallel()
	s := scene{length: 20 * minute, at: func(m *moment) {
		if m.at < 2*minute || m.at%(10*second) == 0 {
			m.throttle(thermalBit, 500)
		}
	}}
	expect(t, "18 minutes later", s.judgeRecent(), fine, "too little to be a fault")
	if first := s.judge(verdict.Options{}).Incidents[0]; first.End > 3*minute {
		t.Errorf("two minutes of heat last until %s", first.End)
	}
}

func TestASpanHasOnlyItsOwnIncidents(t *testing.T) {
	t.Parallel()
	const thermal = "thermal check_cooling thermal"
	st := throttled(thermalBit, 500).during(3*second, 43*second).and(with(gpu.RecoveryAction, 1).during(8*minute, 9*minute).at).
		and(down(11*minute, time.Hour, gpu.ErrLost).at).lasting(12 * minute).store()
	for span, want := range map[store.Span]string{
		{Until: 6 * minute}: thermal, {Until: 2 * second}: fine, {From: minute, Until: 7 * minute}: fine, {From: 42 * second, Until: minute}: thermal,
		{From: minute, Until: 510 * second}: "hardware reset recovery_pending", {From: minute, Until: 10 * minute}: fine, {From: minute}: "lost reset no_answer",
	} {
		expect(t, fmt.Sprint(span), judgeSpan(st, span.From, span.Until), want, "")
	}
}

func TestEachOfManyIncidentsCountsOnlyForItsOwnTime(t *testing.T) {
	t.Parallel()
	const each, count = 4 * minute, 100
	st := scene{length: count * each, step: second, at: func(m *moment) {
		if m.at%each < 20*second {
			m.throttle(thermalBit, 500)
		}
	}}.store()
	if incidents := judgeSpan(st, 0, 0).Incidents; len(incidents) != count || !slices.IsSortedFunc(incidents, verdict.WorstFirst) {
		t.Errorf("%d incidents: %+v", len(incidents), incidents)
	}
	for start := time.Duration(0); start < count*each; start += each {
		expect(t, fmt.Sprint("from ", start), judgeSpan(st, start, start+minute), "thermal check_cooling thermal", "cost up to 15.0 s")
		expect(t, fmt.Sprint("after ", start), judgeSpan(st, start+minute, start+each), fine, "^$")
	}
}
