package trace_test

import (
	"bytes"
	"fmt"
	"math"
	"math/rand/v2"
	"testing"
	"time"

	"github.com/gpupulse/gpupulse_exporter/aggregate"
	"github.com/gpupulse/gpupulse_exporter/internal/gpu"
	"github.com/gpupulse/gpupulse_exporter/internal/store"
)

// scribbler makes every kind of write to a store, at random.
type scribbler struct {
	*run
	*rand.Rand
}

type scribbledGPU struct {
	*store.GPU
	interval, ringUntil time.Duration
	mask                uint64
	counters            [aggregate.NumReasons]time.Duration
	down                bool
}

func (s scribbler) oneIn(n int) bool { return s.IntN(n) == 0 }

func (s scribbler) err() error {
	if !s.oneIn(4) {
		return nil
	}
	classes := []error{nil, gpu.ErrLost, gpu.ErrSilent, gpu.ErrUnsupported}
	return &gpu.Fault{What: `a call, "50%" done; failed: é|=`, Remedy: "Try a+b."[:8*s.IntN(2)], Class: classes[s.IntN(len(classes))]}
}

func (s scribbler) sample(g *scribbledGPU) {
	if s.oneIn(200) {
		g.interval = time.Duration(1+s.IntN(5)) * 10 * ms
	}
	if s.oneIn(15) {
		g.mask = []uint64{0, 0, 1, 4, 0x20, 0x48, 0x88, 2}[s.IntN(8)]
	}
	sample, cost := aggregate.Sample{At: s.now}, store.Loop{Interval: g.interval, CollectorPeriod: (g.interval - 10*ms) * 1000}
	for signal := range aggregate.NumSignals {
		reading := aggregate.Reading{Interval: max(g.interval, signal.Info().Period), Mask: g.mask}
		if signal != aggregate.Reasons {
			reading.Mask, reading.Value = 0, math.Round(s.Float64()*signal.Info().Max*500)/1000+10
		}
		switch {
		case s.oneIn(40):
			sample.Fail(signal)
		case s.oneIn(300):
			sample.Withdraw(signal)
		case s.oneIn(250):
			sample.Set(signal, aggregate.Reading{Value: math.NaN(), Mask: math.MaxUint64, Interval: reading.Interval})
		case signal.Info().Period == 0 || s.oneIn(2):
			if sample.Set(signal, reading); signal.Info().Source == aggregate.Polled {
				cost.Samples = 1
			}
		}
	}
	if _, withPower := sample.Get(aggregate.Power); withPower != s.oneIn(50) {
		for _, reason := range []aggregate.Reason{aggregate.ReasonSWPowerCap, aggregate.ReasonSWThermal} {
			if g.mask&reason.Mask() != 0 || s.oneIn(30) {
				g.counters[reason] += time.Duration(s.Int64N(int64(g.interval)))
			}
			if !s.oneIn(100) {
				sample.Counters.Set(reason, g.counters[reason])
			}
		}
	}
	g.Add(&sample, cost)
}

func (s scribbler) power(g *scribbledGPU) {
	var entries []aggregate.PowerEntry
	for late := time.Duration(s.Int64N(int64(time.Second))); g.ringUntil < s.now-late; g.ringUntil += 20*ms + time.Duration(s.IntN(1e6)) {
		entries = append(entries, aggregate.PowerEntry{At: g.ringUntil, Watts: float64(s.IntN(3100_000)) / 1000})
	}
	g.AddPower(entries)
}

func (s scribbler) group(g *scribbledGPU) {
	var t gpu.Telemetry
	for range s.IntN(12) {
		m := gpu.Measure{Key: gpu.Key{Reading: gpu.Reading(s.IntN(int(gpu.NumReadings)))}, Value: float64(s.IntN(33)) / 2}
		if !m.Reading.Info().Measured() {
			continue
		}
		if s.oneIn(3) {
			m.Label, m.Part = []string{gpu.Uncorrectable, "up", "a.b#c/d"}[s.IntN(3)], s.Uint32N(3)
			m.Over = time.Duration(s.IntN(2e9))
		}
		t.Measures = append(t.Measures, m)
	}
	if s.oneIn(3) {
		t.Instances = []gpu.MIGInstance{{ID: "1", UUID: "MIG-1", Profile: "1g.10gb+me", MemoryTotal: 1e10}}
		t.Workloads = []gpu.Workload{{Owner: gpu.Owner{Command: "a/b @c", SlurmJob: "7"}, Memory: 5}}
	}
	g.Record(s.now, gpu.Group(s.IntN(int(gpu.NumGroups))), t, s.err())
}

func (s scribbler) step(g *scribbledGPU) {
	switch {
	case s.oneIn(400) || g.down && s.oneIn(60):
		g.down = !g.down
		var fault error
		for g.down && fault == nil {
			fault = s.err()
		}
		g.SetFault(s.now, fault)
	case s.oneIn(300):
		g.CountXid(s.now, gpu.Xid{
			Recovery: []gpu.Recovery{{}, {Stated: true}, {Stated: true, Action: 2}}[s.IntN(3)],
			Code:     []uint64{13, 48, 79, 145, math.MaxUint64}[s.IntN(5)], Route: gpu.Route(s.IntN(int(gpu.NumRoutes))), Switch: s.IntN(5) == 0,
			Fatality: []gpu.Fatality{gpu.Unstated, gpu.Fatal, gpu.NonFatal}[s.IntN(3)],
		})
	case s.oneIn(100):
		g.SetXidError(s.now, s.err())
	case g.down:
		g.Advance(s.now)
	case s.oneIn(40):
		s.power(g)
	case s.oneIn(30):
		s.group(g)
	case s.oneIn(500):
		id := g.Description().Identity
		id.MaxSMClockMHz, id.Model = float64(1000+s.IntN(1000)), "=Model, 1"
		g.SetIdentity(id)
		s.sample(g)
	default:
		s.sample(g)
	}
}

func TestAnyRunReplaysToTheSameState(t *testing.T) {
	for seed := range uint64(25) {
		t.Run(fmt.Sprint("seed ", seed), func(t *testing.T) {
			var saved bytes.Buffer
			var options store.Options
			if seed%3 == 0 {
				_ = options.References.Set("1500")
			}
			s := scribbler{newRun(&saved, options), rand.New(rand.NewPCG(seed, 0))}
			// GPU 1 is dead at the start, and in half of the runs answers later.
			dead := s.Add(gpu.Identity{Index: 1})
			dead.SetFault(s.now, &gpu.Fault{What: "dead", Class: gpu.ErrLost})
			s.SetForbidden(5, gpu.ErrForbidden)

			var gpus []*scribbledGPU
			add := func(index int, uuid string) {
				g := s.Add(gpu.Identity{Index: index, UUID: uuid, MaxSMClockMHz: 1980, PowerSource: gpu.PowerInstant, PartialReasons: s.oneIn(3)})
				g.Expect([]gpu.Group{gpu.GroupDevice, gpu.GroupHealth}[:s.IntN(3)])
				gpus = append(gpus, &scribbledGPU{GPU: g, interval: 10 * ms, ringUntil: s.now - time.Second})
				s.sample(gpus[len(gpus)-1])
			}
			add(0, "GPU-a")
			for i := range 1500 {
				if i == 300 && seed%2 == 0 {
					s.Remove(dead)
					add(1, "GPU-b")
					add(0, "GPU-c")
				}
				if s.now += time.Duration(s.IntN(int(10 * ms))); s.oneIn(500) {
					s.now += 4 * time.Second
				}
				s.step(gpus[s.IntN(len(gpus))])
			}
			live, err := s.end()
			replayed, notes := mustPlay(t, saved.String())
			if err != nil || notes != "" {
				t.Fatalf("%v; notes %q", err, notes)
			}
			sameState(t, live, replayed)
		})
	}
}
