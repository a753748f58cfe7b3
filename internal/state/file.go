package state

import (
	"cmp"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"os"
	"path/filepath"
	"slices"
	"time"

	"github.com/gpupulse/gpupulse_exporter/internal/diagnosis"
	"github.com/gpupulse/gpupulse_exporter/internal/gpu"
)

const (
	// format changes only if a key changes its meaning. Keys may be added.
	format   = 1
	fileName = "state.json"

	// These are far more than a node can write.
	maxFileBytes = 16 << 20
	maxGPUs      = 256
	maxListed    = 256
)

// file is the content of the state file.
type file struct {
	Format int       `json:"format"`
	Since  time.Time `json:"since"`
	BootID string    `json:"boot_id"`
	// KernelLogNext is the sequence number of the first line of this boot's kernel log that is not in the file.
	KernelLogNext uint64   `json:"kernel_log_next"`
	GPUs          []record `json:"gpus"`
}

// record is one GPU.
type record struct {
	Index    int    `json:"gpu"`
	UUID     string `json:"uuid"`
	Model    string `json:"model"`
	Serial   string `json:"serial"`
	PCIBusID string `json:"pci_bus_id"`

	Best       links     `json:"best"`
	RepairedAt time.Time `json:"repaired_at,omitzero"`
	// MayBeGone is set by a repair, until the GPU has answered again.
	MayBeGone bool       `json:"may_be_gone,omitempty"`
	Xids      []xid      `json:"xids,omitempty"`
	Incidents []incident `json:"incidents,omitempty"`
}

type links struct {
	NVLinks        float64 `json:"nvlinks,omitempty"`
	PCIeWidth      float64 `json:"pcie_width,omitempty"`
	PCIeGeneration float64 `json:"pcie_generation,omitempty"`
}

type xid struct {
	Code  uint64    `json:"code"`
	Count uint64    `json:"count"`
	Last  time.Time `json:"last"`
}

type incident struct {
	Condition  diagnosis.Name     `json:"condition"`
	Severity   diagnosis.Severity `json:"severity"`
	Action     diagnosis.Action   `json:"action"`
	Start      time.Time          `json:"start"`
	End        time.Time          `json:"end"`
	Text       string             `json:"text"`
	Advice     string             `json:"advice,omitempty"`
	Held       bool               `json:"held,omitempty"`
	Cleared    bool               `json:"cleared,omitempty"`
	MinMHz     *float64           `json:"min_mhz,omitempty"`
	MaxCelsius *float64           `json:"max_celsius,omitempty"`
	Lost       *float64           `json:"lost_seconds,omitempty"`
}

func (r *record) identity() gpu.Identity {
	return gpu.Identity{Index: r.Index, UUID: r.UUID, Model: r.Model, Serial: r.Serial, PCIBusID: r.PCIBusID}.Printable()
}

// clear ends what a reboot or a repair at that time has cured.
func (r *record) clear(at time.Time) {
	for n := range r.Incidents {
		if i := &r.Incidents[n]; at.IsZero() || !i.End.After(at) {
			i.Held, i.Cleared = false, true
		}
	}
}

func (f *file) find(uuid string) *record {
	if n := slices.IndexFunc(f.GPUs, func(r record) bool { return r.UUID == uuid }); n >= 0 {
		return &f.GPUs[n]
	}
	return nil
}

func (f *file) validate() error {
	switch {
	case f.Format != format:
		return fmt.Errorf("it has format %d, and this version reads only format %d", f.Format, format)
	case f.Since.IsZero():
		return errors.New("it does not say when it was begun")
	case len(f.GPUs) > maxGPUs:
		return fmt.Errorf("it has more than %d GPUs", maxGPUs)
	}
	for n := range f.GPUs {
		r := &f.GPUs[n]
		if r.UUID == "" || r.UUID != gpu.Printable(r.UUID) || r.Index < 0 || f.find(r.UUID) != r || max(len(r.Xids), len(r.Incidents)) > maxListed {
			return fmt.Errorf("its entry %d of gpus is not valid", n+1)
		}
		for _, i := range r.Incidents {
			if names, err := diagnosis.ParseNames(string(i.Condition)); err != nil || !slices.Equal(names, []diagnosis.Name{i.Condition}) ||
				!slices.Contains(diagnosis.Actions(), i.Action) || i.Severity != diagnosis.Problem && i.Severity != diagnosis.Notice || i.End.Before(i.Start) {
				return fmt.Errorf("an incident of GPU %d is not valid", r.Index)
			}
		}
	}
	return nil
}

func readFile(dir string) (*file, error) {
	f := &file{}
	if err := readJSON(filepath.Join(dir, fileName), f); err != nil {
		return nil, err
	}
	return f, f.validate()
}

func readJSON[T file | request](path string, into *T) error {
	in, err := os.Open(path)
	if err != nil {
		return err
	}
	defer in.Close()
	data, err := io.ReadAll(io.LimitReader(in, maxFileBytes+1))
	if len(data) > maxFileBytes {
		return fmt.Errorf("it is larger than %d MiB", maxFileBytes>>20)
	}
	return cmp.Or(err, json.Unmarshal(data, into))
}

// replaceFile leaves the old content or the new, whenever the process or the machine stops.
func replaceFile(path string, content []byte) error {
	next := path + ".new"
	_ = os.Remove(next) // a killed process may have left it
	out, err := os.OpenFile(next, os.O_WRONLY|os.O_CREATE|os.O_EXCL, 0o600)
	if err != nil {
		return err
	}
	_, err = out.Write(content)
	// The directory decides who may read. The exporter must be able to read what root has written.
	if err = cmp.Or(err, out.Chmod(0o644), out.Sync(), out.Close()); err != nil {
		_ = os.Remove(next) // the first error is the one to tell
		return err
	}
	return os.Rename(next, path)
}
