package gpu

import (
	"strings"
	"time"
)

// Xid is one report of a fault of a GPU or of an NVSwitch. One fault can be reported by several routes.
type Xid struct {
	Code  uint64
	Route Route
	// Switch marks an SXid, whose codes are not those of Xids.
	Switch bool
	// Fatality is what the kernel log says of a link's error.
	Fatality Fatality
	// Recovery is what the kernel log says with XidRecoveryAction.
	Recovery Recovery
	// Found marks one that was in a log before the log was first read. Age is how
	// long ago it was raised, unless it is Undated.
	Found, Undated bool
	Age            time.Duration
	// Line is the sequence number of its record in this boot's kernel log, plus one. It is zero if it came otherwise.
	Line uint64
}

// The codes that the program itself must know.
const (
	// XidUnavailable stands for an event that says only that the GPU has become unavailable. No driver has this code.
	XidUnavailable = 0
	XidFellOffBus  = 79
	// XidRecoveryAction tells that the driver has changed what it asks for.
	XidRecoveryAction = 154
)

// Recovery is a value of the reading RecoveryAction. An Action of zero takes an earlier one back.
type Recovery struct {
	Stated bool
	Action uint64
}

// Route is a way in which an Xid becomes known.
type Route uint8

// The routes.
const (
	ByEvent Route = iota
	// ByOwnEvent is an event type that stands for one code.
	ByOwnEvent
	ByKernelLog
	NumRoutes
)

// Fatality tells whether a link survived an error.
type Fatality string

// The fatalities.
const (
	Unstated Fatality = ""
	Fatal    Fatality = "fatal"
	NonFatal Fatality = "nonfatal"
)

// Slot returns a PCI address in a form that is the same in NVML, nvidia-smi and the kernel log.
func Slot(busID string) string {
	slot, _, _ := strings.Cut(strings.ToLower(busID), ".")
	return strings.TrimLeft(slot, "0")
}
