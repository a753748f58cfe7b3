package cli

import (
	"cmp"
	"io"
	"os"
	"strings"

	"github.com/alecthomas/kingpin/v2"

	"github.com/gpupulse/gpupulse_exporter/internal/nvidia"
	"github.com/gpupulse/gpupulse_exporter/internal/report"
	"github.com/gpupulse/gpupulse_exporter/internal/store"
	"github.com/gpupulse/gpupulse_exporter/internal/trace"
	"github.com/gpupulse/gpupulse_exporter/internal/verdict"
)

// localCheck is what the modes share that read the GPUs or a file in this process.
type localCheck struct {
	flags      flagSet
	source     sourceFlags
	html, save outputFile
	gzipped    gzipWriter
	trace      *trace.Writer
}

func (l *localCheck) add(cmd *kingpin.CmdClause) {
	l.flags = flagSet{cmd: cmd, why: "the running exporter does the sampling"}
	l.html.add(&l.flags, "html", "Also write a self-contained page with charts.")
	l.save.add(&l.flags, "save", "Also write everything that was read, as a trace that --replay plays back to the same verdict. A name that ends in .gz is compressed.")
	l.source.add(&l.flags)
}

func (l *localCheck) open(in *invocation, span store.Span) (*source, error) {
	options := store.Options{KeepRunTimeline: true, NoWindow: true, Span: span}
	var out io.Writer = &l.save
	if strings.HasSuffix(l.save.path, ".gz") {
		l.gzipped.out, out = out, &l.gzipped
	}
	l.trace = trace.NewWriter(out)
	if l.save.path != "" {
		options.NewJournal = l.trace.NewJournal
	}
	return l.source.open(options, nvidia.Options{}, in.loggerIfAsked())
}

// conclude reports on a node, unless reading it failed. It writes every output, even if another one fails.
func (c *checkCommand) conclude(node store.Node, notes []string, readErr error) (int, error) {
	l := &c.local
	saveErr := l.save.close(cmp.Or(l.trace.Close(node, c.burn.notesForTrace(notes)), l.gzipped.Close()))
	if readErr != nil {
		return exitError, readErr
	}
	judging := verdict.Options{Peers: c.peers(&node), Burn: c.burn.results}
	result, err := c.request.Judge(node, report.Options{Verdict: judging, Notes: notes})
	if err != nil {
		return exitError, cannotCheck{err}
	}
	if err := l.source.unmatched(node); err != nil {
		return exitError, err
	}
	c.outcome = result.Outcome
	var text strings.Builder
	if err := result.Write(&text); err != nil {
		return exitError, err
	}
	outputErr := c.show(text.String())
	var htmlErr error
	writePage := func(w io.Writer) error { return result.Report.WriteHTML(w, 0) }
	if l.html.replaced {
		htmlErr = l.html.close(l.html.replace(writePage))
	} else if l.html.path != "" {
		htmlErr = l.html.close(writePage(&l.html))
	}
	return c.exit(result.Outcome, cmp.Or(outputErr, htmlErr, saveErr))
}

// peers limits comparisons to the GPUs that a wrapped command can see.
func (c *checkCommand) peers(node *store.Node) func(*store.State) bool {
	if list, set := os.LookupEnv("CUDA_VISIBLE_DEVICES"); set && c.wraps {
		return visibleTo(list, node)
	}
	return nil
}
