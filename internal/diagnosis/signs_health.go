package diagnosis

// These are the tests of the symptoms that the driver's slow readings show.

import (
	"errors"

	"github.com/gpupulse/gpupulse_exporter/internal/gpu"
)

// The values of the gauge FabricState before the GPU has joined.
const (
	FabricNotStarted = 1
	FabricInProgress = 2
)

// outageSign is certain of any fault but a delay. A job that starts can block the driver for seconds.
func (j *Judge) outageSign() sign {
	down := &j.second.Downtime
	return sign{
		shown:   down.Cause != nil,
		harm:    down.Length.Seconds(),
		judged:  (j.second.End - j.second.Start).Seconds(),
		certain: down.Cause != nil && !errors.Is(down.Cause, gpu.ErrSilent),
	}
}

func (j *Judge) pcieSign() sign {
	gauges := &j.second.Gauges
	isRead := gauges.Known(Lanes) || gauges.Known(Generation)
	if !isRead || j.second.Card.Model.Integrated || !j.readAtFullSpeed(gpu.PCIeWidth) {
		return sign{}
	}
	return j.steadySign(gauges[Lanes] < gauges[MaxLanes] || gauges[Generation] < gauges[MaxGeneration])
}

// nvlinkSign needs no load: unlike PCIe, NVLinks stay up at idle. MIG mode switches them off.
func (j *Judge) nvlinkSign() sign {
	if j.second.Gauges[MIGEnabled] > 0 || !j.second.Gauges.Known(LinksDown) {
		return sign{}
	}
	return j.steadySign(j.second.Gauges[LinksDown] > 0)
}

func (j *Judge) memoryClockSign() sign {
	gauges := &j.second.Gauges
	if gauges[MemoryHertz] > 0 && j.readAtFullSpeed(gpu.MemoryClock) {
		return j.steadySign(gauges[MemoryHertz] < j.limits.LowMemoryClockRatio*gauges[MaxMemoryHertz])
	}
	return sign{}
}

// flagSign is the sign of a flag, which can be told if that gauge is known.
func (j *Judge) flagSign(shown bool, gauge Gauge) sign {
	if !shown && !j.second.Gauges.Known(gauge) {
		return sign{}
	}
	return sign{shown: shown, judged: j.observed}
}

func (j *Judge) wornOutSign() sign {
	gauges := &j.second.Gauges
	return j.flagSign(gauges[SRAMExceededFlag] > 0 || gauges[UnrepairableFlag] > 0 || gauges[RetiredPages] >= j.limits.MaxRetiredPages, RetiredPages)
}

func (j *Judge) fabricSign() sign {
	state := j.second.Gauges[FabricState]
	return j.flagSign(state == FabricNotStarted || state == FabricInProgress, FabricState)
}
