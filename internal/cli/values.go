package cli

import (
	"errors"
	"fmt"
	"strconv"
	"time"

	"github.com/alecthomas/kingpin/v2"
)

// flagAdder is a command, or a flagSet of one.
type flagAdder interface {
	Flag(name, help string) *kingpin.FlagClause
}

// flagSet is a group of flags that work only in some modes of their command.
type flagSet struct {
	cmd *kingpin.CmdClause
	// why explains to the user why another mode refuses them.
	why string
	// given is the name of one of these flags that is on the command line. It is empty if none is.
	given string
}

func (s *flagSet) Flag(name, help string) *kingpin.FlagClause {
	return s.cmd.Flag(name, help).Action(func(*kingpin.ParseContext) error {
		s.given = name
		return nil
	})
}

// setter makes a function a flag's value.
type setter func(string) error

func (s setter) Set(text string) error { return s(text) }
func (setter) String() string          { return "" }

// repeatable is a setter for a flag that may be given more than once.
type repeatable struct{ setter }

func (repeatable) IsCumulative() bool { return true }

// nonEmpty refuses an empty value, which usually comes from an unset shell variable.
func nonEmpty(target *string) kingpin.Value {
	return setter(func(text string) error {
		*target = text
		if text == "" {
			return errors.New("the value is empty")
		}
		return nil
	})
}

// parsed sets the target to what parse makes of the text.
func parsed[T comparable](target *T, parse func(string) (T, error)) kingpin.Value {
	return setter(func(text string) (err error) {
		*target, err = parse(text)
		return err
	})
}

// within is like parsed, and refuses a value outside the limits. what names the kind of value in the error.
func within[T ~int | ~int64 | ~float64](target *T, low, high T, what string, parse func(string) (T, error)) kingpin.Value {
	return parsed(target, func(text string) (T, error) {
		// These comparisons are false for NaN, so it is refused.
		if value, err := parse(text); err == nil && value >= low && value <= high {
			return value, nil
		}
		return 0, fmt.Errorf("%q is not a %s from %v to %v", text, what, low, high)
	})
}

func durationIn(target *time.Duration, low, high time.Duration) kingpin.Value {
	return within(target, low, high, "duration", time.ParseDuration)
}

func intIn(target *int, low, high int) kingpin.Value {
	return within(target, low, high, "whole number", strconv.Atoi)
}

func floatIn(target *float64, low, high float64) kingpin.Value {
	return within(target, low, high, "number", func(text string) (float64, error) { return strconv.ParseFloat(text, 64) })
}
