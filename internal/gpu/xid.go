package gpu

import "time"

// Xid is one report of a fault of a GPU or of an NVSwitch. One fault can be reported by several routes.
type Xid struct {
	Code  uint64
	Route Route
	// Switch marks an SXid, whose codes are not those of Xids.
	Switch bool
	// Fatality is whether the kernel log calls the error of a link fatal.
	Fatality Fatality
	// Recovery is the action that the kernel log names in a line of XidRecoveryAction.
	Recovery Recovery
	// Found marks an Xid that was already in a log when the log was first read.
	Found bool
	// Age is how long ago a Found Xid was raised. Undated means that its age is not known.
	Age     time.Duration
	Undated bool
	// Line is one more than the sequence number of the Xid's record in this boot's
	// kernel log. It is zero for an Xid that did not come from that log.
	Line uint64
}

// The codes that the program itself must know.
const (
	// XidUnavailable stands for an event that says only that the GPU has become unavailable. No driver has this code.
	XidUnavailable = 0
	XidFellOffBus  = 79
	// XidRecoveryAction means that the driver has changed the recovery that it asks for.
	XidRecoveryAction = 154
)

// Recovery is the recovery that the driver asks for, if it is Stated.
type Recovery struct {
	Stated bool
	// Action is a value of the reading RecoveryAction. Zero takes an earlier request back.
	Action uint64
}

// Route is a way in which an Xid becomes known.
type Route uint8

// The routes.
const (
	// ByEvent is NVML's ordinary Xid event, which carries the code.
	ByEvent Route = iota
	// ByOwnEvent is one of NVML's other events, whose type stands for a code.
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
