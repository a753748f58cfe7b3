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
	"slices"
	"strconv"
	"sync"
	"time"
)

//go:embed python/*.py
var scripts embed.FS

const (
	// longestStep bounds the work that a load does without being asked again.
	longestStep = time.Second
	// fewestSteps makes the steps of a short burn shorter, so that most of its time goes to matrix products.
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
	python, err := startProcess(b.Python, script, "")
	if err != nil {
		return Software{}, err
	}
	defer python.stop()
	greeting, failed := python.await(ctx, startFactor*b.Timeout)
	switch {
	case failed == nil:
		return greeting.Software, nil
	case failed.ending == Interrupted:
		return Software{}, context.Canceled
	default:
		return Software{}, errors.New(failed.reason)
	}
}

// Observer follows a burn. Both functions must be set.
type Observer struct {
	// Started is called when all loads that could start are ready to work. It is not called if none will work.
	Started func()
	// Progressed gets what a GPU's result would be if the burn ended now. It is called from several goroutines.
	Progressed func(uuid string, result Result)
}

// Run loads the GPUs at once, and returns when no load is left.
func (b Burn) Run(ctx context.Context, uuids []string, observer Observer) (Results, error) {
	script, remove, err := writeScripts()
	if err != nil {
		return nil, err
	}
	results := Results{}
	var loads []*load
	var preparing sync.WaitGroup
	for _, uuid := range uuids {
		next := &load{burn: b, uuid: uuid, observer: observer, result: Result{Ending: Interrupted}}
		loads = append(loads, next)
		results[uuid] = &next.result
		preparing.Go(func() { next.prepare(ctx, script) })
	}
	preparing.Wait()
	// The loads have read their files. Removing them now leaves none behind if this process is killed.
	remove()

	ready := slices.DeleteFunc(loads, func(l *load) bool { return !l.result.Started })
	if len(ready) > 0 && ctx.Err() == nil {
		observer.Started()
	}
	var working sync.WaitGroup
	for _, next := range ready {
		working.Go(func() { next.work(ctx) })
	}
	working.Wait()
	return results, nil
}

// load is the work on one GPU. Its result says Interrupted until it has another ending.
type load struct {
	burn     Burn
	uuid     string
	observer Observer
	process  *process
	result   Result
}

// prepare starts the process and CUDA. If that fails, no process is left.
func (l *load) prepare(ctx context.Context, script string) {
	l.publish()
	var err error
	if l.process, err = startProcess(l.burn.Python, script, l.uuid); err != nil {
		l.end(Killed, err.Error())
		return
	}
	patience := startFactor * l.burn.Timeout
	got, failed := l.process.await(ctx, patience)
	if failed == nil {
		got, failed = l.process.ask(ctx, prepare, l.uuid, patience)
	}
	if failed != nil {
		l.end(failed.ending, failed.reason)
		l.process.stop()
		return
	}
	l.result.Started = true
	l.result.add(prepare, got.Tally)
	l.publish()
}

// work takes the load through the schedule. No load waits for another, so one that hangs does not let the others cool.
func (l *load) work(ctx context.Context) {
	defer l.process.stop()
	began := time.Now()
	isOver := func() bool { return time.Since(began) >= l.burn.Duration }
	length := min(l.burn.Duration/fewestSteps, longestStep)
	seconds := strconv.FormatFloat(length.Seconds(), 'f', -1, 64)
	for next := range schedule(isOver) {
		got, failed := l.process.ask(ctx, next, seconds, length+l.burn.Timeout)
		if failed != nil {
			l.end(failed.ending, failed.reason)
			return
		}
		l.result.add(next, got.Tally)
		l.result.Ran = time.Since(began)
		l.publish()
	}
	l.end(Completed, "")
}

func (l *load) end(ending Ending, reason string) {
	l.result.Ending = ending
	l.result.Reason = reason
	l.publish()
}

func (l *load) publish() { l.observer.Progressed(l.uuid, l.result) }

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
			isPatternDue := done%productsPerPattern == 0
			if isPatternDue && !yield(pattern) {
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
