package report

import (
	"fmt"
	"slices"
	"strings"
	"time"

	"github.com/gpupulse/gpupulse_exporter/aggregate"
	"github.com/gpupulse/gpupulse_exporter/internal/diagnosis"
	"github.com/gpupulse/gpupulse_exporter/internal/diagnosis/criteria"
	"github.com/gpupulse/gpupulse_exporter/internal/gpu"
	"github.com/gpupulse/gpupulse_exporter/internal/verdict"
	"github.com/gpupulse/gpupulse_exporter/internal/words"
)

// Remarks help to read the verdict, and never change it.
func (t *Teller) Remarks() []Finding {
	neverAnswered := t.gpu.Loop.Samples == 0 && t.result.Has(diagnosis.NoAnswer)
	if neverAnswered || t.gpu.Model == diagnosis.SwitchModel {
		return nil
	}
	remarks := []Finding{
		t.briefBrake(), minor(t.harmlessThermalFlag()), minor(t.otherCapping()), t.syncBoost(), minor(t.factoryClocks()),
		t.settingUnderLightLoad(), t.possibleHang(),
		t.earlierThrottling(), t.causeNotRecorded(), minor(t.noLoad()), t.lateStart(), t.unobservedTime(),
		t.notMeasured(), minor(t.averagedPower()), t.withheld(),
	}
	return slices.DeleteFunc(remarks, func(f Finding) bool { return f.Seen == "" })
}

// minor marks a remark that cannot change the answer.
func minor(remark Finding) Finding {
	remark.minor = true
	return remark
}

// hasAny tells that one of the conditions holds, or has an incident in the list.
func (t *Teller) hasAny(names ...diagnosis.Name) bool {
	isOfThese := func(i verdict.Incident) bool { return i.Unlisted == nil && slices.Contains(names, i.Condition) }
	return slices.ContainsFunc(names, t.result.Has) || slices.ContainsFunc(t.result.Incidents, isOfThese)
}

// tookClock tells that a cause took enough of the clock, and for long enough, to be worth a remark.
func (t *Teller) tookClock(cause aggregate.Cause) bool {
	limits := criteria.Get()
	totals := &t.figures.Span.Totals
	held := totals.ClockKnown[cause]
	longEnough := held > 0 && held >= min(limits.SustainedSeconds.Duration(), totals.Observed/2)
	return longEnough && totals.ClockLost[cause] >= limits.NotableLoss*held.Seconds()
}

// briefBrake has no twin for hw_slowdown, which flashes on healthy GPUs.
func (t *Teller) briefBrake() Finding {
	if t.figures.Span.Totals.Episodes[aggregate.PowerBrake] == 0 || t.hasAny(diagnosis.PowerBrake) {
		return Finding{}
	}
	return Finding{Seen: "The power brake was on " + t.extent(aggregate.PowerBrake) + ", too briefly to be judged a fault.", Advice: "Watch for longer."}
}

func (t *Teller) harmlessThermalFlag() Finding {
	span := t.figures.Span
	wasFlagged := span.Totals.Throttled[aggregate.Thermal] != 0
	hasOwnFinding := t.hasAny(diagnosis.ThermalThrottling, diagnosis.MemoryThermal, diagnosis.ThermalFlagWhenCool)
	if !wasFlagged || hasOwnFinding {
		return Finding{}
	}
	chip := span.Extremes.Temperature
	seen := "A thermal flag was set " + t.extent(aggregate.Thermal) + textIf(chip.Valid, fmt.Sprintf(", at up to %.0f °C", chip.Max)) + "."
	return Finding{Seen: sentences(seen, "That is too little to be a fault.", t.unseenSentence(aggregate.Thermal))}
}

// otherCapping tells of the capping that no condition does.
func (t *Teller) otherCapping() Finding {
	span := t.figures.Span
	switch {
	case t.hasAny(diagnosis.PowerCapped, diagnosis.CappedBelowLimit, diagnosis.PowerSensorFault):
		return Finding{}
	case !t.figures.Capped() && (!t.tookClock(aggregate.PowerCap) || span.Account.Seconds[diagnosis.StateSlowedByDesign] < diagnosis.NotableCost):
		return Finding{}
	case t.figures.ReachesLimit():
		return Finding{Seen: sentences("At its power limit "+t.extent(aggregate.PowerCap)+".", t.cappedClock(), t.normalCapping())}
	}

	but := "the load was light"
	if peak := span.Extremes.Power; peak.Valid {
		but = fmt.Sprintf("power read at most %.0f W", peak.Max)
	}
	seen := "The power cap's flag was set " + t.extent(aggregate.PowerCap) + ", but " + but + "."
	if t.figures.WorksAtLeast(criteria.Get().MinLoadUtilization) {
		seen = sentences(seen, t.cappedClock())
	}
	return Finding{Seen: seen}
}

func (t *Teller) syncBoost() Finding {
	if !t.tookClock(aggregate.SyncBoost) {
		return Finding{}
	}
	seen := "Held to the clock of its sync boost group " + t.extent(aggregate.SyncBoost) + "."
	return Finding{
		Seen:   sentences(seen, fullStop(t.clockUnder("Meanwhile", aggregate.SyncBoost))),
		Advice: "Look for the cause on the group's other GPUs.",
	}
}

func (t *Teller) factoryClocks() Finding {
	set, _ := t.gpu.Value(gpu.ApplicationsClock)
	factory, known := t.gpu.Value(gpu.DefaultApplicationsClock)
	if !known || set != factory || !t.tookClock(aggregate.Setting) || t.figures.Span.Shown.Has(diagnosis.ClockSetting) {
		return Finding{}
	}
	return Finding{
		Seen:   sentences("It runs at the application clocks that it was made with.", fullStop(t.clockUnder("While busy", aggregate.Setting))),
		Advice: "That is no fault. The host can raise them with nvidia-smi -ac.",
	}
}

// settingUnderLightLoad tells of a setting that is no clock_held, because the load was too light to judge it.
func (t *Teller) settingUnderLightLoad() Finding {
	isToldElsewhere := t.hasAny(diagnosis.ClockHeld) || t.factoryClocks().Seen != ""
	if isToldElsewhere {
		return Finding{}
	}
	isLightLoad := t.figures.Loaded() && !t.figures.WorksAtLeast(criteria.Get().MinLoadUtilization)
	if !isLightLoad || !t.tookClock(aggregate.Setting) {
		return Finding{}
	}
	seen := "A clock setting was on for " + words.Percent(t.figures.BusyShareOf(aggregate.Setting)) + " of busy time."
	return Finding{
		Seen:   sentences(seen, fullStop(t.clockUnder("Meanwhile", aggregate.Setting))),
		Advice: "The load was too light to tell whether the setting holds the GPU back. nvidia-smi -rgc and -rac undo it.",
	}
}

// mayHang is for a GPU that was never seen at real work. Without SM activity, its hang cannot be told from some real work.
func (t *Teller) mayHang() bool {
	limits := criteria.Get()
	span := t.figures.Span
	if t.hasAny(diagnosis.Stalled) || t.figures.Has(aggregate.SMActivity) || t.figures.ThrottledShare() > 0 {
		return false
	}
	utilization, _ := span.Totals.Utilization.Mean()
	memoryActivity, knowsMemory := t.gpu.Value(gpu.MemoryUtilization)
	limit, _ := t.gpu.Value(gpu.PowerDefaultLimit)
	peak := span.Extremes.Power
	drewLittle := peak.Valid && peak.Max < limits.StalledPowerRatio*limit
	hasQuietMemory := knowsMemory && memoryActivity == 0
	return utilization >= 100*limits.FullUtilization && drewLittle && hasQuietMemory
}

func (t *Teller) possibleHang() Finding {
	if !t.mayHang() {
		return Finding{}
	}
	peak := t.figures.Span.Extremes.Power
	limit, _ := t.gpu.Value(gpu.PowerDefaultLimit)
	return Finding{
		Seen:   fmt.Sprintf("Fully utilised, but at no more than %.0f of %.0f W, and its memory shows no traffic.", peak.Max, limit),
		Advice: "A job that hangs looks like this, and so does some real work. See whether the job still makes progress.",
	}
}

func (t *Teller) causeNotRecorded() Finding {
	if !t.figures.HasUnrecordedLoss() {
		return Finding{}
	}
	span := t.figures.Span
	var beside []string
	if mean, known := span.Totals.Power.Mean(); known {
		limit := span.Extremes.PowerLimit
		beside = append(beside, fmt.Sprintf("power had a mean of %.0f W and a peak of %.0f W", mean, span.Extremes.Power.Max)+
			textIf(limit.Valid, fmt.Sprintf(" against a limit of %.0f W", limit.Min)))
	}
	if temperature := span.Extremes.Temperature; temperature.Valid {
		beside = append(beside, fmt.Sprintf("the temperature reached %.0f °C", temperature.Max))
	}
	return Finding{
		Seen: sentences(
			"The cause of the low clock was not recorded.",
			t.clockSentence("While busy, the clock", t.figures.MeanClock(), span.Extremes.BusySMClock.Min)+t.effect(span.Account.UnknownLoss, true)+".",
			textIf(len(beside) > 0, "Meanwhile "+strings.Join(beside, ", and ")+"."),
		),
		Advice: textIf(!t.node.Source.AsksForAll, "Log again with clocks_throttle_reasons.active in --query-gpu."),
	}
}

const noLoadAdvice = "Check again while a job runs, or load the GPUs for five minutes with check --burn."

func (t *Teller) noLoad() Finding {
	if !t.gpu.KnowsBusy || t.figures.Loaded() || t.result.Problem() || t.result.Unreadable() || t.result.Has(diagnosis.Starving) {
		return Finding{}
	}
	return Finding{Seen: "There was no load to judge by.", Advice: noLoadAdvice}
}

// isNotableGap tells that so much time without readings is worth a remark.
func (t *Teller) isNotableGap(gap time.Duration) bool {
	return gap > max(t.figures.Span.Length()/20, 2*t.gpu.Loop.Interval, time.Second)
}

// lateStart tells that the GPU's time begins later than that of the other GPUs.
func (t *Teller) lateStart() Finding {
	start := t.figures.Span.Start
	earliest := start
	for n := range t.node.GPUs {
		if other := &t.node.GPUs[n].Span; other.Totals.Observed > 0 {
			earliest = min(earliest, other.Start)
		}
	}
	if t.figures.Span.Totals.Observed == 0 || !t.isNotableGap(start-earliest) {
		return Finding{}
	}
	return Finding{Seen: "Its readings begin only " + t.at(start) + ", so its figures leave out the first " + words.Duration(start-earliest) + "."}
}

func (t *Teller) unobservedTime() Finding {
	span := t.figures.Span
	unobserved := span.Length() - span.Totals.Observed
	if t.result.Has(diagnosis.NoAnswer) || !t.isNotableGap(unobserved) {
		return Finding{}
	}
	return Finding{Seen: "There are no readings for " + words.Duration(unobserved) + " of " + words.Duration(span.Length()) + "."}
}

func (t *Teller) notMeasured() Finding {
	var missing []string
	add := func(isMissing bool, what string) {
		if isMissing {
			missing = append(missing, what)
		}
	}
	for reading := range gpu.NumReadings {
		info := reading.Info()
		toldAsUnreadable := t.figures.Span.Failed[reading] > 0 && t.result.Has(diagnosis.Unreadable)
		add(info.Kind == gpu.Sampled && info.Title != "" && !t.figures.Has(info.Signal) && !toldAsUnreadable, info.Title)
	}
	hasPower := t.figures.Has(aggregate.Power)
	_, hasDefaultLimit := t.gpu.Value(gpu.PowerDefaultLimit)
	add(t.figures.Has(aggregate.Reasons) && t.gpu.PartialReasons, "some throttle reasons")
	add(t.figures.Has(aggregate.SMClock) && t.gpu.ReferenceMHz == 0, "maximum clock (give --reference-clock-mhz)")
	add(t.gpu.Card.ReferenceSeen, "maximum clock (the highest in the log is used)")
	add(hasPower && !hasDefaultLimit && t.gpu.Up && !t.gpu.Failing[gpu.PowerDefaultLimit], "default power limit")
	add(verdict.HealthIsOff(t.node, t.gpu), "Xids and memory errors (the health collector is off)")
	return Finding{Seen: textIf(len(missing) > 0, "Not measured: "+strings.Join(missing, ", ")+".")}
}

func (t *Teller) averagedPower() Finding {
	isAveraged := t.figures.Has(aggregate.Power) && t.gpu.PowerSource == gpu.PowerAverage
	return Finding{Seen: textIf(isAveraged, "Not measured: instant power (peaks may be averaged away).")}
}

func (t *Teller) withheld() Finding {
	if len(t.gpu.Withheld) == 0 {
		return Finding{}
	}
	mig, _ := t.gpu.Value(gpu.MIGEnabled)
	return Finding{
		Seen:   "Not seen: " + strings.Join(t.result.NotSeen, ", ") + ". The driver withholds that from this process" + textIf(mig > 0, ", since MIG is on") + ".",
		Advice: textIf(slices.Contains(t.gpu.Withheld, gpu.Xids), "Let it read the kernel log, which has the Xids."),
	}
}
