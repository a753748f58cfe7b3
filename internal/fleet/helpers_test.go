package fleet

import (
	"fmt"
	"strconv"
	"testing"
	"time"

	"github.com/prometheus/common/model"
)

const hour = 3600.0

// busyAt returns GPUs, four to a node, that were busy for an hour at these clocks.
func busyAt(mhz ...float64) []*Usage {
	gpus := make([]*Usage, len(mhz))
	for i := range gpus {
		gpus[i] = &Usage{
			Labels: model.LabelSet{
				"instance": model.LabelValue(fmt.Sprintf("node%d", i/4)), "gpu": model.LabelValue(strconv.Itoa(i % 4)),
				"uuid": model.LabelValue(fmt.Sprintf("GPU-%d", i)), "model": "X",
			},
			Up: true, Free: true, ObservedSeconds: hour, BusySeconds: new(hour), ClockSeconds: hour, BusyCycles: new(mhz[i] * 1e6 * hour),
			LostSeconds: map[string]float64{}, Scraped: true, Health: Health{Verdict: "healthy", Action: "none"},
		}
	}
	return gpus
}

func sick(verdict, condition, action string) Health {
	since := time.Date(2026, 1, 5, 10, 20, 0, 0, time.UTC)
	return Health{Verdict: verdict, Action: action, Conditions: []*Condition{{Name: condition, Severity: severityProblem, Action: action, Since: since}}}
}

func rankHour(gpus []*Usage) *Report {
	return Rank(Survey{End: time.Date(2026, 1, 5, 11, 0, 0, 0, time.UTC), Range: time.Hour, GPUs: gpus}, DefaultOptions())
}

func find(t *testing.T, r *Report, usage *Usage) *GPU {
	t.Helper()
	for _, g := range r.allGPUs() {
		if g.usage == usage {
			return g
		}
	}
	t.Fatalf("%v is not in the report", usage.Labels)
	return nil
}

func uuids(gpus []*GPU) string {
	var all []string
	for _, g := range gpus {
		all = append(all, g.UUID)
	}
	return fmt.Sprint(all)
}
