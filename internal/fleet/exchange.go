package fleet

import (
	"cmp"
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"net/http"
	"net/url"
	"regexp"
	"strings"

	v1 "github.com/prometheus/client_golang/api/prometheus/v1"

	"github.com/gpupulse/gpupulse_exporter/internal/gpu"
)

// exchange is the api.Client of one query. It words each failure as its cause
// and remedy, and keeps the answer, because the v1 client's errors do not quote it.
type exchange struct {
	client *Client
	body   []byte
}

func (e *exchange) URL(path string, args map[string]string) *url.URL {
	return e.client.api.URL(path, args)
}

// Do returns the response with an error too, since the v1 client retries some statuses with GET.
func (e *exchange) Do(ctx context.Context, request *http.Request) (*http.Response, []byte, error) {
	request.URL.RawQuery = strings.TrimSuffix(e.client.parameters.Encode()+"&"+request.URL.RawQuery, "&")
	response, body, err := e.client.api.Do(ctx, request)
	if err != nil {
		return nil, nil, explain(err)
	}
	e.body = body
	switch status := response.StatusCode; {
	case response.Request.Method != request.Method:
		// This redirect turned the POST into a GET, which lost the query.
		err = fmt.Errorf("redirects to %s: check --prometheus.url, or if that is a login page, give credentials in --http.config.file",
			withoutSecrets(response.Request.URL))
	case status == http.StatusUnauthorized || status == http.StatusForbidden:
		err = fmt.Errorf("refused access (%s: %s): check the credentials in --http.config.file", response.Status, e.said())
	case status == http.StatusNotFound:
		err = fmt.Errorf("has no query API (%s): the URL is what comes before /api/v1/query", response.Status)
	case status/100 != 2:
		err = fmt.Errorf("refused the query (%s): %s", response.Status, e.said())
	case regexp.MustCompile(`"isPartial"\s*:\s*true`).Match(body):
		// The v1 client does not know this key of a VictoriaMetrics cluster. A search saves parsing every answer twice.
		err = errors.New("gave a partial answer (isPartial: a storage node is missing), so nothing is ranked")
	}
	return response, body, err
}

// explain says why no whole answer arrived.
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

// failure words the error or the warnings that the v1 client returned.
func (e *exchange) failure(err error, warnings v1.Warnings) error {
	reported, isAPIError := errors.AsType[*v1.Error](err)
	switch {
	case err == nil:
		// Thanos, and Prometheus with remote read, report a missing store as a warning.
		return fmt.Errorf("%s gave an answer that may be partial, so nothing is ranked. It warns: %s", e.client.name, excerpt(strings.Join(warnings, "; ")))
	case !isAPIError:
		return fmt.Errorf("%s %w", e.client.name, err)
	case reported.Type == v1.ErrBadResponse:
		return fmt.Errorf("%s did not answer as Prometheus does: %s", e.client.name, e.said())
	}
	return fmt.Errorf("%s gave an answer that cannot be read: %s", e.client.name, excerpt(reported.Error()))
}

// said is the error message in the answer, or else the answer's beginning.
func (e *exchange) said() string {
	var answer struct{ Error string }
	_ = json.Unmarshal(e.body, &answer) // a gateway may answer in plain text
	return excerpt(cmp.Or(answer.Error, string(e.body[:min(len(e.body), 4096)]), "no reason given"))
}

// excerpt makes one short, printable line of what a server said.
func excerpt(text string) string {
	return gpu.Printable(fmt.Sprintf("%.300s", strings.Join(strings.Fields(text), " ")))
}
