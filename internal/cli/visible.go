package cli

import (
	"slices"
	"strconv"
	"strings"

	"github.com/gpupulse/gpupulse_exporter/internal/store"
)

// visibleTo tells which GPUs a command sees under that value of CUDA_VISIBLE_DEVICES.
// An entry is the start of a UUID, or a number among the GPUs that the process may use.
func visibleTo(list string, node *store.Node) func(*store.State) bool {
	return func(s *store.State) bool {
		hidden, _ := slices.BinarySearch(node.Forbidden, s.Index)
		return slices.ContainsFunc(strings.Split(list, ","), func(entry string) bool {
			entry = strings.TrimSpace(entry)
			return entry == strconv.Itoa(s.Index-hidden) || entry != "" && strings.HasPrefix(s.UUID, entry)
		})
	}
}
