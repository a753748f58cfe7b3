package cli

import (
	"context"
	"net/url"
	"time"

	"github.com/alecthomas/kingpin/v2"

	"github.com/gpupulse/gpupulse_exporter/internal/check"
)

// askMode has a running exporter do the check.
type askMode struct {
	flags    flagSet
	exporter *url.URL
	timeout  time.Duration
	http     httpFlags
}

func (m *askMode) add(cmd *kingpin.CmdClause) {
	m.flags = flagSet{cmd: cmd, why: "it is for asking a running exporter, with --url"}
	m.flags.Flag("url", "Ask the exporter that runs at this address, such as http://127.0.0.1:10101. The check itself then needs no driver.").
		PlaceHolder("URL").SetValue(parsed(&m.exporter, check.ParseURL))
	m.flags.Flag("timeout", "With --url, wait this long for the answer.").
		Default("5s").SetValue(durationIn(&m.timeout, time.Millisecond, time.Hour))
	m.http.add(&m.flags)
}

func (*askMode) String() string { return "with --url" }

func (m *askMode) takes(c *checkCommand) []*flagSet {
	return []*flagSet{&m.flags, &c.spanFlags, &c.exitCodesFlag}
}

func (m *askMode) run(c *checkCommand, _ *invocation) (int, error) {
	client, err := m.http.client()
	if err != nil {
		return exitError, err
	}
	ctx, stop := c.untilSignal()
	defer stop()
	ctx, cancel := context.WithTimeout(ctx, m.timeout)
	defer cancel()

	outcome, report, err := check.Ask(ctx, client, m.exporter, &c.request)
	if err != nil {
		return exitError, cannotCheck{err}
	}
	return c.exit(outcome, c.show(report))
}
