package fleet

import (
	"cmp"
	"context"
	"fmt"
	"maps"
	"regexp"
	"slices"
	"strings"
	"time"

	"github.com/prometheus/common/model"

	"github.com/gpupulse/gpupulse_exporter/internal/diagnosis"
)

const (
	// absenceLookback is how long before the range a GPU that never shows in it may have been seen last.
	absenceLookback = 24 * time.Hour
	// Less than leastAbsence is the error of increase(), or a quick restart.
	leastAbsence = 5 * time.Second
)

// addAbsences gives Down the time in which a GPU should have been served, and was not. A dead node counts nothing itself.
//
// That time begins with the range, or with the GPU's first scrape. It ends with the range if its node is still a target, unless another card
// has taken its slot. A node that has left service discovery may just have been given back, so there it ends with the last scrape.
func (c *Client) addAbsences(ctx context.Context, request Request, gpus roster) error {
	start := request.End.Add(-request.Range)
	jobs := map[string]bool{}
	for _, r := range gpus {
		jobs[regexp.QuoteMeta(r.label("job"))] = true
	}
	up := "up" + Selector{}.and("job", "=~", strings.Join(slices.Sorted(maps.Keys(jobs)), "|")).String()
	ofNode := func(expression string) string {
		return fmt.Sprintf("count by (%s, instance) (%s)", request.clusterLabel(), expression)
	}
	// The last hour is looked at more closely than the rest.
	whenScraped := func(extreme string) string {
		over := func(span, step time.Duration) string {
			return fmt.Sprintf(`label_replace(%s_over_time((%s * 0 + time())[%s:%s]), "step", "%[4]s", "", "")`,
				extreme, request.perGPU("count", request.series("gpu_up")), model.Duration(span), model.Duration(min(step, request.step())))
		}
		return over(request.Range, 15*time.Minute) + " or " + over(min(request.Range, time.Hour), 10*time.Second)
	}
	queries := []string{
		fmt.Sprintf("last_over_time(gpupulse_gpu_info%s[%s] offset %s)", request.Selector, model.Duration(absenceLookback), model.Duration(request.Range)),
		whenScraped("min"), whenScraped("max"),
		// Without any up series, nothing shows that a node has left.
		ofNode(request.lastInRange(up)) + " unless " + ofNode(up),
		ofNode(up),
	}
	answers, err := inParallel(ctx, len(queries), func(ctx context.Context, i int) (model.Vector, error) { return c.vector(ctx, queries[i], request.End) })
	if err != nil {
		return err
	}
	nodeOf := func(labels model.Metric) identity {
		return identity{cluster: labels[request.clusterLabel()], instance: labels["instance"]}
	}
	nodes := func(answer model.Vector) map[identity]bool {
		set := map[identity]bool{}
		for _, sample := range answer {
			set[nodeOf(sample.Metric)] = true
		}
		return set
	}
	hasLeft, isTarget := nodes(answers[3]), nodes(answers[4])

	first, last := map[identity]time.Time{}, map[identity]time.Time{}
	for _, sample := range answers[1] {
		if id, at := request.identify(sample.Metric), time.Unix(int64(sample.Value), 0); first[id].IsZero() || at.Before(first[id]) {
			first[id] = at
		}
	}
	for _, sample := range answers[2] {
		if id, at := request.identify(sample.Metric), time.Unix(int64(sample.Value), 0); at.After(last[id]) {
			last[id] = at
		}
	}
	// arrivals has when the card that is now in each slot came.
	arrivals := map[slot]time.Time{}
	for _, sample := range answers[0] {
		first[request.identify(sample.Metric)] = start
	}
	for id, r := range gpus {
		if r.up != nil {
			arrivals[r.slot()] = cmp.Or(first[id], request.End)
		}
	}
	for _, sample := range answers[0] {
		// It was down for the whole range.
		if id := request.identify(sample.Metric); gpus[id] == nil && id.uuid != "" && isTarget[nodeOf(sample.Metric)] {
			if r := gpus.add(request, sample.Metric); !r.replacedAt(arrivals).IsZero() {
				delete(gpus, id)
			}
		}
	}

	for id, r := range gpus {
		end := request.End
		switch {
		case r.up != nil:
		case !r.replacedAt(arrivals).IsZero():
			end = r.replacedAt(arrivals)
		case id.uuid == "" || hasLeft[nodeOf(model.Metric(r.Labels))]:
			end = cmp.Or(last[id], start).Add(-maxScrapeInterval) // a series outlasts its last scrape
		}
		r.addDownTime(end.Sub(cmp.Or(first[id], end)))
	}
	return nil
}

// slot is where a card sits. One that is dead at the start has no bus id, and is known by its index.
type slot struct{ cluster, instance, busID, index string }

func (u *Usage) slot() slot {
	s := slot{cluster: u.Cluster, instance: u.label("instance"), busID: u.label("pci_bus_id")}
	if s.busID == "" {
		s.index = u.label("gpu")
	}
	return s
}

func (u *Usage) replacedAt(arrivals map[slot]time.Time) time.Time {
	return cmp.Or(arrivals[u.slot()], arrivals[slot{cluster: u.Cluster, instance: u.label("instance"), index: u.label("gpu")}])
}

// addDownTime makes the states add up to the time for which the GPU was expected.
func (u *Usage) addDownTime(expected time.Duration) {
	missing := expected.Seconds()
	for _, seconds := range u.StateSeconds {
		missing -= seconds
	}
	if missing >= leastAbsence.Seconds() {
		u.StateSeconds[diagnosis.StateDown.String()] += missing
	}
}
