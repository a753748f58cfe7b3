package diagnosis

import (
	"regexp"
	"slices"
	"strings"

	"github.com/gpupulse/gpupulse_exporter/internal/diagnosis/criteria"
	"github.com/gpupulse/gpupulse_exporter/internal/gpu"
)

// Model is what the name of a GPU tells about it. NVML has no call that tells
// what kind of machine a GPU is made for, and a log has only the name.
type Model struct {
	// DataCentre GPUs are made for servers, whose slots are alike.
	DataCentre bool
	// ReachesMaximum tells that the GPU runs at its stated maximum clock unless something holds it back.
	ReachesMaximum bool
	Laptop         bool
	// Integrated GPUs share a module with their CPU. Their data does not go over PCIe, whatever link the driver reports.
	Integrated bool
	// TakesBridges tells that the NVLinks work only if bridges are fitted.
	TakesBridges bool
	Virtual      bool
}

// SwitchModel is the model of an NVSwitch that stands in for its GPUs, in a kernel log that names none of them.
const SwitchModel = "NVSwitch"

// vGPUProfile matches a name such as "GRID T4-2Q" or "NVIDIA A100-40C".
var vGPUProfile = regexp.MustCompile(`^GRID |-\d+[ABCQ]$`)

// ModelOf reads a name such as "NVIDIA H100 PCIe".
func ModelOf(name string) Model {
	words := strings.FieldsFunc(strings.ToUpper(name), func(r rune) bool { return r == ' ' || r == '-' || r == '_' })
	has := func(wanted ...string) bool {
		return slices.ContainsFunc(words, func(word string) bool { return slices.Contains(wanted, word) })
	}
	laptop := has("LAPTOP", "MOBILE") || strings.Contains(name, "Max-Q Design")
	desktop := has("GEFORCE", "RTX", "GTX", "QUADRO", "TITAN", "NVS", "CMP", "GB10", "P102", "P104", "P106", "T400", "T500", "T550", "T600", "T1000", "T1200")
	// The RTX PRO 6000 is a server card, except in the editions that say otherwise.
	server := has("SERVER", "TESLA") || strings.Contains(name, "RTX PRO 6000") && !has("WORKSTATION")
	dataCentre := server || name != "" && !laptop && !desktop
	return Model{
		DataCentre:     dataCentre,
		ReachesMaximum: dataCentre && !has("RTX"),
		Laptop:         laptop,
		Integrated:     has("GB10", "GH200", "GB200", "GB300", "ORIN", "THOR", "XAVIER", "TEGRA", "JETSON"),
		TakesBridges:   has("PCIE", "NVL", "A30", "A40"),
		Virtual:        vGPUProfile.MatchString(name),
	}
}

// Card is what does not change about a GPU.
type Card struct {
	Model Model
	// ReferenceMHz is the clock against which loss is counted, or zero.
	ReferenceMHz float64
	// ReferenceSeen tells that the reference is only the highest clock in a log.
	ReferenceSeen bool
	// PartialReasons is as in gpu.Identity.
	PartialReasons bool

	// unreachable tells that the reference is a laptop's stated maximum, which it never comes near.
	unreachable bool
}

// NewCard describes a GPU for its Judge.
func NewCard(identity gpu.Identity, referenceMHz float64) Card {
	model := ModelOf(identity.Model)
	isMaximum := referenceMHz > 0 && referenceMHz == identity.MaxSMClockMHz
	return Card{
		Model:          model,
		ReferenceMHz:   referenceMHz,
		ReferenceSeen:  isMaximum && identity.MaxClockSeen,
		PartialReasons: identity.PartialReasons,
		unreachable:    isMaximum && model.Laptop && !identity.MaxClockSeen,
	}
}

// Forgiven returns the share of the reference clock that this card may lose for no
// stated reason, given the share that other cards may lose.
func (c *Card) Forgiven(forOthers float64) float64 {
	if c.unreachable {
		return max(forOthers, criteria.Get().LaptopBaselineLoss)
	}
	return forOthers
}
