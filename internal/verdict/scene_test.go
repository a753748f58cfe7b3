package verdict_test

import (
	"cmp"
	"errors"
	"maps"
	"strings"
	"time"

	"github.com/gpupulse/gpupulse_exporter/aggregate"
	"github.com/gpupulse/gpupulse_exporter/internal/gpu"
	"github.com/gpupulse/gpupulse_exporter/internal/report"
	"github.com/gpupulse/gpupulse_exporter/internal/store"
	"github.com/gpupulse/gpupulse_exporter/internal/verdict"
)

const (
	ms, second, minute = time.Millisecond, time.Second, time.Minute

	idleBit, settingBit, capBit, slowdownBit, thermalBit, hwThermalBits, brakeBits = 0x1, 0x2, 0x4, 0x8, 0x20, 0x48, 0x88
)

var origin = time.Date(2026, 1, 5, 10, 0, 0, 0, time.UTC)

type manualClock struct{ now time.Duration }

func (*manualClock) Origin() time.Time    { return origin }
func (c *manualClock) Now() time.Duration { return c.now }

// moment is what a made-up GPU shows at one instant.
type moment struct {
	at time.Duration

	mhz, watts, celsius, utilization, smActivity float64
	reasons                                      uint64
	counters                                     aggregate.ThrottleCounters
	stats                                        map[gpu.Key]float64
	xid                                          uint64
	// reports come by the kernel log or by events, as they say.
	reports []gpu.Xid

	// The GPU lacks the absent readings, and cannot read the failing ones.
	absent, failing [gpu.NumReadings]bool
	fault           error
	// paused stops the whole process, and hung only the collectors.
	paused, hung bool
	interval     time.Duration
}

func (m *moment) set(stat gpu.Reading, value float64) { m.stats[gpu.Key{Reading: stat}] = value }

func (m *moment) links(up, down float64) {
	m.stats[gpu.Key{Reading: gpu.NVLinks, Label: "up"}], m.stats[gpu.Key{Reading: gpu.NVLinks, Label: "down"}] = up, down
}

func (m *moment) throttle(reasons uint64, mhz float64) { m.reasons, m.mhz = reasons, mhz }

func (m *moment) rest() {
	m.mhz, m.watts, m.celsius, m.utilization, m.smActivity, m.reasons = 345, 70, 35, 0, 0, idleBit
}

func (m *moment) between(from, to time.Duration) bool { return m.at >= from && m.at < to }

// inBurst is true for the last part of each second.
func (m *moment) inBurst(length time.Duration) bool { return m.at%second >= second-length }

func eccErrors() gpu.Key { return gpu.Key{Reading: gpu.ECCErrors, Label: gpu.Uncorrectable} }

// healthy is a loaded GPU of 2000 MHz and 700 W.
func healthy() moment {
	m := moment{mhz: 2000, watts: 600, celsius: 73, utilization: 100, smActivity: 90, interval: 10 * ms, stats: map[gpu.Key]float64{eccErrors(): 0}}
	for stat, value := range map[gpu.Reading]float64{
		gpu.PowerLimit: 700, gpu.PowerDefaultLimit: 700, gpu.MemoryClock: 2600e6, gpu.MemoryMaxClock: 2600e6, gpu.MemoryTemperature: 75, gpu.MemoryUsed: 0,
		gpu.PCIeWidth: 16, gpu.PCIeMaxWidth: 16, gpu.PCIeGeneration: 5, gpu.PCIeMaxGeneration: 5,
		gpu.RowRemapPending: 0, gpu.RowRemapFailed: 0, gpu.RecoveryAction: 0,
		gpu.RepairPending: 0, gpu.RetiredPages: 0, gpu.SRAMThresholdExceeded: 0, gpu.MemoryUnrepairable: 0, gpu.VGPUUnlicensed: 0,
		gpu.FabricState: 0, gpu.FabricUnhealthy: 0,
	} {
		m.set(stat, value)
	}
	m.links(18, 0)
	return m
}

// scene is a GPU's story. The zero value is a healthy H100 for 20 seconds.
type scene struct {
	model    string
	identity *gpu.Identity
	length   time.Duration
	// step is the time between samples, if it is not the usual one.
	step time.Duration
	// peer adds a healthy GPU of the same model.
	peer bool
	// others adds GPUs of the same model with stories of their own.
	others []func(*moment)
	uptime time.Duration
	at     func(*moment)
}

func (s scene) store() *store.Store {
	clock := &manualClock{}
	source := gpu.SampledSource("nvml")
	source.Uptime = s.uptime
	st := store.New(store.Options{Source: source, Clock: clock})
	st.SetDriver(nil)
	identity := *cmp.Or(s.identity, &gpu.Identity{Model: cmp.Or(s.model, "NVIDIA H100 80GB HBM3"), MaxSMClockMHz: 2000})
	players := []*player{newPlayer(st.Add(identity), s.at)}
	if identity.Index++; s.peer {
		players = append(players, newPlayer(st.Add(identity), nil))
	}
	for _, story := range s.others {
		identity.Index++
		players = append(players, newPlayer(st.Add(identity), story))
	}
	length := cmp.Or(s.length, 20*second)
	step := 10 * ms
	if length > minute {
		step = 100 * ms
	}
	step = cmp.Or(s.step, step)
	for clock.now = 0; clock.now <= length; clock.now += step {
		for _, p := range players {
			p.tick(clock.now, step)
		}
	}
	clock.now = length
	return st
}

// answer is the verdict on a GPU, with its sentences.
type answer struct {
	verdict.Result
	sentences string
}

func answers(node *store.Node, options verdict.Options) (all []answer) {
	for _, result := range verdict.Of(node, options) {
		teller := report.NewTeller(node, &result)
		var sentences []string
		for _, condition := range result.Conditions {
			sentences = append(sentences, teller.Condition(&condition).String())
		}
		for _, remark := range teller.Remarks() {
			sentences = append(sentences, remark.String())
		}
		all = append(all, answer{result, strings.Join(sentences, " ")})
	}
	return all
}

// judge judges the whole run.
func (s scene) judge(options verdict.Options) answer {
	st := s.store()
	return answers(new(st.SnapshotOfRun(st.Clock().Now(), store.NoTimeline)), options)[0]
}

// judgeRecent judges as a running exporter does.
func (s scene) judgeRecent() answer {
	return answers(new(s.store().Snapshot(0, store.NoTimeline)), verdict.Options{})[0]
}

// player feeds one GPU as the sampler does.
type player struct {
	gpu                    *store.GPU
	story                  func(*moment)
	usual                  moment
	stats                  map[gpu.Key]float64
	nextSample, nextGroups time.Duration
}

func newPlayer(g *store.GPU, story func(*moment)) *player {
	g.Expect([]gpu.Group{gpu.GroupDevice, gpu.GroupHealth, gpu.GroupLinks})
	return &player{gpu: g, story: story, usual: healthy(), stats: map[gpu.Key]float64{}}
}

var errRead = errors.New("unknown error")

func (p *player) tick(now, step time.Duration) {
	m := p.usual
	m.at, m.interval, m.stats = now, step, p.stats
	collect := now >= p.nextGroups
	if collect {
		clear(p.stats)
		maps.Copy(p.stats, p.usual.stats)
	}
	if p.story != nil {
		p.story(&m)
	}
	if m.paused {
		return
	}
	if m.xid != 0 && !m.failing[gpu.Xids] {
		p.gpu.CountXid(now, gpu.Xid{Code: m.xid})
	}
	for _, report := range m.reports {
		p.gpu.CountXid(now, report)
	}
	if p.gpu.SetXidError(now, nil); m.failing[gpu.Xids] {
		p.gpu.SetXidError(now, errRead)
	}
	if p.gpu.SetFault(now, m.fault); m.fault != nil {
		p.gpu.Advance(now)
		p.nextGroups = 0
		return
	}
	if now >= p.nextSample {
		p.nextSample = now + m.interval
		p.gpu.Add(m.sample(), store.Loop{Interval: m.interval, Samples: 1})
	}
	if collect && !m.hung {
		p.nextGroups = now + 5*second
		p.record(&m)
	}
}

func (m *moment) sample() *aggregate.Sample {
	sample := &aggregate.Sample{At: m.at, Counters: m.counters}
	if !m.absent[gpu.SMActivity] {
		sample.Set(aggregate.SMActivity, aggregate.Reading{Value: m.smActivity, Interval: m.interval})
	}
	for in, reading := range [...]aggregate.Reading{
		gpu.SMClock: {Value: m.mhz}, gpu.Reasons: {Mask: m.reasons}, gpu.Power: {Value: m.watts},
		gpu.Temperature: {Value: m.celsius}, gpu.Utilization: {Value: m.utilization},
	} {
		signal := gpu.Reading(in).Info().Signal
		switch reading.Interval = m.interval; {
		case m.absent[in]:
			sample.Withdraw(signal)
		case m.failing[in]:
			sample.Fail(signal)
		default:
			sample.Set(signal, reading)
		}
	}
	return sample
}

func (p *player) record(m *moment) {
	var groups [gpu.NumGroups]gpu.Telemetry
	var errs [gpu.NumGroups]error
	for key, value := range m.stats {
		switch group := key.Reading.Info().Group; {
		case m.absent[key.Reading]:
		case m.failing[key.Reading]:
			errs[group] = errRead
		default:
			groups[group].AddLabelled(key.Reading, key.Label, value)
		}
	}
	for _, group := range []gpu.Group{gpu.GroupDevice, gpu.GroupHealth, gpu.GroupLinks, gpu.GroupMIG} {
		p.gpu.Record(m.at, group, groups[group], errs[group])
	}
}
