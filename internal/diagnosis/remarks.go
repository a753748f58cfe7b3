package diagnosis

import (
	"fmt"
	"slices"
	"strings"

	"github.com/gpupulse/gpupulse_exporter/aggregate"
	"github.com/gpupulse/gpupulse_exporter/internal/diagnosis/criteria"
	"github.com/gpupulse/gpupulse_exporter/internal/gpu"
	"github.com/gpupulse/gpupulse_exporter/internal/words"
)

// The incidents that give only a remark have these names, which are no conditions.
const (
	powerCap        Name = "power cap"
	syncBoost       Name = "sync boost"
	factoryClocks   Name = "factory clocks"
	unrecordedCause Name = "unrecorded cause"
	failedReads     Name = "failed reads"
)

func isRemark(name Name) func(*recalled) bool {
	return func(r *recalled) bool { return r.Condition == name }
}

// remarkRules gives a sentence to the losses that no condition covers.
func remarkRules() []rule {
	notable := criteria.Get().NotableLoss
	remark := func(name Name, lost func(*stretch) float64, describe func(*evidence) Finding) rule {
		return mildRule(func(s *stretch) sign {
			if !s.mayBeLoaded() {
				return sign{}
			}
			return s.costing(lost(s), notable)
		}, func(e *evidence) *outcome { return &outcome{name: name, Finding: describe(e)} })
	}
	return []rule{
		remark(powerCap, func(s *stretch) float64 {
			if lost := s.lost(aggregate.PowerCap); lost > 0 && !s.limitLowered() {
				return lost
			}
			return 0
		}, func(e *evidence) Finding {
			if !e.reachesLimit() {
				return e.capFlag()
			}
			return Finding{Text: "For a time it was at its power limit, which is normal under heavy load." + e.clockSentence()}
		}),
		remark(syncBoost, func(s *stretch) float64 { return s.lost(aggregate.SyncBoost) }, func(e *evidence) Finding {
			return Finding{"Held to the clock of its sync boost group " + e.extent(aggregate.SyncBoost) + "." + e.clockSentence(), "Look for the cause on the group's other GPUs."}
		}),
		remark(factoryClocks, (*stretch).factoryLoss, func(e *evidence) Finding {
			return Finding{"It runs at the application clocks that it was made with." + e.clockSentence(), "That is no fault. The host can raise them with nvidia-smi -ac."}
		}),
		remark(unrecordedCause, func(s *stretch) (unusual float64) {
			if _, unusual = s.unstatedLoss(aggregate.Unknown); s.PartialReasons {
				_, unusual = s.unstatedLoss(aggregate.Unknown, aggregate.Unexplained)
			}
			return unusual
		}, (*evidence).causeNotRecorded),
		failedReadsRule(),
	}
}

func (e *evidence) remarkOn(name Name) Finding {
	if found := e.worst(isRemark(name)); found != nil {
		return found.Finding
	}
	return Finding{}
}

func (e *evidence) remarks(result *Result) []Finding {
	if e.State.Loop.Samples == 0 && result.Has(NoAnswer) {
		return nil
	}
	return slices.DeleteFunc([]Finding{
		e.briefBrake(result), e.harmlessThermalFlag(result), e.powerCap(result), e.remarkOn(syncBoost), e.remarkOn(factoryClocks),
		e.remarkOn(unrecordedCause), e.noLoad(result), e.unobservedTime(result), e.notMeasured(result), e.withheld(result),
	}, func(f Finding) bool { return f.Text == "" })
}

// briefBrake has no twin for hw_slowdown, which flashes on healthy GPUs.
func (e *evidence) briefBrake(result *Result) Finding {
	if e.Span.Totals.Episodes[aggregate.PowerBrake] == 0 || result.Has(PowerBrake) {
		return Finding{}
	}
	return Finding{"The power brake was on " + e.extent(aggregate.PowerBrake) + ", too briefly to be judged a fault.", "Watch for longer."}
}

func (e *evidence) harmlessThermalFlag(result *Result) Finding {
	if e.Span.Totals.Throttled[aggregate.Thermal] == 0 || slices.ContainsFunc([]Name{ThermalThrottling, MemoryThermal, ThermalFlagWhenCool}, result.Has) {
		return Finding{}
	}
	text := "A thermal flag was set " + e.extent(aggregate.Thermal)
	if chip := e.Span.Extremes.Temperature; chip.Valid {
		text += fmt.Sprintf(", at up to %.0f °C", chip.Max)
	}
	return Finding{Text: text + ". That is too little to be a fault." + e.unseenSentence(aggregate.Thermal)}
}

// powerCap tells of the capping that no condition does.
func (e *evidence) powerCap(result *Result) Finding {
	switch {
	case slices.ContainsFunc([]Name{PowerCapped, CappedBelowLimit, PowerSensorFault}, result.Has):
		return Finding{}
	case !e.capped():
		return e.remarkOn(powerCap)
	default:
		return e.capFlag()
	}
}

// capFlag is for a power cap that the power does not explain.
func (e *evidence) capFlag() Finding {
	text := "The power cap's flag was set " + e.extent(aggregate.PowerCap) + ", but the load was light"
	if peak := e.Span.Extremes.Power; peak.Valid {
		text = fmt.Sprintf("The power cap's flag was set %s, but power read at most %.0f W", e.extent(aggregate.PowerCap), peak.Max)
	}
	if !e.worksAtLeast(e.MinLoadUtilization) {
		return Finding{Text: text + "."}
	}
	return Finding{Text: text + "." + e.clockSentence()}
}

func (e *evidence) causeNotRecorded() Finding {
	f := Finding{Text: "The cause of the low clock was not recorded." + e.clockSentence()}
	var beside []string
	if mean, known := e.Span.Totals.Power.Mean(); known {
		beside = append(beside, fmt.Sprintf("power had a mean of %.0f W and a peak of %.0f W", mean, e.Span.Extremes.Power.Max))
		if limit := e.Span.Extremes.PowerLimit; limit.Valid {
			beside[0] += fmt.Sprintf(" against a limit of %.0f W", limit.Min)
		}
	}
	if temperature := e.Span.Extremes.Temperature; temperature.Valid {
		beside = append(beside, fmt.Sprintf("the temperature reached %.0f °C", temperature.Max))
	}
	if len(beside) > 0 {
		f.Text += " Meanwhile " + strings.Join(beside, ", and ") + "."
	}
	if !e.node.Source.AsksForAll {
		f.Advice = "Log again with clocks_throttle_reasons.active in --query-gpu."
	}
	return f
}

func (e *evidence) noLoad(result *Result) Finding {
	if !e.State.KnowsBusy || e.Loaded() || result.Problem() || result.Unreadable() || result.Has(Starving) {
		return Finding{}
	}
	return Finding{"There was no load to judge by.", "Check again while a job runs."}
}

func (e *evidence) unobservedTime(result *Result) Finding {
	length := e.Span.End - e.Span.Start
	unobserved := length - e.Span.Totals.Observed
	if result.Has(NoAnswer) || unobserved <= max(length/20, 2*e.State.Loop.Interval, silence/2) {
		return Finding{}
	}
	return Finding{Text: "There are no readings for " + words.Duration(unobserved) + " of " + words.Duration(length) + "."}
}

func (e *evidence) notMeasured(result *Result) Finding {
	s := e.State
	var missing []string
	for reading := range gpu.NumReadings {
		// unreadable already tells about a signal that fails.
		if info := reading.Info(); info.Kind == gpu.Sampled && info.Title != "" && !e.Has(info.Signal) && (e.failedTime(reading, e.from) == 0 || !result.Has(Unreadable)) {
			missing = append(missing, info.Title)
		}
	}
	if e.Has(aggregate.Reasons) && s.PartialReasons {
		missing = append(missing, "some throttle reasons")
	}
	if e.Has(aggregate.SMClock) && s.ReferenceMHz == 0 {
		missing = append(missing, "maximum clock (give --reference-clock-mhz)")
	} else if referenceSeen(&s.Identity, s.ReferenceMHz) {
		missing = append(missing, "maximum clock (the highest in the log is used)")
	}
	if e.Has(aggregate.Power) && s.PowerSource == gpu.PowerAverage {
		missing = append(missing, "instant power (peaks may be averaged away)")
	}
	if _, known := s.Value(gpu.PowerDefaultLimit); !known && e.Has(aggregate.Power) && s.Up && !s.Failing[gpu.PowerDefaultLimit] {
		missing = append(missing, "default power limit")
	}
	if e.healthIsOff() {
		missing = append(missing, "Xids and memory errors (the health collector is off)")
	}
	if len(missing) == 0 {
		return Finding{}
	}
	return Finding{Text: "Not measured: " + strings.Join(missing, ", ") + "."}
}

func (e *evidence) healthIsOff() bool {
	_, read := e.State.Collected[gpu.GroupHealth]
	return !read && e.node.Source.AsksForAll && e.State.Up && !e.State.Failing[gpu.ECCErrors]
}

func (e *evidence) notSeen() (titles []string) {
	withheld := slices.Clone(e.State.Withheld)
	if e.healthIsOff() {
		withheld = append(withheld, gpu.ECCErrors, gpu.Xids)
	}
	slices.Sort(withheld)
	for _, reading := range withheld {
		if title := reading.Info().Title; !slices.Contains(titles, title) {
			titles = append(titles, title)
		}
	}
	return titles
}

func (e *evidence) withheld(result *Result) Finding {
	if len(e.State.Withheld) == 0 {
		return Finding{}
	}
	f := Finding{Text: "Not seen: " + strings.Join(result.NotSeen, ", ") + ". The driver withholds that from this process."}
	if mig, _ := e.State.Value(gpu.MIGEnabled); mig > 0 {
		f.Text = strings.TrimSuffix(f.Text, ".") + ", since MIG is on."
	}
	if slices.Contains(e.State.Withheld, gpu.Xids) {
		f.Advice = "Let it read the kernel log, which has the Xids."
	}
	return f
}
