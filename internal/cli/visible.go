package cli

import (
	"slices"
	"strconv"
	"strings"

	"github.com/gpupulse/gpupulse_exporter/internal/store"
)

// cudaDevicesVariable lists the GPUs that a CUDA program may use.
const cudaDevicesVariable = "CUDA_VISIBLE_DEVICES"

// visibleTo returns a test of whether a command sees a GPU under that value of CUDA_VISIBLE_DEVICES.
// An entry of the list is the start of a UUID, or a GPU's number.
func visibleTo(list string, node *store.Node) func(*store.GPUSnapshot) bool {
	return func(state *store.GPUSnapshot) bool {
		// CUDA numbers only the GPUs that the process may use.
		forbiddenBefore, _ := slices.BinarySearch(node.Forbidden, state.Index)
		number := strconv.Itoa(state.Index - forbiddenBefore)
		for entry := range strings.SplitSeq(list, ",") {
			entry = strings.TrimSpace(entry)
			beginsUUID := entry != "" && strings.HasPrefix(state.UUID, entry)
			if entry == number || beginsUUID {
				return true
			}
		}
		return false
	}
}
