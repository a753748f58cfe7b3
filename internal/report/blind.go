package report

import (
	"slices"
	"strings"

	"github.com/gpupulse/gpupulse_exporter/internal/gpu"
)

// forgetful tells that the report is of a running exporter that has no state.
func (r *Report) forgetful() bool { return r.isExporter() && r.node.StateFile.Since.IsZero() }

func (r *Report) isExporter() bool { return r.isServed() && r.node.Source.Present }

// blindSpots has a note for each thing that the report cannot know of the whole node.
func (r *Report) blindSpots() (notes []string) {
	if err := r.node.KernelLogErr; err != nil {
		notes = append(notes, "Not seen: the kernel log ("+gpu.Printable(err.Error())+"). Some Xids and all SXids come only there. Reading it can need CAP_SYSLOG.")
	}
	if r.forgetful() {
		notes = append(notes, "The exporter keeps no state, and has watched only since "+r.node.TimeText(0)+".")
	}
	if err := r.node.StateFile.SaveErr; err != nil {
		notes = append(notes, "The exporter cannot save its state ("+gpu.Printable(err.Error())+"), so a restart would forget new faults.")
	}
	return notes
}

// notSeen names the sources of a GPU's health that this process is kept from.
func (r *Report) notSeen(a *assessment) []string {
	if r.node.KernelLogErr != nil {
		return append(slices.Clone(a.NotSeen), "kernel log")
	}
	return a.NotSeen
}

// briefBlindSpots is empty, or has sentences that each begin with a space.
func (r *Report) briefBlindSpots() (text string) {
	if r.forgetful() {
		text = " Known only since " + r.node.TimeText(0) + "."
	}
	var titles []string
	for _, a := range r.gpus {
		for _, title := range r.notSeen(a) {
			if !slices.Contains(titles, title) {
				titles = append(titles, title)
			}
		}
	}
	return text + textIf(len(titles) > 0, " Not seen: "+strings.Join(titles, ", ")+".")
}
