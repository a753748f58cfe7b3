package cli

import (
	"fmt"
	"os"
	"slices"
	"strconv"
	"strings"

	"github.com/gpupulse/gpupulse_exporter/aggregate"
	"github.com/gpupulse/gpupulse_exporter/internal/check"
	"github.com/gpupulse/gpupulse_exporter/internal/diagnosis"
	"github.com/gpupulse/gpupulse_exporter/internal/diagnosis/criteria"
	"github.com/gpupulse/gpupulse_exporter/internal/gpu"
	"github.com/gpupulse/gpupulse_exporter/internal/store"
)

// chooseForBurn returns the GPUs to load. It refuses the whole burn if one of them may not be loaded.
// If CUDA_VISIBLE_DEVICES made the choice, it also limits the request to those GPUs.
func chooseForBurn(node *store.Node, request *check.Request) (uuids []string, err error) {
	// A scheduler may have given the other GPUs to somebody else.
	if list, isSet := os.LookupEnv(cudaDevicesVariable); isSet && len(request.Devices) == 0 {
		request.Devices = indexesWhere(node, visibleTo(list, node))
		if len(request.Devices) == 0 {
			return nil, fmt.Errorf("%s=%.80q leaves no GPU to burn; unset it, or give --devices", cudaDevicesVariable, list)
		}
	}

	mindsMemory := !slices.Contains(request.Ignore, diagnosis.MemoryInUse)
	var refusals []string
	for n := range node.GPUs {
		state := &node.GPUs[n]
		// A GPU that does not answer gets no load, and the report says so.
		isDown := !state.Up && state.Fault != nil
		if isDown || !request.Devices.Includes(state.Identity) {
			continue
		}
		if why := whyNotToLoad(state, mindsMemory); why != "" {
			refusals = append(refusals, fmt.Sprintf("GPU %d %s", state.Index, why))
		}
		uuids = append(uuids, state.UUID)
	}
	if len(refusals) > 0 {
		return nil, &gpu.Fault{
			What: "--burn loads only whole GPUs that are not in use: " + strings.Join(refusals, "; "),
			Remedy: "Choose other GPUs with --devices, or leave out --burn to judge the work that runs.\n" +
				"If only a desktop holds memory, add --ignore=memory_in_use.",
		}
	}
	return uuids, nil
}

// indexesWhere selects the node's GPUs that match.
func indexesWhere(node *store.Node, matches func(*store.GPUSnapshot) bool) gpu.Selection {
	var indexes gpu.Selection
	for n := range node.GPUs {
		if state := &node.GPUs[n]; matches(state) {
			indexes = append(indexes, gpu.Name(strconv.Itoa(state.Index)))
		}
	}
	return indexes
}

// whyNotToLoad ends a sentence that begins with the GPU's name. It is empty if the GPU may be loaded.
func whyNotToLoad(state *store.GPUSnapshot, mindsMemory bool) string {
	limits := criteria.Get()
	mig, _ := state.Value(gpu.MIGEnabled)
	usedBytes, knowsMemory := state.Value(gpu.MemoryUsed)
	usedMiB := usedBytes / gpu.BaseUnits("MiB")
	utilization := state.Signals[aggregate.Utilization]
	// Utilisation also rises while the driver starts a GPU, but a job cannot run without a CUDA context in memory.
	const leastContextMiB = 32
	isEmpty := knowsMemory && usedMiB < leastContextMiB
	isBusy := utilization.Supported && utilization.Value >= 100*limits.MinBusyShare
	// An integrated GPU has no memory of its own, so it is not expected to give that reading.
	hidesMemory := !knowsMemory && !state.Card.Model.Integrated
	switch {
	case state.UUID == "":
		return "has no UUID by which CUDA could find it"
	case mig > 0:
		return "is split by MIG"
	case isBusy && !isEmpty:
		return fmt.Sprintf("is %.0f%% utilised", utilization.Value)
	case mindsMemory && usedMiB >= limits.MemoryInUseMiB:
		return fmt.Sprintf("has %.0f MiB of memory in use", usedMiB)
	case mindsMemory && hidesMemory:
		return "does not tell whether its memory is in use"
	default:
		return ""
	}
}
