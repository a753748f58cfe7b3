package check

import (
	"errors"
	"fmt"
	"io"

	"github.com/gpupulse/gpupulse_exporter/internal/gpu"
	"github.com/gpupulse/gpupulse_exporter/internal/report"
	"github.com/gpupulse/gpupulse_exporter/internal/store"
)

// Result is a check that was carried out.
type Result struct {
	Outcome Outcome
	Report  *report.Report

	request *Request
}

// Judge checks a node. It adds what the request says to the options. An error
// means that there is nothing to report on.
func (r *Request) Judge(node store.Node, options report.Options) (*Result, error) {
	if len(node.GPUs) == 0 {
		if node.DriverErr != nil {
			return nil, node.DriverErr
		}
		expectsGPUs := len(r.Devices) > 0 || r.ExpectGPUs > 0 || node.ExpectGPUs > 0
		if !expectsGPUs {
			return nil, errors.New("the driver finds no GPU")
		}
	}
	if err := MissingGPU(node, "--devices", r.Devices); err != nil {
		return nil, err
	}
	options.Devices = r.Devices
	options.ExpectGPUs = r.ExpectGPUs
	options.Price = float64(r.Price)
	options.Verdict.Ignore = r.Ignore
	options.Verdict.FailOn = r.FailOn
	options.Verdict.Grace = r.Grace
	result := &Result{Outcome: OK, Report: report.New(node, options), request: r}
	if result.Report.Problem() {
		result.Outcome = Problem
	} else if result.Report.Unreadable() {
		result.Outcome = Unchecked
	}
	return result, nil
}

// Write writes the report in the format that was asked for.
func (r *Result) Write(w io.Writer) error {
	switch r.request.Format {
	case JSON:
		return r.Report.WriteJSON(w)
	case Brief:
		_, err := fmt.Fprintln(w, r.Report.Brief())
		return err
	default:
		return r.Report.WriteText(w, report.TextOptions{Width: r.request.Width, Verbose: r.request.Verbose})
	}
}

// MissingGPU returns an error if a flag names a GPU that the node does not have.
func MissingGPU(node store.Node, flag string, names []gpu.Name) error {
	for _, name := range names {
		if !node.Has(name) {
			return fmt.Errorf("%s names GPU %s, which was not found", flag, name)
		}
	}
	return nil
}
