package stories

import (
	"fmt"
	"math/rand/v2"
	"strings"
	"time"
)

// card is a model of GPU.
type card struct {
	model  string
	maxMHz float64
	// freeMHz is the clock under load while nothing holds the card back.
	freeMHz    float64
	limitWatts float64
	// heldWatts is the power with a job, but no kernel.
	heldWatts float64
}

func cards() []card {
	return []card{
		{model: "NVIDIA H100 80GB HBM3", maxMHz: 1980, freeMHz: 1980, limitWatts: 700, heldWatts: 125},
		{model: "NVIDIA H100 PCIe", maxMHz: 1755, freeMHz: 1755, limitWatts: 350, heldWatts: 95},
		{model: "Tesla V100-SXM2-32GB", maxMHz: 1530, freeMHz: 1530, limitWatts: 300, heldWatts: 55},
		{model: "NVIDIA L4", maxMHz: 2040, freeMHz: 2040, limitWatts: 72, heldWatts: 30},
		{model: "NVIDIA B200", maxMHz: 1965, freeMHz: 1965, limitWatts: 1000, heldWatts: 200},
		{model: "NVIDIA GeForce RTX 3090", maxMHz: 2100, freeMHz: 1905, limitWatts: 350, heldWatts: 110},
		{model: "NVIDIA RTX A6000", maxMHz: 2100, freeMHz: 1935, limitWatts: 300, heldWatts: 75},
	}
}

// event is what happens in a phase of a job.
type event string

const (
	work       event = "work"
	noJob      event = "no job"
	checkpoint event = "checkpoint"

	heat         event = "heat"
	brake        event = "brake"
	lock         event = "lock"
	loweredLimit event = "lowered limit"
	outage       event = "outage"

	hang      event = "hang"
	slowInput event = "slow input"
	noInput   event = "no input"
)

// condition returns the name of the event's incident, if it has one.
func (e event) condition() string {
	return map[event]string{
		heat: "thermal", brake: "power_brake", lock: "clock_held", loweredLimit: "power_limit_lowered", outage: "no_answer",
		hang: "stalled", slowInput: "starved", noInput: "starved",
	}[e]
}

func (e event) slowsTheClock() bool { return e == heat || e == brake || e == lock || e == loweredLimit }
func (e event) isFault() bool       { return e.slowsTheClock() || e == outage }

// phase is a time in which one thing happens.
type phase struct {
	event      event
	start, end time.Duration
	// clockLeft is the share of the usual clock that a fault leaves.
	clockLeft float64
	// burst is the part of each second in which a fault strikes. Zero means all of it.
	burst time.Duration
}

// story is a job on a node. Faults strike GPU 0, and all GPUs share the other phases.
type story struct {
	card card
	gpus int
	// usualMHz is under the card's free clock if the job runs at the power limit.
	usualMHz float64
	// memoryActivity is the share of the kernels' time in which memory is active.
	memoryActivity float64
	// interval is the time between two readings.
	interval time.Duration
	phases   []phase
}

func (s *story) length() time.Duration { return s.phases[len(s.phases)-1].end }

func (s *story) String() string {
	var phases []string
	for _, p := range s.phases[:min(len(s.phases), 12)] {
		phases = append(phases, fmt.Sprintf("%s until %s", p.event, p.end))
	}
	return fmt.Sprintf("%d × %s at %.0f MHz, read every %s: %s", s.gpus, s.card.model, s.usualMHz, s.interval, strings.Join(phases, ", "))
}

// author makes the random choices of a story.
type author struct {
	dice  *rand.Rand
	story story
}

func oneOf[T event | card | int | float64 | time.Duration](dice *rand.Rand, choices ...T) T {
	return choices[dice.IntN(len(choices))]
}

func newAuthor(seed uint64) *author {
	dice := rand.New(rand.NewPCG(seed, 1980))
	a := &author{dice: dice}
	a.story.card = oneOf(dice, cards()...)
	a.story.gpus = oneOf(dice, 1, 1, 2, 3)
	a.story.memoryActivity = oneOf(dice, 0.12, 0.4, 0.6)
	a.story.usualMHz = a.story.card.freeMHz
	if atThePowerLimit := dice.IntN(2) == 0; atThePowerLimit {
		a.story.usualMHz = float64(int(a.story.usualMHz * (0.7 + 0.23*dice.Float64())))
	}
	return a
}

// add appends a phase of a random number of whole minutes.
func (a *author) add(e event, leastMinutes, mostMinutes int) *phase {
	p := phase{event: e, clockLeft: 0.3 + 0.5*a.dice.Float64()}
	if len(a.story.phases) > 0 {
		p.start = a.story.length()
	}
	p.end = p.start + time.Duration(leastMinutes+a.dice.IntN(mostMinutes-leastMinutes+1))*time.Minute
	a.story.phases = append(a.story.phases, p)
	return &a.story.phases[len(a.story.phases)-1]
}

// loggedStory is a job of some hours, of which nvidia-smi wrote a log.
func loggedStory(seed uint64) *story {
	a := newAuthor(seed)
	a.story.interval = oneOf(a.dice, time.Second, 2*time.Second, 5*time.Second, 10*time.Second, 30*time.Second)
	if a.dice.IntN(2) == 0 {
		a.add(noJob, 1, 10)
	}
	a.add(work, 8, 20)
	if keepsComing := a.story.interval >= 10*time.Second && a.dice.IntN(2) == 0; keepsComing {
		fault := oneOf(a.dice, heat, brake)
		for range 40 + a.dice.IntN(40) {
			a.add(fault, 1, 2)
			a.add(work, 6, 12)
		}
	}
	for range 1 + a.dice.IntN(4) {
		switch e := oneOf(a.dice, heat, brake, lock, loweredLimit, outage, hang, slowInput, noInput, checkpoint, noJob); e {
		case hang, slowInput, noInput:
			a.add(e, 10, 30)
		case checkpoint:
			a.add(e, 1, 4)
		default:
			a.add(e, 1, 10)
		}
		a.add(work, 8, 30)
	}
	if ending := oneOf(a.dice, work, checkpoint, noJob); ending != work {
		a.add(ending, 1, 4)
	}
	return &a.story
}

// sampledStory is a job of some minutes, which the exporter samples itself. Its heat and brakes can come in bursts.
func sampledStory(seed uint64) *story {
	a := newAuthor(seed)
	a.story.gpus = min(a.story.gpus, 2)
	a.story.interval = 10 * time.Millisecond
	a.add(work, 1, 1)
	switch e := oneOf(a.dice, heat, heat, brake, lock, loweredLimit, outage, hang, slowInput); e {
	case heat, brake:
		a.add(e, 1, 3).burst = oneOf(a.dice, 0, 150*time.Millisecond, 300*time.Millisecond, 700*time.Millisecond)
	case hang, slowInput:
		a.add(e, 6, 6)
	default:
		a.add(e, 1, 3)
	}
	a.add(work, 5, 5)
	return &a.story
}
