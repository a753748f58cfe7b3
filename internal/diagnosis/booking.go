package diagnosis

import (
	"github.com/gpupulse/gpupulse_exporter/aggregate"
)

// bookTime divides the second among the states, with all the kernels' time as work.
func (j *Judge) bookTime(account *Account) {
	totals := &j.second.Totals
	told := max(totals.Known[aggregate.Reasons], totals.Known[aggregate.Utilization], totals.Known[aggregate.SMActivity], totals.Busy)
	kernels := j.kernelSeconds()
	// Between the kernels of busy time, a job is surely there.
	withJob := max(j.busy, kernels)
	rest := max(min(told, totals.Observed).Seconds()-withJob, 0)
	pausing := j.pausingPart(rest)

	account.Seconds[StateWorking] = kernels
	account.Seconds[StateWaiting] = withJob - kernels + pausing
	account.Seconds[StateIdle] = rest - pausing
	account.Seconds[StateDown] = j.second.Downtime.Length.Seconds()
	account.Seconds[StateUnknown] = max((j.second.End-j.second.Start).Seconds()-account.Total(), 0)
	account.Cost[Outage] = account.Seconds[StateDown]
	j.pauses.waiting = account.Seconds[StateWaiting]
}

// bookLosses moves the time that symptoms and the power limit took out of StateWorking.
func (j *Judge) bookLosses(judged *Judged) {
	account := &judged.Account
	if judged.Standings[Starvation].Shown {
		account.Cost[Starvation] = account.Seconds[StateWaiting]
	}
	if stall := &judged.Standings[Stall]; stall.counted > 0 {
		account.Cost[Stall] = stall.counted * account.Seconds[StateWorking]
		account.move(account.Cost[Stall], StateStalled)
		// Time that was booked as stalled keeps its incident, however long the run becomes.
		stall.Grade = Lasting
	}

	j.bookUnmeasuredFaults(account)

	kernelsLeft := account.Seconds[StateWorking]
	kernelsPerSecond := j.kernelsPerLossySecond()
	for cause := range j.clock.lossy {
		p := &j.clock.lossy[cause]
		if p.seconds == 0 || p.clock >= 1 {
			continue
		}
		kernels := min(kernelsPerSecond*p.seconds, kernelsLeft)
		kernelsLeft -= kernels
		j.bookPart(p, kernels, judged)
	}
}

// bookUnmeasuredFaults is for a second without any clock. Work that a fault held back lost an unknown part of its time.
func (j *Judge) bookUnmeasuredFaults(account *Account) {
	totals := &j.second.Totals
	if totals.Known[aggregate.SMClock] > 0 {
		return
	}
	var heldBack float64
	for cause := range j.clock.parts {
		if j.clock.parts[cause].blame == onFault {
			heldBack += totals.BusyByCause[cause].Seconds()
		}
	}
	bookUnknown(account, account.Seconds[StateWorking]*min(ratio(heldBack, j.busy), 1))
}

// kernelsPerLossySecond returns for how much of the time at a low clock kernels ran. Utilisation
// can report a burst a second after its loss, so the parts are those of the latest second that had a loss.
func (j *Judge) kernelsPerLossySecond() float64 {
	totals := &j.second.Totals
	var lostNow float64
	for _, lost := range totals.ClockLost {
		lostNow += lost
	}
	if lostNow > 0 {
		j.clock.lossy = j.clock.parts
	}
	var lostInParts float64
	for cause := range j.clock.lossy {
		lostInParts += j.clock.lossy[cause].seconds * (1 - j.clock.lossy[cause].clock)
	}
	// Without utilisation, all busy time is taken for work.
	withoutUtilization := 1 - ratio(totals.Utilization.Over.Seconds(), j.observed)
	return ratio(totals.WorkClockLost+lostNow*withoutUtilization, lostInParts)
}

// workSpeed is how fast the work runs at a clock, as a share of its speed at the free clock. Work that
// keeps memory active waits for memory, and not for the clock. This form fits real run times best.
func (j *Judge) workSpeed(clock, freeClock float64) float64 {
	memory := j.activity.memory
	return 1 - max(1-ratio(clock, freeClock), 0)*(1-memory*memory)
}

// bookPart books the loss of the seconds in which kernels ran at a part's clock.
func (j *Judge) bookPart(p *part, kernels float64, judged *Judged) {
	top, knowsTop := j.topClock()
	lost := kernels * (1 - j.workSpeed(p.clock, top))
	switch p.blame {
	case onNothing:
	case onDesign:
		j.bookDesign(&judged.Account, lost, knowsTop)
	case onUnknown:
		bookUnknown(&judged.Account, lost)
		judged.Account.UnknownClockLoss += kernels * max(1-p.clock/top, 0)
	case onFault:
		j.bookFault(p, kernels, judged)
	}
}

// bookFault charges the fault with the time that the same work would not have
// needed without it. The rest divides as it does without the fault.
func (j *Judge) bookFault(p *part, kernels float64, judged *Judged) {
	account := &judged.Account
	usual := j.usualFor(p)
	speed := j.workSpeed(p.clock, usual.freeClock)
	usualSpeed := max(j.workSpeed(usual.clock, usual.freeClock), speed)
	needed := kernels * ratio(speed, usualSpeed)
	_, knowsTop := j.topClock()
	j.bookDesign(account, needed*(1-usualSpeed), knowsTop)

	// A symptom that must settle is no fault until it has.
	counted := 1.0
	if symptoms[p.symptom].settle > 0 {
		counted = judged.Standings[p.symptom].counted
	}
	fault := counted * (kernels - needed)
	if unsettled := kernels - needed - fault; p.capped {
		j.bookDesign(account, unsettled, knowsTop)
	} else {
		bookUnknown(account, unsettled)
	}

	account.move(fault, StateSlowedByFault)
	account.Cost[p.symptom] += fault
	if !usual.seen || !j.activity.knowsMemory {
		account.BoundedFault += fault
	}
}

func (j *Judge) bookDesign(account *Account, seconds float64, knowsTop bool) {
	account.move(seconds, StateSlowedByDesign)
	if !knowsTop || !j.activity.knowsMemory {
		account.BoundedDesign += seconds
	}
}

func bookUnknown(account *Account, seconds float64) {
	account.move(seconds, StateUnknown)
	account.UnknownLoss += seconds
}
