package state

import (
	"encoding/json"
	"errors"
	"slices"
	"time"

	"github.com/gpupulse/gpupulse_exporter/aggregate"
	"github.com/gpupulse/gpupulse_exporter/internal/diagnosis"
	"github.com/gpupulse/gpupulse_exporter/internal/gpu"
	"github.com/gpupulse/gpupulse_exporter/internal/history"
)

// incident has either a Symptom and its facts, or what format 1 has: a Severity, an Action and sentences.
type incident struct {
	Condition  diagnosis.Name `json:"condition"`
	Start      time.Time      `json:"start"`
	End        time.Time      `json:"end"`
	Held       bool           `json:"held,omitempty"`
	Cleared    bool           `json:"cleared,omitempty"`
	Lost       *float64       `json:"lost_seconds,omitempty"`
	MinMHz     *float64       `json:"min_mhz,omitempty"`
	MaxCelsius *float64       `json:"max_celsius,omitempty"`

	Symptom string `json:"symptom,omitempty"`
	Facts   *facts `json:"facts,omitempty"`

	Severity diagnosis.Severity `json:"severity,omitempty"`
	Action   diagnosis.Action   `json:"action,omitempty"`
	Text     string             `json:"text,omitempty"`
	Advice   string             `json:"advice,omitempty"`
}

// facts are the fields of history.Incident that its sentences are made from. Times are in seconds.
type facts struct {
	Brief     bool    `json:"brief,omitempty"`
	Counted   bool    `json:"counted,omitempty"`
	Regressed bool    `json:"regressed,omitempty"`
	Times     int     `json:"times,omitempty"`
	Observed  float64 `json:"observed_seconds,omitempty"`
	Bounded   float64 `json:"lost_at_most_seconds,omitempty"`
	// Clean is for how long the symptom has been found absent since.
	Clean     float64               `json:"clean_seconds,omitempty"`
	MeanMHz   *float64              `json:"mean_mhz,omitempty"`
	MeanWatts *float64              `json:"mean_watts,omitempty"`
	MaxWatts  *float64              `json:"max_watts,omitempty"`
	PeerIndex int                   `json:"peer_gpu,omitempty"`
	PeerMHz   float64               `json:"peer_mhz,omitempty"`
	Gauges    map[string][2]float64 `json:"gauges,omitempty"`
	Cause     *cause                `json:"cause,omitempty"`
	Xids      []raised              `json:"xids,omitempty"`
}

// cause is the error of an outage.
type cause struct {
	What   string `json:"what"`
	Remedy string `json:"remedy,omitempty"`
	Silent bool   `json:"silent,omitempty"`
}

type raised struct {
	Code     uint64       `json:"code"`
	At       time.Time    `json:"at"`
	Switch   bool         `json:"switch,omitempty"`
	Fatality gpu.Fatality `json:"fatality,omitempty"`
	// Recovery is the action that Xid 154 asked for.
	Recovery *uint64 `json:"recovery,omitempty"`
}

// enoughClean is more clean time than any rule asks for. Saving no more keeps the file from changing each second.
const enoughClean = 10 * time.Minute

func optional(value float64, known bool) *float64 {
	if !known {
		return nil
	}
	return &value
}

func exactly(value *float64) aggregate.Range {
	if value == nil {
		return aggregate.Range{}
	}
	return aggregate.Range{Min: *value, Max: *value, Valid: true}
}

func writeIncident(i *history.Incident, t times) (json.RawMessage, error) {
	clock := i.Extremes.BusySMClock
	celsius := i.Extremes.Temperature
	out := object[incident]{known: incident{
		Condition: i.Rule().Condition, Start: t.write(i.Start), End: t.write(i.End), Held: i.Holding, Cleared: i.Cleared,
		Lost: optional(i.Lost, i.Lost > 0), MinMHz: optional(clock.Min, clock.Valid), MaxCelsius: optional(celsius.Max, celsius.Valid),
	}}
	if i.Problem != nil {
		out.known.Condition = i.Problem.Condition
	}
	if told := i.Told; told != nil {
		out.known.Condition = told.Condition
		out.known.Severity = told.Severity
		out.known.Action = told.Action
		out.known.Text = told.Text
		out.known.Advice = told.Advice
		out.known.Lost = optional(i.Lost, told.CountsLoss)
	} else {
		out.known.Symptom = i.Symptom.String()
		out.known.Facts = factsOf(i, t)
	}
	if i.Foreign != nil {
		if err := json.Unmarshal(i.Foreign, &out.foreign); err != nil {
			return nil, err
		}
	}
	return json.Marshal(&out)
}

func factsOf(i *history.Incident, t times) *facts {
	f := &facts{
		Brief: i.Grade != diagnosis.Lasting, Regressed: i.Regressed, Times: i.Times,
		Observed: i.Observed.Seconds(), Bounded: i.Bounded, Clean: min(-i.CleanMark, enoughClean.Seconds()),
		MeanMHz: optional(i.Clock.Mean()), MeanWatts: optional(i.Power.Mean()), MaxWatts: optional(i.Extremes.Power.Max, i.Extremes.Power.Valid),
		Gauges: map[string][2]float64{},
	}
	if i.Problem != nil {
		f.Counted = true
		f.PeerIndex = i.Problem.PeerIndex
		f.PeerMHz = i.Problem.PeerMHz
	}
	for _, gauge := range i.Rule().Keeps {
		if values := i.Gauge(gauge); values.Valid {
			f.Gauges[gauge.String()] = [2]float64{values.Min, values.Max}
		}
	}
	if i.Cause != nil {
		f.Cause = &cause{What: i.Cause.Error(), Remedy: gpu.Remedy(i.Cause), Silent: errors.Is(i.Cause, gpu.ErrSilent)}
	}
	for _, x := range i.Xids {
		written := raised{Code: x.Code, At: t.write(x.At), Switch: x.Switch, Fatality: x.Fatality}
		if x.Recovery.Stated {
			written.Recovery = &x.Recovery.Action
		}
		f.Xids = append(f.Xids, written)
	}
	return f
}

// readIncident reports false for an incident that this version does not understand.
func readIncident(data json.RawMessage, t times) (history.Incident, bool) {
	var stored object[incident]
	if json.Unmarshal(data, &stored) != nil {
		return history.Incident{}, false
	}
	in := &stored.known
	if !slices.ContainsFunc(diagnosis.Table(), func(row diagnosis.Row) bool { return row.Name == in.Condition }) {
		return history.Incident{}, false
	}
	out := history.Incident{
		Start: t.read(in.Start), Grade: diagnosis.Lasting, Lost: exactly(in.Lost).Max,
		// A reboot cures what a reset cures.
		Holding: in.Held && !t.rebooted, Cleared: in.Cleared || t.rebooted,
		Extremes: aggregate.Extremes{BusySMClock: exactly(in.MinMHz), Temperature: exactly(in.MaxCelsius)},
	}
	out.Began = out.Start
	out.End = max(t.read(in.End), out.Start)
	if len(stored.foreign) > 0 {
		out.Foreign, _ = json.Marshal(stored.foreign) // it has just been parsed
	}
	if in.Facts == nil {
		return out, readTold(in, &out)
	}
	return out, readFacts(in, &out, t)
}

func readTold(in *incident, out *history.Incident) (understood bool) {
	out.Symptom = firstSymptomOf(in.Condition)
	out.Told = &history.Told{
		Condition: in.Condition, Severity: in.Severity, Action: in.Action,
		Text: gpu.Printable(in.Text), Advice: gpu.Printable(in.Advice), CountsLoss: in.Lost != nil,
	}
	if in.Severity == diagnosis.Problem {
		out.Problem = &history.Problem{Condition: in.Condition}
	}
	isKnownSeverity := in.Severity == diagnosis.Problem || in.Severity == diagnosis.Notice
	return isKnownSeverity && slices.Contains(diagnosis.Actions(), in.Action)
}

// firstSymptomOf takes a condition that has no symptom of its own for one of the names of Heat.
func firstSymptomOf(condition diagnosis.Name) diagnosis.Symptom {
	for symptom := range diagnosis.NumSymptoms {
		if symptom.Rule().Condition == condition {
			return symptom
		}
	}
	return diagnosis.Heat
}

func readFacts(in *incident, out *history.Incident, t times) (understood bool) {
	f := in.Facts
	if out.Symptom, understood = diagnosis.SymptomNamed(in.Symptom); !understood {
		return false
	}
	if f.Brief {
		out.Grade = diagnosis.Notable
	}
	if f.Counted {
		out.Problem = &history.Problem{Condition: in.Condition, PeerIndex: f.PeerIndex, PeerMHz: f.PeerMHz}
	}
	out.Regressed = f.Regressed
	out.Times = f.Times
	out.Observed = seconds(f.Observed)
	out.Bounded = f.Bounded
	out.CleanMark = -f.Clean
	out.Clock = integralOf(f.MeanMHz, out.Observed)
	out.Power = integralOf(f.MeanWatts, out.Observed)
	out.Extremes.Power = exactly(f.MaxWatts)
	for _, gauge := range out.Rule().Keeps {
		values, known := f.Gauges[gauge.String()]
		out.SetGauge(gauge, aggregate.Range{Min: values[0], Max: values[1], Valid: known})
	}
	if f.Cause != nil {
		out.Cause = f.Cause.fault()
	}
	for _, x := range f.Xids {
		report := gpu.Xid{Code: x.Code, Switch: x.Switch, Fatality: x.Fatality}
		if x.Recovery != nil {
			report.Recovery = gpu.Recovery{Stated: true, Action: *x.Recovery}
		}
		out.Xids = append(out.Xids, history.Raised{Xid: report, At: t.read(x.At)})
	}
	hasItsXids := (out.Rule().Kind == diagnosis.Event) == (len(out.Xids) > 0)
	return hasItsXids && (out.Symptom == diagnosis.Outage) == (out.Cause != nil)
}

func integralOf(mean *float64, over time.Duration) aggregate.Integral {
	if mean == nil {
		return aggregate.Integral{}
	}
	return aggregate.Integral{Sum: *mean * over.Seconds(), Over: over}
}

func (c *cause) fault() error {
	fault := &gpu.Fault{What: c.What, Remedy: c.Remedy, Class: gpu.ErrLost}
	if c.Silent {
		fault.Class = gpu.ErrSilent
	}
	return fault
}
