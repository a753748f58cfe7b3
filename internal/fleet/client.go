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
	"github.com/prometheus/common/model"
	"golang.org/x/sync/errgroup"
)

const (
	// parallelQueries leaves most of Prometheus' twenty query slots to others.
	parallelQueries = 4
	// maxAnswerBytes bounds the memory that one answer can take. The widest
	// query has nine series for each GPU, of about 200 bytes each.
	maxAnswerBytes = 64 << 20
)

// Client asks a server that has Prometheus' query API.
type Client struct {
	api api.Client
	// name is the address without its secrets.
	name string
}

// NewClient returns a Client of the server at address.
func NewClient(address string, httpClient *http.Client) (*Client, error) {
	parsed, err := url.Parse(address)
	if err != nil || parsed.Host == "" || parsed.Scheme != "http" && parsed.Scheme != "https" {
		// The address is not repeated, because it may hold a password.
		return nil, errors.New("want a URL such as http://prometheus:9090")
	}
	limited := *httpClient
	limited.Transport = limitedAnswers{cmp.Or(httpClient.Transport, http.DefaultTransport)}
	client, err := api.NewClient(api.Config{Address: address, Client: &limited})
	if err != nil {
		return nil, err
	}
	return &Client{api: client, name: withoutSecrets(parsed)}, nil
}

func withoutSecrets(u *url.URL) string {
	return (&url.URL{Scheme: u.Scheme, Host: u.Host, Path: u.Path}).String()
}

// instant evaluates a query at one time. The zero time means now, by the server's clock.
func (c *Client) instant(ctx context.Context, query string, at time.Time) ([]*resultSeries, error) {
	form := url.Values{"query": {query}}
	if !at.IsZero() {
		form.Set("time", unixSeconds(at))
	}
	return c.ask(ctx, "/api/v1/query", form, "vector")
}

func (c *Client) vector(ctx context.Context, query string, at time.Time) (model.Vector, error) {
	result, err := c.instant(ctx, query, at)
	vector := make(model.Vector, len(result))
	for i, s := range result {
		vector[i] = &model.Sample{Metric: s.Metric, Timestamp: s.Value.time(), Value: model.SampleValue(s.Value.value())}
	}
	return vector, err
}

// steps is a range of time, from its first point to its last.
type steps struct {
	Start, End time.Time
	Step       time.Duration
}

// matrix evaluates a query at each point of a range.
func (c *Client) matrix(ctx context.Context, query string, over steps) (matrix, error) {
	return c.ask(ctx, "/api/v1/query_range", url.Values{
		"query": {query}, "start": {unixSeconds(over.Start)}, "end": {unixSeconds(over.End)}, "step": {model.Duration(over.Step).String()},
	}, "matrix")
}

func unixSeconds(at time.Time) string { return model.Time(at.UnixMilli()).String() }

// ask uses client_golang's client, but not its package v1. That links a JSON library,
// which adds 1 MB to the binary, and takes memory on every node that only runs the exporter.
func (c *Client) ask(ctx context.Context, path string, form url.Values, resultType string) ([]*resultSeries, error) {
	// Without nocache, VictoriaMetrics answers a query about the last 30 seconds
	// for an earlier time. Other servers ignore the parameter.
	form.Set("nocache", "1")
	address := c.api.URL(path, nil)
	request, err := http.NewRequest(http.MethodPost, address.String(), strings.NewReader(form.Encode()))
	if err != nil {
		return nil, err
	}
	request.Header.Set("Content-Type", "application/x-www-form-urlencoded")
	request.Header["Idempotency-Key"] = nil       // lets net/http retry on a connection that the server has just closed
	response, body, err := c.api.Do(ctx, request) //nolint:bodyclose // Do has read and closed it

	// Some gateways allow only GET.
	if err == nil && slices.Contains([]int{http.StatusForbidden, http.StatusMethodNotAllowed, http.StatusNotImplemented}, response.StatusCode) {
		address.RawQuery = strings.TrimPrefix(address.RawQuery+"&"+form.Encode(), "&")
		if request, err = http.NewRequest(http.MethodGet, address.String(), nil); err == nil {
			response, body, err = c.api.Do(ctx, request) //nolint:bodyclose // as above
		}
	}
	if err != nil {
		return nil, fmt.Errorf("%s %w", c.name, explain(err))
	}
	result, err := readAnswer(request, response, body, resultType)
	if err != nil {
		return nil, fmt.Errorf("%s %w", c.name, err)
	}
	return result, nil
}

// inParallel returns the answers to n questions, in order, or the first error.
func inParallel[T model.Vector | matrix](ctx context.Context, n int, ask func(ctx context.Context, i int) (T, error)) ([]T, error) {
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

// limitedAnswers stops reading an answer at maxAnswerBytes, counted after decompression.
type limitedAnswers struct{ http.RoundTripper }

func (l limitedAnswers) RoundTrip(request *http.Request) (*http.Response, error) {
	response, err := l.RoundTripper.RoundTrip(request)
	if err == nil {
		response.Body = http.MaxBytesReader(nil, response.Body, maxAnswerBytes)
	}
	return response, err
}

// explain describes a failed exchange. The text is meant to follow the server's name.
func explain(err error) error {
	if _, ok := errors.AsType[*http.MaxBytesError](err); ok {
		return fmt.Errorf("gave an answer larger than the limit of %d MiB: narrow --selector or shorten --range", maxAnswerBytes>>20)
	}
	if errors.Is(err, context.DeadlineExceeded) {
		return errors.New("did not answer in time: raise --prometheus.timeout, shorten --range or narrow --selector")
	}
	if errors.Is(err, context.Canceled) {
		return errors.New("had not answered when the command was interrupted")
	}
	if failed, ok := errors.AsType[*url.Error](err); ok {
		return fmt.Errorf("cannot be reached: %w", failed.Err)
	}
	return fmt.Errorf("gave an answer that cannot be read: %w", err)
}
