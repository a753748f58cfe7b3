package gpu_test

import (
	"strings"
	"testing"

	"github.com/gpupulse/gpupulse_exporter/internal/gpu"
)

func TestReferences(t *testing.T) {
	var references gpu.References
	if err := references.Set("1500, 1=1400,GPU-ABC=1300"); err != nil {
		t.Fatal(err)
	}
	for id, want := range map[gpu.Identity]float64{{MaxSMClockMHz: 1980}: 1500, {Index: 1}: 1400, {Index: 2, UUID: "GPU-abc"}: 1300} {
		if got := references.For(id); got != want {
			t.Errorf("%+v: %v, want %v", id, got, want)
		}
	}
	for text, named := range map[string]string{"0": `"0"`, "1.98": `"1.98"`, "NaN": `"NaN"`, "1755000000": `"1755000000"`, "first=1400": `"first"`} {
		if err := references.Set(text); err == nil || !strings.Contains(err.Error(), named) {
			t.Errorf("%s: %v", text, err)
		}
	}
}
