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

// maxIncidents is how many of a GPU's latest incidents are saved. An older one is saved too while it still holds.
const maxIncidents = 512

// foreign is what a newer version has written about a GPU. It is written back as it is.
type foreign struct {
	keys      map[string]json.RawMessage
	incidents []json.RawMessage
}

func (r *record) identity() gpu.Identity {
	return gpu.Identity{Index: r.Index, UUID: r.UUID, Model: r.Model, Serial: r.Serial, PCIBusID: r.PCIBusID}.Printable()
}

// readRecords returns the file's GPUs, and what is foreign about each. If the file repeats a GPU, the first record counts.
func readRecords(stored *file, convert times) (gpus []store.Known, foreignByGPU map[string]foreign) {
	foreignByGPU = map[string]foreign{}
	for n := range stored.GPUs {
		entry := &stored.GPUs[n]
		known, foreignIncidents := readRecord(&entry.known, convert)
		if !convert.rebooted {
			known.Memory.LastLine = cmp.Or(entry.known.KernelLogNext, stored.KernelLogNext)
		}
		key := known.Key()
		if _, repeated := foreignByGPU[key]; repeated || key == "" {
			continue
		}
		gpus = append(gpus, known)
		foreignByGPU[key] = foreign{keys: entry.foreign, incidents: foreignIncidents}
	}
	return gpus, foreignByGPU
}

func readRecord(stored *record, convert times) (known store.Known, foreignIncidents []json.RawMessage) {
	known = store.Known{Identity: stored.identity(), Xids: map[uint64]store.Xid{}, Down: stored.Down, Excused: stored.MayBeGone}
	known.Memory = history.Memory{
		Best:       history.Best(stored.Best),
		Problems:   map[diagnosis.Name]history.Tally{},
		Repaired:   !stored.RepairedAt.IsZero(),
		RepairedAt: convert.read(stored.RepairedAt),
	}
	for _, counted := range stored.Xids {
		known.Xids[counted.Code] = store.Xid{Count: counted.Count, Last: convert.read(counted.Last)}
	}
	for _, counted := range stored.Problems {
		condition := diagnosis.Name(gpu.Printable(string(counted.Condition)))
		known.Memory.Problems[condition] = history.Tally{Count: counted.Count, Last: convert.read(counted.Last)}
	}
	for _, data := range stored.Incidents {
		if remembered, understood := readIncident(data, convert); understood {
			known.Memory.Incidents = append(known.Memory.Incidents, remembered)
		} else {
			foreignIncidents = append(foreignIncidents, data)
		}
	}
	return known, foreignIncidents
}

func writeRecord(known *store.Known, extra foreign, convert times) (object[record], error) {
	memory := &known.Memory
	out := record{
		Index:         known.Index,
		UUID:          known.UUID,
		Model:         known.Model,
		Serial:        known.Serial,
		PCIBusID:      known.PCIBusID,
		Best:          links(memory.Best),
		Down:          known.Down,
		MayBeGone:     known.Excused,
		KernelLogNext: memory.LastLine,
		Incidents:     slices.Clone(extra.incidents),
	}
	if memory.Repaired {
		out.RepairedAt = convert.write(memory.RepairedAt)
	}
	for _, code := range slices.Sorted(maps.Keys(known.Xids)) {
		counted := known.Xids[code]
		out.Xids = append(out.Xids, xid{Code: code, Count: counted.Count, Last: convert.write(counted.Last)})
	}
	for _, condition := range slices.Sorted(maps.Keys(memory.Problems)) {
		counted := memory.Problems[condition]
		out.Problems = append(out.Problems, problem{Condition: condition, Count: counted.Count, Last: convert.write(counted.Last)})
	}
	firstRecent := len(memory.Incidents) - maxIncidents
	for n := range memory.Incidents {
		if n < firstRecent && !memory.Incidents[n].Holding {
			continue
		}
		data, err := writeIncident(&memory.Incidents[n], convert)
		if err != nil {
			return object[record]{}, err
		}
		out.Incidents = append(out.Incidents, data)
	}
	return object[record]{known: out, foreign: extra.keys}, nil
}
