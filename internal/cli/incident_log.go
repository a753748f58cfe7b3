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
	// ended has an entry for each incident whose start has been told.
	ended map[incidentID]bool
}

type incidentID struct {
	index   int
	uuid    string
	symptom diagnosis.Symptom
	began   time.Duration
}

// recountPeriod finds the incidents that have become problems only because another GPU has changed.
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

func (l *incidentLog) update(ctx context.Context) {
	verdict.CountProblems(l.store)
	node := l.store.Snapshot(0, store.NoTimeline)
	ended := map[incidentID]bool{}
	for n, result := range verdict.Of(&node, l.options) {
		state := &node.GPUs[n]
		teller := report.NewTeller(&node, &result)
		for _, i := range result.Incidents {
			id := incidentID{state.Index, state.UUID, i.Symptom, i.Began}
			wasEnded, started := l.ended[id]
			if i.Earlier || i.Forming() && !started {
				continue
			}
			ended[id] = !i.Open
			if started && (i.Open || wasEnded) {
				continue
			}
			level := slog.LevelInfo
			if i.Severity == diagnosis.Problem {
				level = slog.LevelWarn
			}
			logger := l.logger.With("gpu", state.Index, "uuid", state.UUID, "condition", string(i.Condition), "severity", string(i.Severity),
				"start", node.TimeText(i.Start), "seconds", (i.End - i.Start).Round(time.Millisecond).Seconds())
			if i.CountsLoss {
				logger = logger.With("lost_seconds", math.Round(1000*i.Lost)/1000)
			}
			if !started {
				logger.Log(ctx, level, "Incident started", "what", teller.Incident(&i).Text())
			}
			if !i.Open {
				logger.Log(ctx, level, "Incident ended", "what", teller.Incident(&i).Text())
			}
		}
	}
	l.ended = ended
}
