package report

import (
	"encoding/json"
	"io"
	"math"
	"strconv"
	"time"

	"github.com/gpupulse/gpupulse_exporter/aggregate"
	"github.com/gpupulse/gpupulse_exporter/internal/diagnosis"
	"github.com/gpupulse/gpupulse_exporter/internal/gpu"
)

// jsonFormat changes only if a key changes its meaning. Keys may be added.
const jsonFormat = 1

type jsonReport struct {
	Format      int         `json:"format"`
	Source      string      `json:"source"`
	Host        string      `json:"host,omitempty"`
	Start       time.Time   `json:"start,omitzero"`
	AssumedZone string      `json:"assumed_time_zone,omitempty"`
	Seconds     float64     `json:"seconds"`
	KnownSince  time.Time   `json:"known_since,omitzero"`
	Problem     bool        `json:"problem"`
	Unreadable  bool        `json:"unreadable"`
	Findings    []string    `json:"findings,omitempty"`
	Notes       []string    `json:"notes,omitempty"`
	SlowestGPU  string      `json:"slowest_gpu,omitempty"`
	Summary     jsonSummary `json:"summary"`
	NodePower   jsonPower   `json:"node_power_watts,omitzero"`
	GPUs        []jsonGPU   `json:"gpus"`
}

type jsonPower struct {
	Min         *float64     `json:"min,omitempty"`
	Mean        *float64     `json:"mean,omitempty"`
	P50         *float64     `json:"p50,omitempty"`
	P99         *float64     `json:"p99,omitempty"`
	Max         *float64     `json:"max,omitempty"`
	MaxSwing    *float64     `json:"max_swing,omitempty"`
	Period      *float64     `json:"period_seconds,omitempty"`
	FirstPeriod *float64     `json:"first_period_seconds,omitempty"`
	Periods     []jsonPeriod `json:"periods,omitempty"`
}

// jsonGPU leaves out what was not measurable.
type jsonGPU struct {
	GPU           string `json:"gpu"`
	UUID          string `json:"uuid,omitempty"`
	Model         string `json:"model,omitempty"`
	Serial        string `json:"serial,omitempty"`
	PCIBusID      string `json:"pci_bus_id,omitempty"`
	DriverVersion string `json:"driver_version,omitempty"`

	Verdict    diagnosis.Verdict `json:"verdict"`
	Action     diagnosis.Action  `json:"action"`
	Conditions []jsonCondition   `json:"conditions"`
	Incidents  []jsonIncident    `json:"incidents"`
	Findings   []string          `json:"findings"`
	NotSeen    []string          `json:"not_seen,omitempty"`

	Time      figures        `json:"time_seconds"`
	AtMost    []string       `json:"time_at_most,omitempty"`
	Slowdown  *float64       `json:"slowdown_ratio,omitempty"`
	Cost      figures        `json:"cost,omitempty"`
	Energy    *float64       `json:"energy_joules,omitempty"`
	Tensor    *float64       `json:"tensor_flops_ratio,omitempty"`
	Memory    *float64       `json:"memory_used_bytes,omitempty"`
	Workloads []jsonWorkload `json:"workloads,omitempty"`

	Setup jsonSetup `json:"setup"`
	Burn  *jsonBurn `json:"burn,omitempty"`

	Observed    float64  `json:"observed_seconds"`
	Busy        *float64 `json:"busy_seconds,omitempty"`
	Utilization *float64 `json:"utilization_seconds,omitempty"`
	SMActive    *float64 `json:"sm_active_seconds,omitempty"`
	IdleGaps    *float64 `json:"idle_gap_seconds,omitempty"`
	WorkLost    *float64 `json:"work_clock_lost_seconds,omitempty"`

	Throttled     figures `json:"throttled_seconds,omitempty"`
	ThrottledBusy figures `json:"throttled_busy_seconds,omitempty"`
	Episodes      figures `json:"episodes,omitempty"`
	Unseen        figures `json:"unseen_episodes,omitempty"`
	ClockLost     figures `json:"clock_lost_seconds,omitempty"`
	SMClock       figures `json:"sm_clock_mhz,omitempty"`
	Power         figures `json:"power_watts,omitempty"`
	Temperature   figures `json:"temperature_celsius,omitempty"`
	Known         figures `json:"signal_observed_seconds,omitempty"`
	Resolution    figures `json:"signal_resolution_seconds,omitempty"`

	WorstEpisodes []jsonEpisode `json:"worst_episodes"`
}

type jsonCondition struct {
	Name     diagnosis.Name     `json:"name"`
	Severity diagnosis.Severity `json:"severity"`
	Action   diagnosis.Action   `json:"action"`
	Text     string             `json:"text"`
	Since    time.Time          `json:"since,omitzero"`
}

type jsonEpisode struct {
	Cause string    `json:"cause"`
	Start time.Time `json:"start,omitzero"`
	// Offset counts from the first sample. It is for a log without dates.
	Offset     *float64 `json:"offset_seconds,omitempty"`
	Seconds    float64  `json:"seconds"`
	MinMHz     *float64 `json:"min_mhz,omitempty"`
	MaxWatts   *float64 `json:"max_watts,omitempty"`
	MaxCelsius *float64 `json:"max_celsius,omitempty"`
	ClockLost  *float64 `json:"clock_lost_seconds,omitempty"`
	Running    bool     `json:"running,omitempty"`
	Unseen     bool     `json:"unseen,omitempty"`
}

type figures map[string]float64

func (f figures) put(key string, value float64, known bool) {
	if known {
		f[key] = rounded(value)
	}
}

func rounded(value float64) float64 { return math.Round(value*1000) / 1000 }

func optional(value float64, known bool) *float64 {
	if !known {
		return nil
	}
	return new(rounded(value))
}

// WriteJSON writes the report for a program.
func (r *Report) WriteJSON(w io.Writer) error {
	out := jsonReport{
		Format: jsonFormat, Source: r.node.Source.Name, Host: r.node.Source.Host, Start: r.instant(r.start).Truncate(time.Second), AssumedZone: r.assumedZone(),
		Seconds: rounded((r.end - r.start).Seconds()), Problem: r.Problem(), Unreadable: r.Unreadable(),
		Summary: r.jsonSummary(), NodePower: r.jsonPower(), Notes: r.options.Notes, GPUs: []jsonGPU{},
	}
	if r.isExporter() {
		out.KnownSince = r.instant(r.node.KnownFrom()).Truncate(time.Second)
	}
	if absence := r.absence(); absence != nil {
		out.Findings = []string{absence.String()}
	}
	if slowest := r.slowest(); slowest != nil {
		out.SlowestGPU = strconv.Itoa(slowest.Index)
	}
	for _, a := range r.gpus {
		out.GPUs = append(out.GPUs, r.jsonGPU(a))
	}
	encoder := json.NewEncoder(w)
	encoder.SetIndent("", "  ")
	return encoder.Encode(out)
}

func (r *Report) jsonPower() jsonPower {
	sum := r.power()
	known := sum.Range.Valid
	out := jsonPower{
		Min:      optional(sum.Range.Min, known),
		Mean:     optional(sum.Integral.Mean()),
		P50:      optional(sum.Quantiles.P50, known),
		P99:      optional(sum.Quantiles.P99, known),
		Max:      optional(sum.Range.Max, known),
		MaxSwing: optional(sum.MaxSwing, known),
		Periods:  r.jsonPeriods(),
	}
	if count := len(out.Periods); count > 0 {
		out.Period = &out.Periods[count-1].Period
		out.FirstPeriod = optional(out.Periods[0].Period, count > 1)
	}
	return out
}

func (r *Report) jsonEpisodes(a *assessment) []jsonEpisode {
	out := []jsonEpisode{}
	for _, e := range a.Detail.WorstEpisodes {
		episode := jsonEpisode{
			Cause: e.Cause.String(), Start: r.instant(e.Start), Offset: optional(e.Start.Seconds(), r.node.Origin.IsZero()), Seconds: rounded(e.Length.Seconds()),
			MinMHz: optional(e.SMClock.Min, e.SMClock.Valid), MaxWatts: optional(e.Power.Max, e.Power.Valid),
			MaxCelsius: optional(e.Temperature.Max, e.Temperature.Valid), ClockLost: optional(e.ClockLost, a.Figures.CountsLoss() && !e.Unseen),
			Running: e.Running, Unseen: e.Unseen,
		}
		out = append(out, episode)
	}
	return out
}

func (r *Report) jsonGPU(a *assessment) jsonGPU {
	t, extremes := a.totals, a.extremes
	out := jsonGPU{
		GPU: strconv.Itoa(a.Index), UUID: a.UUID, Model: a.Model, Serial: a.Serial, PCIBusID: a.PCIBusID, DriverVersion: a.DriverVersion,
		Verdict: a.Verdict, Action: a.Action, Conditions: []jsonCondition{}, Incidents: r.jsonIncidents(a), Findings: []string{}, WorstEpisodes: r.jsonEpisodes(a),
		NotSeen:     r.notSeen(a),
		Observed:    rounded(t.Observed.Seconds()),
		Busy:        optional(t.Busy.Seconds(), a.KnowsBusy),
		Utilization: optional(t.Utilization.Sum/100, a.Figures.Has(aggregate.Utilization)),
		SMActive:    optional(t.SMActivity.Sum/100, a.Figures.Has(aggregate.SMActivity)),
		IdleGaps:    optional(t.IdleGapTime.Seconds(), a.KnowsBusy),
		WorkLost:    optional(t.WorkClockLost, a.Figures.CountsLoss() && a.Figures.Has(aggregate.Utilization)),
		Throttled:   figures{}, Unseen: figures{}, ThrottledBusy: figures{}, Episodes: figures{}, ClockLost: figures{},
		SMClock: figures{}, Power: figures{}, Temperature: figures{}, Known: figures{}, Resolution: figures{},
	}
	out.Time, out.Cost, out.AtMost = r.jsonAccount(&a.account)
	out.Slowdown = optional(a.span.Account.Slowdown(), a.span.Account.Needed() > 0)
	out.Setup = a.jsonSetup()
	out.Burn = jsonBurnOf(a.Burn)
	out.Energy = optional(t.Power.Sum, t.Power.Over > 0)
	out.Tensor = optional(a.tensorShare())
	used, knowsUsed := a.Value(gpu.MemoryUsed)
	out.Memory, out.Workloads = optional(used, knowsUsed && r.node.ReachesPresent()), r.jsonWorkloads(a)
	for n, c := range a.Conditions {
		condition := jsonCondition{Name: c.Name, Severity: c.Severity, Action: c.Action, Text: a.findings[n].String()}
		if c.Since != nil {
			condition.Since = r.instant(*c.Since).Truncate(time.Second)
		}
		out.Conditions = append(out.Conditions, condition)
	}
	for signal := range aggregate.NumSignals {
		resolution := a.Signals[signal].Resolution
		out.Known.put(signal.String(), t.Known[signal].Seconds(), a.Figures.Has(signal))
		out.Resolution.put(signal.String(), resolution.Seconds(), resolution > 0)
	}
	for _, f := range a.findings {
		out.Findings = append(out.Findings, f.String())
	}

	reasons := a.Figures.Has(aggregate.Reasons)
	for cause := range aggregate.NumThrottleCauses {
		out.Throttled.put(cause.String(), t.Throttled[cause].Seconds(), reasons)
		out.ThrottledBusy.put(cause.String(), t.BusyByCause[cause].Seconds(), reasons)
		out.Episodes.put(cause.String(), float64(t.Episodes[cause]), reasons)
		out.Unseen.put(cause.String(), float64(t.UnseenEpisodes[cause]), t.UnseenEpisodes[cause] > 0)
	}
	for cause := range aggregate.NumCauses {
		out.ClockLost.put(cause.String(), t.ClockLost[cause], a.Figures.CountsLoss() && (reasons || cause == aggregate.Unknown))
	}

	out.SMClock.put("min", extremes.SMClock.Min, extremes.SMClock.Valid)
	out.SMClock.put("max", extremes.SMClock.Max, extremes.SMClock.Valid)
	out.SMClock.put("busy_min", extremes.BusySMClock.Min, extremes.BusySMClock.Valid)
	out.SMClock.put("busy_mean", a.Figures.MeanClock(), t.BusySMClock.Over > 0)
	out.SMClock.put("reference", a.ReferenceMHz, a.ReferenceMHz > 0)

	mean, known := t.Power.Mean()
	out.Power.put("mean", mean, known)
	out.Power.put("min", extremes.Power.Min, extremes.Power.Valid)
	out.Power.put("p50", a.Detail.PowerQuantiles.P50, extremes.Power.Valid && a.Detail.PowerQuantiles != (aggregate.Quantiles{}))
	out.Power.put("p99", a.Detail.PowerQuantiles.P99, extremes.Power.Valid && a.Detail.PowerQuantiles != (aggregate.Quantiles{}))
	out.Power.put("max", extremes.Power.Max, extremes.Power.Valid)
	for key, reading := range map[string]gpu.Reading{"limit": gpu.PowerLimit, "default_limit": gpu.PowerDefaultLimit} {
		watts, known := a.Value(reading)
		out.Power.put(key, watts, known)
	}
	out.Temperature.put("max", extremes.Temperature.Max, extremes.Temperature.Valid)
	return out
}
