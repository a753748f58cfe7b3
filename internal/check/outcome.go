// Package check turns a report into what a scheduler needs: one outcome, and its
// exit status. It also carries a check to a running exporter, and the answer back.
package check

import "fmt"

// Outcome is the result of a check.
type Outcome string

// The outcomes.
const (
	OK      Outcome = "ok"
	Problem Outcome = "problem"
	// Unchecked means that no problem was found, but that one cannot be ruled out.
	Unchecked Outcome = "could_not_check"
)

// ExitCodes are the exit statuses that a caller expects. OK is always 0.
type ExitCodes struct{ Problem, Unchecked int }

// ParseExitCodes returns the statuses of a convention.
func ParseExitCodes(name string) (ExitCodes, error) {
	switch name {
	case "default":
		return ExitCodes{Problem: 3, Unchecked: 1}, nil
	case "npd":
		return ExitCodes{Problem: 1, Unchecked: 2}, nil
	case "nagios":
		return ExitCodes{Problem: 2, Unchecked: 3}, nil
	default:
		return ExitCodes{}, fmt.Errorf("%.40q is not one of default, npd and nagios", name)
	}
}

// Status returns the exit status for an outcome.
func (c ExitCodes) Status(outcome Outcome) int {
	switch outcome {
	case OK:
		return 0
	case Problem:
		return c.Problem
	default:
		return c.Unchecked
	}
}
