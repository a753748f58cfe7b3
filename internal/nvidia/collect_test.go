package nvidia

import (
	"errors"
	"testing"
	"testing/synctest"

	"github.com/NVIDIA/go-nvml/pkg/nvml"

	"github.com/gpupulse/gpupulse_exporter/aggregate"
	"github.com/gpupulse/gpupulse_exporter/internal/gpu"
)

func TestCostlyCallsAreRare(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		card, device := newFake("570.172.08")
		for range 60 { // five minutes
			if values, err := round(device); err != nil || values[gpu.ThermalMargin] != 27 {
				t.Fatal(values, err)
			}
		}
		if card.calls["energy"] != 10 || card.fieldReads[75] != 10 || card.calls["margin"] != 3 {
			t.Errorf("calls: %v; reads of fields: %v", card.calls, card.fieldReads)
		}
	})
}

func TestAFailedEnergyReadIsTriedInTheNextRound(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		card, device := newFake("580.178.04")
		card.codes["energy"] = nvml.ERROR_UNKNOWN
		if _, err := round(device); err == nil {
			t.Error("no error")
		}
		clear(card.codes)
		if values, err := round(device); err != nil || values[gpu.Energy] != 5 {
			t.Error(values, err)
		}
	})
}

func TestTheMarginFollowsFromALearntLimit(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		card, device := newFake("580.178.04")
		step := func(what string, temperature, margin int, wantAsked bool) {
			t.Helper()
			card.temperature, card.margin, card.calls["margin"] = temperature, margin, 0
			values, _ := round(device)
			if asked := card.calls["margin"] > 0; values[gpu.ThermalMargin] != float64(margin) || asked != wantAsked {
				t.Errorf("%s: the margin is %v, want %d (asked the driver: %t)", what, values[gpu.ThermalMargin], margin, asked)
			}
		}
		step("a stale temperature", 50, 27, true)
		step("a round that disagrees", 60, 27, true)
		step("a round that agrees", 62, 25, true)
		step("learnt", 70, 17, false)
		step("close to the limit, where the estimate would be 7", 80, 4, true)
		step("after that disagreement", 60, 27, true)
		step("agreed again", 60, 27, true)
		card.codes["temperature"] = nvml.ERROR_UNKNOWN
		step("without a temperature", 0, 20, true)
	})
}

func TestAFailingReadNeverLooksUnsupported(t *testing.T) {
	for code, fromTheStart := range map[nvml.Return]bool{
		nvml.ERROR_UNKNOWN: true, nvml.ERROR_TIMEOUT: true, nvml.ERROR_NOT_READY: true, nvml.ERROR_GPU_IS_LOST: true, nvml.ERROR_NO_PERMISSION: true,
		// These are what a card without ECC answers, so they are errors only after it has worked.
		nvml.ERROR_NOT_SUPPORTED: false, nvml.ERROR_INVALID_ARGUMENT: false, nvml.ERROR_NO_DATA: false,
	} {
		card, device := newFake("580.178.04")
		for i, step := range []struct {
			code  nvml.Return
			fails bool
		}{{code, fromTheStart}, {nvml.SUCCESS, false}, {code, true}, {code, true}, {nvml.SUCCESS, false}} {
			card.codes["ecc"] = step.code
			if _, err := device.Collect(gpu.GroupHealth); (err != nil) != step.fails || errors.Is(err, gpu.ErrUnsupported) != errors.Is(err, gpu.ErrDenied) || errors.Is(err, gpu.ErrNoData) {
				t.Errorf("code %d, round %d: %v", int(code), i, err)
			}
		}
	}
}

func TestASignalThatIsRefusedAfterItWorkedHasFailed(t *testing.T) {
	card, device := newFake("580.178.04")
	identify(t, device)
	card.codes["temperature"] = nvml.ERROR_NOT_SUPPORTED
	if _, err := device.Read(aggregate.Temperature); err == nil || errors.Is(err, gpu.ErrUnsupported) {
		t.Errorf("after it worked: %v", err)
	}

	card, device = newFake("580.178.04")
	card.codes["temperature"] = nvml.ERROR_NOT_SUPPORTED
	identify(t, device)
	if _, err := device.Read(aggregate.Temperature); !errors.Is(err, gpu.ErrUnsupported) {
		t.Errorf("on a card that never had it: %v", err)
	}
}

func TestRowRemappingMayOnlyDisappearUnderMIG(t *testing.T) {
	for mode, fails := range map[int]bool{nvml.DEVICE_MIG_DISABLE: true, nvml.DEVICE_MIG_ENABLE: false} {
		card, device := newFake("580.178.04")
		_, _ = device.Collect(gpu.GroupHealth)
		card.mig, card.codes["remap"] = mode, nvml.ERROR_NOT_SUPPORTED
		if _, err := device.Collect(gpu.GroupHealth); (err != nil) != fails {
			t.Errorf("MIG mode %d: %v", mode, err)
		}
	}
}

func TestAGPUThatMayNotBeOpenedIsForbidden(t *testing.T) {
	err := checkAttach("nvmlDeviceGetHandleByIndex", nvml.ERROR_NO_PERMISSION)
	if !errors.Is(err, gpu.ErrForbidden) || errors.Is(err, gpu.ErrUnsupported) || gpu.Remedy(err) == "" {
		t.Error(err)
	}
}
