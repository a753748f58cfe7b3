package aggregate

// Cause is the one reason to which an instant is charged. NVML's reason bits
// overlap; causes add up. Where several match, the first wins.
type Cause uint8

// The causes, in order of precedence.
const (
	Thermal Cause = iota
	PowerBrake
	HWSlowdown
	PowerCap
	SyncBoost
	Setting     // application or display clocks
	Other       // the board limit, or a bit newer than this package
	Unexplained // the driver gives no reason
	Unknown     // the reasons cannot be read

	// NumCauses is the length of the arrays that any Cause indexes.
	NumCauses
	// NumThrottleCauses is the number of leading causes that count as throttling.
	NumThrottleCauses = Setting
)

// String returns the cause's label value.
func (c Cause) String() string {
	return [NumCauses]string{
		"thermal", "power_brake", "hw_slowdown", "power_cap", "sync_boost",
		"setting", "other", "unexplained", "unknown",
	}[c]
}

// isFault tells that a healthy GPU never has this cause.
func (c Cause) isFault() bool { return c == Thermal || c == PowerBrake || c == HWSlowdown }

// Reason is the position of a bit in NVML's mask of clock event reasons.
type Reason uint8

// The reasons that this package knows.
const (
	ReasonIdle Reason = iota
	ReasonApplicationsClocks
	ReasonSWPowerCap
	ReasonHWSlowdown
	ReasonSyncBoost
	ReasonSWThermal
	ReasonHWThermal
	ReasonHWPowerBrake
	ReasonDisplayClocks
	ReasonBoardLimit
	ReasonReliability

	// NumReasons is the length of the arrays that a Reason indexes.
	NumReasons
)

// String returns the name that nvidia-smi gives the reason.
func (r Reason) String() string {
	return [NumReasons]string{
		"gpu_idle", "applications_clocks_setting", "sw_power_cap", "hw_slowdown", "sync_boost",
		"sw_thermal_slowdown", "hw_thermal_slowdown", "hw_power_brake_slowdown",
		"display_clocks_setting", "board_limit", "reliability",
	}[r]
}

// Mask returns the reason's bit.
func (r Reason) Mask() uint64 { return 1 << r }

func (r Reason) isIn(mask uint64) bool { return mask&r.Mask() != 0 }

const (
	knownReasonBits = 1<<NumReasons - 1
	thermalBits     = 1<<ReasonSWThermal | 1<<ReasonHWThermal
	throttleBits    = thermalBits | 1<<ReasonHWPowerBrake | 1<<ReasonHWSlowdown | 1<<ReasonSWPowerCap | 1<<ReasonSyncBoost
	settingBits     = 1<<ReasonApplicationsClocks | 1<<ReasonDisplayClocks
	// Reliability can be set permanently, so it explains nothing.
	harmlessBits = 1<<ReasonIdle | 1<<ReasonReliability
	// The driver sets ReasonHWSlowdown along with either of these.
	namedSlowdownBits = 1<<ReasonHWThermal | 1<<ReasonHWPowerBrake
)

// activeCauses tells for each throttle cause whether its own bits are set.
func activeCauses(mask uint64) [NumThrottleCauses]bool {
	return [NumThrottleCauses]bool{
		Thermal:    mask&thermalBits != 0,
		PowerBrake: ReasonHWPowerBrake.isIn(mask),
		HWSlowdown: ReasonHWSlowdown.isIn(mask) && mask&namedSlowdownBits == 0,
		PowerCap:   ReasonSWPowerCap.isIn(mask),
		SyncBoost:  ReasonSyncBoost.isIn(mask),
	}
}

// CauseOf returns the first cause that matches a mask of reasons.
func CauseOf(mask uint64) Cause {
	for cause, active := range activeCauses(mask) {
		if active {
			return Cause(cause)
		}
	}
	switch {
	case mask&settingBits != 0:
		return Setting
	case mask&^harmlessBits != 0:
		return Other
	default:
		return Unexplained
	}
}
