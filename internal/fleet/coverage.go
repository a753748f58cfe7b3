package fleet

import (
	"context"
	"fmt"
	"time"

	v1 "github.com/prometheus/client_golang/api/prometheus/v1"
	"github.com/prometheus/common/model"
)

// coverageTolerance is the time that may be missing without a word. The account is booked by the minute.
const coverageTolerance = 3 * time.Minute

// Coverage is the part of the range for which the server has data.
type Coverage struct {
	Start time.Time `json:"start"`
	// Seconds is the time from Start to the end of the range, less the gaps that are known.
	Seconds float64 `json:"seconds"`
}

// scrapedCoverage finds the first scrape in the range. Reading every sample of a month would be
// slow, so it looks at a few times, and then more closely before the first of them that has data.
func (c *Client) scrapedCoverage(ctx context.Context, request Request) (Coverage, error) {
	query := fmt.Sprintf("count(%s) or count(%s%s)", request.series("gpu_up"), absentSeries, request.recordedSelector(nil))
	start := request.start()
	first := request.End
	for span := request.Range; first.After(start) && span > time.Second; span /= stepsPerRange {
		answer, err := c.matrix(ctx, query, v1.Range{Start: first.Add(-span), End: first, Step: stepOf(span)})
		if err != nil {
			return Coverage{}, err
		}
		if len(answer) > 0 && len(answer[0].Values) > 0 {
			first = answer[0].Values[0].Timestamp.Time().UTC()
		}
	}
	if first.Before(start) {
		first = start
	}
	return Coverage{Start: first, Seconds: request.End.Sub(first).Round(time.Second).Seconds()}, nil
}

// accountedCoverage finds the time in which the mixin's rules booked the account. It is zero if they never did.
func (c *Client) accountedCoverage(ctx context.Context, request Request) (Coverage, error) {
	ofCluster, _ := request.Selector.split(string(request.clusterLabel()))
	series := accountedSeries + ofCluster.String()
	// Each sample's value is the number of seconds that it has booked, up to its own time.
	answers, err := c.vectors(ctx, []string{
		fmt.Sprintf("max(sum_over_time(%s[%s]))", series, model.Duration(request.Range)),
		fmt.Sprintf("min(min_over_time((timestamp(%[1]s) - %[1]s)[%[2]s:1m]))", series, model.Duration(request.Range)),
	}, request.End)
	if err != nil {
		return Coverage{}, err
	}
	booked, firstBooked := answers[0], answers[1]
	if len(booked) == 0 {
		return Coverage{}, nil
	}
	seconds := min(float64(booked[0].Value), request.Range.Seconds())
	// If the rules have only just begun, the query of the first time has no step with data.
	first := request.End.Add(-durationOf(seconds))
	if len(firstBooked) > 0 {
		first = wholeSecond(firstBooked[0].Value)
	}
	if first.Before(request.start()) {
		first = request.start()
	}
	return Coverage{Start: first, Seconds: seconds}, nil
}

func durationOf(seconds float64) time.Duration { return time.Duration(seconds * float64(time.Second)) }

// missingRules is the error for a question that needs the time account, if none was booked.
func (c *Client) missingRules(request Request) error {
	return &noJobsError{fmt.Sprintf("%s has no %s %s: time, cost, history and jobs need the mixin's rules.yaml, and cover the time since it was loaded",
		c.name, accountedSeries, request.describe())}
}

func (h Header) span() time.Duration { return durationOf(h.Seconds) }

func (h Header) end() time.Time { return h.Start.Add(h.span()) }

// period names the time that an answer covers.
func (h Header) period(coverage Coverage) string {
	if !h.beginsLate(coverage) {
		return fmt.Sprintf("the %s up to %s", model.Duration(h.span()), timeOrEmpty(h.end()))
	}
	return fmt.Sprintf("the %s from %s to %s", inMinutes(h.end().Sub(coverage.Start)), timeOrEmpty(coverage.Start), timeOrEmpty(h.end()))
}

func (h Header) beginsLate(coverage Coverage) bool {
	return coverage.Start.Sub(h.Start) > min(coverageTolerance, h.span()/4)
}

// coverageWarnings say which part of the range has no data.
func (h Header) coverageWarnings() []string {
	var warnings []string
	if h.beginsLate(h.Scraped) {
		warnings = append(warnings, fmt.Sprintf("--range is %s, but the server has scrapes only for %s",
			model.Duration(h.span()), h.period(h.Scraped)))
	}
	if h.Accounted.Start.Sub(h.Scraped.Start) > coverageTolerance {
		warnings = append(warnings, "the rules have booked time and cost only for "+h.period(h.Accounted))
	}
	gaps := h.end().Sub(h.Accounted.Start) - durationOf(h.Accounted.Seconds)
	if h.Accounted.Seconds > 0 && gaps > coverageTolerance {
		warnings = append(warnings, fmt.Sprintf("time and cost leave out %s in which the rules did not run", inMinutes(gaps)))
	}
	return warnings
}

// inMinutes leaves out the seconds of a long time.
func inMinutes(length time.Duration) model.Duration {
	if length < time.Hour {
		return model.Duration(length.Round(time.Second))
	}
	return model.Duration(length.Round(time.Minute))
}
