package aggregate

// workEstimate has two upper limits on the clock that one second's kernels
// lost. They lost no more than the whole second did, and no more than if they
// had all run at its lowest clock. The smaller limit is the estimate.
type workEstimate struct {
	all loss
	// slowed is the part of all for which the driver gave a cause.
	slowed loss
	// Utilisation can report a burst in the second after its loss. So a second
	// may also use the part of the previous second's loss that was left over.
	carried loss
}

// loss is clock that was lost, in seconds, and the largest share of the clock that was missing meanwhile.
type loss struct{ seconds, deepest float64 }

func (l *loss) add(seconds, depth float64) {
	l.seconds += seconds
	l.deepest = max(l.deepest, depth)
}

// estimate takes the seconds in which kernels ran, and returns the clock that they lost.
func (w *workEstimate) estimate(work float64) float64 {
	lostInAll := w.all.seconds + w.carried.seconds
	lostAtLowestClock := work * max(w.all.deepest, w.carried.deepest)
	return min(lostInAll, lostAtLowestClock)
}

// next starts the following second, given the work in this one.
func (w *workEstimate) next(work float64) workEstimate {
	unused := w.all.seconds + w.carried.seconds - w.estimate(work)
	carried := loss{seconds: min(w.slowed.seconds, unused), deepest: w.slowed.deepest}
	return workEstimate{carried: carried}
}
