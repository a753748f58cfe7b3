package nvidia

import (
	"encoding/binary"
	"errors"
	"slices"
	"time"

	"github.com/NVIDIA/go-nvml/pkg/nvml"

	"github.com/gpupulse/gpupulse_exporter/internal/gpu"
)

// fakeCard is for the rules that depend on time, which run on testing/synctest.
// The tests in e2e cover the real binding.
type fakeCard struct {
	nvml.Device
	// fields has the fields that the card supports.
	fields    map[uint32]uint64
	fieldTime map[uint32]time.Duration
	asked     []uint32 // the fields of the latest call
	// codes has the return code of each getter that does not succeed.
	codes map[string]nvml.Return
	// calls counts the calls of each getter, and fieldReads the reads of each field.
	calls               map[string]int
	fieldReads          map[uint32]int
	temperature, margin int
	mig                 int
}

// fakeLibrary has only the symbols that fakeCard implements.
type fakeLibrary struct{ nvml.Interface }

func (l fakeLibrary) Extensions() nvml.ExtendedInterface { return l }

func (fakeLibrary) LookupSymbol(symbol string) error {
	if slices.Contains([]string{
		getFieldValues, "nvmlDeviceGetTotalEnergyConsumption", "nvmlDeviceGetTemperature", "nvmlDeviceGetMarginTemperature",
		"nvmlDeviceGetTotalEccErrors", "nvmlDeviceGetRemappedRows", "nvmlDeviceGetMigMode", "nvmlDeviceGetPowerUsage",
	}, symbol) {
		return nil
	}
	return errors.New("no such symbol")
}

func newFake(driverVersion string) (*fakeCard, *Device) {
	card := &fakeCard{
		fields:    map[uint32]uint64{186: 400_000, 74: 3e9, 75: 75e9, 76: 0, 269: 12e9, 270: 0, 271: 0, nvml.FI_DEV_TEMPERATURE_GPU_MAX_TLIMIT: 0},
		fieldTime: map[uint32]time.Duration{}, codes: map[string]nvml.Return{}, calls: map[string]int{}, fieldReads: map[uint32]int{},
		temperature: 60, margin: 27,
	}
	device := &Device{driver: &Driver{library: fakeLibrary{}, version: parseVersion(driverVersion), symbols: map[string]bool{}}}
	device.attachment.Store(&attachment{card})
	return card, device
}

func (c *fakeCard) call(name string) nvml.Return {
	c.calls[name]++
	return c.codes[name]
}

func (c *fakeCard) GetFieldValues(values []nvml.FieldValue) nvml.Return {
	c.asked = c.asked[:0]
	for i := range values {
		f := &values[i]
		c.asked = append(c.asked, f.FieldId)
		c.fieldReads[f.FieldId]++
		time.Sleep(c.fieldTime[f.FieldId])
		value, supported := c.fields[f.FieldId]
		if !supported {
			f.NvmlReturn = uint32(nvml.ERROR_NOT_SUPPORTED)
		}
		f.ValueType = uint32(nvml.VALUE_TYPE_UNSIGNED_LONG_LONG)
		binary.NativeEndian.PutUint64(f.Value[:], value)
	}
	return c.call("fields")
}

func (c *fakeCard) GetPowerUsage() (uint32, nvml.Return) { return 300_000, c.call("power") }

func (c *fakeCard) GetTotalEnergyConsumption() (uint64, nvml.Return) { return 5000, c.call("energy") }

func (c *fakeCard) GetTemperature(nvml.TemperatureSensors) (uint32, nvml.Return) {
	return uint32(c.temperature), c.call("temperature")
}

func (c *fakeCard) GetMarginTemperature() (nvml.MarginTemperature, nvml.Return) {
	return nvml.MarginTemperature{MarginTemperature: int32(c.margin)}, c.call("margin")
}

func (c *fakeCard) GetTotalEccErrors(nvml.MemoryErrorType, nvml.EccCounterType) (uint64, nvml.Return) {
	return 0, c.call("ecc")
}

func (c *fakeCard) GetRemappedRows() (int, int, bool, bool, nvml.Return) {
	return 0, 0, false, false, c.call("remap")
}

func (c *fakeCard) GetMigMode() (int, int, nvml.Return) { return c.mig, c.mig, c.call("mig") }

// round collects the device group, and then waits for its period.
func round(device *Device) (map[gpu.Reading]float64, error) {
	telemetry, err := device.Collect(gpu.GroupDevice)
	values := map[gpu.Reading]float64{}
	for _, m := range telemetry.Measures {
		values[m.Reading] = m.Value
	}
	time.Sleep(gpu.GroupDevice.Period())
	return values, err
}
