package fleet

import (
	"maps"
	"math"
	"slices"
	"time"

	"github.com/gpupulse/gpupulse_exporter/internal/diagnosis/criteria"
)

// Options are the thresholds that the mixin's GPUSlowerThanPeers has too, and the price.
type Options struct {
	// MinBusyShare is the share of its observed time for which a GPU must be busy to be judged.
	MinBusyShare float64
	// CappedShare is the share of its busy time for which a GPU must be at its power cap to count as capped.
	CappedShare float64
	// MinScore is the lowest score of an outlier.
	MinScore float64
	// MinPeers is the size of the smallest set that can have an outlier.
	MinPeers int
	// Price is that of a GPU-hour, or zero.
	Price float64
}

// DefaultOptions returns the mixin's defaults.
func DefaultOptions() Options {
	shared := criteria.Get()
	return Options{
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
func Rank(survey Survey, options Options) *Report {
	report := &Report{
		Header: Header{
			Format:    jsonFormat,
			Start:     survey.End.Add(-survey.Range),
			Seconds:   survey.Range.Seconds(),
			Scraped:   survey.Scraped,
			Accounted: survey.Accounted,
		},
		Price:          options.Price,
		Account:        accountOf(survey.GPUs, options.Price),
		NoDriver:       survey.NoDriver,
		Silent:         survey.Silent,
		surveyWarnings: survey.Warnings,
		noClocks:       survey.NoClocks,
	}
	byModel := map[string][]*GPU{}
	for _, usage := range survey.GPUs {
		name := usage.label("model")
		byModel[name] = append(byModel[name], measure(usage, survey.Range, options))
	}
	for _, name := range slices.Sorted(maps.Keys(byModel)) {
		report.Models = append(report.Models, rankModel(name, byModel[name], options))
	}
	report.Jobs = summarizeJobs(survey, report.allGPUs(), options.Price)
	return report
}

func rankModel(name string, gpus []*GPU, options Options) *Model {
	judged := filter(gpus, (*GPU).judged)
	capped := filter(judged, func(g *GPU) bool { return g.Capped })
	uncapped := filter(judged, func(g *GPU) bool { return !g.Capped })
	// A heavy job runs into the power cap on any GPU, so capped GPUs are compared only with each other. Their
	// fence has no upper limit, because different jobs alone can cause a large difference.
	compare(capped, capped, math.Inf(1), options)
	compare(uncapped, judged, criteria.Get().PeerMaxFence, options)
	markHot(judged, options)

	slices.SortStableFunc(gpus, func(a, b *GPU) int { return highestFirst(a.Score, b.Score) })
	return &Model{Name: name, Summary: summarize(gpus), GPUs: gpus}
}

// compare scores gpus against peers, which include them.
func compare(gpus, peers []*GPU, highestFence float64, options Options) {
	if len(gpus) == 0 {
		return
	}
	medianMHz := median(clocks(peers))
	deviations := make([]float64, len(peers))
	for i, peer := range peers {
		deviations[i] = math.Abs(medianMHz/peer.mhz - 1)
	}
	// On a bell curve this fence equals Q3 + 1.5 IQR, but slow GPUs do not move it until they are
	// half of all. Its upper limit finds a very slow GPU even then.
	fence := min(1+criteria.Get().PeerFenceDeviations*median(deviations), highestFence)
	for _, g := range gpus {
		score := medianMHz / g.mhz
		g.Score = new(round(score, ratioPlaces))
		g.Peers = len(peers)
		if len(peers) >= options.MinPeers {
			g.Fence = new(round(fence, ratioPlaces))
			g.Outlier = score > fence && score >= options.MinScore
		}
	}
}

func summarize(gpus []*GPU) Summary {
	judged := filter(gpus, (*GPU).judged)
	summary := Summary{Count: len(gpus), Judged: len(judged), Outliers: count(judged, (*GPU).isOutlier)}
	if len(judged) > 0 {
		mhz := slices.Sorted(slices.Values(clocks(judged)))
		medianMHz := quantile(mhz, 0.5)
		interquartileRange := quantile(mhz, 0.75) - quantile(mhz, 0.25)
		summary.MedianMHz = new(round(medianMHz, unitPlaces))
		summary.Variation = new(round(variationIQRs*interquartileRange/medianMHz, ratioPlaces))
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
