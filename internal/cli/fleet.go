package cli

import (
	"context"
	"errors"
	"fmt"
	"io"
	"os"
	"slices"
	"time"

	"github.com/alecthomas/kingpin/v2"
	"github.com/prometheus/common/model"

	"github.com/gpupulse/gpupulse_exporter/internal/check"
	"github.com/gpupulse/gpupulse_exporter/internal/fleet"
)

type fleetCommand struct {
	url                 string
	http                httpFlags
	timeout             time.Duration
	request             fleet.Request
	options             fleet.Options
	price               check.Price
	json, csv, problems bool

	pick            int
	localityPenalty float64
	penaltySet      bool
}

// fleetResult is a ranking, a drain list, a history or a pick.
type fleetResult interface {
	WriteTable(io.Writer) error
	WriteCSV(io.Writer) error
	WriteJSON(io.Writer) error
}

func addFleet(app *kingpin.Application) (*kingpin.CmdClause, command) {
	c := &fleetCommand{}
	cmd := app.Command("fleet", "Ask Prometheus which GPUs need action, which are slow, and what each job lost. Time, cost, history and jobs need the mixin's rules.")
	cmd.Flag("prometheus.url", "Prometheus, or another server with its query API.").
		Required().PlaceHolder("URL").SetValue(nonEmpty(&c.url))
	cmd.Flag("prometheus.timeout", "Time allowed for all queries together.").
		Default("2m").SetValue(durationIn(&c.timeout, time.Millisecond, 24*time.Hour))
	c.http.add(cmd)
	cmd.Flag("range", "Length of the time range, such as 30m or 7d.").Default("1h").SetValue(parsed(&c.request.Range, parseRange))
	cmd.Flag("time", "End of the range, in RFC 3339 or Unix seconds. The default is now.").PlaceHolder("TIME").SetValue(parsed(&c.request.End, check.ParseTime))
	cmd.Flag("selector", `Only the GPUs that these label matchers select, such as cluster="a",model=~".*H100.*" or slurm_job="4242". Repeatable.`).
		PlaceHolder("MATCHERS").SetValue(repeatable{c.addSelector})
	cmd.Flag("by", "Sum up by this label: a place such as rack, instance or gpu, or a job's slurm_job, pod or namespace.").
		PlaceHolder("LABEL").SetValue(nonEmpty(&c.request.By))
	cmd.Flag("cluster-label", "The target label that tells clusters apart.").Default("cluster").SetValue(setter(c.setClusterLabel))
	cmd.Flag("problems", "List only the GPUs that need action, with the reason, serial number and bus id.").BoolVar(&c.problems)
	cmd.Flag("history", "List the GPUs that had a problem in the range, by serial number: which, how often, for how long, and at what cost.").
		BoolVar(&c.request.History)
	cmd.Flag("price", "The price of a GPU-hour, in any currency, for the time account and --history.").PlaceHolder("AMOUNT").SetValue(&c.price)
	cmd.Flag("json", "Write JSON in place of a table.").BoolVar(&c.json)
	cmd.Flag("csv", "Write CSV in place of a table.").BoolVar(&c.csv)

	cmd.Flag("pick", "Advise which N GPUs of one model to give a job. They are idle now, and had no problem in the range.").
		PlaceHolder("N").SetValue(intIn(&c.pick, 1, 1_000_000))
	cmd.Flag("locality-penalty", "For --pick: how many times slower the job runs if it spans nodes.").
		Default("1.5").IsSetByUser(&c.penaltySet).SetValue(floatIn(&c.localityPenalty, 1, 1000))

	defaults := fleet.DefaultOptions()
	cmd.Flag("peer.min-busy-share", "Share of its observed time for which a GPU must be busy to be judged.").
		Default(fmt.Sprint(defaults.MinBusyShare)).SetValue(floatIn(&c.options.MinBusyShare, 0, 1))
	cmd.Flag("peer.capped-share", "A GPU that is power-capped for this share of its busy time is compared only with other capped GPUs.").
		Default(fmt.Sprint(defaults.CappedShare)).SetValue(floatIn(&c.options.CappedShare, 0, 1))
	cmd.Flag("peer.min-score", "Lowest score of an outlier.").
		Default(fmt.Sprint(defaults.MinScore)).SetValue(floatIn(&c.options.MinScore, 1, 1000))
	cmd.Flag("peer.min-count", "Smallest group of GPUs in which one can be an outlier.").
		Default(fmt.Sprint(defaults.MinPeers)).SetValue(intIn(&c.options.MinPeers, 1, 1_000_000))
	return cmd, c.run
}

func parseRange(text string) (time.Duration, error) {
	span, err := model.ParseDuration(text)
	if err != nil || time.Duration(span) < time.Second {
		return 0, fmt.Errorf("%q is not a duration of a second or more, such as 90s, 1h30m or 7d", text)
	}
	return time.Duration(span), nil
}

func (c *fleetCommand) setClusterLabel(text string) error {
	if !model.LegacyValidation.IsValidLabelName(text) {
		return fmt.Errorf("%q is not a label name of letters, digits and underscores", text)
	}
	c.request.ClusterLabel = text
	return nil
}

func (c *fleetCommand) addSelector(text string) error {
	// An unset shell variable must not widen the query to the whole fleet.
	if text == "" {
		return errors.New("the value is empty")
	}
	selector, err := fleet.ParseSelector(text)
	c.request.Selector = append(c.request.Selector, selector...)
	return err
}

func (c *fleetCommand) run(*invocation) (int, error) {
	if err := c.checkFlags(); err != nil {
		return exitError, err
	}
	survey, err := c.survey()
	if err != nil {
		return exitError, err
	}
	c.options.Price = float64(c.price)
	if err := c.answer(fleet.Rank(survey, c.options)); err != nil {
		return exitError, err
	}
	return exitOK, nil
}

// checkFlags refuses flags that ask different questions.
func (c *fleetCommand) checkFlags() error {
	picks := c.pick > 0
	groups := c.request.By != ""
	switch {
	case c.json && c.csv:
		return errors.New("--json and --csv cannot be used together")
	case picks && groups:
		return errors.New("--pick and --by cannot be used together")
	case c.problems && (picks || groups):
		return errors.New("--problems cannot be used together with --pick or --by")
	case c.request.History && (c.problems || picks || groups):
		return errors.New("--history cannot be used together with --problems, --pick or --by")
	case c.price > 0 && (c.problems || picks):
		return errors.New("--price cannot be used together with --problems or --pick")
	case c.penaltySet && !picks:
		return errors.New("--locality-penalty needs --pick")
	default:
		return nil
	}
}

// answer writes what the flags ask for.
func (c *fleetCommand) answer(report *fleet.Report) error {
	switch {
	case c.request.History:
		history := report.History()
		return c.write(history, history.Warnings())
	case c.pick > 0:
		return c.advise(report)
	case c.problems:
		list := report.DrainList()
		return errors.Join(c.write(list, list.Warnings()), list.Err())
	case c.request.By != "":
		if err := report.GroupBy(c.request.By); err != nil {
			return fmt.Errorf("--by: %w", err)
		}
	}
	if err := c.write(report, report.Warnings()); err != nil {
		return err
	}
	return report.Err()
}

func (c *fleetCommand) survey() (fleet.Survey, error) {
	httpClient, err := c.http.client()
	if err != nil {
		return fleet.Survey{}, err
	}
	client, err := fleet.NewClient(c.url, httpClient)
	if err != nil {
		return fleet.Survey{}, fmt.Errorf("--prometheus.url: %w", err)
	}
	ctx, stop := untilSignal()
	defer stop()
	ctx, cancel := context.WithTimeout(ctx, c.timeout)
	defer cancel()
	c.request.Free = c.pick > 0
	c.request.Since = c.problems
	c.request.Account = c.request.History || c.request.By != "" || c.price > 0
	return client.Survey(ctx, c.request)
}

func (c *fleetCommand) advise(report *fleet.Report) error {
	if err := report.Err(); err != nil {
		return err
	}
	advice, err := report.Pick(c.pick, c.localityPenalty)
	if err != nil {
		return err
	}
	return c.write(advice, slices.Concat(report.Warnings(), advice.Warnings()))
}

// write puts the warnings last, where a long table does not scroll them away.
func (c *fleetCommand) write(result fleetResult, warnings []string) error {
	write := result.WriteTable
	if c.json {
		write = result.WriteJSON
	} else if c.csv {
		write = result.WriteCSV
	}
	err := write(os.Stdout)
	for _, warning := range warnings {
		fmt.Fprintf(os.Stderr, "%s: warning: %s\n", program, warning)
	}
	return err
}
