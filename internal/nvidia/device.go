package nvidia

import (
	"cmp"
	"errors"
	"strconv"
	"sync/atomic"

	"github.com/NVIDIA/go-nvml/pkg/nvml"
	"golang.org/x/sys/unix"

	"github.com/gpupulse/gpupulse_exporter/aggregate"
	"github.com/gpupulse/gpupulse_exporter/internal/gpu"
)

// Device is one GPU, across all its attachments. Each group of fields belongs
// to the goroutine that calls the methods named.
type Device struct {
	driver     *Driver
	uuid       string
	attachment atomic.Pointer[attachment]

	// Identify, Read and Call.
	identity gpu.Identity
	readers  [aggregate.NumSignals]reader
	power    powerCall
	// instantPower is written by Identify, and read by PowerRing.
	instantPower atomic.Bool
	// Collect.
	slow slowState
	// Xids.
	events    nvml.EventSet
	eventsFor *attachment
	eventsErr error
	inbox     inbox
}

// attachment is replaced each time that a GPU comes back, even if its handle is the same.
type attachment struct{ handle nvml.Device }

func (d *Device) handle() nvml.Device { return d.attachment.Load().handle }

// UUID implements gpu.Device.
func (d *Device) UUID() string { return d.uuid }

// Identify implements gpu.Device. A value that cannot be read stays as it was.
func (d *Device) Identify() (gpu.Identity, error) {
	a, handle, id := &attempt{driver: d.driver}, d.handle(), &d.identity
	id.UUID, id.DriverVersion = d.uuid, d.driver.currentVersion().text
	if model, ok := get(a, "nvmlDeviceGetName", handle.GetName); ok {
		id.Model = model
	}
	if serial, ok := get(a, "nvmlDeviceGetSerial", handle.GetSerial); ok {
		id.Serial = serial
	}
	if pci, ok := get(a, "nvmlDeviceGetPciInfo_v3", handle.GetPciInfo); ok {
		var text [len(pci.BusId)]byte
		for i, c := range pci.BusId {
			text[i] = byte(c)
		}
		id.PCIBusID = unix.ByteSliceToString(text[:])
	}
	if minor, ok := get(a, "nvmlDeviceGetMinorNumber", handle.GetMinorNumber); ok {
		id.DeviceFile = "nvidia" + strconv.Itoa(minor)
	}
	maxClock := func() (uint32, nvml.Return) { return handle.GetMaxClockInfo(nvml.CLOCK_SM) }
	if mhz, ok := get(a, "nvmlDeviceGetMaxClockInfo", maxClock); ok {
		id.MaxSMClockMHz = float64(mhz)
	}

	d.power = newPowerCall(nil)
	for signal := range aggregate.PolledSignals() {
		a.err = cmp.Or(a.err, d.choose(signal))
	}
	id.PowerSource = d.readers[aggregate.Power].powerSource
	d.instantPower.Store(id.PowerSource == gpu.PowerInstant)
	if id.PowerSource == gpu.PowerInstant && a.can(getFieldValues) {
		d.power = choosePowerCall(handle, d.driver.currentVersion().throttleCounters())
	}
	return *id, a.err
}

// choose takes the first reader of the signal that works. If a better one
// failed but may work later, it returns that error, so that the caller tries again.
func (d *Device) choose(signal aggregate.Signal) (doubt error) {
	var standby reader
	for _, candidate := range d.readersOf(signal) {
		if !d.driver.has(candidate.symbol) {
			continue
		}
		_, ret := candidate.read(d.handle())
		err := probe(candidate.symbol, ret)
		if err == nil {
			d.readers[signal] = candidate
			return doubt
		}
		if doubt == nil {
			standby = candidate
			standby.powerSource, standby.refused = "", true
			if !errors.Is(err, gpu.ErrUnsupported) {
				standby, doubt = candidate, err
			}
		}
	}
	if doubt == nil || d.readers[signal].read == nil {
		d.readers[signal] = standby
	}
	return doubt
}

// Read implements gpu.Device.
func (d *Device) Read(signal aggregate.Signal) (aggregate.Reading, error) {
	r := &d.readers[signal]
	if r.read == nil {
		return aggregate.Reading{}, check(signal.String(), nvml.ERROR_FUNCTION_NOT_FOUND)
	}
	reading, ret := r.read(d.handle())
	if r.refused {
		return reading, probe(r.symbol, ret)
	}
	err := check(r.symbol, ret)
	// Only utilisation can go away on a healthy GPU, when MIG is switched on.
	if errors.Is(err, gpu.ErrUnsupported) && signal != aggregate.Utilization {
		err = noLongerReported(signal.Info().Title)
	}
	return reading, err
}

// Call implements gpu.Device.
func (d *Device) Call(signal aggregate.Signal) string {
	return d.readers[signal].symbol + d.readers[signal].detail
}
