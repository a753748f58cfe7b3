package nvidia

import (
	"errors"
	"fmt"

	"github.com/NVIDIA/go-nvml/pkg/nvml"

	"github.com/gpupulse/gpupulse_exporter/internal/gpu"
)

// attempt makes a series of calls that a card may lack, and keeps the first real error.
type attempt struct {
	driver *Driver
	err    error
	misses misses
}

// misses counts the calls that gave no value, by the reason.
type misses struct{ failed, denied, corruptInfoROM int }

// canCall reports whether to make a call. The library must have the symbol,
// and the GPU must not just have been found lost.
func (a *attempt) canCall(symbol string) bool {
	return !errors.Is(a.err, gpu.ErrLost) && a.driver.has(symbol)
}

// succeeded reports whether a call gave a value, and else notes why it did not.
func (a *attempt) succeeded(call string, ret nvml.Return) bool {
	err := checkOptional(call, ret)
	switch {
	case err == nil:
		return true
	case ret == nvml.ERROR_NO_PERMISSION:
		a.misses.denied++
	case ret == nvml.ERROR_CORRUPTED_INFOROM:
		a.misses.corruptInfoROM++
	case ret == nvml.ERROR_TIMEOUT || ret == nvml.ERROR_NOT_READY:
		// These are no empty answers: the value exists, and was not read.
		a.fail(&gpu.Fault{What: fmt.Sprintf("%s: no answer in time (NVML code %d)", call, int32(ret)), Remedy: seeDmesg})
	case errors.Is(err, gpu.ErrUnsupported) || errors.Is(err, gpu.ErrNoData):
		// A feature that the card lacks, or an empty answer, is no error.
	default:
		a.fail(err)
	}
	return false
}

func (a *attempt) fail(err error) {
	a.misses.failed++
	if a.err == nil {
		a.err = err
	}
}

// get makes a call that returns one value. It returns the zero value and false if there is none.
func get[T comparable](calls *attempt, symbol string, call func() (T, nvml.Return)) (T, bool) {
	var none T
	if !calls.canCall(symbol) {
		return none, false
	}
	value, ret := call()
	if !calls.succeeded(symbol, ret) {
		return none, false
	}
	return value, true
}
