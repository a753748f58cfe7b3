package diagnosis

import (
	"regexp"
	"slices"
	"strings"
)

// NVML has no call that tells what kind of machine a GPU is made for, and a log
// has only the model's name. So these functions go by that name.

func hasWord(model string, words ...string) bool {
	parts := strings.FieldsFunc(model, func(r rune) bool { return r == ' ' || r == '-' || r == '_' })
	return slices.ContainsFunc(parts, func(part string) bool {
		return slices.ContainsFunc(words, func(word string) bool { return strings.EqualFold(part, word) })
	})
}

func isLaptop(model string) bool {
	return hasWord(model, "Laptop", "Mobile") || strings.Contains(model, "Max-Q Design")
}

// isIntegrated tells that the GPU shares a module with its CPU. Its data does not
// go over PCIe, whatever link the driver reports.
func isIntegrated(model string) bool {
	return hasWord(model, "GB10", "GH200", "GB200", "GB300", "Orin", "Thor", "Xavier", "Tegra", "Jetson")
}

// isDataCentre tells that the GPU is made for servers, whose slots are alike.
func isDataCentre(model string) bool {
	// The RTX PRO 6000 is a server card, except in the editions that say otherwise.
	if hasWord(model, "Server", "Tesla") || strings.Contains(model, "RTX PRO 6000") && !hasWord(model, "Workstation") {
		return true
	}
	return model != "" && !isLaptop(model) &&
		!hasWord(model, "GeForce", "RTX", "GTX", "Quadro", "TITAN", "NVS", "CMP", "GB10", "P102", "P104", "P106", "T400", "T500", "T550", "T600", "T1000", "T1200")
}

// reachesMaximum tells that the GPU runs at its stated maximum clock unless something holds it back.
func reachesMaximum(model string) bool { return isDataCentre(model) && !hasWord(model, "RTX") }

// takesBridges tells that the GPU's NVLinks work only if bridges are fitted.
func takesBridges(model string) bool { return hasWord(model, "PCIe", "NVL", "A30", "A40") }

// vGPUProfile is the end of a name such as "GRID T4-2Q" or "NVIDIA A100-40C".
var vGPUProfile = regexp.MustCompile(`^GRID |-\d+[ABCQ]$`)

func isVirtual(model string) bool { return vGPUProfile.MatchString(model) }
