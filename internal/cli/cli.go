// Package cli is the command line. It has the flags and the wiring of each subcommand.
package cli

import (
	"cmp"
	"fmt"
	"log/slog"
	"os"
	"runtime/debug"
	"slices"
	"strings"

	"github.com/alecthomas/kingpin/v2"
	"github.com/prometheus/common/promslog"
	logflag "github.com/prometheus/common/promslog/flag"
	"github.com/prometheus/common/version"

	"github.com/gpupulse/gpupulse_exporter/internal/check"
)

const program = "gpupulse_exporter"

// standardStream is the file name that stands for standard input or standard output.
const standardStream = "-"

const (
	// defaultMaxProcs is one because waking a second thread costs more than a sample: two take a third more CPU.
	// A blocked driver call gives its CPU up, so GPUs stay isolated.
	defaultMaxProcs = 1
	// serveGCPercent is low because the heap is small, and only scrapes produce garbage.
	// A lower one saves little memory, and makes a scrape dearer (BenchmarkResident and BenchmarkScrape).
	serveGCPercent = 30
	// replayGCPercent is high because every row of a log is garbage, and the process is soon over.
	replayGCPercent = 400
)

// The exit statuses.
const (
	exitOK      = 0
	exitError   = 1
	exitProblem = 3
)

// command is a subcommand whose flags have been parsed. If it returns an
// error, its status is not used.
type command func(*invocation) (status int, err error)

// invocation is what every subcommand is given.
type invocation struct {
	log *promslog.Config
	// logLevelSet is true if the user chose the log level.
	logLevelSet bool
	// trailing is what follows "--", and nil if there is no "--".
	trailing []string
	// exitCodes and brief are flags of check that also decide how a failure is reported.
	exitCodes check.ExitCodes
	brief     bool
}

func (in *invocation) hasCommand() bool { return in.trailing != nil }

// Run runs the program, and returns its exit status. release is its version,
// unless the linker has set one.
func Run(args []string, release string) int {
	version.Version = cmp.Or(version.Version, strings.TrimSpace(release))
	in := &invocation{log: &promslog.Config{}}
	if dashes := slices.Index(args, "--"); dashes >= 0 {
		in.trailing = args[dashes+1:]
		args = args[:dashes]
	}
	args = attachDashes(args)
	in.scanFailureFlags(args)

	app := kingpin.New(program, "This exporter samples NVIDIA GPUs every 10 ms, so that an ordinary Prometheus scrape shows the throttling between scrapes.")
	app.Version(version.Print(program)).UsageWriter(os.Stdout)
	app.HelpFlag.Short('h')
	logflag.AddFlags(app, in.log)
	app.GetFlag(logflag.LevelFlagName).IsSetByUser(&in.logLevelSet)

	commands := map[string]command{}
	for _, add := range []func(*kingpin.Application) (*kingpin.CmdClause, command){
		addServe,
		addCheck,
		addDoctor,
		addFleet,
		addRepaired,
		addRelay,
		addOwnState,
		addProbeDriver,
	} {
		clause, run := add(app)
		commands[clause.FullCommand()] = run
	}

	name, err := app.Parse(args)
	if err != nil {
		return in.fail(fmt.Errorf("%w; try --help", nameFlag(app, args, err)))
	}
	if in.hasCommand() && name != "check" {
		return in.fail(fmt.Errorf("%s takes no command after --", name))
	}
	status, err := commands[name](in)
	if err != nil {
		return in.fail(err)
	}
	return status
}

// attachDashes turns "--replay -" into "--replay=-". That is needed because kingpin drops a lone dash.
func attachDashes(args []string) []string {
	var attached []string
	for _, arg := range args {
		last := len(attached) - 1
		if arg == standardStream && last >= 0 && isFlagWithoutValue(attached[last]) {
			attached[last] += "=" + standardStream
		} else {
			attached = append(attached, arg)
		}
	}
	return attached
}

func isFlagWithoutValue(arg string) bool {
	return strings.HasPrefix(arg, "--") && !strings.Contains(arg, "=")
}

// nameFlag adds the flag's name to an error about its value, because kingpin
// leaves the name out.
func nameFlag(app *kingpin.Application, args []string, err error) error {
	parsed, syntaxErr := app.ParseContext(args)
	if syntaxErr != nil {
		return err
	}
	for _, element := range parsed.Elements {
		if flag, ok := element.Clause.(*kingpin.FlagClause); ok {
			if err := flag.Model().Value.Set(*element.Value); err != nil {
				return fmt.Errorf("--%s: %w", flag.Model().Name, err)
			}
		}
	}
	return err
}

func (in *invocation) logger() *slog.Logger { return promslog.New(in.log) }

// loggerIfAsked is silent unless --log.level was given. It is for commands whose report
// already says everything that the log would.
func (in *invocation) loggerIfAsked() *slog.Logger {
	if in.logLevelSet {
		return in.logger()
	}
	return promslog.NewNopLogger()
}

func setDefaultGCPercent(percent int) {
	if os.Getenv("GOGC") == "" {
		debug.SetGCPercent(percent)
	}
}
