package collector_test

import (
	"os"
	"path/filepath"
	"testing"
	"time"

	"github.com/prometheus/client_golang/prometheus/testutil"

	"github.com/gpupulse/gpupulse_exporter/collector"
	"github.com/gpupulse/gpupulse_exporter/internal/allocation"
)

// demoHolders has a job on GPU 2, and one on a GPU that the demo lacks.
func demoHolders(t *testing.T) func() []allocation.Answer {
	t.Helper()
	dir := t.TempDir()
	for name, job := range map[string]string{"2": "4101", "20": "4102"} {
		if err := os.WriteFile(filepath.Join(dir, name), []byte(job), 0o600); err != nil {
			t.Fatal(err)
		}
	}
	jobs, err := allocation.JobDir{Path: dir}.Read(t.Context())
	if err != nil {
		t.Fatal(err)
	}
	return func() []allocation.Answer {
		return []allocation.Answer{{Source: "kubelet"}, {Source: "slurm", Up: true, Allocations: jobs}}
	}
}

func TestHoldersAreInTheLeanProfileAndOnlyWithASource(t *testing.T) {
	without := collector.New(demoStore(t), time.Minute)
	lean := without.WithAllocations(demoHolders(t)).Lean()
	for name, want := range map[string]int{"gpupulse_allocation_info": 1, "gpupulse_allocation_source_up": 2, "gpupulse_allocations_unmapped": 1} {
		if got := testutil.CollectAndCount(lean, name); got != want {
			t.Errorf("%s has %d series, want %d", name, got, want)
		}
		if got := testutil.CollectAndCount(without, name); got != 0 {
			t.Errorf("%s has %d series without a source", name, got)
		}
	}
}
