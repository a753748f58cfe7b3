package collector

import (
	"strconv"

	dto "github.com/prometheus/client_model/go"
	"google.golang.org/protobuf/types/known/timestamppb"

	"github.com/gpupulse/gpupulse_exporter/aggregate"
)

// episodeExemplars returns the latest episodes of a cause, oldest first. The
// value of each is its length, and its timestamp is its start.
func (s *scrape) episodeExemplars(cause aggregate.Cause) []*dto.Exemplar {
	if s.node.Origin.IsZero() {
		return nil
	}
	var exemplars []*dto.Exemplar
	for i := range s.gpu.LatestEpisodes {
		if episode := &s.gpu.LatestEpisodes[i]; episode.Cause == cause {
			exemplars = append(exemplars, &dto.Exemplar{
				Value:     new(episode.Length.Seconds()),
				Timestamp: timestamppb.New(s.node.Origin.Add(episode.Start)),
				Label:     s.episodeLabels(episode),
			})
		}
	}
	return exemplars
}

func (s *scrape) episodeLabels(episode *aggregate.Episode) []*dto.LabelPair {
	var labels []*dto.LabelPair
	add := func(name, value string) { labels = append(labels, s.labelPairs.of(label{name, value})) }
	whole := func(value float64) string { return strconv.FormatFloat(value, 'f', 0, 64) }
	if episode.Temperature.Valid {
		add("max_celsius", whole(episode.Temperature.Max))
	}
	if episode.Power.Valid {
		add("max_watts", whole(episode.Power.Max))
	}
	if episode.SMClock.Valid {
		add("min_mhz", whole(episode.SMClock.Min))
	} else {
		add("min_mhz", "unknown")
	}
	return labels
}
