package history

import (
	"github.com/gpupulse/gpupulse_exporter/aggregate"
	"github.com/gpupulse/gpupulse_exporter/internal/diagnosis"
)

// Best is how well a GPU has ever been connected. What is not known is zero.
type Best struct{ NVLinks, PCIeWidth, PCIeGeneration float64 }

// Links is what a short link is compared with.
type Links struct {
	Best Best
	// WasComplete tells that no NVLink was down at some time.
	WasComplete bool
	// UnderMIG has the first and the last second in which MIG was on.
	UnderMIG aggregate.Range
	// Repaired tells that an operator has declared the GPU sound as it was.
	Repaired bool
}

func (l *Links) learn(second *diagnosis.Second) {
	gauges := &second.Gauges
	raise := func(best *float64, gauge diagnosis.Gauge) {
		if gauges[gauge] > *best {
			*best = gauges[gauge]
		}
	}
	raise(&l.Best.NVLinks, diagnosis.LinksUp)
	raise(&l.Best.PCIeWidth, diagnosis.Lanes)
	raise(&l.Best.PCIeGeneration, diagnosis.Generation)
	l.WasComplete = l.WasComplete || gauges[diagnosis.LinksDown] == 0
	if gauges[diagnosis.MIGEnabled] > 0 {
		l.UnderMIG.Merge(aggregate.Range{Min: second.Start.Seconds(), Max: second.End.Seconds(), Valid: true})
	}
}

// hasRegressed tells that the link of a symptom is shorter than it has been.
func (l *Links) hasRegressed(symptom diagnosis.Symptom, gauges *diagnosis.Gauges) bool {
	switch symptom {
	case diagnosis.ShortPCIe:
		return gauges[diagnosis.Lanes] < l.Best.PCIeWidth || gauges[diagnosis.Generation] < l.Best.PCIeGeneration
	case diagnosis.ShortNVLinks:
		return gauges[diagnosis.LinksUp] < l.Best.NVLinks
	default:
		return false
	}
}
