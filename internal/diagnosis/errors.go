package diagnosis

import (
	"math"
	"time"

	"github.com/gpupulse/gpupulse_exporter/internal/gpu"
)

// errorRates has a count for each gauge from CorrectedErrors on. In each, older errors weigh less.
type errorRates [numGauges - CorrectedErrors]struct {
	count float64
	at    time.Duration
}

// errorGauge returns the gauge for a counter of errors that a healthy card has few of.
func errorGauge(key gpu.Key) Gauge {
	switch {
	case key.Reading == gpu.ECCErrors && key.Label == gpu.Correctable:
		return CorrectedErrors
	case key.Reading == gpu.PCIeReplays:
		return PCIeReplays
	case key.Reading != gpu.NVLinkErrors:
		return noGauge
	case key.Label == "crc":
		return NVLinkCRCErrors
	default:
		// NVLink 5's receive errors are among these, because DCGM allows none of them either.
		return NVLinkReplays
	}
}

// learnErrors sets the gauge of each kind of error that has just grown, and too fast, to its count of the last minute.
func (j *Judge) learnErrors() {
	now := j.second.End
	for _, gain := range j.second.Gains {
		gauge := errorGauge(gain.Key)
		if gauge == noGauge {
			continue
		}
		// A slow log's row has the errors of more than a minute.
		inLastMinute := gain.Value / max(j.second.Interval.Minutes(), 1)
		recent := &j.errors[gauge-CorrectedErrors]
		recent.count = recent.count*math.Exp((recent.at-now).Minutes()) + inLastMinute
		recent.at = now
		if recent.count >= j.tooManyErrors(gauge) {
			j.second.Gauges[gauge] = recent.count
		}
	}
}

// tooManyErrors is a count in a minute. The limits for links are those of NVIDIA's DCGM.
func (j *Judge) tooManyErrors(gauge Gauge) float64 {
	switch gauge {
	case CorrectedErrors:
		return j.limits.CorrectedErrorsPerMinute
	case PCIeReplays:
		return tooManyPCIeReplays(&j.second.Gauges)
	case NVLinkReplays:
		return 1
	default:
		return j.limits.NVLinkCRCErrorsPerMinute
	}
}

// tooManyPCIeReplays takes a link that is not known to be of generation 5, with 16 lanes.
func tooManyPCIeReplays(gauges *Gauges) float64 {
	const replaysPerGigatransfer = 0.06
	generation := 5.0
	lanes := 16.0
	if gauges.Known(MaxGeneration) && gauges.Known(MaxLanes) {
		generation = gauges[MaxGeneration]
		lanes = gauges[MaxLanes]
	}
	gigatransfers := math.Exp2(generation)
	if generation <= 2 {
		gigatransfers = 2.5 * generation
	}
	return math.Ceil(lanes * gigatransfers * replaysPerGigatransfer)
}

// errorsSign judges no time, because a counter is read only every few seconds.
func (j *Judge) errorsSign() (found sign) {
	for gauge := CorrectedErrors; gauge < numGauges; gauge++ {
		found.shown = found.shown || j.second.Gauges.Known(gauge)
	}
	return found
}
