package fleet

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"net/http"
	"net/url"
	"slices"
	"strings"
	"time"

	"github.com/prometheus/client_golang/api"
	v1 "github.com/prometheus/client_golang/api/prometheus/v1"
	"github.com/prometheus/common/model"
	"golang.org/x/sync/errgroup"
)

// parallelQueries leaves most of Prometheus' twenty query slots to others.
const parallelQueries = 4

// For the account of a range longer than longRange, the GPUs are looked up in the server's index. That reads
// no samples, but can add a GPU that left some hours before the range. Such a GPU has no time in the account.
const longRange = 3 * 24 * time.Hour

// Client asks a server that has Prometheus' query API.
type Client struct {
	api v1.API
	// name is the address without its secrets.
	name string
}

// NewClient returns a Client of the server at address.
func NewClient(address string, httpClient *http.Client) (*Client, error) {
	parsed, err := url.Parse(address)
	if err != nil || !isHTTP(parsed) {
		// The address is not repeated, because it may hold a password.
		return nil, errors.New("want a URL such as http://prometheus:9090")
	}
	// Without nocache, VictoriaMetrics answers a query about the last 30 seconds
	// for an earlier time. Other servers ignore the parameter.
	parameters := parsed.Query()
	parameters.Set("nocache", "1")
	parsed.RawQuery = parameters.Encode()

	limited := *httpClient
	limited.Transport = limitedAnswers{cmp.Or(httpClient.Transport, http.DefaultTransport)}
	client, err := api.NewClient(api.Config{Address: parsed.String(), Client: &limited})
	if err != nil {
		return nil, err
	}
	return &Client{api: v1.NewAPI(checkedClient{client}), name: withoutSecrets(parsed)}, nil
}

func isHTTP(u *url.URL) bool { return u.Host != "" && (u.Scheme == "http" || u.Scheme == "https") }

func withoutSecrets(u *url.URL) string {
	return (&url.URL{Scheme: u.Scheme, Host: u.Host, Path: u.Path}).String()
}

// vector evaluates a query at one time. The zero time means now, by the server's clock.
func (c *Client) vector(ctx context.Context, query string, at time.Time) (model.Vector, error) {
	result, warnings, _, err := c.api.Query(ctx, query, at)
	if err := c.failure(warnings, err); err != nil {
		return nil, err
	}
	vector, isVector := result.(model.Vector)
	if !isVector || slices.ContainsFunc(vector, isEmptySample) {
		return nil, fmt.Errorf("%s gave no vector of samples", c.name)
	}
	return vector, nil
}

// vectors evaluates several queries at one time.
func (c *Client) vectors(ctx context.Context, queries []string, at time.Time) ([]model.Vector, error) {
	return inParallel(ctx, len(queries), func(ctx context.Context, i int) (model.Vector, error) {
		return c.vector(ctx, queries[i], at)
	})
}

// matrix evaluates a query at each point of a range.
func (c *Client) matrix(ctx context.Context, query string, over v1.Range) (model.Matrix, error) {
	result, warnings, _, err := c.api.QueryRange(ctx, query, over)
	if err := c.failure(warnings, err); err != nil {
		return nil, err
	}
	matrix, isMatrix := result.(model.Matrix)
	if !isMatrix || slices.ContainsFunc(matrix, isEmptySeries) {
		return nil, fmt.Errorf("%s gave no matrix of samples", c.name)
	}
	return matrix, nil
}

// matrices evaluates several queries over one range.
func (c *Client) matrices(ctx context.Context, queries []string, over v1.Range) ([]model.Matrix, error) {
	return inParallel(ctx, len(queries), func(ctx context.Context, i int) (model.Matrix, error) {
		return c.matrix(ctx, queries[i], over)
	})
}

// seriesIn returns the labels of the series that a selector has in the range of a request.
func (c *Client) seriesIn(ctx context.Context, request Request, selector string) ([]model.Metric, error) {
	var found []model.Metric
	if request.Account && request.Range > longRange {
		sets, warnings, _, err := c.api.Series(ctx, []string{selector}, request.start(), request.End)
		for _, labels := range sets {
			found = append(found, model.Metric(labels))
		}
		return found, c.failure(warnings, err)
	}
	answer, err := c.vector(ctx, request.lastInRange(selector), request.End)
	for _, sample := range answer {
		found = append(found, sample.Metric)
	}
	return found, err
}

// isEmptySample finds what package v1 makes of a null, and of an element without a value.
func isEmptySample(sample *model.Sample) bool { return sample == nil || sample.Timestamp == 0 }

func isEmptySeries(series *model.SampleStream) bool { return series == nil || series.Values == nil }

// failure says why the answer to a query cannot be used. It is nil if the answer can be used.
func (c *Client) failure(warnings v1.Warnings, err error) error {
	if unreadable, ok := errors.AsType[*v1.Error](err); ok {
		return fmt.Errorf("%s gave an answer that cannot be read: %s", c.name, excerpt(unreadable.Error()))
	}
	if err != nil {
		return fmt.Errorf("%s %w", c.name, err)
	}
	// Thanos, and Prometheus with remote read, report a missing store as a warning.
	if len(warnings) > 0 {
		said := excerpt(strings.Join(warnings, "; "))
		return fmt.Errorf("%s gave an answer that may be partial, so nothing is ranked. It warns: %s", c.name, said)
	}
	return nil
}

// inParallel returns the answers to n questions, in order, or the first error.
func inParallel[T model.Vector | model.Matrix](ctx context.Context, n int, ask func(ctx context.Context, i int) (T, error)) ([]T, error) {
	answers := make([]T, n)
	group, ctx := errgroup.WithContext(ctx)
	group.SetLimit(parallelQueries)
	for i := range n {
		group.Go(func() (err error) {
			answers[i], err = ask(ctx, i)
			return err
		})
	}
	return answers, group.Wait()
}
