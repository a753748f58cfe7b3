package fleet

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"net/http"
	"net/url"
	"slices"
	"time"

	"github.com/prometheus/client_golang/api"
	v1 "github.com/prometheus/client_golang/api/prometheus/v1"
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
	// parameters go into the URL of every request.
	parameters url.Values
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
	// The v1 client would lose the address's own parameters when it falls back to GET.
	parameters := parsed.Query()
	parsed.RawQuery = ""
	// Without nocache, VictoriaMetrics answers a query about the last 30 seconds
	// for an earlier time. Other servers ignore the parameter.
	parameters.Set("nocache", "1")

	limited := *httpClient
	limited.Transport = limitedAnswers{cmp.Or(httpClient.Transport, http.DefaultTransport)}
	client, err := api.NewClient(api.Config{Address: parsed.String(), Client: &limited})
	if err != nil {
		return nil, err
	}
	return &Client{api: client, parameters: parameters, name: withoutSecrets(parsed)}, nil
}

func withoutSecrets(u *url.URL) string {
	return (&url.URL{Scheme: u.Scheme, Host: u.Host, Path: u.Path}).String()
}

// vector evaluates a query at one time. The zero time means now, by the server's clock.
func (c *Client) vector(ctx context.Context, query string, at time.Time) (model.Vector, error) {
	e := &exchange{client: c}
	value, warnings, _, err := v1.NewAPI(e).Query(ctx, query, at)
	if err != nil || len(warnings) > 0 {
		return nil, e.failure(err, warnings)
	}
	vector, ok := value.(model.Vector)
	if !ok || slices.ContainsFunc(vector, func(s *model.Sample) bool { return s == nil || s.Timestamp == 0 || s.Histogram != nil }) {
		return nil, fmt.Errorf("%s gave no vector of samples: %s", c.name, e.said())
	}
	return vector, nil
}

// matrix evaluates a query at each point of a range.
func (c *Client) matrix(ctx context.Context, query string, over v1.Range) (model.Matrix, error) {
	e := &exchange{client: c}
	value, warnings, _, err := v1.NewAPI(e).QueryRange(ctx, query, over)
	if err != nil || len(warnings) > 0 {
		return nil, e.failure(err, warnings)
	}
	matrix, ok := value.(model.Matrix)
	if !ok || slices.ContainsFunc(matrix, func(s *model.SampleStream) bool { return s == nil || s.Values == nil }) {
		return nil, fmt.Errorf("%s gave no matrix of samples: %s", c.name, e.said())
	}
	return matrix, nil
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

// limitedAnswers stops reading an answer at maxAnswerBytes, counted after decompression.
type limitedAnswers struct{ http.RoundTripper }

func (l limitedAnswers) RoundTrip(request *http.Request) (*http.Response, error) {
	response, err := l.RoundTripper.RoundTrip(request)
	if err == nil {
		response.Body = http.MaxBytesReader(nil, response.Body, maxAnswerBytes)
	}
	return response, err
}
