package cli

import (
	"cmp"
	"io"
	"os"
	"strings"

	"github.com/alecthomas/kingpin/v2"

	"github.com/gpupulse/gpupulse_exporter/internal/burn"
	"github.com/gpupulse/gpupulse_exporter/internal/check"
	"github.com/gpupulse/gpupulse_exporter/internal/nvidia"
	"github.com/gpupulse/gpupulse_exporter/internal/report"
	"github.com/gpupulse/gpupulse_exporter/internal/store"
	"github.com/gpupulse/gpupulse_exporter/internal/trace"
	"github.com/gpupulse/gpupulse_exporter/internal/verdict"
)

// localCheck has what all modes but --url share. They read the GPUs or a file in this process.
type localCheck struct {
	flags  flagSet
	source sourceFlags
	html   outputFile
	save   outputFile
	// trace writes to save, through gzipped if the file's name asks for that.
	trace   *trace.Writer
	gzipped gzipWriter
}

func (l *localCheck) add(cmd *kingpin.CmdClause) {
	l.flags = flagSet{cmd: cmd, why: "the running exporter does the sampling"}
	l.html.add(&l.flags, "html", "Also write the report to this file, as a self-contained web page with charts.")
	l.save.add(&l.flags, "save", "Also write all readings to this file, as a trace. --replay gives the same verdict for the trace. "+
		"The file is compressed if its name ends in .gz.")
	l.source.add(&l.flags)
}

// open returns the source of the readings, which also writes the trace for --save.
func (l *localCheck) open(in *invocation, span store.Span) (*source, error) {
	var out io.Writer = &l.save
	if strings.HasSuffix(l.save.path, ".gz") {
		l.gzipped.out = &l.save
		out = &l.gzipped
	}
	l.trace = trace.NewWriter(out)
	options := store.Options{KeepRunTimeline: true, NoWindow: true, Span: span}
	if l.save.path != "" {
		options.NewJournal = l.trace.NewJournal
	}
	return l.source.open(options, nvidia.Options{}, in.loggerIfAsked())
}

// closeTrace ends the trace, and returns the first error in writing it.
func (l *localCheck) closeTrace(seen observation) error {
	traceErr := l.trace.Close(seen.node, seen.notes)
	gzipErr := l.gzipped.Close()
	return l.save.close(cmp.Or(traceErr, gzipErr))
}

// writeLastPage writes the page for --html, and closes its file.
func (l *localCheck) writeLastPage(judged *report.Report) error {
	switch {
	case l.html.path == "":
		return nil
	case l.html.replaced:
		return l.html.close(l.replacePage(judged))
	default:
		return l.html.close(judged.WriteHTML(&l.html, 0))
	}
}

func (l *localCheck) replacePage(judged *report.Report) error {
	return l.html.replace(func(w io.Writer) error { return judged.WriteHTML(w, 0) })
}

// observation is what a mode has learned from the GPUs or from a file.
type observation struct {
	node store.Node
	// notes tell the user how the readings were taken.
	notes []string
	burn  burn.Record
	// err says why the reading failed. The node then has only what came before.
	err error
}

// conclude gives the report, and returns the exit status. It writes every output, even if another one fails.
func (c *checkCommand) conclude(seen observation) (int, error) {
	saveErr := c.local.closeTrace(seen)
	if seen.err != nil {
		return exitError, seen.err
	}
	result, err := c.judge(seen)
	if err != nil {
		return exitError, cannotCheck{err}
	}
	if err := c.local.source.checkGPUNames(seen.node); err != nil {
		return exitError, err
	}
	c.outcome = result.Outcome
	var text strings.Builder
	if err := result.Write(&text); err != nil {
		return exitError, err
	}
	outputErr := c.show(text.String())
	htmlErr := c.local.writeLastPage(result.Report)
	return c.exit(result.Outcome, cmp.Or(outputErr, htmlErr, saveErr))
}

func (c *checkCommand) judge(seen observation) (*check.Result, error) {
	options := verdict.Options{Burn: seen.burn.Results}
	// A wrapped command's GPUs are compared only with each other.
	if list, isSet := os.LookupEnv(cudaDevicesVariable); isSet && c.wrapsCommand {
		options.Peers = visibleTo(list, &seen.node)
	}
	return c.request.Judge(seen.node, report.Options{Verdict: options, Notes: seen.notes})
}
