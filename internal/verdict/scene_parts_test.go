package verdict_test

import (
	"math"
	"slices"
	"time"

	"github.com/gpupulse/gpupulse_exporter/aggregate"
	"github.com/gpupulse/gpupulse_exporter/internal/gpu"
)

// These are the parts of which the stories build their scenes.

func always(at func(*moment)) scene { return scene{at: at} }

func throttled(reasons uint64, mhz float64) scene {
	return always(func(m *moment) { m.throttle(reasons, mhz) })
}

func bursts(length time.Duration, reasons uint64, mhz float64) scene {
	return always(func(m *moment) {
		if m.inBurst(length) {
			m.throttle(reasons, mhz)
		}
	})
}

func with(stat gpu.Reading, value float64) scene {
	return always(func(m *moment) { m.set(stat, value) })
}

const fewSMs = "healthy none few_sms_active?"

// spinning has one warp that spins, with the readings of the recorded H100.
func spinning(more func(*moment)) scene {
	return scene{at: more}.and(func(m *moment) { m.watts, m.smActivity = m.watts-470, 0.8 })
}

func xids(codes ...uint64) scene {
	return always(func(m *moment) {
		if i := int(m.at/second) - 5; m.at%second == 0 && i >= 0 && i < len(codes) {
			m.xid = codes[i]
		}
	})
}

// reported has the reports come a second apart.
func reported(reports ...gpu.Xid) scene {
	return always(func(m *moment) {
		if i := int(m.at/second) - 5; m.at%second == 0 && i >= 0 && i < len(reports) {
			m.reports = reports[i : i+1]
		}
	})
}

func logged(code uint64, fatality gpu.Fatality) gpu.Xid {
	return gpu.Xid{Code: code, Route: gpu.ByKernelLog, Fatality: fatality}
}

func counts(reading gpu.Reading, label string, atFirst, perSecond float64) scene {
	return always(func(m *moment) {
		m.stats[gpu.Key{Reading: reading, Label: label}] = math.Floor(atFirst + perSecond*m.at.Seconds())
	})
}

func (s scene) beside(others ...func(*moment)) scene {
	s.others = others
	return s
}

func (s scene) bootedSince(uptime time.Duration) scene {
	s.uptime = uptime
	return s
}

func down(from, to time.Duration, cause error) scene {
	return always(func(m *moment) {
		if m.between(from, to) {
			m.fault = cause
		}
	})
}

// unseen has thermal episodes that start and end between two refreshes.
func unseen(length time.Duration) scene {
	return always(func(m *moment) {
		m.counters.Set(aggregate.ReasonSWThermal, (m.at+second/2)/second*length)
		m.counters.Set(aggregate.ReasonHWThermal, 0)
	})
}

// and adds to a scene's story.
func (s scene) and(more func(*moment)) scene {
	first := s.at
	s.at = func(m *moment) {
		if first != nil {
			first(m)
		}
		more(m)
	}
	return s
}

func (s scene) of(model string) scene {
	s.model = model
	return s
}

func (s scene) as(identity gpu.Identity) scene {
	s.identity = &identity
	return s
}

func (s scene) besidePeer() scene {
	s.peer = true
	return s
}

func (s scene) lasting(length time.Duration) scene {
	s.length = length
	return s
}

// during limits a scene's story to that time.
func (s scene) during(from, to time.Duration) scene {
	story := s.at
	s.at = func(m *moment) {
		if m.between(from, to) {
			story(m)
		}
	}
	return s
}

// namesakes adds the readings that share a title with one of these, as all of the PCIe link's do.
func namesakes(readings []gpu.Reading) (all []gpu.Reading) {
	for other := range gpu.NumReadings {
		if slices.ContainsFunc(readings, func(r gpu.Reading) bool { return r.Info().Title == other.Info().Title }) {
			all = append(all, other)
		}
	}
	return all
}

func fails(readings ...gpu.Reading) func(*moment) {
	readings = namesakes(readings)
	return func(m *moment) {
		for _, reading := range readings {
			m.failing[reading] = true
		}
	}
}

func lacks(readings ...gpu.Reading) func(*moment) {
	readings = namesakes(readings)
	return func(m *moment) {
		for _, reading := range readings {
			m.absent[reading] = true
		}
	}
}

func underMIG(m *moment) {
	m.set(gpu.MIGEnabled, 1)
	m.absent[gpu.Utilization], m.absent[gpu.SMActivity] = true, true
}

func applicationClocks(mhz, factoryMHz float64) func(*moment) {
	return func(m *moment) {
		m.set(gpu.ApplicationsClock, mhz*1e6)
		m.set(gpu.DefaultApplicationsClock, factoryMHz*1e6)
	}
}

func limit(watts float64) func(*moment) { return func(m *moment) { m.set(gpu.PowerLimit, watts) } }
func cappedAt(mhz float64) scene        { return throttled(capBit, mhz).and(draws(695)) }

func draws(watts float64) func(*moment)    { return func(m *moment) { m.watts = watts } }
func heat(celsius float64) func(*moment)   { return func(m *moment) { m.celsius = celsius } }
func works(percent float64) func(*moment)  { return func(m *moment) { m.utilization = percent } }
func links(up, down float64) func(*moment) { return func(m *moment) { m.links(up, down) } }
