package smilog

import (
	"fmt"
	"slices"
	"strings"

	"github.com/gpupulse/gpupulse_exporter/internal/gpu"
)

// loss is a line in which nvidia-smi says that it cannot reach a GPU. It prints
// that in place of the GPU's row.
type loss struct {
	line int
	// index and busID are empty if the message lacks them.
	index, busID string
	cause        string
	// ofAllGPUs is set where nvidia-smi could reach no GPU.
	ofAllGPUs bool
}

// parseLoss reads lines such as
//
//	Unable to determine the device handle for GPU6: 0000:C1:00.0: Unknown Error
func parseLoss(text string, line int) (loss, bool) {
	for _, failure := range [...]string{"NVIDIA-SMI has failed", "Failed to initialize NVML", "No devices were found"} {
		if strings.HasPrefix(text, failure) {
			firstSentence, _, _ := strings.Cut(text, ". ")
			return loss{line: line, cause: firstSentence, ofAllGPUs: true}, true
		}
	}
	rest, found := strings.CutPrefix(text, "Unable to determine the device handle for ")
	if !found || len(rest) < len("GPU") {
		return loss{}, false
	}
	// A GPU that the user may not see is not lost.
	if strings.Contains(rest, "Insufficient Permissions") {
		return loss{}, false
	}
	message := loss{line: line}
	parts := strings.Split(strings.TrimSpace(rest[len("GPU"):]), ": ")
	if isIndex := parts[0] != "" && strings.Trim(parts[0], "0123456789") == ""; isIndex {
		message.index = parts[0]
		parts = parts[1:]
	}
	if len(parts) > 0 && isBusID(parts[0]) {
		message.busID = parts[0]
		parts = parts[1:]
	}
	cause := strings.Trim(strings.Join(parts, ": "), ": ")
	message.cause, _, _ = strings.Cut(cause, ".")
	return message, true
}

// addLoss keeps one message for each GPU.
func addLoss(losses []loss, message loss) []loss {
	isOfSameGPU := func(other loss) bool { return other.tags() == message.tags() && other.ofAllGPUs == message.ofAllGPUs }
	if len(losses) == MaxGPUs || slices.ContainsFunc(losses, isOfSameGPU) {
		return losses
	}
	return append(losses, message)
}

func (l loss) tags() tags { return tags{tagIndex: l.index, tagBusID: l.busID} }

// what is the message in the form of a gpu.Fault's What.
func (l loss) what() string {
	if l.ofAllGPUs {
		return gpu.Printable(fmt.Sprintf("nvidia-smi says %.100q", l.cause))
	}
	name := "a GPU"
	if known := strings.TrimSpace(l.index + " " + l.busID); known != "" {
		name = "GPU " + known
	}
	return gpu.Printable(fmt.Sprintf("nvidia-smi could not reach %.40s (%.60s)", name, l.cause))
}

func (l loss) errNoRows() error {
	return &gpu.Fault{
		What:   fmt.Sprintf("the file has no readings, and in line %d %s", l.line, l.what()),
		Remedy: "The GPU or its driver was down. On that machine, compare lspci with nvidia-smi -L, and look for NVRM in dmesg.",
	}
}
