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
	// String names the mode, as the end of the sentence "--flag cannot be used ...".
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
	local  localCheck

	request   check.Request
	exitCodes check.ExitCodes
	json      bool
	brief     bool
	output    outputFile

	spanFlags     flagSet
	exitCodesFlag flagSet

	wrapsCommand bool
	// outcome is empty until there is a report.
	outcome check.Outcome
	// onSignal tells the outputs that the user has asked to stop.
	onSignal func()
}

const checkHelp = `Give a verdict on each GPU.

By default, check watches this machine's GPUs for --duration. It can instead watch them while a command runs (check -- COMMAND), ` +
	`load them itself (--burn), read a file (--replay), or ask a running exporter (--url).

The exit status is 0 if nothing is wrong, 3 if there is a problem, and 1 if the GPUs could not be checked. ` +
	`With a command, the exit status is the command's own. If the command succeeds and you give --fail-on or --exit-codes, ` +
	`a problem changes the exit status too.`

func addCheck(app *kingpin.Application) (*kingpin.CmdClause, command) {
	c := &checkCommand{}
	cmd := app.Command("check", checkHelp)
	c.watch.add(cmd)
	c.burn.add(cmd)
	c.ask.add(cmd)
	c.replay.add(cmd, &c.local.source)
	c.addJudgingFlags(cmd)
	c.addReportFlags(cmd)
	c.local.source.driver.addDevices(cmd)
	c.local.add(cmd)
	return cmd, c.run
}

func (c *checkCommand) addJudgingFlags(cmd *kingpin.CmdClause) {
	c.spanFlags = flagSet{cmd: cmd, why: "it needs --url or --replay, because a new process knows nothing of earlier events"}
	c.spanFlags.Flag("since", "With --url or --replay, judge only from this time on. Give a duration before the end, such as 10m, "+
		"a time such as 2026-01-05T10:00:00Z, or Unix seconds.").
		PlaceHolder("TIME").SetValue(&c.request.Since)
	c.spanFlags.Flag("until", "With --url or --replay, judge only up to this time. It takes the same forms as --since.").
		PlaceHolder("TIME").SetValue(&c.request.Until)

	c.exitCodesFlag = flagSet{cmd: cmd}
	c.exitCodesFlag.Flag("exit-codes", "Choose the exit statuses for a problem and for a check that could not be done. "+
		"They are 3 and 1 with default, 1 and 2 with npd (node-problem-detector), and 2 and 3 with nagios.").
		Default("default").SetValue(parsed(&c.exitCodes, check.ParseExitCodes))

	cmd.Flag("expect-gpus", "Report a problem if there are fewer GPUs than this.").
		PlaceHolder("N").SetValue(intIn(&c.request.ExpectGPUs, 0, check.MaxGPUs))
	cmd.Flag("ignore", "Count these conditions as notices, and not as problems. You can repeat this flag.").
		PlaceHolder("CONDITION,...").SetValue(repeatable{c.request.Ignore.Set})
	cmd.Flag("fail-on", "Count these conditions as problems, for example memory_in_use. You can repeat this flag.").
		PlaceHolder("CONDITION,...").SetValue(repeatable{c.request.FailOn.Set})
	c.ask.flags.Flag("grace", "With --url, count these conditions as notices until they have lasted this long, for example no_answer=2m. You can repeat this flag.").
		PlaceHolder("CONDITION,...=DURATION").SetValue(repeatable{c.request.Grace.Set})
}

func (c *checkCommand) addReportFlags(cmd *kingpin.CmdClause) {
	cmd.Flag("price", "Give the price of one GPU for one hour, in any currency. The report then says what each part of the time cost.").
		PlaceHolder("AMOUNT").SetValue(&c.request.Price)
	cmd.Flag("json", "Give the report as JSON.").BoolVar(&c.json)
	cmd.Flag("brief", "Give the report as one line, with the worst problem first.").BoolVar(&c.brief)
	cmd.Flag("verbose", "Give each GPU its own row, and add incidents, episodes, power swings and sensor rates.").BoolVar(&c.request.Verbose)
	c.output.add(cmd, "output", "Write the report to this file. The default is standard output, or standard error when there is a command.")
}

func (c *checkCommand) chooseMode(in *invocation) checkMode {
	switch {
	case in.hasCommand():
		return &c.wrap
	case c.ask.exporter != nil:
		return &c.ask
	case c.local.source.replay.path != "":
		return &c.replay
	case c.burn.asked:
		return &c.burn
	default:
		return &c.watch
	}
}

// validate refuses flags that would have no effect, because their user expects a check that would not be done.
func (c *checkCommand) validate(mode checkMode, in *invocation) error {
	if in.hasCommand() && len(in.trailing) == 0 {
		return errors.New("there is no command after --")
	}
	for _, other := range []checkMode{&c.watch, &c.burn, &c.wrap, &c.replay, &c.ask} {
		for _, set := range other.takes(c) {
			if set.given != "" && !slices.Contains(mode.takes(c), set) {
				return fmt.Errorf("--%s cannot be used %s: %s", set.given, mode, set.why)
			}
		}
	}
	if c.json && c.brief {
		return errors.New("--json and --brief cannot be used together")
	}
	if c.request.Verbose && c.format() != check.Text {
		return errors.New("--verbose is for the text, so it cannot be used with --json or --brief")
	}
	return c.request.Validate()
}

func (c *checkCommand) run(in *invocation) (int, error) {
	surviveBrokenPipes()
	in.exitCodes = c.exitCodes
	in.brief = c.brief
	c.wrapsCommand = in.hasCommand()
	mode := c.chooseMode(in)
	if err := c.validate(mode, in); err != nil {
		return exitError, err
	}

	files := []*outputFile{&c.output, &c.local.html, &c.local.save}
	defer discardUnused(files)
	if err := openOutputs(files, c.local.source.replay.path); err != nil {
		return exitError, err
	}
	if c.output.path == "" {
		c.output.useStandard(c.defaultOutput())
	}
	signalled, onSignal := context.WithCancel(context.Background())
	defer onSignal()
	c.onSignal = onSignal
	stopWaitingAfter(signalled.Done(), files...)

	c.request.Devices = c.local.source.driver.devices
	c.request.Format = c.format()
	c.request.Width = c.output.width()
	return mode.run(c, in)
}

// defaultOutput leaves standard output to a wrapped command.
func (c *checkCommand) defaultOutput() *os.File {
	if c.wrapsCommand {
		return os.Stderr
	}
	return os.Stdout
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
	if writeErr != nil && outcome == check.Problem && !c.wrapsCommand {
		printError(os.Stderr, writeErr)
		writeErr = nil
	}
	return c.exitCodes.Status(outcome), writeErr
}

// untilSignal is like the function untilSignal, and also tells the outputs of the signal.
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
