package report

import (
	"cmp"
	"fmt"
	"slices"
	"strings"

	"github.com/gpupulse/gpupulse_exporter/aggregate"
	"github.com/gpupulse/gpupulse_exporter/internal/gpu"
	"github.com/gpupulse/gpupulse_exporter/internal/store"
	"github.com/gpupulse/gpupulse_exporter/internal/words"
)

// shownUsers is how many of a GPU's workloads a sentence names.
const shownUsers = 3

func gibibytes(bytes float64) string { return fmt.Sprintf("%.1f", bytes/(1<<30)) }

// usage gives SM activity, the share of peak tensor FLOP/s, memory and the users. What is not known is empty.
func (r *Report) usage(a *assessment) (sms, tensor, memory, users string) {
	active, knowsSMs := a.totals.SMActivity.Mean()
	sms = textIf(knowsSMs, words.Percent(active/100))
	ofPeak, knowsTensor := a.tensorShare()
	tensor = textIf(knowsTensor, words.Percent(ofPeak))
	if !r.node.ReachesPresent() {
		return sms, tensor, "", ""
	}
	used, knowsUsed := a.Value(gpu.MemoryUsed)
	total, knowsTotal := a.Value(gpu.MemoryTotal)
	var owners []string
	for _, w := range a.Workloads[:min(len(a.Workloads), shownUsers)] {
		share, known := r.shareOf(&w)
		owners = append(owners, ownerName(w.Owner)+textIf(len(a.Workloads) > 1, " ("+gibibytes(w.Memory)+" GiB)")+textIf(known, " for "+words.Percent(share)+" of the time"))
	}
	if more := len(a.Workloads) - shownUsers; more > 0 {
		owners = append(owners, fmt.Sprint(more, " more"))
	}
	return sms, tensor, textIf(knowsUsed, gibibytes(used)+textIf(knowsTotal, " of "+gibibytes(total))+" GiB"), words.List(owners)
}

// tensorShare is the share of peak tensor FLOP/s.
func (a *assessment) tensorShare() (float64, bool) {
	peak := a.ReferenceMHz * 1e6 * a.span.Account.TensorSeconds
	if peak == 0 {
		return 0, false
	}
	return a.span.Account.TensorCycles / peak, true
}

// shareOf is that of the workload's latest reading for a running exporter, and else of the whole run.
func (r *Report) shareOf(w *store.Workload) (float64, bool) {
	if r.isServed() {
		return min(w.Utilization, 1), w.Over > 0
	}
	return w.Used.Mean()
}

func ownerName(o gpu.Owner) string {
	// That is enough of a UID to search for.
	const podDigits = 8
	return gpu.Printable(cmp.Or(o.Command, "an unnamed process") + textIf(o.SlurmJob != "", " of job "+o.SlurmJob) +
		textIf(o.PodUID != "", " of pod "+o.PodUID[:min(len(o.PodUID), podDigits)]))
}

func (r *Report) usageTable() [][]string {
	rows := [][]string{{"GPU", "SMs active", "Tensor FLOP/s", "Memory in use", "Used by"}}
	for _, a := range r.gpus {
		if sms, tensor, memory, users := r.usage(a); sms+tensor+memory+users != "" {
			rows = append(rows, []string{a.name(), sms, textIf(tensor != "", tensor+" of peak"), memory, users})
		}
	}
	// A column that is empty for every GPU is left out.
	for column := len(rows[0]) - 1; column > 0; column-- {
		empty := !slices.ContainsFunc(rows[1:], func(row []string) bool { return row[column] != "" })
		for n, row := range rows {
			row[column] = cell(row[column], row[column] != "")
			if empty {
				rows[n] = slices.Delete(row, column, column+1)
			}
		}
	}
	return rows
}

func (r *Report) usageSentence(a *assessment) string {
	sms, tensor, memory, users := r.usage(a)
	return strings.Join(slices.DeleteFunc([]string{
		textIf(sms != "", sms+" of the SMs active"), textIf(tensor != "", tensor+" of peak tensor FLOP/s"), textIf(memory != "", memory+" in use"), textIf(users != "", "used by "+users),
	}, func(part string) bool { return part == "" }), " · ")
}

// noActivitySentence names the GPUs that were asked for SM activity, and have none.
func (r *Report) noActivitySentence() string {
	lacking := r.where(func(a *assessment) bool {
		return a.Collected[gpu.GroupActivity] && !a.Figures.Has(aggregate.SMActivity)
	})
	return textIf(len(lacking) > 0, names(lacking)+" cannot measure SM or tensor activity. That takes a data-centre card from the H100 on.")
}

type jsonWorkload struct {
	Command     string   `json:"command"`
	PodUID      string   `json:"pod_uid,omitempty"`
	SlurmJob    string   `json:"slurm_job,omitempty"`
	MIGInstance string   `json:"mig_instance,omitempty"`
	Memory      float64  `json:"memory_bytes"`
	Utilization *float64 `json:"utilization_ratio,omitempty"`
}

func (r *Report) jsonWorkloads(a *assessment) (out []jsonWorkload) {
	for _, w := range a.Workloads {
		if r.node.ReachesPresent() {
			out = append(out, jsonWorkload{gpu.Printable(w.Command), w.PodUID, w.SlurmJob, w.MIGInstance, w.Memory, optional(r.shareOf(&w))})
		}
	}
	return out
}
