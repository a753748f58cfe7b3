package fleet

import (
	"strings"
	"testing"

	"github.com/prometheus/common/model"
)

func TestCurrentHealth(t *testing.T) {
	verdict := func(pod, name model.LabelValue, at float64) scraped {
		return scraped{model.Metric{"pod": pod, "verdict": name}, at}
	}
	xid := []scraped{{model.Metric{"pod": "old", "condition": "serious_xid", "severity": "problem"}, 10}}

	// Without staleness markers, a verdict lingers for five minutes after it has changed.
	if h := currentHealth([]scraped{verdict("old", "hardware", 10), verdict("old", "healthy", 20)}, xid); h.needsAction() {
		t.Errorf("a fault that is over gives %+v", h)
	}
	if h := currentHealth([]scraped{verdict("new", "healthy", 20), verdict("old", "hardware", 10)}, xid); h.Verdict != "hardware" || len(h.Conditions) != 1 {
		t.Errorf("a rollout gives %+v", h)
	}
}

func TestDrainList(t *testing.T) {
	gpus := busyAt(1500, 1500, 1500, 1500, 1500, 1500)
	gone := func(u *Usage, bus model.LabelValue) {
		u.Up, u.Scraped, u.Health, u.Labels["pci_bus_id"] = false, false, Health{}, bus
	}
	gpus[0].Labels["pci_bus_id"] = "a"
	gone(gpus[1], "a") // replaced by the first
	gone(gpus[2], "b")
	gpus[3].Health.Conditions = []*Condition{{Name: "xid", Severity: severityNotice}}
	gpus[4].Health = Health{Verdict: "unknown", Conditions: []*Condition{{Name: "unreadable", Severity: "unknown"}}}
	gpus[5].Health = Health{}
	problems := rankHour(gpus).DrainList()
	if got := uuids(problems.gpus); got != "[GPU-2 GPU-4]" || problems.Err() != nil {
		t.Errorf("%s, %v", got, problems.Err())
	}
	if table := written(t, problems.WriteTable); !strings.Contains(table, "2 of 6. Not checked, for lack of a verdict: 1.") {
		t.Error(table)
	}
	if rankHour(gpus[5:]).DrainList().Err() == nil {
		t.Error("an empty list without any verdict is no error")
	}
}
