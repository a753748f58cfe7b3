// Package burn loads GPUs, measures their speed and checks their results. It is the
// only package that gives a GPU work. The load is the script in python/, which the
// machine's own Python and PyTorch run, in one process for each GPU. It judges nothing.
package burn

import (
	"context"
	"embed"
	"errors"
	"fmt"
	"iter"
	"os"
	"path/filepath"
	"strconv"
	"sync"
	"time"
)

//go:embed python/*.py
var scripts embed.FS

const (
	// longestStep bounds the work that a load does without being asked again.
	longestStep = time.Second
	// fewestSteps keeps most of a short burn for matrix products.
	fewestSteps = 20
	// productsPerPattern is how many steps of products come between two checks of the memory.
	productsPerPattern = 15
	// startFactor gives more time to importing PyTorch and to starting CUDA, which are slow on a cold machine.
	startFactor = 5
)

// Burn says how to load GPUs.
type Burn struct {
	// Python is the interpreter's name or path.
	Python   string
	Duration time.Duration
	// Timeout is how long a step may take before its load counts as hung.
	Timeout time.Duration
}

// Probe finds out whether the interpreter can run the load. It touches no GPU.
func (b Burn) Probe(ctx context.Context) (Software, error) {
	script, remove, err := writeScripts()
	if err != nil {
		return Software{}, err
	}
	defer remove()
	load, err := startProcess(b.Python, script, "")
	if err != nil {
		return Software{}, err
	}
	defer load.stop()
	greeting, failed := load.await(ctx, startFactor*b.Timeout)
	switch {
	case failed == nil:
		return greeting.Software, nil
	case failed.ending == Interrupted:
		return Software{}, context.Canceled
	default:
		return Software{}, errors.New(failed.reason)
	}
}

// Run loads the GPUs at once, and returns when no load is left. It calls onStart when all are ready to work.
func (b Burn) Run(ctx context.Context, uuids []string, onStart func()) (Results, error) {
	script, remove, err := writeScripts()
	if err != nil {
		return nil, err
	}
	results := Results{}
	start := make(chan struct{})
	var preparing, running sync.WaitGroup
	for _, uuid := range uuids {
		result := &Result{Ending: Completed}
		results[uuid] = result
		preparing.Add(1)
		running.Go(func() {
			load, failed := b.prepare(ctx, script, uuid)
			preparing.Done()
			if failed == nil {
				result.Started = true
				<-start
				failed = b.work(ctx, load, result)
				load.stop()
			}
			if failed != nil {
				result.Ending = failed.ending
				result.Reason = failed.reason
			}
		})
	}
	preparing.Wait()
	// The loads have read their files. Removing them now leaves none behind if this process is killed.
	remove()
	onStart()
	close(start)
	running.Wait()
	return results, nil
}

// prepare returns a load that is ready to work, or leaves none.
func (b Burn) prepare(ctx context.Context, script, uuid string) (*process, *failure) {
	load, err := startProcess(b.Python, script, uuid)
	if err != nil {
		return nil, &failure{ending: Killed, reason: err.Error()}
	}
	_, failed := load.await(ctx, startFactor*b.Timeout)
	if failed == nil {
		_, failed = load.ask(ctx, prepare, uuid, startFactor*b.Timeout)
	}
	if failed != nil {
		load.stop()
		return nil, failed
	}
	return load, nil
}

// work takes the load through the schedule. No load waits for another, so one that hangs does not let the others cool.
func (b Burn) work(ctx context.Context, load *process, result *Result) *failure {
	began := time.Now()
	length := min(b.Duration/fewestSteps, longestStep)
	seconds := strconv.FormatFloat(length.Seconds(), 'f', -1, 64)
	for next := range schedule(func() bool { return time.Since(began) >= b.Duration }) {
		got, failed := load.ask(ctx, next, seconds, length+b.Timeout)
		if failed != nil {
			return failed
		}
		result.add(next, got.Tally)
		result.Ran = time.Since(began)
	}
	return nil
}

// schedule has each step at least once, and the pattern at least twice. The steps that draw little power come first,
// so that nothing cools a GPU once it is hot.
func schedule(isOver func() bool) iter.Seq[step] {
	return func(yield func(step) bool) {
		for _, opening := range []step{uploads, copies, pattern, products} {
			if !yield(opening) {
				return
			}
		}
		for done := 1; !isOver(); done++ {
			if done%productsPerPattern == 0 && !yield(pattern) {
				return
			}
			if !yield(products) {
				return
			}
		}
		yield(pattern)
	}
}

// writeScripts puts the script in a private folder. Python then imports nothing from the current one.
func writeScripts() (script string, remove func(), err error) {
	folder, err := os.MkdirTemp("", "gpupulse-burn-")
	if err != nil {
		return "", nil, fmt.Errorf("the script needs a temporary folder, which TMPDIR can name: %w", err)
	}
	remove = func() { _ = os.RemoveAll(folder) }
	if err := os.CopyFS(folder, scripts); err != nil {
		remove()
		return "", nil, fmt.Errorf("writing the script: %w", err)
	}
	return filepath.Join(folder, "python", "main.py"), remove, nil
}
