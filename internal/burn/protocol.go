package burn

import (
	"encoding/json"
	"fmt"
	"strings"
)

// step is what a load can be asked to do. A load greets with one answer, once it has imported PyTorch.
// Then it reads one request at a time from its standard input, and gives one answer to each.
// So a load that nobody asks any more stops working after one step.
//
//	prepare UUID       start CUDA, check products whose answer is known, and fill the memory
//	products SECONDS   multiply matrices, and compare each result with the first
//	copies SECONDS     copy within the GPU's memory
//	uploads SECONDS    copy from the host to the GPU
//	pattern SECONDS    check the whole pattern in memory once, and write its inverse
type step string

const (
	prepare  step = "prepare"
	products step = "products"
	copies   step = "copies"
	uploads  step = "uploads"
	pattern  step = "pattern"
)

// mark begins each answer. Other lines of standard output come from libraries or wrappers, and mean nothing.
const mark = "gpupulse-burn "

// answer is one JSON object. The greeting fills in Software, and a step fills in Tally.
// A load ends after an answer with an Error.
type answer struct {
	Software
	Tally
	Error       string `json:"error"`
	OutOfMemory bool   `json:"out_of_memory"`
}

// parseAnswer reports false for a line that is no answer.
func parseAnswer(line string) (answer, bool) {
	text, marked := strings.CutPrefix(line, mark)
	if !marked {
		return answer{}, false
	}
	var parsed answer
	if err := json.Unmarshal([]byte(text), &parsed); err != nil {
		return answer{Error: fmt.Sprintf("its answer %.80q cannot be read", text)}, true
	}
	return parsed, true
}
