package fleet

import (
	"math/rand/v2"
	"slices"
	"strings"
	"testing"
)

func TestModelFigures(t *testing.T) {
	// The quartiles are 1150, 1300 and 1425.
	m := rankHour(busyAt(1400, 1000, 1500, 1200)).Models[0]
	if *m.MedianMHz != 1300 || *m.Variation != 0.8462 || *m.GPUs[0].Score != 1.3 {
		t.Errorf("median %v, variation %v, worst score %v", *m.MedianMHz, *m.Variation, *m.GPUs[0].Score)
	}
	if got := uuids(m.GPUs); got != "[GPU-1 GPU-3 GPU-0 GPU-2]" {
		t.Errorf("order %s", got)
	}
}

func TestOutlier(t *testing.T) {
	for name, c := range map[string]struct {
		mhz  []float64 // the first is the suspect
		want bool
	}{
		"beyond the fence":          {[]float64{1000, 1500, 1500, 1500, 1500}, true},
		"just at the lowest score":  {[]float64{1000, 1030, 1030, 1030, 1030}, true},
		"under the lowest score":    {[]float64{1000, 1029, 1029, 1029, 1029}, false},
		"slow, within a wide fence": {[]float64{1000, 1100, 1200, 1300, 1400}, false},
		"just enough peers":         {[]float64{1000, 1500, 1500, 1500}, true},
		"too few peers":             {[]float64{500, 1500, 1500}, false},
		"fast":                      {[]float64{1900, 1500, 1500, 1500, 1500}, false},
	} {
		gpus := busyAt(c.mhz...)
		if got := find(t, rankHour(gpus), gpus[0]); got.Outlier != c.want {
			t.Errorf("%s: outlier is %t with score %v", name, got.Outlier, *got.Score)
		}
	}
}

func TestOutliersSurviveSlowNeighbours(t *testing.T) {
	for slow, want := range map[int]int{0: 1, 16: 17, 30: 31, 32: 1, 48: 1} {
		gpus := busyAt(slices.Concat([]float64{990}, slices.Repeat([]float64{1400}, slow), slices.Repeat([]float64{1980}, 63-slow))...)
		if report := rankHour(gpus); !find(t, report, gpus[0]).Outlier || report.Models[0].Outliers != want {
			t.Errorf("with %d slow neighbours there are %d outliers, want %d", slow, report.Models[0].Outliers, want)
		}
	}
}

func TestRatiosDivideByTheKnownTime(t *testing.T) {
	gpus := busyAt(1980, 1980, 1980, 1980, 1980, 1500)
	// The clock could not be read for a third of the time.
	*gpus[0].BusyCycles, gpus[0].ClockSeconds, gpus[0].LostSeconds["thermal"] = 1980e6*2400, 2400, 24
	// For two thirds of the time, nothing told whether it was busy.
	*gpus[1].BusySeconds, *gpus[1].BusyCycles, gpus[1].ReasonsSeconds, gpus[1].UtilizationSeconds = 1200, 1980e6*1200, new(1200.0), new(0.0)
	gpus[1].ClockSeconds = 1200
	// One reading of the clock is not enough.
	*gpus[2].BusyCycles, gpus[2].ClockSeconds = 345e6*0.01, 0.01
	// It was capped whenever its reasons could be read.
	gpus[5].CappedSeconds, gpus[5].ReasonsSeconds, gpus[5].UtilizationSeconds = 200, new(200.0), new(hour)
	report := rankHour(gpus)
	if g := find(t, report, gpus[0]); *g.MHz != 1980 || g.ClockLost["thermal"] != 0.01 || report.Models[0].Outliers != 0 {
		t.Errorf("%v MHz, lost %v, %d outliers", *g.MHz, g.ClockLost, report.Models[0].Outliers)
	}
	if g := find(t, report, gpus[1]); *g.BusyShare != 1 || !g.judged() {
		t.Errorf("busy for %v, unjudged as %q", *g.BusyShare, g.Unjudged)
	}
	if got := find(t, report, gpus[2]).Unjudged; got != NoClock || !find(t, report, gpus[5]).Capped {
		t.Errorf("unjudged as %q; capped %t", got, find(t, report, gpus[5]).Capped)
	}
}

func TestHotForItsPower(t *testing.T) {
	for name, c := range map[string]struct {
		watts, celsius, peerWatts, peerCelsius float64
		want                                   bool
	}{
		"hotter at less power":            {250, 81, 297, 66, true},
		"a little hotter at half":         {350, 68, 700, 65, true},
		"within the usual spread":         {297, 76, 297, 66, false},
		"light load on warm water":        {150, 49, 700, 65, false},
		"heavy load among light, in cold": {700, 65, 150, 28, false},
	} {
		gpus := busyAt(1500, 1500, 1500, 1500, 1500, 1500)
		for _, u := range gpus {
			// The peak says nothing: a bursty load has a high one at a low mean power.
			u.WattMilliseconds, u.PowerMilliseconds, u.CelsiusSum, u.CelsiusCount, u.MaxCelsius = c.peerWatts, 1, c.peerCelsius, 1, &c.peerCelsius
		}
		gpus[0].WattMilliseconds, gpus[0].CelsiusSum, gpus[0].MaxCelsius = c.watts, c.celsius, new(90.0)
		hot := filter(rankHour(gpus).allGPUs(), func(g *GPU) bool { return g.HotForPower != nil })
		if got := uuids(hot); got != map[bool]string{true: "[GPU-0]", false: "[]"}[c.want] {
			t.Errorf("%s: the hint is on %s", name, got)
		}
	}
}

func TestTightFleetsHaveNoOutlier(t *testing.T) {
	random := rand.New(rand.NewPCG(1, 1))
	for range 200 {
		mhz := make([]float64, 1+random.IntN(60))
		for i := range mhz {
			// Most are equal, so that the IQR is often 0.
			mhz[i] = 1755 * (1 - 0.0099*max(0, 5*random.Float64()-4))
		}
		if m := rankHour(busyAt(mhz...)).Models[0]; m.Outliers != 0 || m.Judged != len(mhz) {
			t.Fatalf("%v: %+v", mhz, m.Summary)
		}
	}
}

func TestOnlyOrdinaryCappingExcuses(t *testing.T) {
	for name, c := range map[string]struct {
		change  func(*Usage)
		excused bool
	}{
		"no condition":               {func(*Usage) {}, true},
		"seldom capped":              {func(u *Usage) { u.CappedSeconds = 0.09 * hour }, false},
		"a limit that costs nothing": {func(u *Usage) { u.LimitLowered = true }, true},
		"briefly hot":                {func(u *Usage) { u.Scrapes, u.SlowedScrapes = 240, 23 }, true},
		"hot too":                    {func(u *Usage) { u.Scrapes, u.SlowedScrapes = 240, 25 }, false},
	} {
		gpus := busyAt(1400, 1755, 1755, 1755, 1755, 1755)
		gpus[0].CappedSeconds = hour
		c.change(gpus[0])
		if g := find(t, rankHour(gpus), gpus[0]); g.Capped != c.excused || g.Outlier == c.excused {
			t.Errorf("%s: capped %t, outlier %t", name, g.Capped, g.Outlier)
		}
	}
}

func TestCappedGPUsAreComparedWithEachOther(t *testing.T) {
	gpus := busyAt(slices.Concat([]float64{1120, 1400, 1400, 1400, 1400}, slices.Repeat([]float64{1755}, 20))...)
	for _, u := range gpus[:5] {
		u.CappedSeconds = hour
	}
	report := rankHour(gpus)
	if g := find(t, report, gpus[0]); !g.Outlier || *g.Score != 1.25 || g.Peers != 5 {
		t.Errorf("outlier %t, score %v, %d peers", g.Outlier, *g.Score, g.Peers)
	}
	if outliers, peers := report.Models[0].Outliers, find(t, report, gpus[5]).Peers; outliers != 1 || peers != 25 {
		t.Errorf("%d outliers; an uncapped GPU has %d peers", outliers, peers)
	}
}

func TestModelsAreNotCompared(t *testing.T) {
	gpus := busyAt(900, 1755, 1755, 1755, 1755)
	gpus[0].Labels["model"] = "A"
	if r := rankHour(gpus); len(r.Models) != 2 || *r.Models[0].GPUs[0].Score != 1 || r.Models[1].Judged != 4 {
		t.Errorf("%+v", r.Models[0])
	}
}

func TestUnjudged(t *testing.T) {
	for _, c := range []struct {
		want   Unjudged
		change func(*Usage)
	}{
		{Idle, func(u *Usage) { *u.BusySeconds = 0.49 * hour }},
		{Idle, func(u *Usage) { *u.BusySeconds, *u.BusyCycles = 0, 0 }},
		{TooLittleData, func(u *Usage) { u.ObservedSeconds, *u.BusySeconds = 59, 59 }},
		{TooLittleData, func(u *Usage) { *u = Usage{Labels: u.Labels} }},
		{NoClock, func(u *Usage) { u.BusyCycles = nil }},
		{NoClock, func(u *Usage) { u.BusySeconds = nil }},
		{NoClock, func(u *Usage) { *u.BusyCycles = 0 }},
		{NoClock, func(u *Usage) { u.ClockSeconds = 0 }},
		{NoInfo, func(u *Usage) { u.NoInfo = true }},
	} {
		gpus := busyAt(300, 1500, 1600)
		c.change(gpus[0])
		m := rankHour(gpus).Models[0]
		if g := m.GPUs[2]; g.Unjudged != c.want || g.Score != nil || g.Outlier || m.Judged != 2 || *m.MedianMHz != 1550 {
			t.Errorf("want %s: last is %+v, median %v", c.want, g, *m.MedianMHz)
		}
		alone := rankHour(gpus[:1])
		if c.want == Idle && (alone.Err() != nil || !strings.Contains(alone.Warnings()[0], "no GPU could be judged: 1 idle")) {
			t.Errorf("an idle fleet gives %v and %q", alone.Err(), alone.Warnings())
		}
		if c.want != Idle && alone.Err() == nil {
			t.Errorf("a fleet with only %s is no error", c.want)
		}
	}
}

func TestGroupBy(t *testing.T) {
	gpus := busyAt(slices.Concat(slices.Repeat([]float64{1500}, 16), slices.Repeat([]float64{1200}, 4))...)
	report := rankHour(gpus)
	if err := report.GroupBy("rack"); err == nil || !strings.Contains(err.Error(), "gpu, instance, model, uuid") {
		t.Errorf("an unknown label gives %v", err)
	}
	if err := report.GroupBy("instance"); err != nil {
		t.Fatal(err)
	}
	groups := report.Models[0].Groups
	if g := groups[0]; len(groups) != 5 || g.Value != "node4" || *g.Score != 1.25 || *g.MedianMHz != 1200 || g.Outliers != 4 {
		t.Errorf("%d groups, the first %+v", len(groups), g)
	}
}

func BenchmarkRank10000(b *testing.B) {
	random := rand.New(rand.NewPCG(1, 1))
	mhz := make([]float64, 10_000)
	for i := range mhz {
		mhz[i] = 1400 + 25*random.NormFloat64()
	}
	gpus := busyAt(mhz...)
	for b.Loop() {
		rankHour(gpus)
	}
}
