package cli

import (
	"cmp"
	"context"
	"errors"
	"os"
	"os/signal"
	"runtime"
	"syscall"
	"time"

	"github.com/gpupulse/gpupulse_exporter/internal/gate"
	"github.com/gpupulse/gpupulse_exporter/internal/gpu"
	"github.com/gpupulse/gpupulse_exporter/internal/report"
	"github.com/gpupulse/gpupulse_exporter/internal/smilog"
	"github.com/gpupulse/gpupulse_exporter/internal/store"
)

// driverPatience is how long a driver may take to start. Without persistence
// mode, each GPU adds about a second.
const driverPatience = 12 * time.Second

// runLocally watches the GPUs or reads a log in this process. It calls onSignal when the user asks to stop.
func (c *checkCommand) runLocally(in *invocation, onSignal func()) (int, error) {
	if c.source.replayPath == "" {
		runtime.GOMAXPROCS(defaultMaxProcs)
	}
	c.source.replay.Speed = 0
	options := sourceOptions{logger: in.loggerIfAsked(), runTimeline: c.html.path != "", noWindow: true}
	// It writes nothing unless it is given a sample.
	trace := smilog.NewTraceWriter(&c.save)
	if c.save.path != "" {
		options.journal = trace
	}
	source, err := c.source.open(options)
	if err != nil {
		return exitError, err
	}
	trace.Attach(source.store)

	w := startWatch(source)
	if in.trailing != nil {
		return c.watchCommand(w, trace, in.trailing, onSignal), nil
	}
	ctx, stop := untilSignal()
	defer stop()
	context.AfterFunc(ctx, onSignal)
	if c.source.replayPath != "" {
		w.awaitEnd(ctx)
	} else if w.awaitGPUs(ctx, driverPatience) {
		if err := c.source.unmatched(w.snapshot()); err != nil {
			return exitError, err
		}
		w.awaitDuration(ctx, c.duration)
	}
	outcome, err := c.conclude(w, trace)
	return c.exitCodes.Status(outcome), err
}

// watchCommand runs the command even if the check fails, because the job matters more.
func (c *checkCommand) watchCommand(w *watch, trace *smilog.TraceWriter, args []string, onSignal func()) int {
	w.awaitGPUs(context.Background(), driverPatience)
	ctx, stop := signal.NotifyContext(context.Background(), notIgnored(syscall.SIGHUP, syscall.SIGINT, syscall.SIGTERM)...)
	defer stop()
	context.AfterFunc(ctx, onSignal)

	status, err := runThrough(args)
	if err == nil {
		_, err = c.conclude(w, trace)
	}
	if err != nil {
		printError(&pipeWriter{out: os.Stderr, signalled: ctx.Done()}, err)
	}
	return status
}

// conclude writes every output, even if another one fails.
func (c *checkCommand) conclude(w *watch, trace *smilog.TraceWriter) (gate.Outcome, error) {
	node, notes, err := w.stop()
	saveErr := c.save.close(trace.Close(node, notes))
	if err != nil {
		return gate.Unchecked, err
	}
	result, err := c.judge(node, notes)
	if err != nil {
		return gate.Unchecked, err
	}
	outputErr := c.output.close(result.Write(&c.output))
	var htmlErr error
	if c.html.path != "" {
		htmlErr = c.html.close(result.Report.WriteHTML(&c.html, 0))
	}
	return result.Outcome, cmp.Or(outputErr, htmlErr, saveErr)
}

func (c *checkCommand) judge(node store.Node, notes []string) (*gate.Result, error) {
	if len(node.GPUs) == 0 && errors.Is(node.DriverErr, gpu.ErrSilent) && !node.Source.Present {
		return nil, errors.New("interrupted before the log's first rows were read")
	}
	host, _ := os.Hostname()
	result, err := c.request.Judge(node, report.Options{Host: host, Notes: notes})
	if err != nil {
		return nil, cannotCheck{err}
	}
	return result, c.source.unmatched(node)
}
