package cli

import (
	"context"
	"errors"
	"fmt"
	"io"
	"os"
	"slices"

	"github.com/alecthomas/kingpin/v2"

	"github.com/gpupulse/gpupulse_exporter/internal/check"
	"github.com/gpupulse/gpupulse_exporter/internal/report"
)

// checkMode is one way for check to learn about the GPUs.
type checkMode interface {
	// String ends the sentence "--flag cannot be used".
	String() string
	// takes returns the flags that work in this mode, besides those that work in all.
	takes(*checkCommand) []*flagSet
	run(*checkCommand, *invocation) (status int, err error)
}

// checkCommand has the modes, and what they share.
type checkCommand struct {
	watch  watchMode
	burn   burnMode
	wrap   wrapMode
	replay replayMode
	ask    askMode

	request     check.Request
	exitCodes   check.ExitCodes
	json, brief bool
	wraps       bool
	// outcome is empty until there is a report.
	outcome check.Outcome
	output  outputFile
	local   localCheck

	sinceFlag, exitCodesFlag flagSet
	// onSignal tells the outputs that the user has asked to stop.
	onSignal func()
}

func addCheck(app *kingpin.Application) (*kingpin.CmdClause, command) {
	c := &checkCommand{}
	cmd := app.Command("check", "Give a verdict on each GPU. It watches the GPUs for --duration or while `-- COMMAND` runs, loads them with --burn, reads a log, or asks a running exporter. "+
		"It exits 0 if nothing is wrong, 3 if something is, and 1 if it could not check. With a command, it exits with the command's status, unless that is 0 and --fail-on or --exit-codes is given.")
	c.watch.add(cmd)
	c.burn.add(cmd)
	c.ask.add(cmd)
	c.ask.flags.Flag("grace", "With --url: count these conditions as notices until they have lasted this long, such as no_answer=2m. Repeatable.").
		PlaceHolder("CONDITION,...=DURATION").SetValue(repeatable{c.request.Grace.Set})
	c.replay.add(cmd, &c.local.source)

	c.sinceFlag = flagSet{cmd: cmd, why: "it needs --url or --replay, because a new process knows nothing of earlier events"}
	c.sinceFlag.Flag("since", "With --url or --replay: judge only from this time on. Give a duration such as 10m, a time in RFC 3339, or Unix seconds.").
		PlaceHolder("TIME").SetValue(&c.request.Since)
	c.sinceFlag.Flag("until", "With --url or --replay: judge only up to this time. Give it as for --since.").PlaceHolder("TIME").SetValue(&c.request.Until)
	c.exitCodesFlag = flagSet{cmd: cmd}
	c.exitCodesFlag.Flag("exit-codes", "The exit statuses for a problem and for a check that could not be done: default (3 and 1), npd (1 and 2) or nagios (2 and 3).").
		Default("default").SetValue(parsed(&c.exitCodes, check.ParseExitCodes))

	cmd.Flag("expect-gpus", "Count fewer GPUs than this as a problem.").PlaceHolder("N").SetValue(intIn(&c.request.ExpectGPUs, 0, check.MaxGPUs))
	cmd.Flag("ignore", "Count these conditions as notices, not as problems. Repeatable.").
		PlaceHolder("CONDITION,...").SetValue(repeatable{c.request.Ignore.Set})
	cmd.Flag("fail-on", "Count these conditions as problems, such as memory_in_use. Repeatable.").
		PlaceHolder("CONDITION,...").SetValue(repeatable{c.request.FailOn.Set})
	cmd.Flag("price", "The price of a GPU-hour, in any currency. The report then says what each part of the time cost.").PlaceHolder("AMOUNT").SetValue(&c.request.Price)
	cmd.Flag("json", "Give the report as JSON.").BoolVar(&c.json)
	cmd.Flag("brief", "Give the report as one line, with the worst problem first.").BoolVar(&c.brief)
	cmd.Flag("verbose", "Give each GPU its own row, and add incidents, episodes, power swings and sensor rates.").BoolVar(&c.request.Verbose)
	c.output.add(cmd, "output", "Write the report here. The default is standard output, or standard error when there is a command.")
	c.local.source.addDevices(cmd)
	c.local.add(cmd)
	return cmd, c.run
}

// chooseMode refuses flags that would have no effect. Their user expects a check that would not be done.
func (c *checkCommand) chooseMode(in *invocation) (checkMode, error) {
	var mode checkMode = &c.watch
	switch {
	case in.trailing != nil && len(in.trailing) == 0:
		return nil, errors.New("there is no command after --")
	case in.trailing != nil:
		mode = &c.wrap
	case c.ask.exporter != nil:
		mode = &c.ask
	case c.local.source.replayPath != "":
		mode = &c.replay
	case c.burn.asked:
		mode = &c.burn
	}
	for _, other := range []checkMode{&c.watch, &c.burn, &c.wrap, &c.replay, &c.ask} {
		for _, set := range other.takes(c) {
			if set.given != "" && !slices.Contains(mode.takes(c), set) {
				return nil, fmt.Errorf("--%s cannot be used %s: %s", set.given, mode, set.why)
			}
		}
	}
	if c.json && c.brief {
		return nil, errors.New("--json and --brief cannot be used together")
	}
	if c.request.Verbose && (c.json || c.brief) {
		return nil, errors.New("--verbose is for the text, so it cannot be used with --json or --brief")
	}
	return mode, c.request.Validate()
}

func (c *checkCommand) run(in *invocation) (int, error) {
	surviveBrokenPipes()
	in.exitCodes, in.brief = c.exitCodes, c.brief
	mode, err := c.chooseMode(in)
	if err != nil {
		return exitError, err
	}
	c.wraps = in.trailing != nil
	files := []*outputFile{&c.output, &c.local.html, &c.local.save}
	defer discardUnused(files)
	if err := openOutputs(files, c.local.source.replayPath); err != nil {
		return exitError, err
	}
	if c.output.path == "" && in.trailing != nil {
		c.output.useStandard(os.Stderr)
	} else if c.output.path == "" {
		c.output.useStandard(os.Stdout)
	}
	signalled, onSignal := context.WithCancel(context.Background())
	defer onSignal()
	c.onSignal = onSignal
	stopWaitingAfter(signalled.Done(), files...)

	c.request.Devices, c.request.Format, c.request.Width = c.local.source.devices, c.format(), c.output.width()
	return mode.run(c, in)
}

// show writes the report, in colour if it is text for a terminal.
func (c *checkCommand) show(text string) error {
	if c.request.Format == check.Text && c.output.takesColour() {
		text = report.Colour(text)
	}
	_, err := io.WriteString(&c.output, text)
	return c.output.close(err)
}

// exit returns the status of an outcome. An output that could not be written must not hide a problem.
func (c *checkCommand) exit(outcome check.Outcome, writeErr error) (int, error) {
	if writeErr != nil && outcome == check.Problem && !c.wraps {
		printError(os.Stderr, writeErr)
		writeErr = nil
	}
	return c.exitCodes.Status(outcome), writeErr
}

func (c *checkCommand) untilSignal() (context.Context, context.CancelFunc) {
	ctx, stop := untilSignal()
	context.AfterFunc(ctx, c.onSignal)
	return ctx, stop
}

func (c *checkCommand) format() check.Format {
	switch {
	case c.json:
		return check.JSON
	case c.brief:
		return check.Brief
	default:
		return check.Text
	}
}
