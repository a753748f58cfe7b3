package history

import (
	"slices"
	"time"

	"github.com/gpupulse/gpupulse_exporter/aggregate"
	"github.com/gpupulse/gpupulse_exporter/internal/diagnosis"
)

const (
	// MaxIncidents is how many ended incidents a GPU keeps. A symptom that comes as often as it can makes 2,880 in a day.
	MaxIncidents = 4096
	// fewIncidents are kept whatever their age.
	fewIncidents = 32
)

// incidents has those of one GPU.
type incidents struct {
	keep time.Duration
	open [diagnosis.NumSymptoms]*Incident
	// ended is in the order of ending. Neither an incident in it nor its array ever changes, so readers share them.
	ended   []*Incident
	dropped [diagnosis.NumSymptoms]Unlisted
	links   Links
	start   start
	// clean has each symptom's seconds in which it could have shown, and did not.
	clean [diagnosis.NumSymptoms]float64
	// goneAt is the end of each symptom's latest clean second in which its cause was gone too.
	goneAt [diagnosis.NumSymptoms]time.Duration
	// problems is replaced and never changed, so readers share it.
	problems map[diagnosis.Name]Tally

	// explanations has the kernel's latest line of each code that says more than its event.
	explanations []Raised
	repairedAt   time.Duration
}

// clone returns a copy that can be added to.
func (all *incidents) clone() incidents {
	clone := *all
	clone.ended = slices.Clip(all.ended)
	for symptom, open := range all.open {
		if open != nil {
			clone.open[symptom] = new(*open)
			clone.open[symptom].gauges = slices.Clone(open.gauges)
		}
	}
	return clone
}

// add reports whether an incident has been confirmed, or has ended.
func (all *incidents) add(second *diagnosis.Second, judged *diagnosis.Judged) (changed bool) {
	for symptom := range diagnosis.NumSymptoms {
		standing := &judged.Standings[symptom]
		if open := all.open[symptom]; open != nil && open.isOver(standing, second.End) {
			changed = all.end(symptom) || changed
		}
		if standing.Shown {
			changed = all.show(symptom, second) || changed
		} else if standing.Clean > 0 {
			all.clean[symptom] += standing.Clean
			all.start.cameUp.Add(symptom)
			if !standing.CauseRemains {
				all.goneAt[symptom] = second.End
			}
		}
		if open := all.open[symptom]; open != nil && symptom.Rule().Kind != diagnosis.Event {
			open.charge(&judged.Account)
			changed = open.follow(standing, second) || changed
		}
	}
	all.links.learn(second)
	all.start.noteReturn(&second.Downtime)
	return changed
}

func (i *Incident) isOver(standing *diagnosis.Standing, now time.Duration) bool {
	if i.Rule().Kind == diagnosis.Event {
		return !i.Holding && now-i.End > i.Rule().Pause()
	}
	return standing.Begins || !standing.Open
}

// show adds a second to the symptom's open incident, or opens one. It reports whether the time to start has run out.
func (all *incidents) show(symptom diagnosis.Symptom, second *diagnosis.Second) (changed bool) {
	if all.open[symptom] == nil {
		start := second.Start
		if symptom == diagnosis.Outage {
			start = second.Downtime.Start
		}
		all.begin(symptom, start)
		all.open[symptom].Problem = all.unendedProblem(symptom)
		all.open[symptom].DuringStart = symptom.Rule().ComesUp && !all.wasProblem(symptom)
	}
	open := all.open[symptom]
	open.include(second)
	open.CleanMark = all.clean[symptom]
	open.Regressed = open.Regressed || all.links.hasRegressed(symptom, &second.Gauges)
	changed = open.DuringStart && !all.start.excuses(symptom, second.End)
	open.DuringStart = open.DuringStart && !changed
	return changed
}

func (all *incidents) begin(symptom diagnosis.Symptom, at time.Duration) {
	all.open[symptom] = &Incident{
		Symptom: symptom, Began: at, Start: at, End: at, Open: true,
		gauges: make([]aggregate.Range, len(symptom.Rule().Keeps)),
	}
}

// follow takes the symptom's latest standing, and reports whether that confirms the incident, or makes it last.
func (i *Incident) follow(standing *diagnosis.Standing, second *diagnosis.Second) (changed bool) {
	nowLasts := standing.Grade == diagnosis.Lasting && i.Grade != diagnosis.Lasting
	i.Grade = max(i.Grade, standing.Grade)
	i.Urgent = standing.Urgent
	switch i.Rule().Kind {
	case diagnosis.Flag, diagnosis.Passing:
		i.Holding = standing.Holding
	case diagnosis.Silence:
		i.Holding = second.Downtime.GoesOn
	}
	confirmed := !i.Confirmed && (i.Grade == diagnosis.Lasting || i.Grade == diagnosis.Notable && i.Urgent)
	i.Confirmed = i.Confirmed || confirmed
	return confirmed || nowLasts
}

// end reports whether the incident was worth keeping.
func (all *incidents) end(symptom diagnosis.Symptom) (kept bool) {
	incident := all.open[symptom]
	all.open[symptom] = nil
	if incident.Grade == diagnosis.Faint || symptom.Rule().Kind == diagnosis.Passing {
		return false
	}
	incident.Open = false
	incident.Urgent = false
	incident.Holding = incident.Holding && symptom.Rule().Lingers
	all.ended = append(all.ended, incident)
	all.makeRoom(incident.End)
	return true
}

// makeRoom drops the oldest incidents that no longer hold, and counts them.
func (all *incidents) makeRoom(now time.Duration) {
	for len(all.ended) > fewIncidents {
		n := slices.IndexFunc(all.ended, func(i *Incident) bool { return !i.Holding })
		if n < 0 {
			return
		}
		oldest := all.ended[n]
		tooOld := all.keep > 0 && now-oldest.End > all.keep
		if !tooOld && len(all.ended) <= MaxIncidents {
			return
		}
		if !oldest.Earlier {
			all.dropped[oldest.Symptom].count(oldest)
		}
		all.ended = slices.Concat(all.ended[:n], all.ended[n+1:])
	}
}

// Record is a copy of what a History knows besides its sums.
type Record struct {
	// Ended and Open must not be changed. Open has faint incidents too.
	Ended, Open []*Incident
	Links       Links
	// Problems must not be changed either.
	Problems map[diagnosis.Name]Tally

	clean   [diagnosis.NumSymptoms]float64
	dropped [diagnosis.NumSymptoms]Unlisted
}

func (all *incidents) record() Record {
	record := Record{Ended: all.ended, Links: all.links, Problems: all.problems, clean: all.clean, dropped: all.dropped}
	for _, open := range all.open {
		if open != nil {
			record.Open = append(record.Open, open)
		}
	}
	return record
}

// Incidents returns those that have ended, and then those that are open.
func (r *Record) Incidents() []*Incident { return slices.Concat(r.Ended, r.Open) }

// CleanSince returns for how many seconds the incident's symptom has been tested since it last showed, and was not found.
func (r *Record) CleanSince(incident *Incident) float64 {
	return r.clean[incident.Symptom] - incident.CleanMark
}
