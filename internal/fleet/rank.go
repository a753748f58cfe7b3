package fleet

import (
	"cmp"
	"maps"
	"math"
	"slices"
	"time"

	"github.com/gpupulse/gpupulse_exporter/internal/diagnosis/criteria"
)

// Rules are the thresholds that the mixin's GPUSlowerThanPeers has too, and the price.
type Rules struct {
	// MinBusyShare is the share of observed time that a judged GPU was busy.
	MinBusyShare float64
	// CappedShare is the share of busy time that a capped GPU was at its power cap.
	CappedShare float64
	// MinScore is the lowest score of an outlier.
	MinScore float64
	// MinPeers is the size of the smallest set that can have an outlier.
	MinPeers int
	// Price is that of a GPU-hour, or zero.
	Price float64
}

// DefaultRules returns the mixin's defaults.
func DefaultRules() Rules {
	shared := criteria.Get()
	return Rules{
		MinBusyShare: shared.PeerMinBusyShare,
		CappedShare:  shared.CappedShare,
		MinScore:     shared.PeerMinScore,
		MinPeers:     shared.PeerMinCount,
	}
}

const (
	// minObserved is the least data to judge by. In a short range, half of the range is enough.
	minObserved = time.Minute
	// variationIQRs is the span of a box plot's whiskers.
	variationIQRs = 4
)

// Rank compares each GPU with its peers.
func Rank(survey Survey, rules Rules) *Report {
	report := &Report{Header: Header{Format: jsonFormat, Start: survey.End.Add(-survey.Range), Seconds: survey.Range.Seconds()}}
	report.Scraped = survey.Scraped
	report.Accounted = survey.Accounted
	report.NoDriver = survey.NoDriver
	report.Silent = survey.Silent
	report.leftOut = survey.Warnings
	report.noClocks = survey.NoClocks
	report.Price, report.Account = rules.Price, accountOf(survey.GPUs, rules.Price)
	byModel := map[string][]*GPU{}
	for _, usage := range survey.GPUs {
		byModel[usage.label("model")] = append(byModel[usage.label("model")], measure(usage, survey.Range, rules))
	}
	for _, name := range slices.Sorted(maps.Keys(byModel)) {
		gpus := byModel[name]
		judged := filter(gpus, (*GPU).judged)
		// A heavy job runs into the cap and a light one does not, on any GPU.
		capped := filter(judged, func(g *GPU) bool { return g.Capped })
		// Among capped GPUs the fence has no upper limit, because different jobs alone can cause a large difference.
		compare(capped, capped, math.Inf(1), rules)
		compare(filter(judged, func(g *GPU) bool { return !g.Capped }), judged, criteria.Get().PeerMaxFence, rules)
		markHot(judged, rules)

		slices.SortStableFunc(gpus, func(a, b *GPU) int { return slowestFirst(a.Score, b.Score) })
		report.Models = append(report.Models, &Model{Name: name, Summary: summarize(gpus), GPUs: gpus})
	}
	report.Jobs = summarizeJobs(survey, report.gpus(), rules.Price)
	return report
}

// compare scores gpus against peers, which include them.
func compare(gpus, peers []*GPU, highestFence float64, rules Rules) {
	if len(gpus) == 0 {
		return
	}
	_, median, _ := quartiles(clocks(peers))
	deviations := make([]float64, len(peers))
	for i, peer := range peers {
		deviations[i] = math.Abs(median/peer.mhz - 1)
	}
	_, deviation, _ := quartiles(deviations)
	// On a bell curve this fence equals Q3 + 1.5 IQR, but slow GPUs do not move it until they are
	// half of all. Its upper limit finds a very slow GPU even then.
	fence := min(1+criteria.Get().PeerFenceDeviations*deviation, highestFence)
	for _, g := range gpus {
		score := median / g.mhz
		g.Score, g.Peers = new(round(score, ratioPlaces)), len(peers)
		if len(peers) >= rules.MinPeers {
			g.Fence = new(round(fence, ratioPlaces))
			g.Outlier = score > fence && score >= rules.MinScore
		}
	}
}

func summarize(gpus []*GPU) Summary {
	judged := filter(gpus, (*GPU).judged)
	summary := Summary{Count: len(gpus), Judged: len(judged), Outliers: len(filter(judged, func(g *GPU) bool { return g.Outlier }))}
	if len(judged) > 0 {
		q1, median, q3 := quartiles(clocks(judged))
		summary.MedianMHz = new(round(median, unitPlaces))
		summary.Variation = new(round(variationIQRs*(q3-q1)/median, ratioPlaces))
	}
	return summary
}

func clocks(gpus []*GPU) []float64 {
	mhz := make([]float64, len(gpus))
	for i, g := range gpus {
		mhz[i] = g.mhz
	}
	return mhz
}

func filter(gpus []*GPU, keep func(*GPU) bool) []*GPU {
	return slices.DeleteFunc(slices.Clone(gpus), func(g *GPU) bool { return !keep(g) })
}

// slowestFirst orders scores from high to low, and then the missing ones.
func slowestFirst(a, b *float64) int {
	none := new(-1.0)
	return cmp.Compare(*cmp.Or(b, none), *cmp.Or(a, none))
}
