package fleet

import (
	"bytes"
	"errors"
	"fmt"
	"io"
	"slices"
	"strings"
	"time"

	"github.com/gpupulse/gpupulse_exporter/internal/diagnosis"
	"github.com/gpupulse/gpupulse_exporter/internal/gpu"
)

// DrainList is the GPUs and nodes that need action.
type DrainList struct {
	report *Report
	// gpus need action, and are in order of place.
	gpus []*GPU
}

// DrainList lists the GPUs that have a problem, cannot be read, or are no longer
// scraped. The survey should have asked since when.
func (r *Report) DrainList() *DrainList {
	answersIn := map[slot]bool{}
	for _, gpu := range r.allGPUs() {
		if gpu.Up && gpu.BusID != "" {
			answersIn[gpu.slot()] = true
		}
	}
	isListed := func(gpu *GPU) bool {
		// A card that is gone needs no action if another card answers in its slot.
		wasReplaced := !gpu.usage.Scraped && answersIn[gpu.slot()]
		isOut := !gpu.Up && !wasReplaced
		return gpu.needsAction() || isOut
	}
	gpus := sortedByPlace(filter(r.allGPUs(), isListed))
	for _, gpu := range gpus {
		if oldest := gpu.oldestActionable(); oldest != nil {
			gpu.Since = oldest.Since
		} else if !gpu.Up {
			gpu.Since = gpu.usage.LastUp
		}
	}
	return &DrainList{report: r, gpus: gpus}
}

// slot is where a card sits.
type slot struct{ cluster, instance, busID string }

func (p Place) slot() slot { return slot{p.Cluster, p.Instance, p.BusID} }

// oldestActionable is nil if the GPU has no condition that needs action.
func (g *GPU) oldestActionable() *Condition {
	conditions := g.actionable()
	if len(conditions) == 0 {
		return nil
	}
	return slices.MinFunc(conditions, func(a, b *Condition) int { return a.Since.Compare(b.Since) })
}

// Err returns an error if no GPU has a verdict, because an empty list would then mean nothing.
func (d *DrainList) Err() error {
	all := d.report.allGPUs()
	anyHasVerdict := slices.ContainsFunc(all, func(g *GPU) bool { return g.Verdict != "" })
	allAreGone := len(d.gpus) == len(all) && !slices.ContainsFunc(all, (*GPU).verdictDropped)
	if anyHasVerdict || allAreGone {
		return nil
	}
	return errors.New("the list is not complete, because no GPU has a gpupulse_verdict_info: " +
		"check that the exporters are scraped, and that the series is not dropped")
}

// Warnings are what a reader must not miss, whatever the format.
func (d *DrainList) Warnings() []string {
	var warnings []string
	for _, node := range d.report.NoDriver {
		warnings = append(warnings, "the exporter cannot use the driver on "+gpu.Printable(node))
	}
	return append(warnings, d.report.dataWarnings()...)
}

// narrowed returns the report with only the listed GPUs. The models' figures are still those of all.
func (d *DrainList) narrowed() *Report {
	narrow := *d.report
	narrow.Models = make([]*Model, len(d.report.Models))
	for i, m := range d.report.Models {
		gpus := filter(d.gpus, func(g *GPU) bool { return g.usage.label("model") == m.Name })
		narrow.Models[i] = &Model{Name: m.Name, Summary: m.Summary, GPUs: append([]*GPU{}, gpus...)}
	}
	return &narrow
}

// WriteTable writes the list for a terminal.
func (d *DrainList) WriteTable(w io.Writer) error {
	var out bytes.Buffer
	d.writeHeadline(&out)
	rows := [][]string{{"INSTANCE", "GPU", "VERDICT", "ACTION", "CONDITIONS", "SINCE", "SERIAL", "BUS ID", "UUID"}}
	for _, listed := range d.gpus {
		rows = append(rows, drainRow(listed))
	}
	for _, node := range d.report.NoDriver {
		rows = append(rows, []string{node, "all", "no driver", string(diagnosis.CheckDriver), "", "", "", "", ""})
	}
	for _, node := range d.report.Silent {
		rows = append(rows, []string{node, "all", "not scraped", "", "", "", "", "", ""})
	}
	if len(rows) > 1 {
		writeRows(&out, rows)
	}
	_, err := out.WriteTo(w)
	return err
}

func (d *DrainList) writeHeadline(out *bytes.Buffer) {
	report := d.report
	all := report.allGPUs()
	fmt.Fprintf(out, "GPUs that need action at %s: %d of %d.", report.end().Format(time.RFC3339), len(d.gpus), len(all))
	if unchecked := count(all, func(g *GPU) bool { return g.Up && g.Verdict == "" }); unchecked > 0 {
		fmt.Fprintf(out, " Not checked, for lack of a verdict: %d.", unchecked)
	}
	if len(report.NoDriver) > 0 {
		fmt.Fprintf(out, " Nodes without a driver: %d.", len(report.NoDriver))
	}
	if len(report.Silent) > 0 {
		fmt.Fprintf(out, " Other nodes that cannot be scraped: %d.", len(report.Silent))
	}
	out.WriteByte('\n')
}

func drainRow(g *GPU) []string {
	verdict := g.verdictCell()
	if g.verdictDropped() && !g.Up {
		verdict += ", DOWN"
	}
	since := timeOrEmpty(g.Since)
	if oldest := g.oldestActionable(); oldest != nil && oldest.OrEarlier {
		since += " or earlier"
	}
	return []string{g.nodeName(), g.Index, verdict, g.Action, conditionNames(g.actionable(), ", "), since, g.Serial, g.BusID, g.UUID}
}

func conditionNames(conditions []*Condition, separator string) string {
	names := make([]string, len(conditions))
	for i, c := range conditions {
		names[i] = c.Name
	}
	return strings.Join(names, separator)
}
