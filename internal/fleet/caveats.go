package fleet

import (
	"errors"
	"fmt"
	"slices"
	"strings"

	"github.com/gpupulse/gpupulse_exporter/internal/words"
)

// Err returns an error if the data was not enough to score any GPU. A fleet
// that is idle is not an error, and neither is a job that is too short for a score.
func (r *Report) Err() error {
	if len(r.Jobs) > 0 || r.hasTime() {
		return nil
	}
	for _, g := range r.allGPUs() {
		if g.judged() || g.Unjudged == Idle {
			return nil
		}
	}
	return errors.New(r.noneJudged())
}

// Warnings are what a reader must not miss, whatever the format.
func (r *Report) Warnings() []string {
	all := r.allGPUs()
	var warnings []string
	if !r.noClocks {
		if count(all, (*GPU).judged) == 0 && r.Err() == nil {
			warnings = append(warnings, r.noneJudged())
		}
		warnings = append(warnings, r.unjudgedWarning()...)
	}
	if len(r.NoDriver) > 0 {
		warnings = append(warnings, "the exporter cannot use the driver on "+words.Count(len(r.NoDriver), "node")+" (see --problems)")
	}
	return slices.Concat(warnings,
		warnOfGPUs(all, "with a problem, or unreadable (see --problems)", (*GPU).needsAction),
		warnOfGPUs(all, "not answering, or no longer scraped", func(g *GPU) bool { return !g.Up }),
		r.dataWarnings(),
	)
}

// unjudgedWarning is empty in an answer by jobs. Such an answer shows no scores, and reads no clocks of GPUs that nobody held.
func (r *Report) unjudgedWarning() []string {
	if r.byJob() {
		return nil
	}
	return warnOfGPUs(r.allGPUs(), "unjudged for lack of data", func(g *GPU) bool { return !g.judged() && g.Unjudged != Idle })
}

// dataWarnings apply to every kind of answer.
func (r *Report) dataWarnings() []string {
	all := r.allGPUs()
	var silent []string
	if len(r.Silent) > 0 {
		silent = []string{"no GPU is known of " + words.Count(len(r.Silent), "node") + " that cannot be scraped (see --problems)"}
	}
	return slices.Concat(r.coverageWarnings(), r.surveyWarnings, silent,
		warnOfGPUs(all, "health not known, because gpupulse_verdict_info is missing", (*GPU).verdictDropped),
		warnOfGPUs(all, "simulated by --demo", func(g *GPU) bool { return g.Labels["source"] == "demo" }),
		warnOfGPUs(all, "replayed from a log", func(g *GPU) bool { return g.Labels["source"] == "replay" }),
		sharedPlaces(all),
	)
}

// sharedPlaces warns if two nodes have the same name, since their jobs and groups would be mixed.
func sharedPlaces(gpus []*GPU) []string {
	type position struct{ cluster, instance, index string }
	seen := map[position]bool{}
	for _, g := range filter(gpus, func(g *GPU) bool { return g.Up }) {
		place := position{g.Cluster, g.Instance, g.Index}
		if seen[place] {
			return []string{fmt.Sprintf("several nodes have the instance %q: name the label that tells them apart in --cluster-label", g.Instance)}
		}
		seen[place] = true
	}
	return nil
}

// warnOfGPUs says how many of the GPUs match. It gives no warning if none does.
func warnOfGPUs(gpus []*GPU, what string, matches func(*GPU) bool) []string {
	if n := count(gpus, matches); n > 0 {
		return []string{fmt.Sprintf("%s: %d of %s", what, n, words.Count(len(gpus), "GPU"))}
	}
	return nil
}

func (r *Report) noneJudged() string {
	var causes []string
	for _, cause := range []struct {
		reason Unjudged
		text   string
	}{
		{Idle, "idle (try a longer --range, or a lower --peer.min-busy-share)"},
		{TooLittleData, "with too little data (--range must span several scrapes, and a minute or half of it must be observed)"},
		{NoClock, "without a busy clock (the clock cannot be read, or one of gpupulse_busy_seconds_total, " +
			"gpupulse_sm_busy_cycles_total and gpupulse_sm_clock_observed_busy_seconds_total is missing)"},
		{NoInfo, "without gpupulse_gpu_info"},
	} {
		if n := count(r.allGPUs(), func(g *GPU) bool { return g.Unjudged == cause.reason }); n > 0 {
			causes = append(causes, fmt.Sprintf("%d %s", n, cause.text))
		}
	}
	if len(causes) == 0 {
		return "no GPU could be judged: none has answered in the range"
	}
	return "no GPU could be judged: " + strings.Join(causes, ", ")
}
