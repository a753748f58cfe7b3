package stories

import (
	"math"
	"time"
)

// account has seconds by the name of a state.
type account map[string]float64

func (a account) total() (seconds float64) {
	for _, part := range a {
		seconds += part
	}
	return seconds
}

// eventOn returns what happens to one GPU in a phase.
func eventOn(gpu int, p phase) event {
	if gpu > 0 && p.event.isFault() {
		return work
	}
	return p.event
}

// speed is how fast the job runs at that clock, as a share of its speed at the free clock.
func (s *story) speed(mhz float64) float64 {
	return 1 - (1-mhz/s.card.freeMHz)*(1-s.memoryActivity*s.memoryActivity)
}

const slowInputLoad = 0.25

// shares divides one second of a phase among the states.
func (s *story) shares(gpu int, p phase) account {
	kernels := 1.0
	// Without the fault, the same work would have needed this share of the time.
	needed := 1.0
	switch e := eventOn(gpu, p); {
	case e == noJob:
		return account{"idle": 1}
	case e == checkpoint || e == noInput:
		return account{"waiting": 1}
	case e == hang:
		return account{"stalled": 1}
	case e == outage:
		return account{"down": 1}
	case e == slowInput:
		kernels = slowInputLoad
	case e.slowsTheClock():
		needed = s.speed(s.usualMHz*p.clockLeft) / s.speed(s.usualMHz)
		if p.burst > 0 {
			needed = 1 - p.burst.Seconds()*(1-needed)
		}
	}
	usualSpeed := s.speed(s.usualMHz)
	return account{
		"working":          kernels * needed * usualSpeed,
		"slowed_by_design": kernels * needed * (1 - usualSpeed),
		"slowed_by_fault":  kernels * (1 - needed),
		"waiting":          1 - kernels,
	}
}

// trueAccount is that of one GPU between two times.
func (s *story) trueAccount(gpu int, since, until time.Duration) account {
	sum := account{}
	for _, p := range s.phases {
		inside := max(min(p.end, until)-max(p.start, since), 0)
		for state, share := range s.shares(gpu, p) {
			sum[state] += share * inside.Seconds()
		}
	}
	return sum
}

// readings is what a GPU shows at one instant.
type readings struct {
	lost                                      bool
	mhz, watts, limitWatts, celsius           float64
	utilization, memoryUtilization, memoryMiB float64
	reasons                                   uint64
}

func (s *story) phaseAt(at time.Duration) phase {
	for _, p := range s.phases {
		if at < p.end {
			return p
		}
	}
	return s.phases[len(s.phases)-1]
}

func (s *story) readingsAt(gpu int, at time.Duration) readings {
	p := s.phaseAt(at)
	e := eventOn(gpu, p)
	// The bursts do not begin with a second, so most of them reach into the next one.
	const burstOffset = 130 * time.Millisecond
	if p.burst > 0 && (at+burstOffset)%time.Second >= p.burst {
		e = work
	}

	r := readings{mhz: s.usualMHz, watts: 0.85 * s.card.limitWatts, limitWatts: s.card.limitWatts, celsius: 66, utilization: 100, memoryMiB: 18000}
	if s.usualMHz < s.card.freeMHz {
		r.reasons = 0x4
		r.watts = 0.99 * s.card.limitWatts
	}
	slow := func(reasons uint64, celsius float64) {
		r.mhz = math.Round(s.usualMHz * p.clockLeft)
		r.watts = 0.6 * s.card.limitWatts
		r.reasons = reasons
		r.celsius = celsius
	}
	rest := func(utilization, watts float64) {
		r.mhz = s.card.freeMHz
		r.watts = watts
		r.reasons = 0
		r.celsius = 42
		r.utilization = utilization
	}
	switch e {
	case heat:
		slow(0x20, 88)
	case brake:
		slow(0x88, 50)
	case lock:
		slow(0x2, 55)
	case loweredLimit:
		slow(0x4, 55)
		r.limitWatts = r.watts
	case outage:
		r.lost = true
	case slowInput:
		r.utilization = 100 * slowInputLoad
		r.watts = 0.45 * s.card.limitWatts
	case checkpoint, noInput:
		rest(0, s.card.heldWatts)
	case hang:
		rest(100, 1.1*s.card.heldWatts)
		return r // with no memory traffic
	case noJob:
		rest(0, s.card.heldWatts/2)
		r.mhz = 345
		r.reasons = 0x1
		r.memoryMiB = 0
	}
	r.memoryUtilization = math.Round(s.memoryActivity * r.utilization)
	return r
}
