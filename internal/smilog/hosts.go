package smilog

import (
	"fmt"
	"slices"
	"strings"

	"github.com/gpupulse/gpupulse_exporter/internal/gpu"
	"github.com/gpupulse/gpupulse_exporter/internal/kernlog"
	"github.com/gpupulse/gpupulse_exporter/internal/words"
)

const (
	// maxHosts bounds the memory and the time for the log of a large cluster.
	maxHosts = 1024
	// maxHostsNamed is how many hosts of each kind an error names.
	maxHostsNamed = 20
	// maxHostBytes is more than DNS allows for a name.
	maxHostBytes = 256
)

// host is a machine whose kernel has logged a fault.
type host struct {
	name            string
	hasSeriousFault bool
}

// hosts are in the order of their first faults.
type hosts []host

// add takes a fault. The name is empty if its line names no host.
func (h *hosts) add(name string, report kernlog.Report) {
	if name == "" {
		return
	}
	name = name[:min(len(name), maxHostBytes)]
	index := slices.IndexFunc(*h, func(known host) bool { return kernlog.SameHost(known.name, name) })
	if index < 0 {
		if len(*h) == maxHosts {
			return
		}
		index = len(*h)
		*h = append(*h, host{name: strings.Clone(name)})
	}
	known := &(*h)[index]
	known.hasSeriousFault = known.hasSeriousFault || isSerious(report)
}

// errSeveral refuses a log of several hosts. Their GPUs have the same PCI addresses, and an SXid
// is about every GPU of its own host, so one report would blame healthy GPUs.
func (h hosts) errSeveral(hasReadings bool) error {
	var serious, others []string
	for _, known := range h {
		if known.hasSeriousFault {
			serious = append(serious, gpu.Printable(known.name))
		} else {
			others = append(others, gpu.Printable(known.name))
		}
	}
	count := words.Count(len(h), "host")
	if len(h) == maxHosts {
		count = "at least " + count
	}
	advice := "Pick one host: zgrep -w HOST FILE"
	if hasReadings {
		advice = "Leave out the hosts that the readings are not from: zgrep -vw -e HOST -e HOST FILE"
	}
	return fmt.Errorf("the kernel log has faults of %s, and a report is about one host.\n%s%s%s | gpupulse_exporter check --replay -",
		count, hostLine("With a serious fault", serious), hostLine("With other Xids only", others), advice)
}

// hostLine is empty if there are no names.
func hostLine(title string, names []string) string {
	if len(names) == 0 {
		return ""
	}
	if more := len(names) - maxHostsNamed; more > 0 {
		names = append(names[:maxHostsNamed], fmt.Sprint(more, " more"))
	}
	return title + ": " + words.List(names) + ".\n"
}
