package fleet_test

import (
	"cmp"
	"encoding/csv"
	"math"
	"os"
	"slices"
	"strconv"
	"testing"

	"github.com/gpupulse/gpupulse_exporter/e2e/rig"
)

// measured is a V100 of TACC's Longhorn, from the data published with the PAL paper.
type measured struct {
	card
	kernelMS float64
}

func readLonghorn(t *testing.T) []measured {
	t.Helper()
	file, err := os.Open(rig.Data(t, "fleet/longhorn_sgemm.csv"))
	if err != nil {
		t.Fatal(err)
	}
	defer file.Close()
	rows, err := csv.NewReader(file).ReadAll()
	if err != nil {
		t.Fatal(err)
	}
	var gpus []measured
	perNode := map[string]int{}
	for _, row := range rows[1:] {
		text := func(column string) string { return row[slices.Index(rows[0], column)] }
		number := func(column string) float64 {
			value, err := strconv.ParseFloat(text(column), 64)
			if err != nil {
				t.Fatal(err)
			}
			return value
		}
		instance := text("cabinet") + "-" + text("node")
		gpus = append(gpus, measured{kernelMS: number("kernel_ms"), card: card{
			uuid: text("uuid"), instance: instance, index: perNode[instance], rack: text("cabinet"), model: "V100",
			mhz: number("sm_mhz"), watts: number("power_w"), celsius: number("temp_c"),
			// The file has no reasons; SGEMM holds most of these cards at their 300 W.
			cause: "power_cap",
		}})
		perNode[instance]++
	}
	return gpus
}

func testLonghorn(t *testing.T, build *rig.Build) {
	gpus := readLonghorn(t)
	var cards []card
	for _, g := range gpus {
		cards = append(cards, g.card)
	}
	s := storeCards(t, cards)
	d := command{t, build, s.URL}.json("--range=1h", "--by=rack")
	m, verdicts := d.Models[0], d.gpus()
	if len(m.GPUs) != 392 || m.MedianMHz != 1365 || len(m.Groups) != 9 {
		t.Errorf("%d GPUs in %d racks, median %v MHz", len(m.GPUs), len(m.Groups), m.MedianMHz)
	}
	rig.Near(t, "variation", m.Variation, 0.088, 0.0005)

	slices.SortFunc(gpus, func(a, b measured) int { return cmp.Compare(b.kernelMS, a.kernelMS) })
	found := 0
	for _, slow := range gpus[:10] {
		if slices.ContainsFunc(m.GPUs[:10], func(v verdict) bool { return v.UUID == slow.uuid }) {
			found++
		}
	}
	if found < 7 {
		t.Errorf("the ten slowest by score hold %d of the ten slowest by kernel time", found)
	}

	// The limits that docs/figures.md states.
	slowest := verdicts[gpus[0].uuid]
	if slowest.Outlier {
		t.Errorf("the slowest by kernel time is an outlier: %+v", slowest)
	}
	hot := slices.DeleteFunc(slices.Clone(m.GPUs), func(v verdict) bool { return v.HotForPower == 0 })
	if slowest.HotForPower == 0 || len(hot) > len(gpus)*2/100 || len(d.outliers()) != 2 {
		t.Errorf("%d outliers, and %d GPUs hot for their power; the slowest by kernel time is %+v", len(d.outliers()), len(hot), slowest)
	}
	t.Logf("%d hot for their power, the slowest by %v °C", len(hot), slowest.HotForPower)
	rig.Near(t, "its power", slowest.Watts, gpus[0].watts, 0.06)
	rig.Near(t, "its temperature", slowest.Celsius, gpus[0].celsius, 0)
	rig.Near(t, "correlation of clock and kernel time", correlation(gpus, verdicts), -0.87, 0.005)
	t.Logf("median %v MHz, variation %v, %d of the ten slowest found, outliers %v", m.MedianMHz, m.Variation, found, d.outliers())
	wantAlertAgrees(t, s, d)
}

func correlation(gpus []measured, verdicts map[string]verdict) float64 {
	var x, y, xx, yy, xy float64
	for _, g := range gpus {
		mhz, ms := verdicts[g.uuid].MHz, g.kernelMS
		x, y, xx, yy, xy = x+mhz, y+ms, xx+mhz*mhz, yy+ms*ms, xy+mhz*ms
	}
	n := float64(len(gpus))
	return (n*xy - x*y) / math.Sqrt((n*xx-x*x)*(n*yy-y*y))
}
