// Package gpu has the types that sources and outputs share: what a driver and a
// device are, and the table of readings.
package gpu

import (
	"errors"
	"fmt"
	"strings"
	"unicode"

	"github.com/gpupulse/gpupulse_exporter/aggregate"
)

// The classes of a driver's errors. Any other error is counted and retried.
var (
	// ErrUnsupported means that this card or driver lacks the thing asked for.
	ErrUnsupported = errors.New("not supported")
	// ErrDenied is an ErrUnsupported that more permissions would cure.
	ErrDenied = fmt.Errorf("denied, and so %w", ErrUnsupported)
	// ErrNoData means that there is nothing to report just now.
	ErrNoData = errors.New("no data")
	// ErrLost means that the device must be attached again before it can answer.
	ErrLost = errors.New("GPU lost")
	// ErrSilent means that a call has not returned yet.
	ErrSilent = errors.New("no answer")
	// ErrForbidden means that this process may not use the GPU, as under a device cgroup.
	ErrForbidden = errors.New("not permitted")
	// ErrRestart means that only a new process can use the driver.
	ErrRestart = errors.New("restart needed")
)

// Fault is an error with advice for the operator.
type Fault struct {
	// What says what happened.
	What string
	// Remedy says what to do about it, and may be empty.
	Remedy string
	// Class is one of the errors above, or nil.
	Class error
}

func (f *Fault) Error() string { return f.What }
func (f *Fault) Unwrap() error { return f.Class }

// Remedy returns the advice that err carries, if any.
func Remedy(err error) string {
	if fault, ok := errors.AsType[*Fault](err); ok {
		return fault.Remedy
	}
	return ""
}

// Driver finds GPUs. Any call to it, or to a Device, may block for ever.
type Driver interface {
	// Source makes no driver call.
	Source() Source
	// Count starts the driver if necessary, and returns the number of GPUs.
	// One goroutine calls it, again and again, and before any Attach.
	Count() (int, error)
	// Attach opens the GPU at index if uuid is empty. Otherwise it opens the GPU
	// with that UUID, even if its index has changed. A UUID always gives the
	// same Device. Attach is safe for concurrent use.
	Attach(index int, uuid string) (Device, error)
}

// Device is an attached GPU. Identify, Read, Call and ThrottleCounters must all be called
// by one goroutine. Collect, Xids and PowerRing may each have a goroutine of their own.
type Device interface {
	// UUID makes no driver call.
	UUID() string
	// Identify returns all that it could read, even along with an error, and
	// chooses the calls that Read makes.
	Identify() (Identity, error)
	// Read makes one driver call. The reading's Interval is left to the caller.
	Read(aggregate.Signal) (aggregate.Reading, error)
	// Call names the driver call through which Read gets the signal.
	Call(aggregate.Signal) string
	// Collect returns all that it could read, even along with an error. What
	// the card lacks is left out, and is no error.
	Collect(Group) (Telemetry, error)
	// Xids returns the Xid errors since the previous call, without waiting.
	Xids() ([]Xid, error)
	// ThrottleCounters makes no driver call. It returns what came with the latest Read of power.
	ThrottleCounters() aggregate.ThrottleCounters
	// PowerRing returns all of the driver's latest power readings, oldest
	// first. Their times count from 1970 on the wall clock.
	PowerRing() ([]aggregate.PowerEntry, error)
}

// PowerSource tells what a power reading is.
type PowerSource string

// The kinds of power reading.
const (
	PowerInstant PowerSource = "instant"
	PowerAverage PowerSource = "average"
)

// Identity is what does not change about a GPU. What is not known is zero.
type Identity struct {
	Index                                        int
	UUID, Model, Serial, PCIBusID, DriverVersion string
	PowerSource                                  PowerSource
	MaxSMClockMHz                                float64
	// MaxClockSeen means that a log did not state the maximum, so MaxSMClockMHz is only the highest clock in it.
	MaxClockSeen bool
	// SavedReferenceMHz is the reference clock of the run that saved a trace.
	SavedReferenceMHz float64
	// PartialReasons means that a log has columns for only some reasons. A low
	// clock that shows no reason may then have had one of the other reasons.
	PartialReasons bool
	// DeviceFile is the GPU's name in /dev, such as nvidia0. Its number need not be the index.
	DeviceFile string
}

// SaveReference keeps the reference clock that a trace states, if the user chose it.
// A reference that equals the GPU's maximum was only the default.
func (id *Identity) SaveReference(mhz float64) {
	id.SavedReferenceMHz = 0
	if mhz != id.MaxSMClockMHz && aggregate.SMClock.Plausible(aggregate.Reading{Value: mhz}) {
		id.SavedReferenceMHz = mhz
	}
}

// Printable makes text from a driver or a file safe for a label or a terminal:
// valid UTF-8 without control characters.
func Printable(text string) string {
	return strings.Map(func(r rune) rune {
		switch {
		case unicode.IsPrint(r):
			return r
		case unicode.IsSpace(r):
			return ' '
		default:
			return unicode.ReplacementChar
		}
	}, text)
}

// Printable applies Printable to each text.
func (id Identity) Printable() Identity {
	for _, text := range []*string{&id.UUID, &id.Model, &id.Serial, &id.PCIBusID, &id.DriverVersion} {
		*text = Printable(*text)
	}
	return id
}
