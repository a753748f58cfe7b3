package demo

import (
	"math"
	"math/rand/v2"
	"time"

	"github.com/gpupulse/gpupulse_exporter/aggregate"
	"github.com/gpupulse/gpupulse_exporter/internal/gpu"
)

// The simulated card is modelled on an H100 PCIe.
const (
	maxClockMHz         = 1755
	powerLimitWatts     = 350
	maxOperatingCelsius = 87
)

// moment is the truth about a GPU at one instant.
type moment struct {
	mhz, watts, celsius float64
	reasons             uint64
	// smActive is the share of SMs at work, and 0 when no kernel runs.
	smActive float64
	// spinning tells that the kernel moves no data and computes nothing.
	spinning bool
}

// scene is a GPU's whole life, as a function of time alone.
type scene struct {
	name string
	at   func(dice, time.Duration) moment
}

// The scenes, by GPU index.
const (
	healthy = iota
	badlyCooled
	thermalBursts
	powerCapped
	brakeBlips
	mpsLimited
	starved
	idle
	gpuCount
)

func scenes() [gpuCount]scene {
	return [gpuCount]scene{
		healthy:       {"healthy", inJob(peaking)},
		badlyCooled:   {"badly cooled", inJob(overheating)},
		thermalBursts: {"thermal bursts", inJob(bursting)},
		powerCapped:   {"power-capped", inJob(capped)},
		brakeBlips:    {"power-brake blips", braking},
		mpsLimited:    {"20% MPS limit, and hung for a time", hanging},
		starved:       {"starved of input", starving},
		idle:          {"idle under MIG, and once lost for a moment", resting},
	}
}

// dice gives noise that depends only on a seed and the time.
type dice uint64

// roll returns a value from low to high that holds for one period.
func (d dice) roll(t, period time.Duration, low, high float64) float64 {
	var source rand.PCG
	source.Seed(uint64(d)^math.Float64bits(low+high), uint64(t/period)*0x9e3779b97f4a7c15)
	return low + (high-low)*float64(source.Uint64()>>11)/(1<<53)
}

// pulse tells whether t is in the one pulse of its period, whose place and
// length vary. A pulse keeps clear of the period's end, so that two never join.
func (d dice) pulse(t, period, shortest, longest time.Duration) bool {
	length := time.Duration(d.roll(t, period, float64(shortest), float64(longest)))
	start := time.Duration(d.roll(t, period, 0, float64(period-2*longest)))
	return t%period >= start && t%period < start+length
}

// How often a real card's values change.
const (
	clockStep = 20 * time.Millisecond
	powerStep = 20 * time.Millisecond
)

func training(d dice, t time.Duration) moment {
	return moment{mhz: maxClockMHz, watts: d.roll(t, powerStep, 285, 325), celsius: d.roll(t, 3*time.Second, 64, 67), smActive: 0.86}
}

// The jobs are synchronous, and keep one pace. At the end of each step their GPUs
// exchange gradients, and all draw little power at the same time.
const step, exchange = 1900 * time.Millisecond, 160 * time.Millisecond

func inJob(alone func(dice, time.Duration) moment) func(dice, time.Duration) moment {
	return func(d dice, t time.Duration) moment {
		m := alone(d, t)
		if t%step >= step-exchange {
			m.watts = min(m.watts, d.roll(t, powerStep, 110, 125))
		}
		return m
	}
}

// peaking has the habits of a healthy H100. A heavy kernel takes it far above
// its power limit for a moment. The power cap then lowers the clock, and the
// cap's bit stays set for half a second after the kernel has ended.
func peaking(d dice, t time.Duration) moment {
	const (
		period = 5 * step
		peak   = 20 * time.Millisecond
		heavy  = 130 * time.Millisecond
		linger = 500 * time.Millisecond
	)
	m := training(d, t)
	phase := (t + period - 2540*time.Millisecond) % period
	switch {
	case phase < peak:
		m.watts = powerLimitWatts * d.roll(t, period, 1.25, 1.36)
	case phase < heavy:
		m.mhz, m.watts = d.roll(t, clockStep, 1380, 1560), d.roll(t, powerStep, 338, 358)
	}
	if phase >= peak && phase < heavy+linger {
		m.reasons = aggregate.ReasonSWPowerCap.Mask()
	}
	return m
}

func waiting(d dice, t time.Duration, celsius float64) moment {
	return moment{mhz: maxClockMHz, watts: d.roll(t, powerStep, 88, 98), celsius: celsius, reasons: aggregate.ReasonIdle.Mask()}
}

func overheating(d dice, t time.Duration) moment {
	const (
		heating = 800 * time.Millisecond
		sinking = 700 * time.Millisecond
		// The cycle must not divide a minute, or a query that steps by minutes may see only the pauses.
		work  = 14 * time.Second
		pause = 2 * time.Second
	)
	// It is already throttled at the start.
	phase := (t + 8*time.Second) % (work + pause)
	m := training(d, t)
	switch {
	case phase >= work:
		return waiting(d, t, 88-8*float64(phase-work)/float64(pause))
	case phase < heating:
		m.celsius = 80 + 7*float64(phase)/float64(heating)
	default:
		sunk := min(float64(phase-heating)/float64(sinking), 1)
		m.mhz -= sunk * (m.mhz - d.roll(t, 10*clockStep, 345, 540))
		m.watts -= sunk * (m.watts - d.roll(t, powerStep, 150, 250))
		m.celsius, m.reasons = 88, aggregate.ReasonSWThermal.Mask()
	}
	return m
}

func bursting(d dice, t time.Duration) moment {
	m := training(d, t)
	m.celsius = d.roll(t, 400*time.Millisecond, 84, 86)
	if d.pulse(t, time.Second, 50*time.Millisecond, 200*time.Millisecond) {
		m.mhz, m.watts = d.roll(t, time.Second, 435, 690), d.roll(t, powerStep, 180, 220)
		m.celsius, m.reasons = maxOperatingCelsius, aggregate.ReasonSWThermal.Mask()
	}
	return m
}

func capped(d dice, t time.Duration) moment {
	return moment{
		mhz: d.roll(t, clockStep, 1380, 1560), watts: d.roll(t, powerStep, 338, 358), celsius: d.roll(t, 3*time.Second, 72, 75),
		reasons: aggregate.ReasonSWPowerCap.Mask(), smActive: 0.97,
	}
}

func braking(d dice, t time.Duration) moment {
	m := training(d, t)
	if d.pulse(t, 1500*time.Millisecond, 80*time.Millisecond, 160*time.Millisecond) {
		m.mhz, m.watts = maxClockMHz/4, d.roll(t, powerStep, 130, 150)
		m.reasons = aggregate.ReasonHWPowerBrake.Mask() | aggregate.ReasonHWSlowdown.Mask()
	}
	return m
}

func limited(d dice, t time.Duration) moment {
	return moment{mhz: maxClockMHz, watts: d.roll(t, powerStep, 135, 150), celsius: d.roll(t, 3*time.Second, 48, 50), smActive: 0.2}
}

func starving(d dice, t time.Duration) moment {
	celsius := d.roll(t, 3*time.Second, 50, 54)
	if float64(t%step) >= d.roll(t, step, 0.25, 0.35)*float64(step) {
		return waiting(d, t, celsius)
	}
	m := training(d, t)
	m.celsius = celsius
	return m
}

// hanging has a job that hangs early on, until its collective times out.
func hanging(d dice, t time.Duration) moment {
	const from, until = 8 * time.Second, 100 * time.Second
	if t < from || t >= until {
		return limited(d, t)
	}
	return moment{mhz: maxClockMHz, watts: d.roll(t, powerStep, 94, 100), celsius: 48, smActive: 0.01, spinning: true}
}

// outageAt has the idle GPU falter for a moment, and then fall off the bus for a few seconds.
func outageAt(index int, t time.Duration) error {
	switch {
	case index == idle && t >= 72*time.Second && t < 72900*time.Millisecond:
		return &gpu.Fault{What: "a simulated error"}
	case index == idle && t >= 75*time.Second && t < 80*time.Second:
		return &gpu.Fault{What: "the simulated GPU has fallen off the bus", Class: gpu.ErrLost}
	default:
		return nil
	}
}

func resting(d dice, t time.Duration) moment {
	return moment{mhz: 345, watts: d.roll(t, powerStep, 47, 50), celsius: 33, reasons: aggregate.ReasonIdle.Mask()}
}
