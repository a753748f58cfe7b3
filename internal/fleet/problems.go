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

// Problems is the drain and replacement list.
type Problems struct {
	report *Report
	// gpus need action, and are in order of place.
	gpus []*GPU
}

// Problems lists the GPUs that have a problem, cannot be read, or are no longer
// scraped. The survey should have asked since when.
func (r *Report) Problems() *Problems {
	// A card that is gone needs no action if another card answers in its slot.
	filled := map[slot]bool{}
	for _, g := range r.gpus() {
		filled[g.usage.slot()] = filled[g.usage.slot()] || g.Up && g.BusID != ""
	}
	gpus := filter(r.gpus(), func(g *GPU) bool { return g.bad() || !g.Up && (g.usage.Scraped || !filled[g.usage.slot()]) })
	slices.SortFunc(gpus, func(a, b *GPU) int { return byPlace(a.usage, b.usage) })
	for _, g := range gpus {
		if oldest := g.oldestFault(); oldest != nil {
			g.Since = oldest.Since
		} else if !g.Up {
			g.Since = g.usage.LastUp
		}
	}
	return &Problems{report: r, gpus: gpus}
}

// slot is where a card sits.
type slot struct{ cluster, instance, busID string }

func (u *Usage) slot() slot { return slot{u.Cluster, u.label("instance"), u.label("pci_bus_id")} }

func (g *GPU) oldestFault() *Condition {
	if faults := g.faults(); len(faults) > 0 {
		return slices.MinFunc(faults, func(a, b *Condition) int { return a.Since.Compare(b.Since) })
	}
	return nil
}

// Err returns an error if no GPU has a verdict, because an empty list would then mean nothing.
func (p *Problems) Err() error {
	gpus := p.report.gpus()
	allAreListed := len(p.gpus) == len(gpus) && !slices.ContainsFunc(gpus, (*GPU).verdictDropped)
	if allAreListed || slices.ContainsFunc(gpus, func(g *GPU) bool { return g.Verdict != "" }) {
		return nil
	}
	return errors.New("the list is not complete, because no GPU has a gpupulse_verdict_info: check that the exporters are scraped, and that the series is not dropped")
}

// Warnings are what a reader must not miss, whatever the format.
func (p *Problems) Warnings() []string {
	var warnings []string
	for _, node := range p.report.NoDriver {
		warnings = append(warnings, "the exporter cannot use the driver on "+gpu.Printable(node))
	}
	return append(warnings, p.report.dataWarnings()...)
}

// narrowed returns the report with only the listed GPUs. The models' figures are still those of all.
func (p *Problems) narrowed() *Report {
	narrow := *p.report
	narrow.Models = make([]*Model, len(p.report.Models))
	for i, m := range p.report.Models {
		gpus := filter(p.gpus, func(g *GPU) bool { return g.usage.label("model") == m.Name })
		narrow.Models[i] = &Model{Name: m.Name, Summary: m.Summary, GPUs: append([]*GPU{}, gpus...)}
	}
	return &narrow
}

// WriteTable writes the list for a terminal.
func (p *Problems) WriteTable(w io.Writer) error {
	var out bytes.Buffer
	r, all := p.report, p.report.gpus()
	fmt.Fprintf(&out, "GPUs that need action at %s: %d of %d.", r.end().Format(time.RFC3339), len(p.gpus), len(all))
	if n := len(filter(all, func(g *GPU) bool { return g.Up && g.Verdict == "" })); n > 0 {
		fmt.Fprintf(&out, " Not checked, for lack of a verdict: %d.", n)
	}
	if len(r.NoDriver) > 0 {
		fmt.Fprintf(&out, " Nodes without a driver: %d.", len(r.NoDriver))
	}
	if len(r.Silent) > 0 {
		fmt.Fprintf(&out, " Other nodes that cannot be scraped: %d.", len(r.Silent))
	}
	out.WriteByte('\n')

	rows := [][]string{{"INSTANCE", "GPU", "VERDICT", "ACTION", "CONDITIONS", "SINCE", "SERIAL", "BUS ID", "UUID"}}
	for _, g := range p.gpus {
		verdict, since := g.verdictCell(), timeOrEmpty(g.Since)
		if g.verdictDropped() && !g.Up {
			verdict += ", DOWN"
		}
		if oldest := g.oldestFault(); oldest != nil && oldest.OrEarlier {
			since += " or earlier"
		}
		rows = append(rows, []string{g.nodeName(), g.Index, verdict, g.Action, conditionNames(g.faults(), ", "), since, g.Serial, g.BusID, g.UUID})
	}
	for _, node := range r.NoDriver {
		rows = append(rows, []string{node, "all", "no driver", string(diagnosis.CheckDriver), "", "", "", "", ""})
	}
	for _, node := range r.Silent {
		rows = append(rows, []string{node, "all", "not scraped", "", "", "", "", "", ""})
	}
	if len(rows) > 1 {
		writeRows(&out, rows)
	}
	_, err := out.WriteTo(w)
	return err
}

func conditionNames(conditions []*Condition, separator string) string {
	names := make([]string, len(conditions))
	for i, c := range conditions {
		names[i] = c.Name
	}
	return strings.Join(names, separator)
}
