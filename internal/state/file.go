package state

import (
	"encoding/json"
	"errors"
	"time"

	"github.com/gpupulse/gpupulse_exporter/internal/diagnosis"
)

// format changes only if a key changes its meaning. Keys may be added. Format 1 has
// sentences in place of an incident's facts, and one place in the kernel log for all GPUs.
const format = 2

// file is the content of the state file. Its times are on the wall clock as it was at SavedAt.
type file struct {
	Format  int       `json:"format"`
	Since   time.Time `json:"since"`
	BootID  string    `json:"boot_id"`
	SavedAt time.Time `json:"saved_at,omitzero"`
	// SavedRunning is Host.Running at SavedAt, in seconds.
	SavedRunning float64 `json:"saved_running_seconds,omitempty"`
	// KernelLogNext is only in format 1.
	KernelLogNext uint64 `json:"kernel_log_next,omitempty"`
	// Repairs names the requests that have been applied. Their files may still be in the directory.
	Repairs []string         `json:"repairs,omitempty"`
	GPUs    []object[record] `json:"gpus"`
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
	Down       bool      `json:"down,omitempty"`
	MayBeGone  bool      `json:"may_be_gone,omitempty"`
	// KernelLogNext is the sequence number of the first line of this boot's kernel log that was not yet counted for the GPU.
	KernelLogNext uint64    `json:"kernel_log_next,omitempty"`
	Xids          []xid     `json:"xids,omitempty"`
	Problems      []problem `json:"problems,omitempty"`
	// Incidents are read one by one, so that one of a newer kind does not hide the others.
	Incidents []json.RawMessage `json:"incidents,omitempty"`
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

type problem struct {
	Condition diagnosis.Name `json:"condition"`
	Count     uint64         `json:"count"`
	Last      time.Time      `json:"last"`
}

func parseFile(data []byte) (*object[file], error) {
	parsed := &object[file]{}
	if err := json.Unmarshal(data, parsed); err != nil {
		return nil, err
	}
	if parsed.known.Format < 1 {
		return nil, errors.New("it does not say which format it has")
	}
	return parsed, nil
}
