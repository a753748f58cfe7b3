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
	return aggregate.Reading{Value: milliwatts / 1000}, ret
}

// choosePowerCall returns a call with those counters that the card has, or
// with none if they would make the call slow.
func choosePowerCall(handle nvml.Device, counters []counterField) powerCall {
	all, alone := newPowerCall(counters), newPowerCall(nil)
	if _, ret := all.read(handle); refused(ret) {
		return alone
	}
	var accepted []counterField
	for i, counter := range counters {
		// A counter that fails in another way may work later, so it stays.
		if !refused(nvml.Return(all.values[1+i].NvmlReturn)) {
			accepted = append(accepted, counter)
		}
	}
	if with := newPowerCall(accepted); !with.slowerThan(&alone, handle) {
		return with
	}
	return alone
}

// slowerThan compares the shortest of several calls, because any one call can
// be delayed by a busy CPU.
func (p *powerCall) slowerThan(other *powerCall, handle nvml.Device) bool {
	// A field from the driver's shared page takes about 14 µs, and one that
	// needs the firmware takes 400 µs or more.
	const allowance = 200 * time.Microsecond
	const tries = 5
	timed := func(call *powerCall) time.Duration {
		start := time.Now()
		_, _ = call.read(handle) // only the time matters
		return time.Since(start)
	}
	own, others := time.Duration(math.MaxInt64), time.Duration(math.MaxInt64)
	for range tries {
		if own = min(own, timed(p)); own <= allowance {
			return false
		}
		if others = min(others, timed(other)); own <= others*3/2+allowance {
			return false
		}
	}
	return true
}

// ThrottleCounters implements gpu.Device.
func (d *Device) ThrottleCounters() aggregate.ThrottleCounters { return d.power.latest }

// PowerRing implements gpu.Device.
func (d *Device) PowerRing() ([]aggregate.PowerEntry, error) {
	const call = "nvmlDeviceGetSamples"
	if !d.instantPower.Load() {
		// Nobody has measured what the ring holds on such a driver, and its
		// entries would be mixed with one-second averages.
		return nil, &gpu.Fault{What: "the power ring is not used without instant power", Class: gpu.ErrUnsupported}
	}
	if !d.driver.has(call) {
		return nil, check(call, nvml.ERROR_FUNCTION_NOT_FOUND)
	}
	// Asking only for new entries would miss some after the wall clock steps back.
	valueType, samples, ret := d.handle().GetSamples(nvml.TOTAL_POWER_SAMPLES, 0)
	if ret != nvml.SUCCESS {
		return nil, probe(call, ret)
	}
	entries := make([]aggregate.PowerEntry, 0, len(samples))
	for _, sample := range samples {
		if milliwatts, ret := decode(uint32(valueType), sample.SampleValue); ret == nvml.SUCCESS && sample.TimeStamp != 0 {
			entries = append(entries, aggregate.PowerEntry{At: time.Duration(sample.TimeStamp) * time.Microsecond, Watts: milliwatts / 1000})
		}
	}
	return entries, nil
}
