package fleet

import (
	"slices"
	"time"

	"github.com/prometheus/common/model"
)

// jsonFormat changes only if a key is removed or changes its meaning.
const jsonFormat = 1

// Header is what every JSON document begins with.
type Header struct {
	Format  int       `json:"format"`
	Start   time.Time `json:"start"`
	Seconds float64   `json:"seconds"`
	// Scraped and Accounted are the parts of the range that have scrapes, and a time account.
	Scraped   Coverage `json:"scraped,omitzero"`
	Accounted Coverage `json:"accounted,omitzero"`
}

// Report is a ranked fleet. Here and below, a nil pointer is a figure that is not known, and is left out.
// Structs are embedded so that their keys appear in the JSON object itself.
type Report struct {
	Header
	// By is the label that the groups are of.
	By string `json:"by,omitempty"`
	// Price is that of a GPU-hour, or zero.
	Price float64 `json:"price,omitempty"`
	// Account is the sum over all GPUs.
	Account
	// Accounts has the group that wasted most first.
	Accounts []*GroupAccount `json:"accounts,omitempty"`
	// Jobs has the job that wasted most first, and the time that no job has last.
	Jobs   []*Job   `json:"jobs,omitempty"`
	Models []*Model `json:"models"`
	// NoDriver lists the nodes whose exporter cannot use the driver.
	NoDriver []string `json:"nodes_without_driver,omitempty"`
	// Silent lists the nodes that cannot be scraped, and of which no GPU is known.
	Silent []string `json:"nodes_not_scraped,omitempty"`

	surveyWarnings []string
	noClocks       bool
}

// Summary describes a set of GPUs of one model.
type Summary struct {
	Count    int `json:"count"`
	Judged   int `json:"judged"`
	Outliers int `json:"outliers"`
	// MedianMHz and Variation are over the judged GPUs.
	MedianMHz *float64 `json:"median_mhz,omitempty"`
	Variation *float64 `json:"variation,omitempty"`
}

// Model is the GPUs of one model, slowest first, and then the unjudged.
type Model struct {
	Name string `json:"model"`
	Summary
	Groups []*Group `json:"groups,omitempty"`
	GPUs   []*GPU   `json:"gpus"`
}

// Group is the GPUs of a model that share a value of a label.
type Group struct {
	Value string `json:"group"`
	Summary
	// The medians of its judged GPUs' figures.
	Score   *float64 `json:"score,omitempty"`
	Celsius *float64 `json:"max_temperature_celsius,omitempty"`
	Watts   *float64 `json:"mean_power_watts,omitempty"`
}

// Unjudged is why a GPU has no score.
type Unjudged string

// The reasons for a missing score. The first that applies is given.
const (
	NoInfo        Unjudged = "no_info"
	TooLittleData Unjudged = "too_little_data"
	NoClock       Unjudged = "no_clock"
	Idle          Unjudged = "idle"
)

// notScraped is why a GPU has no verdict: the GPU is gone, or the series is dropped.
const notScraped = "not_scraped"

// Place says which GPU is meant, and where it is.
type Place struct {
	Cluster  string `json:"cluster,omitempty"`
	Instance string `json:"instance"`
	Index    string `json:"gpu"`
	UUID     string `json:"uuid"`
	Serial   string `json:"serial,omitempty"`
	BusID    string `json:"pci_bus_id,omitempty"`
}

// GPU is one GPU's health, its figures, and how it compares with its peers.
type GPU struct {
	Place
	Group string `json:"group,omitempty"`

	Health
	NoVerdict string `json:"no_verdict,omitempty"`
	// Since is when the GPU began to need action. Only the drain list has it.
	Since time.Time `json:"since,omitzero"`

	Score    *float64 `json:"score,omitempty"`
	Outlier  bool     `json:"outlier"`
	Unjudged Unjudged `json:"unjudged,omitempty"`
	// Capped is true if its peers are the capped GPUs only.
	Capped bool `json:"capped"`
	// Peers counts the GPU itself.
	Peers int `json:"peers,omitempty"`
	// Fence is the score above which the GPU is an outlier. It is nil if there are too few peers.
	Fence *float64 `json:"fence,omitempty"`
	Up    bool     `json:"up"`

	MHz             *float64 `json:"busy_mhz,omitempty"`
	BusyShare       *float64 `json:"busy_share,omitempty"`
	ObservedSeconds float64  `json:"observed_seconds"`
	// ClockLost is the share of the reference clock lost while busy, by cause.
	ClockLost map[string]float64 `json:"clock_lost_share,omitempty"`
	Celsius   *float64           `json:"max_temperature_celsius,omitempty"`
	Watts     *float64           `json:"mean_power_watts,omitempty"`
	// HotForPower is how many degrees hotter the GPU runs than its peers would at its
	// power. It is nil unless that is enough for a hint.
	HotForPower *float64 `json:"hot_for_power_celsius,omitempty"`
	// LimitLowered is true if its exporter reported power_limit_lowered.
	LimitLowered bool `json:"power_limit_lowered"`
	Account
	Labels model.LabelSet `json:"labels"`

	usage *Usage
	node  model.Fingerprint
	// mhz is MHz before rounding.
	mhz float64
}

func sortedByPlace(gpus []*GPU) []*GPU {
	return slices.SortedFunc(slices.Values(gpus), func(a, b *GPU) int { return byPlace(a.usage, b.usage) })
}

func (g *GPU) judged() bool { return g.Unjudged == "" }

func (g *GPU) isOutlier() bool { return g.Outlier }

// verdictDropped is true if the GPU is scraped, but its verdict is not.
func (g *GPU) verdictDropped() bool { return g.usage.Scraped && g.Verdict == "" }
