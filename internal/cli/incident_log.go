package cli

import (
	"context"
	"log/slog"
	"math"
	"time"

	"github.com/gpupulse/gpupulse_exporter/internal/diagnosis"
	"github.com/gpupulse/gpupulse_exporter/internal/report"
	"github.com/gpupulse/gpupulse_exporter/internal/sampler"
	"github.com/gpupulse/gpupulse_exporter/internal/store"
	"github.com/gpupulse/gpupulse_exporter/internal/verdict"
)

// incidentLog writes one line when an incident starts, and one when it ends.
type incidentLog struct {
	store   *store.Store
	logger  *slog.Logger
	options verdict.Options
	// logged says how far the log has followed each incident.
	logged map[incidentID]incidentStage
}

// incidentStage is the last thing that the log has said of an incident.
type incidentStage int

const (
	notLogged incidentStage = iota
	startLogged
	endLogged
)

type incidentID struct {
	index   int
	uuid    string
	symptom diagnosis.Symptom
	began   time.Duration
}

// recountPeriod is how often the log looks at the incidents without being told of a change.
// An incident can become a problem only because another GPU has changed.
const recountPeriod = 30 * time.Second

// logIncidents runs until ctx ends. It has a goroutine of its own, so a log that blocks holds up no sample.
func logIncidents(ctx context.Context, source *source, logger *slog.Logger, options verdict.Options) {
	options.Recall = math.MaxInt64
	l := &incidentLog{store: source.store, logger: logger, options: options}
	for {
		select {
		case <-source.incidentsChanged:
		case <-time.After(recountPeriod):
		case <-ctx.Done():
			return
		}
		l.update(ctx)
		sampler.Sleep(ctx, time.Second)
	}
}

// update logs what has changed, and forgets the incidents that the store no longer has.
func (l *incidentLog) update(ctx context.Context) {
	verdict.CountProblems(l.store)
	node := l.store.Snapshot(0, store.NoTimeline)
	logged := map[incidentID]incidentStage{}
	for n, result := range verdict.Of(&node, l.options) {
		state := &node.GPUs[n]
		teller := report.NewTeller(&node, &result)
		for _, incident := range result.Incidents {
			id := incidentID{index: state.Index, uuid: state.UUID, symptom: incident.Symptom, began: incident.Began}
			before := l.logged[id]
			isTooYoung := before == notLogged && incident.Forming()
			if incident.Earlier || isTooYoung {
				continue
			}
			write := func(message string) {
				logIncident(ctx, l.logger.With("gpu", state.Index, "uuid", state.UUID), message, &node, &incident, teller.Incident(&incident).Text())
			}
			if before == notLogged {
				write("Incident started")
			}
			if incident.Open {
				logged[id] = startLogged
				continue
			}
			if before != endLogged {
				write("Incident ended")
			}
			logged[id] = endLogged
		}
	}
	l.logged = logged
}

func logIncident(ctx context.Context, logger *slog.Logger, message string, node *store.Node, incident *verdict.Incident, what string) {
	level := slog.LevelInfo
	if incident.Severity == diagnosis.Problem {
		level = slog.LevelWarn
	}
	length := (incident.End - incident.Start).Round(time.Millisecond)
	logger = logger.With("condition", string(incident.Condition), "severity", string(incident.Severity),
		"start", node.TimeText(incident.Start), "seconds", length.Seconds())
	if incident.CountsLoss {
		logger = logger.With("lost_seconds", math.Round(1000*incident.Lost)/1000)
	}
	logger.Log(ctx, level, message, "what", what)
}
