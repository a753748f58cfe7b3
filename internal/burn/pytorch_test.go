//go:build pytorch

// These tests run the real script on the CPU. `make test-burn` gives them a Python with PyTorch's CPU build.
package burn_test

import (
	"fmt"
	"os"
	"strings"
	"testing"

	"github.com/gpupulse/gpupulse_exporter/internal/burn"
	"github.com/gpupulse/gpupulse_exporter/internal/burn/burntest"
)

// onCPU returns an interpreter that runs the script on the CPU, after some Python that plants a fault.
func onCPU(t *testing.T, fault string) string {
	const wrapper = `#!%s
import os, runpy, sys
sys.argv = [sys.argv[1], "--device=cpu"]
sys.path.insert(0, os.path.dirname(sys.argv[0]))
import torch, loads, steps
%s
runpy.run_path(sys.argv[0], run_name="__main__")
`
	return burntest.Interpreter(t, t.TempDir(), fmt.Sprintf(wrapper, os.Getenv("GPUPULSE_PYTHON"), fault))
}

func TestTheScriptMeasuresAndFindsNothingWrong(t *testing.T) {
	result := run(t.Context(), t, shortBurn(onCPU(t, "")), sound)[sound]
	for name, tally := range map[string]burn.Tally{"products": result.Products, "copies": result.Copies, "uploads": result.Uploads} {
		if _, measured := tally.Rate(); !measured {
			t.Errorf("%s were not measured", name)
		}
	}
	if result.Ending != burn.Completed || result.Wrong() > 0 || result.Products.Checked == 0 || result.PatternBytes != 16<<20 {
		t.Errorf("the result is %+v", result)
	}
}

func TestTheScriptFindsPlantedFaults(t *testing.T) {
	const onFifthProduct = `
calls, multiply = [], loads.Loads.one_product
def faulty(self, out=None):
    calls.append(1)
    if len(calls) != 5:
        return multiply(self, out)
    %s
loads.Loads.one_product = faulty`
	const afterEachWrite = `
write = steps.Pattern._write
def faulty(self):
    write(self)
    %s
steps.Pattern._write = faulty`

	for name, c := range map[string]struct {
		fault            string
		products, blocks uint64
	}{
		"the lowest bit of a product": {fault: fmt.Sprintf(onFifthProduct, "multiply(self, out); out.view(torch.int32)[7, 9] ^= 1"), products: 1},
		"a product that is skipped":   {fault: fmt.Sprintf(onFifthProduct, "pass"), products: 1},
		"a bit that is stuck at 0":    {fault: fmt.Sprintf(afterEachWrite, "self.blocks[3][99] &= ~4"), blocks: 1},
		"a bit that is stuck at 1":    {fault: fmt.Sprintf(afterEachWrite, "self.blocks[3][99] |= 4"), blocks: 1},
		"two blocks at one address":   {fault: fmt.Sprintf(afterEachWrite, "self.blocks[3].copy_(self.blocks[11])"), blocks: 2},
	} {
		t.Run(name, func(t *testing.T) {
			// The shortest burn checks the pattern exactly twice.
			b := shortBurn(onCPU(t, c.fault))
			b.Duration = 1
			result := run(t.Context(), t, b, faulty)[faulty]
			if result.Ending != burn.Completed || result.Products.Wrong != c.products || result.Pattern.Wrong != c.blocks {
				t.Errorf("the result is %+v", result)
			}
		})
	}
}

func TestTheScriptFindsAMistakeThatIsAlwaysTheSame(t *testing.T) {
	const inEveryProduct = `
multiply = torch.matmul
def faulty(left, right, out):
    %s
torch.matmul = faulty`
	const withoutLowestBit = `(%s.half().view(torch.int16) & ~1).view(torch.half).float()`

	for name, c := range map[string]struct {
		fault string
		wrong uint64
	}{
		"one element is too high":     {"multiply(left, right, out=out); out[7, 9] += 1", 3},
		"one element is infinite":     {"multiply(left, right, out=out); out[7, 9] = torch.inf", 3},
		"two rows change places":      {"multiply(left, right, out=out); out[[3, 4]] = out[[4, 3]]", 3},
		"the left side loses a bit":   {"multiply(" + fmt.Sprintf(withoutLowestBit, "left") + ", right, out=out)", 1},
		"the right side loses a bit":  {"multiply(left, " + fmt.Sprintf(withoutLowestBit, "right") + ", out=out)", 1},
		"no fault, with sums in fp16": {"out.copy_(sum(left[:, k, None].half() * right[k].half() for k in range(len(left))))", 0},
	} {
		t.Run(name, func(t *testing.T) {
			b := shortBurn(onCPU(t, fmt.Sprintf(inEveryProduct, c.fault)))
			b.Duration = 1
			result := run(t.Context(), t, b, faulty)[faulty]
			if result.Ending != burn.Completed || result.Wrong() != c.wrong || result.ExactProducts.Wrong != c.wrong {
				t.Errorf("the result is %+v", result)
			}
		})
	}
}

func TestTheScriptTellsOfAnError(t *testing.T) {
	const fault = `
def fail(self, seconds):
    raise RuntimeError("CUDA error: unspecified launch failure\nFor debugging consider passing CUDA_LAUNCH_BLOCKING=1")
steps.Steps.products = fail`
	result := run(t.Context(), t, shortBurn(onCPU(t, fault)), faulty)[faulty]
	if result.Ending != burn.Crashed || result.Reason != "RuntimeError: CUDA error: unspecified launch failure" {
		t.Errorf("the result is %+v", result)
	}
}

func TestAPyTorchWithoutCUDAIsRefused(t *testing.T) {
	_, err := shortBurn(os.Getenv("GPUPULSE_PYTHON")).Probe(t.Context())
	if err == nil || !strings.Contains(err.Error(), "built without CUDA") {
		t.Errorf("got %v", err)
	}
}
