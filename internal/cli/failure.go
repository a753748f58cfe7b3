package cli

import (
	"errors"
	"fmt"
	"io"
	"os"
	"slices"
	"strings"

	"github.com/gpupulse/gpupulse_exporter/internal/check"
	"github.com/gpupulse/gpupulse_exporter/internal/gpu"
)

// cannotCheck marks an error as being about the node, and not about the command line or a file.
type cannotCheck struct{ cause error }

func (c cannotCheck) Error() string { return "cannot check: " + c.cause.Error() }
func (c cannotCheck) Unwrap() error { return c.cause }

// scanFailureFlags finds --exit-codes and --brief before the command line is
// parsed. They must also apply when parsing fails at an earlier flag: to
// node-problem-detector, the usual status 1 would mean a faulty GPU.
func (in *invocation) scanFailureFlags(args []string) {
	in.exitCodes = check.ExitCodes{Problem: exitProblem, Unchecked: exitError}
	in.brief = slices.Contains(args, "--brief")
	for i, arg := range args {
		flag, value, attached := strings.Cut(arg, "=")
		if flag != "--exit-codes" {
			continue
		}
		if !attached && i+1 < len(args) {
			value = args[i+1]
		}
		if codes, err := check.ParseExitCodes(value); err == nil {
			in.exitCodes = codes
		}
	}
}

// fail reports the error, and returns the exit status.
func (in *invocation) fail(err error) int {
	if !in.brief || in.hasCommand() {
		printError(os.Stderr, err)
		return in.exitCodes.Unchecked
	}
	// A scheduler takes its reason from standard output.
	if marked, ok := errors.AsType[cannotCheck](err); ok {
		err = marked.cause
	}
	fmt.Println("Could not check:", gpu.Printable(err.Error()))
	return in.exitCodes.Unchecked
}

func printError(w io.Writer, err error) {
	// An error can end with a command to copy, on a line of its own.
	for line := range strings.SplitSeq(program+": error: "+err.Error(), "\n") {
		fmt.Fprintln(w, gpu.Printable(line))
	}
	if remedy := gpu.Remedy(err); remedy != "" {
		fmt.Fprintln(w, remedy)
	}
}
