package verdict_test

import (
	"math"
	"math/rand/v2"
	"slices"
	"testing"
	"time"

	"github.com/gpupulse/gpupulse_exporter/internal/diagnosis"
	"github.com/gpupulse/gpupulse_exporter/internal/gpu"
	"github.com/gpupulse/gpupulse_exporter/internal/store"
	"github.com/gpupulse/gpupulse_exporter/internal/verdict"
)

type seconds = [diagnosis.NumStates]float64

const (
	working, fault, design = diagnosis.StateWorking, diagnosis.StateSlowedByFault, diagnosis.StateSlowedByDesign
	waiting, unused        = diagnosis.StateWaiting, diagnosis.StateIdle
)

func wantSeconds(t *testing.T, what string, got diagnosis.Account, want seconds, tolerance float64) {
	t.Helper()
	for state, part := range got.Seconds {
		if math.Abs(part-want[state]) > tolerance {
			t.Errorf("%s: %.1f, want %.1f", what, got.Seconds, want)
			return
		}
	}
}

func TestWhatTheCasesCost(t *testing.T) {
	t.Parallel()
	for file, want := range map[string]struct {
		seconds
		summary, says string
	}{
		"heat_on_a_capped_gpu.csv": {seconds{working: 491.2, fault: 20, design: 87.7}, "thermal check_cooling thermal power_capped?",
			`up to 20.0 s of work, so the work took up to 3\.5% longer.*averaged 1680 of 1980 MHz, so the work takes up to 18% longer\. That is normal`},
		"limit_650_of_700.csv":              {seconds{working: 39.3, fault: 8.1, design: 11.5}, "slow_clock check_settings power_limit_lowered power_capped?", "up to 16% longer"},
		"loader_pauses_35_s.csv":            {seconds{working: 250, waiting: 349}, "starved none starved?", "4.2 min of the 10 min"},
		"job_hangs_at_full_utilization.csv": {seconds{working: 120, diagnosis.StateStalled: 530}, "starved none stalled?", "from 09:01:00"},
	} {
		r := answers(replayed(t, "testdata/cases/"+file), verdict.Options{})[0]
		expect(t, file, r, want.summary, want.says)
		wantSeconds(t, file, r.Figures.Span.Account, want.seconds, 0.2)
	}
}

// pausing rests for that long at the end of each period.
func pausing(period, pause time.Duration) scene {
	return always(func(m *moment) {
		if m.at%period >= period-pause {
			m.rest()
		}
	})
}

func TestWhereTheTimeGoes(t *testing.T) {
	t.Parallel()
	holding := with(gpu.MemoryUsed, 40e9).at
	atLimit := func(m *moment) { m.reasons, m.mhz, m.watts = capBit, 1600, 700 }
	for name, c := range map[string]struct {
		scene
		seconds
	}{
		"heat, compute-bound":                    {throttled(thermalBit, 1000).and(with(gpu.MemoryUtilization, 0).at), seconds{working: 10, fault: 10}},
		"heat, half memory-bound":                {throttled(thermalBit, 1000).and(with(gpu.MemoryUtilization, 0.5).at), seconds{working: 12.5, fault: 7.5}},
		"heat, memory-bound":                     {throttled(thermalBit, 1000).and(with(gpu.MemoryUtilization, 1).at), seconds{working: 20}},
		"the power limit":                        {always(atLimit), seconds{working: 16, design: 4}},
		"a brake under that limit":               {always(atLimit).and(throttled(brakeBits, 600).during(10*second, 14*second).at), seconds{working: 14, fault: 2.5, design: 3.5}},
		"a thermal flag that takes nothing more": {always(atLimit).and(throttled(thermalBit, 1600).during(10*second, time.Hour).at), seconds{working: 16, design: 4}},
		"a lock with no reason":                  {throttled(0, 1500), seconds{working: 15, fault: 5}},
		"a GeForce at its boost":                 {throttled(0, 1800).of("NVIDIA GeForce RTX 4090"), seconds{working: 20}},
		"half utilised":                          {always(func(m *moment) { m.utilization = 50 }), seconds{working: 10, waiting: 10}},
		"empty":                                  {always((*moment).rest), seconds{unused: 20}},
		"held, with no work":                     {always((*moment).rest).and(holding), seconds{waiting: 20}},
		"held through a long pause":              {pausing(50*minute, 40*minute).and(holding).lasting(time.Hour), seconds{working: 1200, waiting: 2400}},
		"pauses that recur":                      {pausing(minute, 35*second).lasting(10 * minute), seconds{working: 250, waiting: 315, unused: 35}},
		"one gap between two jobs":               {pausing(6*minute, 2*minute).lasting(8 * minute), seconds{working: 360, unused: 120}},
		"an outage":                              {down(5*second, 15*second, gpu.ErrLost), seconds{working: 10, diagnosis.StateDown: 10}},
		"a pause of this process":                {always(func(m *moment) { m.paused = m.between(5*second, 15*second) }), seconds{working: 10, diagnosis.StateUnknown: 10}},
	} {
		wantSeconds(t, name, c.judge(verdict.Options{}).Figures.Span.Account, c.seconds, 0.3)
	}
}

// A GPU goes through random phases, and is looked at in random moments.
func TestTheStatesAddUpAndNeverFall(t *testing.T) {
	t.Parallel()
	phases := []func(*moment){
		func(*moment) {}, (*moment).rest, spinning(nil).at, pausing(3*second, 1300*ms).at, bursts(70*ms, thermalBit, 500).at, throttled(capBit, 1400).at,
		throttled(settingBit, 300).at, with(gpu.PowerLimit, 300).and(throttled(capBit, 900).at).at, fails(gpu.Utilization), fails(gpu.SMClock), fails(gpu.Reasons),
		func(m *moment) { m.paused = true }, func(m *moment) { m.fault = gpu.ErrLost }, func(m *moment) { m.utilization = float64(m.at / (70 * ms) % 101) },
	}
	for seed := range uint64(25) {
		dice, clock := rand.New(rand.NewPCG(seed, 23)), &manualClock{}
		st := store.New(store.Options{Source: gpu.SampledSource("nvml"), Clock: clock})
		phase, phaseEnd, memory, activity := phases[0], second, 0.0, 0.0
		var pausedAt time.Duration
		p := newPlayer(st.Add(gpu.Identity{Model: "NVIDIA H100 80GB HBM3", MaxSMClockMHz: 2000}), func(m *moment) {
			m.set(gpu.MemoryUsed, memory)
			m.set(gpu.MemoryUtilization, activity)
			phase(m)
			if m.paused || m.fault != nil {
				pausedAt = m.at
			}
		})
		var before seconds
		const step = 130 * ms
		for ; clock.now < 12*minute; clock.now += step {
			if clock.now >= phaseEnd {
				phase, phaseEnd = phases[dice.IntN(len(phases))], clock.now+time.Duration(200*math.Pow(600, dice.Float64()))*ms
				memory, activity = float64(dice.IntN(2)*int(seed%2))*40e9, float64(dice.IntN(2))*dice.Float64()
			}
			p.tick(clock.now, step)
			if dice.IntN(40) > 0 || clock.now < 2*second {
				continue
			}
			node := st.Snapshot(0, store.NoTimeline)
			totals := node.GPUs[0].TimeByState
			var sum float64
			for state, total := range totals {
				sum += total
				if total < before[state] {
					t.Fatalf("seed %d at %v: %v fell to %v", seed, clock.now, before, totals)
				}
			}
			before = totals
			// After a pause of the process, the sum can still have to catch up.
			behind := (clock.now - second).Seconds() - sum
			if behind < -0.01 || clock.now-pausedAt > 2*second && behind > 0.01 {
				t.Fatalf("seed %d: %v add up to %v at %v", seed, totals, sum, clock.now)
			}
			for _, node := range []store.Node{node, st.SnapshotOfRun(clock.now, store.NoTimeline)} {
				span := &node.GPUs[0].Span
				if math.Abs(span.Account.Total()-span.Length().Seconds()) > 0.01 || slices.Min(span.Account.Seconds[:]) < -1e-9 {
					t.Fatalf("seed %d at %v, scope %d: %.3f do not add up to %v", seed, clock.now, node.Scope, span.Account.Seconds, span.Length())
				}
			}
		}
	}
}
