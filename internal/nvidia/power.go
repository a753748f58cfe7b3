package nvidia

import (
	"math"
	"time"

	"github.com/NVIDIA/go-nvml/pkg/nvml"

	"github.com/gpupulse/gpupulse_exporter/aggregate"
	"github.com/gpupulse/gpupulse_exporter/internal/gpu"
)

// powerCall is the one field call that reads instant power. The driver's
// throttle counters come with it, so they cost no call of their own.
type powerCall struct {
	// values is reused for every call. It has power first, and then the counters.
	values   []nvml.FieldValue
	counters []counterField
	latest   aggregate.ThrottleCounters
}

func newPowerCall(counters []counterField) powerCall {
	return powerCall{values: make([]nvml.FieldValue, 1+len(counters)), counters: counters}
}

func (p *powerCall) read(handle nvml.Device) (aggregate.Reading, nvml.Return) {
	p.latest = aggregate.ThrottleCounters{}
	p.values[0] = nvml.FieldValue{FieldId: nvml.FI_DEV_POWER_INSTANT}
	for i, counter := range p.counters {
		p.values[1+i] = nvml.FieldValue{FieldId: counter.id}
	}
	if ret := handle.GetFieldValues(p.values); ret != nvml.SUCCESS {
		return aggregate.Reading{}, ret
	}
	for i, counter := range p.counters {
		nanoseconds, ret := fieldValue(&p.values[1+i])
		if ret == nvml.SUCCESS && nanoseconds >= 0 && nanoseconds < math.MaxInt64 {
			p.latest.Set(counter.reason, time.Duration(nanoseconds))
		}
	}
	milliwatts, ret := fieldValue(&p.values[0])
	return aggregate.Reading{Value: fromMilli(milliwatts)}, ret
}

// choosePowerCall returns a call with those counters that the card has, or
// with none if they would make the call slow.
func choosePowerCall(handle nvml.Device, counters []counterField) powerCall {
	powerAlone := newPowerCall(nil)
	trial := newPowerCall(counters)
	if _, ret := trial.read(handle); meansUnsupported(ret) {
		return powerAlone
	}
	var supported []counterField
	for i, counter := range counters {
		// A counter that fails in another way may work later, so it stays.
		if !meansUnsupported(nvml.Return(trial.values[1+i].NvmlReturn)) {
			supported = append(supported, counter)
		}
	}
	withCounters := newPowerCall(supported)
	if withCounters.muchSlowerThan(&powerAlone, handle) {
		return powerAlone
	}
	return withCounters
}

// muchSlowerThan compares the shortest of several calls, because a busy CPU can delay any one call.
func (p *powerCall) muchSlowerThan(other *powerCall, handle nvml.Device) bool {
	// A field from the driver's shared page takes about 14 µs, and one that
	// needs the firmware takes 400 µs or more.
	const allowance = 200 * time.Microsecond
	const tries = 5
	ownShortest := time.Duration(math.MaxInt64)
	otherShortest := time.Duration(math.MaxInt64)
	for range tries {
		ownShortest = min(ownShortest, p.timeOneCall(handle))
		if ownShortest <= allowance {
			return false
		}
		otherShortest = min(otherShortest, other.timeOneCall(handle))
		if ownShortest <= otherShortest*3/2+allowance {
			return false
		}
	}
	return true
}

func (p *powerCall) timeOneCall(handle nvml.Device) time.Duration {
	start := time.Now()
	_, _ = p.read(handle) // only the time matters
	return time.Since(start)
}

// ThrottleCounters implements gpu.Device.
func (d *Device) ThrottleCounters() aggregate.ThrottleCounters { return d.power.latest }

// PowerRing implements gpu.Device.
func (d *Device) PowerRing() ([]aggregate.PowerEntry, error) {
	const call = "nvmlDeviceGetSamples"
	if !d.hasInstantPower.Load() {
		// Nobody has measured what the ring holds on such a driver, and its
		// entries would be mixed with one-second averages.
		return nil, &gpu.Fault{What: "the power ring is not used without instant power", Class: gpu.ErrUnsupported}
	}
	if !d.driver.has(call) {
		return nil, check(call, nvml.ERROR_FUNCTION_NOT_FOUND)
	}
	// This asks for the whole ring. Asking only for new entries would miss some after the wall clock steps back.
	valueType, samples, ret := d.handle().GetSamples(nvml.TOTAL_POWER_SAMPLES, 0)
	if ret != nvml.SUCCESS {
		return nil, checkOptional(call, ret)
	}
	entries := make([]aggregate.PowerEntry, 0, len(samples))
	for _, sample := range samples {
		milliwatts, ret := decode(uint32(valueType), sample.SampleValue)
		if ret == nvml.SUCCESS && sample.TimeStamp != 0 {
			at := time.Duration(sample.TimeStamp) * time.Microsecond
			entries = append(entries, aggregate.PowerEntry{At: at, Watts: fromMilli(milliwatts)})
		}
	}
	return entries, nil
}
