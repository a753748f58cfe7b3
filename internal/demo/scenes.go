package demo

import (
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

// truth is what a GPU really does at one instant. The simulated driver shows it later, and rounded.
type truth struct {
	mhz, watts, celsius float64
	reasons             uint64
	// smActive is the share of SMs at work, and 0 when no kernel runs.
	smActive float64
	// spinning means that the kernel moves no data and computes nothing.
	spinning bool
}

// behaviour gives a GPU's truth at the time of the noise.
type behaviour func(noise) truth

// scene is a GPU's whole life.
type scene struct {
	name      string
	behaviour behaviour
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

// jobStep is the length of one step of every training job.
const jobStep = 1900 * time.Millisecond

// inJob makes a GPU part of a synchronous job. At the end of each step, the
// job's GPUs exchange gradients, and all draw little power at the same time.
func inJob(alone behaviour) behaviour {
	const exchange = 160 * time.Millisecond
	return func(n noise) truth {
		state := alone(n)
		if n.at%jobStep >= jobStep-exchange {
			state.watts = min(state.watts, n.watts(110, 125))
		}
		return state
	}
}

// training is busy at the full clock. Most other behaviours start from it.
func training(n noise) truth {
	return truth{mhz: maxClockMHz, watts: n.watts(285, 325), celsius: n.celsius(64, 67), smActive: 0.86}
}

// waiting holds a context, and so keeps its clock, but runs no kernel.
func waiting(n noise, celsius float64) truth {
	return truth{mhz: maxClockMHz, watts: n.watts(88, 98), celsius: celsius, reasons: aggregate.ReasonIdle.Mask()}
}

// peaking behaves like a healthy H100. A heavy kernel takes it far above its
// power limit for a moment. The power cap then lowers the clock, and the cap's
// bit stays set for half a second after the kernel has ended.
func peaking(n noise) truth {
	const (
		period      = 5 * jobStep
		firstKernel = 2540 * time.Millisecond
		// These count from the start of the heavy kernel.
		peakEnd   = 20 * time.Millisecond
		kernelEnd = 130 * time.Millisecond
		bitEnd    = kernelEnd + 500*time.Millisecond
	)
	state := training(n)
	phase := (n.at + period - firstKernel) % period
	switch {
	case phase < peakEnd:
		state.watts = powerLimitWatts * n.between(1.25, 1.36, period)
	case phase < kernelEnd:
		atCap := capped(n)
		state.mhz = atCap.mhz
		state.watts = atCap.watts
		state.reasons = atCap.reasons
	case phase < bitEnd:
		state.reasons = aggregate.ReasonSWPowerCap.Mask()
	}
	return state
}

// overheating reaches its thermal limit soon after each pause, and is then slowed to about a quarter of its clock.
func overheating(n noise) truth {
	const (
		// The cycle must not divide a minute, or a query that steps by minutes may see only the pauses.
		work  = 14 * time.Second
		pause = 2 * time.Second
		// The demo starts this far into the work, so that the GPU is throttled from the first sample.
		headStart = 8 * time.Second

		heating = 800 * time.Millisecond
		slowing = 700 * time.Millisecond
	)
	phase := (n.at + headStart) % (work + pause)
	if phase >= work {
		return waiting(n, 88-8*float64(phase-work)/float64(pause))
	}
	state := training(n)
	if phase < heating {
		state.celsius = 80 + 7*float64(phase)/float64(heating)
		return state
	}
	progress := min(float64(phase-heating)/float64(slowing), 1)
	state.mhz -= progress * (state.mhz - n.between(345, 540, 200*time.Millisecond))
	state.watts -= progress * (state.watts - n.watts(150, 250))
	state.celsius = 88
	state.reasons = aggregate.ReasonSWThermal.Mask()
	return state
}

// bursting runs just under its thermal limit, and is throttled briefly once a second.
func bursting(n noise) truth {
	state := training(n)
	state.celsius = n.between(84, 86, 400*time.Millisecond)
	if n.inPulse(time.Second, 50*time.Millisecond, 200*time.Millisecond) {
		state.mhz = n.between(435, 690, time.Second)
		state.watts = n.watts(180, 220)
		state.celsius = maxOperatingCelsius
		state.reasons = aggregate.ReasonSWThermal.Mask()
	}
	return state
}

// capped stays at its power limit.
func capped(n noise) truth {
	return truth{
		mhz: n.mhz(1380, 1560), watts: n.watts(338, 358), celsius: n.celsius(72, 75),
		reasons: aggregate.ReasonSWPowerCap.Mask(), smActive: 0.97,
	}
}

// braking has its power brake pulled briefly every one and a half seconds.
func braking(n noise) truth {
	state := training(n)
	if n.inPulse(1500*time.Millisecond, 80*time.Millisecond, 160*time.Millisecond) {
		state.mhz = maxClockMHz / 4
		state.watts = n.watts(130, 150)
		state.reasons = aggregate.ReasonHWPowerBrake.Mask() | aggregate.ReasonHWSlowdown.Mask()
	}
	return state
}

// hanging may use a fifth of the SMs. Its job hangs early on, until the job's collective operation times out.
func hanging(n noise) truth {
	if n.at >= 8*time.Second && n.at < 100*time.Second {
		return truth{mhz: maxClockMHz, watts: n.watts(94, 100), celsius: 48, smActive: 0.01, spinning: true}
	}
	return truth{mhz: maxClockMHz, watts: n.watts(135, 150), celsius: n.celsius(48, 50), smActive: 0.2}
}

// starving works for about the first third of each step, and then waits for input.
func starving(n noise) truth {
	celsius := n.celsius(50, 54)
	workShare := n.between(0.25, 0.35, jobStep)
	if float64(n.at%jobStep) >= workShare*float64(jobStep) {
		return waiting(n, celsius)
	}
	state := training(n)
	state.celsius = celsius
	return state
}

// resting has no process at all.
func resting(n noise) truth {
	return truth{mhz: 345, watts: n.watts(47, 50), celsius: 33, reasons: aggregate.ReasonIdle.Mask()}
}

// outageAt returns the error with which a GPU answers at that time. The idle
// GPU fails for a moment, and then falls off the bus for a few seconds.
func outageAt(index int, at time.Duration) error {
	if index != idle {
		return nil
	}
	switch {
	case at >= 72*time.Second && at < 72900*time.Millisecond:
		return &gpu.Fault{What: "a simulated error"}
	case at >= 75*time.Second && at < 80*time.Second:
		return &gpu.Fault{What: "the simulated GPU has fallen off the bus", Class: gpu.ErrLost}
	default:
		return nil
	}
}
