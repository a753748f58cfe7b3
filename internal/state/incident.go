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

// incident is one incident in the file. It has a Symptom and Facts. If it was first saved in
// format 1, it has a Severity, an Action and sentences in their place.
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

// raised is one Xid of an incident.
type raised struct {
	Code     uint64       `json:"code"`
	At       time.Time    `json:"at"`
	Switch   bool         `json:"switch,omitempty"`
	Fatality gpu.Fatality `json:"fatality,omitempty"`
	// Recovery is the action that Xid 154 asked for.
	Recovery *uint64 `json:"recovery,omitempty"`
}

// enoughClean is more clean time than any rule asks for. Clean stops at this value, so that the file does not change each second.
const enoughClean = 10 * time.Minute

func optional(value float64, known bool) *float64 {
	if !known {
		return nil
	}
	return &value
}

// exactly returns the range of one value. The range is not valid if there is no value.
func exactly(value *float64) aggregate.Range {
	if value == nil {
		return aggregate.Range{}
	}
	return aggregate.Range{Min: *value, Max: *value, Valid: true}
}

func writeIncident(in *history.Incident, convert times) (json.RawMessage, error) {
	clock := in.Extremes.BusySMClock
	celsius := in.Extremes.Temperature
	out := object[incident]{known: incident{
		Condition:  in.Rule().Condition,
		Start:      convert.write(in.Start),
		End:        convert.write(in.End),
		Held:       in.Holding,
		Cleared:    in.Cleared,
		Lost:       optional(in.Lost, in.Lost > 0),
		MinMHz:     optional(clock.Min, clock.Valid),
		MaxCelsius: optional(celsius.Max, celsius.Valid),
	}}
	if in.Problem != nil {
		out.known.Condition = in.Problem.Condition
	}
	if told := in.Told; told != nil {
		out.known.Condition = told.Condition
		out.known.Severity = told.Severity
		out.known.Action = told.Action
		out.known.Text = told.Text
		out.known.Advice = told.Advice
		out.known.Lost = optional(in.Lost, told.CountsLoss)
	} else {
		out.known.Symptom = in.Symptom.String()
		out.known.Facts = factsOf(in, convert)
	}
	if in.Foreign != nil {
		if err := json.Unmarshal(in.Foreign, &out.foreign); err != nil {
			return nil, err
		}
	}
	return json.Marshal(&out)
}

func factsOf(in *history.Incident, convert times) *facts {
	out := &facts{
		Brief:     in.Grade != diagnosis.Lasting,
		Regressed: in.Regressed,
		Times:     in.Times,
		Observed:  in.Observed.Seconds(),
		Bounded:   in.Bounded,
		Clean:     min(-in.CleanMark, enoughClean.Seconds()),
		MeanMHz:   optional(in.Clock.Mean()),
		MeanWatts: optional(in.Power.Mean()),
		MaxWatts:  optional(in.Extremes.Power.Max, in.Extremes.Power.Valid),
		Gauges:    map[string][2]float64{},
	}
	if in.Problem != nil {
		out.Counted = true
		out.PeerIndex = in.Problem.PeerIndex
		out.PeerMHz = in.Problem.PeerMHz
	}
	for _, gauge := range in.Rule().Keeps {
		if values := in.Gauge(gauge); values.Valid {
			out.Gauges[gauge.String()] = [2]float64{values.Min, values.Max}
		}
	}
	if in.Cause != nil {
		out.Cause = &cause{What: in.Cause.Error(), Remedy: gpu.Remedy(in.Cause), Silent: errors.Is(in.Cause, gpu.ErrSilent)}
	}
	for _, event := range in.Xids {
		written := raised{Code: event.Code, At: convert.write(event.At), Switch: event.Switch, Fatality: event.Fatality}
		if event.Recovery.Stated {
			written.Recovery = &event.Recovery.Action
		}
		out.Xids = append(out.Xids, written)
	}
	return out
}

// readIncident reports false for an incident that this version does not understand.
func readIncident(data json.RawMessage, convert times) (_ history.Incident, understood bool) {
	var stored object[incident]
	if json.Unmarshal(data, &stored) != nil {
		return history.Incident{}, false
	}
	in := &stored.known
	if !slices.ContainsFunc(diagnosis.Table(), func(row diagnosis.Row) bool { return row.Name == in.Condition }) {
		return history.Incident{}, false
	}
	out := history.Incident{
		Start: convert.read(in.Start),
		Grade: diagnosis.Lasting,
		Lost:  exactly(in.Lost).Max,
		// A reboot resets the GPU, so it cures what a reset would cure.
		Holding:  in.Held && !convert.rebooted,
		Cleared:  in.Cleared || convert.rebooted,
		Extremes: aggregate.Extremes{BusySMClock: exactly(in.MinMHz), Temperature: exactly(in.MaxCelsius)},
	}
	out.Began = out.Start
	out.End = max(convert.read(in.End), out.Start)
	if len(stored.foreign) > 0 {
		out.Foreign, _ = json.Marshal(stored.foreign) // it has just been parsed
	}
	if in.Facts == nil {
		understood = readSentences(in, &out)
	} else {
		understood = readFacts(in, &out, convert)
	}
	return out, understood
}

// readSentences reads the rest of an incident that was first saved in format 1.
func readSentences(in *incident, out *history.Incident) (understood bool) {
	out.Symptom = firstSymptomOf(in.Condition)
	out.Told = &history.Told{
		Condition:  in.Condition,
		Severity:   in.Severity,
		Action:     in.Action,
		Text:       gpu.Printable(in.Text),
		Advice:     gpu.Printable(in.Advice),
		CountsLoss: in.Lost != nil,
	}
	if in.Severity == diagnosis.Problem {
		out.Problem = &history.Problem{Condition: in.Condition}
	}
	isKnownSeverity := in.Severity == diagnosis.Problem || in.Severity == diagnosis.Notice
	return isKnownSeverity && slices.Contains(diagnosis.Actions(), in.Action)
}

// firstSymptomOf returns a symptom that gives the condition. The conditions without a symptom of their own are all kinds of Heat.
func firstSymptomOf(condition diagnosis.Name) diagnosis.Symptom {
	for symptom := range diagnosis.NumSymptoms {
		if symptom.Rule().Condition == condition {
			return symptom
		}
	}
	return diagnosis.Heat
}

func readFacts(in *incident, out *history.Incident, convert times) (understood bool) {
	stored := in.Facts
	if out.Symptom, understood = diagnosis.SymptomNamed(in.Symptom); !understood {
		return false
	}
	if stored.Brief {
		out.Grade = diagnosis.Notable
	}
	if stored.Counted {
		out.Problem = &history.Problem{Condition: in.Condition, PeerIndex: stored.PeerIndex, PeerMHz: stored.PeerMHz}
	}
	out.Regressed = stored.Regressed
	out.Times = stored.Times
	out.Observed = seconds(stored.Observed)
	out.Bounded = stored.Bounded
	out.CleanMark = -stored.Clean
	out.Clock = integralOf(stored.MeanMHz, out.Observed)
	out.Power = integralOf(stored.MeanWatts, out.Observed)
	out.Extremes.Power = exactly(stored.MaxWatts)
	for _, gauge := range out.Rule().Keeps {
		values, known := stored.Gauges[gauge.String()]
		out.SetGauge(gauge, aggregate.Range{Min: values[0], Max: values[1], Valid: known})
	}
	if stored.Cause != nil {
		out.Cause = stored.Cause.fault()
	}
	for _, event := range stored.Xids {
		report := gpu.Xid{Code: event.Code, Switch: event.Switch, Fatality: event.Fatality}
		if event.Recovery != nil {
			report.Recovery = gpu.Recovery{Stated: true, Action: *event.Recovery}
		}
		out.Xids = append(out.Xids, history.Raised{Xid: report, At: convert.read(event.At)})
	}
	return fitsItsSymptom(out)
}

// fitsItsSymptom reports whether the incident has Xids exactly if it is an event, and a cause exactly if it is an outage.
func fitsItsSymptom(read *history.Incident) bool {
	isEvent := read.Rule().Kind == diagnosis.Event
	hasXids := len(read.Xids) > 0
	isOutage := read.Symptom == diagnosis.Outage
	hasCause := read.Cause != nil
	return isEvent == hasXids && isOutage == hasCause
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
