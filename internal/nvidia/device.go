package nvidia

import (
	"errors"
	"strconv"
	"sync/atomic"

	"github.com/NVIDIA/go-nvml/pkg/nvml"
	"golang.org/x/sys/unix"

	"github.com/gpupulse/gpupulse_exporter/aggregate"
	"github.com/gpupulse/gpupulse_exporter/internal/gpu"
)

// Device is one GPU. It stays the same when the GPU is lost and attached again.
// Several goroutines use it without a lock, so each has its own fields.
type Device struct {
	driver     *Driver
	uuid       string
	attachment atomic.Pointer[attachment]
	// hasInstantPower is written by Identify, and read by PowerRing.
	hasInstantPower atomic.Bool
	// inbox has a lock of its own.
	inbox inbox

	// These belong to the goroutine that calls Identify, Read and Call.
	identity gpu.Identity
	readers  [aggregate.NumSignals]reader
	power    powerCall

	// collectors belongs to the goroutine that calls Collect.
	collectors collectorState

	// subscription belongs to the goroutine that calls Xids.
	subscription subscription
}

// attachment is replaced each time that a GPU comes back, even if its handle is the same.
// Comparing two pointers therefore shows whether the GPU has been away.
type attachment struct{ handle nvml.Device }

func (d *Device) handle() nvml.Device { return d.attachment.Load().handle }

// UUID implements gpu.Device.
func (d *Device) UUID() string { return d.uuid }

// Identify implements gpu.Device.
func (d *Device) Identify() (gpu.Identity, error) {
	calls := &attempt{driver: d.driver}
	d.readIdentity(calls)

	d.power = newPowerCall(nil)
	for signal := range aggregate.PolledSignals() {
		if err := d.chooseReader(signal); err != nil {
			calls.fail(err)
		}
	}
	d.identity.PowerSource = d.readers[aggregate.Power].powerSource
	hasInstantPower := d.identity.PowerSource == gpu.PowerInstant
	d.hasInstantPower.Store(hasInstantPower)
	if hasInstantPower && calls.canCall(getFieldValues) {
		d.power = choosePowerCall(d.handle(), d.driver.currentVersion().throttleCounters())
	}
	return d.identity, calls.err
}

// readIdentity leaves a value that cannot be read as it was.
func (d *Device) readIdentity(calls *attempt) {
	handle := d.handle()
	d.identity.UUID = d.uuid
	d.identity.DriverVersion = d.driver.currentVersion().text
	if model, ok := get(calls, "nvmlDeviceGetName", handle.GetName); ok {
		d.identity.Model = model
	}
	if serial, ok := get(calls, "nvmlDeviceGetSerial", handle.GetSerial); ok {
		d.identity.Serial = serial
	}
	if pci, ok := get(calls, "nvmlDeviceGetPciInfo_v3", handle.GetPciInfo); ok {
		d.identity.PCIBusID = busIDOf(&pci)
	}
	if minor, ok := get(calls, "nvmlDeviceGetMinorNumber", handle.GetMinorNumber); ok {
		d.identity.DeviceFile = "nvidia" + strconv.Itoa(minor)
	}
	readMaxClock := func() (uint32, nvml.Return) { return handle.GetMaxClockInfo(nvml.CLOCK_SM) }
	if mhz, ok := get(calls, "nvmlDeviceGetMaxClockInfo", readMaxClock); ok {
		d.identity.MaxSMClockMHz = float64(mhz)
	}
}

// busIDOf converts the C string, whose characters are signed on some platforms.
func busIDOf(pci *nvml.PciInfo) string {
	var text [len(pci.BusId)]byte
	for i, char := range pci.BusId {
		text[i] = byte(char)
	}
	return unix.ByteSliceToString(text[:])
}

// chooseReader takes the best reader of the signal that works. If a better one
// failed but may work later, it returns that error, so that the caller tries again.
func (d *Device) chooseReader(signal aggregate.Signal) error {
	var failed, unsupported reader
	var failure error
	for _, candidate := range d.readersOf(signal) {
		if !d.driver.has(candidate.symbol) {
			continue
		}
		_, ret := candidate.read(d.handle())
		switch err := checkOptional(candidate.symbol, ret); {
		case err == nil:
			d.readers[signal] = candidate
			return failure
		case errors.Is(err, gpu.ErrUnsupported):
			unsupported = reader{symbol: candidate.symbol, detail: candidate.detail, read: candidate.read, wasUnsupported: true}
		case failure == nil:
			failed = candidate
			failure = err
		}
	}

	// No reader works now. Read still gets one to try, because the signal may come later.
	if failure == nil {
		d.readers[signal] = unsupported
	} else if chosenEarlier := d.readers[signal].read != nil; !chosenEarlier {
		d.readers[signal] = failed
	}
	return failure
}

// Read implements gpu.Device.
func (d *Device) Read(signal aggregate.Signal) (aggregate.Reading, error) {
	chosen := &d.readers[signal]
	if chosen.read == nil {
		return aggregate.Reading{}, check(signal.String(), nvml.ERROR_FUNCTION_NOT_FOUND)
	}
	reading, ret := chosen.read(d.handle())
	if chosen.wasUnsupported {
		return reading, checkOptional(chosen.symbol, ret)
	}
	err := check(chosen.symbol, ret)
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
