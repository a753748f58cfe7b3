package nvidia

import (
	"slices"
	"strconv"
	"strings"

	"github.com/NVIDIA/go-nvml/pkg/nvml"

	"github.com/gpupulse/gpupulse_exporter/aggregate"
)

// version is a driver's version, such as 580.82.07. One that cannot be parsed
// counts as older than any other.
type version struct {
	text  string
	parts []int
}

func parseVersion(text string) version {
	v := version{text: text}
	for part := range strings.SplitSeq(text, ".") {
		number, err := strconv.Atoi(part)
		if err != nil {
			break
		}
		v.parts = append(v.parts, number)
	}
	return v
}

func (v version) atLeast(parts ...int) bool { return slices.Compare(v.parts, parts) >= 0 }

// slowdownFields returns the ids of the SW thermal, HW thermal and power brake
// counters. NVIDIA renumbered them. In each driver, the ids of the other numbering
// are fields about power smoothing, so it is never right to try both.
func (v version) slowdownFields() (ids [3]uint32, ok bool) {
	switch {
	case v.atLeast(580, 82, 7):
		return [3]uint32{269, 270, 271}, true
	case v.atLeast(575) && !v.atLeast(580, 76, 6):
		return [3]uint32{251, 252, 253}, true
	default:
		return ids, false // the driver is older, or lies between the two numberings
	}
}

// counterField is a field that counts the nanoseconds for which a reason lowered the clock.
type counterField struct {
	id     uint32
	reason aggregate.Reason
}

// throttleCounters lists this driver's counters. It leaves out the thermal
// policy's counter (field 75), which is slow and counts something else.
func (v version) throttleCounters() []counterField {
	counters := []counterField{
		{nvml.FI_DEV_PERF_POLICY_POWER, aggregate.ReasonSWPowerCap},
		{nvml.FI_DEV_PERF_POLICY_SYNC_BOOST, aggregate.ReasonSyncBoost},
	}
	if ids, ok := v.slowdownFields(); ok {
		counters = append(counters,
			counterField{ids[0], aggregate.ReasonSWThermal},
			counterField{ids[1], aggregate.ReasonHWThermal},
			counterField{ids[2], aggregate.ReasonHWPowerBrake})
	}
	return counters
}

// overrunsProcessList reports whether this is one of the drivers, 535.43 to 535.86, that
// write a larger struct for each process than the caller has room for.
func (v version) overrunsProcessList() bool { return v.atLeast(535, 43) && !v.atLeast(535, 87) }
