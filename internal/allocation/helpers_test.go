package allocation_test

import (
	"fmt"
	"slices"
	"strings"
	"testing"

	"github.com/gpupulse/gpupulse_exporter/internal/allocation"
	"github.com/gpupulse/gpupulse_exporter/internal/gpu"
)

const (
	wholeUUID  = "GPU-0ba88705-8527-ed9e-bc07-1b45788d4ef9"
	splitUUID  = "GPU-de420485-0d50-8d33-81e9-e6fa6c1d0a00"
	migUUID    = "MIG-4f421ec4-5175-50ef-8452-d6abb13cb1d2"
	absentUUID = "MIG-00000000-5175-50ef-8452-d6abb13cb1d2"
)

// node has device files that do not follow the indexes, and a GPU that never told its names.
func node() []allocation.GPU {
	return []allocation.GPU{
		{Identity: gpu.Identity{Index: 0, UUID: wholeUUID, DeviceFile: "nvidia1"}},
		{Identity: gpu.Identity{Index: 1, UUID: splitUUID, DeviceFile: "nvidia0"}, Instances: []gpu.MIGInstance{{ID: "3"}, {ID: "7", UUID: migUUID}}},
		{Identity: gpu.Identity{Index: 2}},
	}
}

// wantHolders reads the source. It compares lines such as "GPU 1.7: team/pod/main", and a last one such as "2 unmapped".
func wantHolders(t *testing.T, source allocation.Source, want ...string) {
	t.Helper()
	allocations, err := source.Read(t.Context())
	if err != nil {
		t.Fatal(err)
	}
	answer := allocation.Answer{Allocations: allocations}
	var got []string
	for _, card := range node() {
		for _, holding := range allocation.HoldingsOf(card, []allocation.Answer{answer}) {
			holder := holding.Holder
			place := strings.TrimSuffix(fmt.Sprintf("%d.%s", card.Identity.Index, holding.MIGInstance), ".")
			name := strings.Trim(strings.Join([]string{holder.Namespace, holder.Pod, holder.Container, holder.SlurmJob}, "/"), "/")
			got = append(got, fmt.Sprintf("GPU %s: %s", place, name))
		}
	}
	if unmapped := answer.Unmapped(node()); unmapped > 0 {
		got = append(got, fmt.Sprintf("%d unmapped", unmapped))
	}
	if !slices.Equal(got, want) {
		t.Errorf("got %q, want %q", got, want)
	}
}

func wantError(t *testing.T, source allocation.Source, want string) {
	t.Helper()
	if _, err := source.Read(t.Context()); err == nil || !strings.Contains(err.Error(), want) {
		t.Errorf("the error is %v, want one that says %q", err, want)
	}
}

func must(t *testing.T, err error) {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
}
