package diagnosis

import (
	"slices"
)

// Severity tells how much a condition matters.
type Severity string

// The severities, worst first.
const (
	Problem      Severity = "problem"
	Undetermined Severity = "unknown"
	Notice       Severity = "notice"
)

// Rank is lower for a worse severity.
func (s Severity) Rank() int { return slices.Index([]Severity{Problem, Undetermined, Notice}, s) }

// Verdict is the state of a GPU in one word.
type Verdict string

// The verdicts, worst first.
const (
	Lost         Verdict = "lost"
	Hardware     Verdict = "hardware"
	Thermal      Verdict = "thermal"
	SlowClock    Verdict = "slow_clock"
	Starved      Verdict = "starved"
	PowerLimited Verdict = "power_limited"
	Idle         Verdict = "idle"
	Unknown      Verdict = "unknown"
	Healthy      Verdict = "healthy"
)

// Verdicts returns all verdicts, worst first.
func Verdicts() []Verdict {
	return []Verdict{Lost, Hardware, Thermal, SlowClock, Starved, PowerLimited, Idle, Unknown, Healthy}
}

// Problem reports whether only a problem gives this verdict.
func (v Verdict) Problem() bool { return v == Lost || v == Hardware || v == Thermal || v == SlowClock }

// Rank is lower for a worse verdict. It puts a condition without a verdict last.
func (v Verdict) Rank() int { return slices.Index(append(Verdicts(), ""), v) }

// Action is what an operator should do about a condition.
type Action string

// The actions, the most drastic first.
const (
	Replace       Action = "replace"
	Reboot        Action = "reboot"
	Reset         Action = "reset"
	CheckPower    Action = "check_power"
	CheckLink     Action = "check_link"
	CheckCooling  Action = "check_cooling"
	CheckFirmware Action = "check_firmware"
	CheckSettings Action = "check_settings"
	CheckDriver   Action = "check_driver"
	None          Action = "none"
)

// Actions returns all actions, the most drastic first.
func Actions() []Action {
	return []Action{Replace, Reboot, Reset, CheckPower, CheckLink, CheckCooling, CheckFirmware, CheckSettings, CheckDriver, None}
}

// Rank is lower for a more drastic action.
func (a Action) Rank() int { return slices.Index(Actions(), a) }
