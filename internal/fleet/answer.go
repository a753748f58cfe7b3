package fleet

import (
	"bytes"
	"cmp"
	"encoding/json"
	"errors"
	"fmt"
	"math"
	"net/http"
	"slices"
	"strconv"
	"strings"

	"github.com/prometheus/common/model"

	"github.com/gpupulse/gpupulse_exporter/internal/gpu"
)

// queryAnswer is the body of an answer of the query API.
type queryAnswer struct {
	Status, ErrorType, Error string
	// Thanos, and Prometheus with remote read, report a missing store as a warning.
	Warnings []string
	// IsPartial is how a VictoriaMetrics cluster reports a missing store.
	IsPartial bool
	Data      struct {
		ResultType string
		Result     []*resultSeries
	}
}

// resultSeries is an element of a vector, which has Value, or of a matrix, which has Values.
type resultSeries struct {
	Metric model.Metric
	Value  *resultPoint
	Values []resultPoint
}

type matrix = []*resultSeries

// resultPoint is a time in seconds and a value. It is used in place of
// model.SamplePair, which starts a new JSON decoder for each of a million points.
type resultPoint [2]resultNumber

func (p resultPoint) time() model.Time { return model.Time(math.Round(float64(p[0]) * 1000)) }
func (p resultPoint) value() float64   { return float64(p[1]) }

// resultNumber is a number that may be in quotes, where it may also be NaN or +Inf.
type resultNumber float64

func (n *resultNumber) UnmarshalJSON(text []byte) error {
	value, err := strconv.ParseFloat(string(bytes.Trim(text, `"`)), 64)
	*n = resultNumber(value)
	return err
}

// readAnswer returns the result of a complete and successful answer. The text
// of an error is meant to follow the server's name.
func readAnswer(request *http.Request, response *http.Response, body []byte, resultType string) ([]*resultSeries, error) {
	var answer queryAnswer
	malformed := json.Unmarshal(body, &answer)
	said := excerpt(cmp.Or(answer.Error, string(body[:min(len(body), 4096)]), "no reason given"))
	switch status := response.StatusCode; {
	case response.Request.Method != request.Method:
		// This redirect turned the POST into a GET, which lost the query.
		return nil, fmt.Errorf("redirects to %s: check --prometheus.url, or if that is a login page, give credentials in --http.config.file",
			withoutSecrets(response.Request.URL))
	case status == http.StatusUnauthorized || status == http.StatusForbidden:
		return nil, fmt.Errorf("refused access (%s: %s): check the credentials in --http.config.file", response.Status, said)
	case status == http.StatusNotFound:
		return nil, fmt.Errorf("has no query API (%s): the URL is what comes before /api/v1/query", response.Status)
	case status/100 != 2:
		return nil, fmt.Errorf("refused the query (%s): %s", response.Status, said)
	case malformed != nil:
		return nil, fmt.Errorf("did not answer as Prometheus does: %s", said)
	case answer.Status == "error":
		return nil, fmt.Errorf("gave an answer that cannot be read: %s: %s", excerpt(answer.ErrorType), said)
	case answer.IsPartial:
		return nil, errors.New("gave a partial answer (isPartial: a storage node is missing), so nothing is ranked")
	case len(answer.Warnings) > 0:
		return nil, fmt.Errorf("gave an answer that may be partial, so nothing is ranked. It warns: %s", excerpt(strings.Join(answer.Warnings, "; ")))
	case answer.Data.ResultType != resultType || slices.ContainsFunc(answer.Data.Result, func(s *resultSeries) bool {
		return s == nil || resultType == "vector" && s.Value == nil || resultType == "matrix" && s.Values == nil
	}):
		return nil, fmt.Errorf("gave no %s of samples: %s", resultType, said)
	}
	return answer.Data.Result, nil
}

// excerpt makes one short, printable line of what a server said.
func excerpt(text string) string {
	return gpu.Printable(fmt.Sprintf("%.300s", strings.Join(strings.Fields(text), " ")))
}
