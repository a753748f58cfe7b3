package fleet

import (
	"cmp"
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"net/http"
	"net/url"
	"strings"

	"github.com/prometheus/client_golang/api"

	"github.com/gpupulse/gpupulse_exporter/internal/gpu"
)

// maxAnswerBytes bounds the memory that one answer can take. The widest
// query has nine series for each GPU, of about 200 bytes each.
const maxAnswerBytes = 64 << 20

// limitedAnswers stops reading an answer at maxAnswerBytes, counted after decompression.
type limitedAnswers struct{ http.RoundTripper }

func (l limitedAnswers) RoundTrip(request *http.Request) (*http.Response, error) {
	response, err := l.RoundTripper.RoundTrip(request)
	if err == nil {
		response.Body = http.MaxBytesReader(nil, response.Body, maxAnswerBytes)
	}
	return response, err
}

// checkedClient looks at each answer before package v1 decodes it. That package reports
// "client error: 401" with no remedy, and takes VictoriaMetrics' partial answers for whole ones.
// The text of each error is meant to follow the server's name.
type checkedClient struct{ api.Client }

// Do returns the response with an error too. Package v1 needs its status, to ask again by GET where a gateway refuses POST.
func (c checkedClient) Do(ctx context.Context, request *http.Request) (*http.Response, []byte, error) {
	response, body, err := c.Client.Do(ctx, request)
	if err != nil {
		return response, nil, explain(err)
	}
	return response, body, checkAnswer(request, response, body)
}

// explain describes a failed exchange.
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

// checkAnswer returns an error for an answer that is a refusal, is partial, or is not from a query API.
func checkAnswer(request *http.Request, response *http.Response, body []byte) error {
	var answer struct {
		Error string
		// IsPartial is how a VictoriaMetrics cluster reports a missing store.
		IsPartial bool
	}
	malformed := json.Unmarshal(body, &answer)
	beginning := string(body[:min(len(body), 4096)])
	said := excerpt(cmp.Or(answer.Error, beginning, "no reason given"))

	switch status := response.StatusCode; {
	case response.Request.Method != request.Method:
		// This redirect turned the POST into a GET, which lost the query.
		return fmt.Errorf("redirects to %s: check --prometheus.url, or if that is a login page, give credentials in --http.config.file",
			withoutSecrets(response.Request.URL))
	case status == http.StatusUnauthorized || status == http.StatusForbidden:
		return fmt.Errorf("refused access (%s: %s): check the credentials in --http.config.file", response.Status, said)
	case status == http.StatusNotFound:
		return fmt.Errorf("has no query API (%s): the URL is what comes before /api/v1/query", response.Status)
	case status/100 != 2:
		return fmt.Errorf("refused the query (%s): %s", response.Status, said)
	case malformed != nil:
		return fmt.Errorf("did not answer as Prometheus does: %s", said)
	case answer.IsPartial:
		return errors.New("gave a partial answer (isPartial: a storage node is missing), so nothing is ranked")
	}
	return nil
}

// excerpt makes one short, printable line of what a server said.
func excerpt(text string) string {
	return gpu.Printable(fmt.Sprintf("%.300s", strings.Join(strings.Fields(text), " ")))
}
