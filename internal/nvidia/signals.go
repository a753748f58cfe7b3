package nvidia

import (
	"github.com/NVIDIA/go-nvml/pkg/nvml"

	"github.com/gpupulse/gpupulse_exporter/aggregate"
	"github.com/gpupulse/gpupulse_exporter/internal/gpu"
)

// reader is one way to read a signal.
type reader struct {
	symbol string
	// detail follows the symbol where doctor names the call.
	detail      string
	powerSource gpu.PowerSource
	read        func(nvml.Device) (aggregate.Reading, nvml.Return)
	// wasUnsupported is set if the card did not support the call when the reader was chosen.
	wasUnsupported bool
}

// readersOf lists the ways to read a signal, best first.
func (d *Device) readersOf(signal aggregate.Signal) []reader {
	switch signal {
	case aggregate.SMClock:
		return []reader{{symbol: "nvmlDeviceGetClockInfo", read: readClock}}
	case aggregate.Reasons:
		return []reader{
			{symbol: "nvmlDeviceGetCurrentClocksEventReasons", read: readEventReasons},
			{symbol: "nvmlDeviceGetCurrentClocksThrottleReasons", read: readThrottleReasons},
		}
	case aggregate.Power:
		return []reader{
			{symbol: getFieldValues, detail: "(186)", powerSource: gpu.PowerInstant, read: d.power.read},
			// On most cards since Ampere this is a one-second average, which hides peaks.
			{symbol: "nvmlDeviceGetPowerUsage", powerSource: gpu.PowerAverage, read: readPowerUsage},
		}
	case aggregate.Temperature:
		return temperatureReaders()
	case aggregate.Utilization:
		return []reader{{symbol: "nvmlDeviceGetUtilizationRates", read: readUtilization}}
	default:
		return nil
	}
}

func temperatureReaders() []reader {
	return []reader{
		{symbol: "nvmlDeviceGetTemperatureV", read: readTemperatureV},
		{symbol: "nvmlDeviceGetTemperature", read: readTemperature},
	}
}

func readClock(handle nvml.Device) (aggregate.Reading, nvml.Return) {
	mhz, ret := handle.GetClockInfo(nvml.CLOCK_SM)
	return aggregate.Reading{Value: float64(mhz)}, ret
}

func readEventReasons(handle nvml.Device) (aggregate.Reading, nvml.Return) {
	mask, ret := handle.GetCurrentClocksEventReasons()
	return aggregate.Reading{Mask: mask}, ret
}

func readThrottleReasons(handle nvml.Device) (aggregate.Reading, nvml.Return) {
	mask, ret := handle.GetCurrentClocksThrottleReasons()
	return aggregate.Reading{Mask: mask}, ret
}

func readPowerUsage(handle nvml.Device) (aggregate.Reading, nvml.Return) {
	milliwatts, ret := handle.GetPowerUsage()
	return aggregate.Reading{Value: fromMilli(float64(milliwatts))}, ret
}

func readTemperatureV(handle nvml.Device) (aggregate.Reading, nvml.Return) {
	temperature, ret := handle.GetTemperatureV().V1()
	return aggregate.Reading{Value: float64(temperature.Temperature)}, ret
}

func readTemperature(handle nvml.Device) (aggregate.Reading, nvml.Return) {
	celsius, ret := handle.GetTemperature(nvml.TEMPERATURE_GPU)
	return aggregate.Reading{Value: float64(celsius)}, ret
}

func readUtilization(handle nvml.Device) (aggregate.Reading, nvml.Return) {
	rates, ret := handle.GetUtilizationRates()
	return aggregate.Reading{Value: float64(rates.Gpu)}, ret
}
