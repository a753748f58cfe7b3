package state

import (
	"cmp"
	"encoding/json"
	"maps"
	"slices"

	"github.com/gpupulse/gpupulse_exporter/internal/diagnosis"
	"github.com/gpupulse/gpupulse_exporter/internal/gpu"
	"github.com/gpupulse/gpupulse_exporter/internal/history"
	"github.com/gpupulse/gpupulse_exporter/internal/store"
)

// maxIncidents is how many of a GPU's incidents are saved, besides those that hold.
const maxIncidents = 512

// foreign is what a newer version has written about a GPU. It is written back as it is.
type foreign struct {
	keys      map[string]json.RawMessage
	incidents []json.RawMessage
}

func (r *record) identity() gpu.Identity {
	return gpu.Identity{Index: r.Index, UUID: r.UUID, Model: r.Model, Serial: r.Serial, PCIBusID: r.PCIBusID}.Printable()
}

// readRecords returns the file's GPUs, and by their keys what is foreign about each.
func readRecords(f *file, t times) (gpus []store.Known, foreigners map[string]foreign) {
	foreigners = map[string]foreign{}
	for n := range f.GPUs {
		known, unread := readRecord(&f.GPUs[n].known, t)
		if !t.rebooted {
			known.Memory.LastLine = cmp.Or(f.GPUs[n].known.KernelLogNext, f.KernelLogNext)
		}
		if _, repeated := foreigners[known.Key()]; !repeated && known.Key() != "" {
			gpus = append(gpus, known)
			foreigners[known.Key()] = foreign{keys: f.GPUs[n].foreign, incidents: unread}
		}
	}
	return gpus, foreigners
}

func readRecord(r *record, t times) (known store.Known, unread []json.RawMessage) {
	known = store.Known{Identity: r.identity(), Xids: map[uint64]store.Xid{}, Down: r.Down, Excused: r.MayBeGone}
	known.Memory = history.Memory{
		Best: history.Best(r.Best), Problems: map[diagnosis.Name]history.Tally{},
		Repaired: !r.RepairedAt.IsZero(), RepairedAt: t.read(r.RepairedAt),
	}
	for _, x := range r.Xids {
		known.Xids[x.Code] = store.Xid{Count: x.Count, Last: t.read(x.Last)}
	}
	for _, p := range r.Problems {
		known.Memory.Problems[diagnosis.Name(gpu.Printable(string(p.Condition)))] = history.Tally{Count: p.Count, Last: t.read(p.Last)}
	}
	for _, data := range r.Incidents {
		if remembered, understood := readIncident(data, t); understood {
			known.Memory.Incidents = append(known.Memory.Incidents, remembered)
		} else {
			unread = append(unread, data)
		}
	}
	return known, unread
}

func writeRecord(known *store.Known, extra foreign, t times) (object[record], error) {
	memory := &known.Memory
	r := record{
		Index: known.Index, UUID: known.UUID, Model: known.Model, Serial: known.Serial, PCIBusID: known.PCIBusID,
		Best: links(memory.Best), Down: known.Down, MayBeGone: known.Excused, KernelLogNext: memory.LastLine,
		Incidents: slices.Clone(extra.incidents),
	}
	if memory.Repaired {
		r.RepairedAt = t.write(memory.RepairedAt)
	}
	for _, code := range slices.Sorted(maps.Keys(known.Xids)) {
		r.Xids = append(r.Xids, xid{Code: code, Count: known.Xids[code].Count, Last: t.write(known.Xids[code].Last)})
	}
	for _, condition := range slices.Sorted(maps.Keys(memory.Problems)) {
		tally := memory.Problems[condition]
		r.Problems = append(r.Problems, problem{Condition: condition, Count: tally.Count, Last: t.write(tally.Last)})
	}
	for n := range memory.Incidents {
		if n < len(memory.Incidents)-maxIncidents && !memory.Incidents[n].Holding {
			continue
		}
		data, err := writeIncident(&memory.Incidents[n], t)
		if err != nil {
			return object[record]{}, err
		}
		r.Incidents = append(r.Incidents, data)
	}
	return object[record]{known: r, foreign: extra.keys}, nil
}
