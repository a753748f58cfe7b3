package check

import (
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"net/http"
	"net/url"
	"slices"
	"strings"

	"github.com/gpupulse/gpupulse_exporter/internal/gpu"
)

// maxAnswerBytes is far more than the report on any node needs.
const maxAnswerBytes = 4 << 20

// ParseURL reads the address of an exporter.
func ParseURL(address string) (*url.URL, error) {
	parsed, err := url.Parse(address)
	if err != nil || !isBaseURL(parsed) {
		// The address is not repeated, because it may hold a password.
		return nil, errors.New("want the exporter's address, such as http://127.0.0.1:10101")
	}
	return parsed, nil
}

func isBaseURL(address *url.URL) bool {
	isHTTP := address.Scheme == "http" || address.Scheme == "https"
	return isHTTP && address.Host != "" && address.RawQuery == ""
}

// Ask has a running exporter do the check, and returns its outcome and its report.
// An error begins with its cause, so that a scheduler that shortens it keeps the cause.
func Ask(ctx context.Context, client *http.Client, exporter *url.URL, request *Request) (Outcome, string, error) {
	target := exporter.JoinPath(Path)
	target.RawQuery = request.query().Encode()
	body, err := fetch(ctx, client, target)
	var got answer
	if err == nil {
		got, err = decode(body, request.Format)
	}
	if err != nil {
		return Unchecked, "", fmt.Errorf("%w (asked %s://%s%s)", err, exporter.Scheme, exporter.Host, exporter.Path)
	}
	if got.Error != "" {
		return Unchecked, "", &gpu.Fault{What: gpu.Printable(got.Error), Remedy: gpu.Printable(got.Remedy)}
	}
	return got.Outcome, printable(got.Report, request.Format), nil
}

func fetch(ctx context.Context, client *http.Client, target *url.URL) ([]byte, error) {
	request, err := http.NewRequestWithContext(ctx, http.MethodGet, target.String(), nil)
	if err != nil {
		return nil, explain(ctx, err)
	}
	response, err := client.Do(request)
	if err != nil {
		return nil, explain(ctx, err)
	}
	defer response.Body.Close()
	body, err := io.ReadAll(io.LimitReader(response.Body, maxAnswerBytes+1))
	switch status := response.StatusCode; {
	case status == http.StatusNotFound:
		return nil, &gpu.Fault{What: "no exporter answers checks at this address", Remedy: "The address must not end in /metrics or /status."}
	case status == http.StatusUnauthorized || status == http.StatusForbidden:
		return nil, fmt.Errorf("the exporter refused access (%s); give credentials in --http.config.file", response.Status)
	case status != http.StatusOK:
		return nil, fmt.Errorf("the exporter answered %s: %.200s", response.Status, strings.Join(strings.Fields(string(body)), " "))
	case err != nil:
		return nil, explain(ctx, err)
	case len(body) > maxAnswerBytes:
		return nil, fmt.Errorf("the answer is larger than the limit of %d MiB", maxAnswerBytes>>20)
	default:
		return body, nil
	}
}

// explain says in the user's terms why a request got no answer.
func explain(ctx context.Context, err error) error {
	// The text of a url.Error would repeat the address.
	if failed, ok := errors.AsType[*url.Error](err); ok {
		err = failed.Err
	}
	switch {
	case errors.Is(ctx.Err(), context.DeadlineExceeded):
		return errors.New("the exporter did not answer within --timeout")
	case ctx.Err() != nil:
		return errors.New("interrupted before the exporter answered")
	default:
		return fmt.Errorf("no answer from the exporter: %w", err)
	}
}

func decode(body []byte, format Format) (answer, error) {
	errForeign := errors.New("the answer is not from gpupulse_exporter")
	var got answer
	switch err := json.Unmarshal(body, &got); {
	case err != nil || got.Format == 0:
		return got, errForeign
	case got.Format != answerFormat:
		return got, fmt.Errorf("the exporter answers in format %d, and this version reads only format %d", got.Format, answerFormat)
	case got.Error == "" && !got.hasReport(format):
		return got, errForeign
	default:
		return got, nil
	}
}

// hasReport reports whether the answer has a known outcome, and a report that can be of that format.
func (a *answer) hasReport(format Format) bool {
	if !slices.Contains([]Outcome{OK, Problem, Unchecked}, a.Outcome) {
		return false
	}
	if format == JSON {
		return json.Valid([]byte(a.Report))
	}
	return a.Report != ""
}

// printable keeps a server from sending control sequences to the terminal, or
// from adding lines to a brief report.
func printable(report string, format Format) string {
	lines := strings.Split(strings.TrimSuffix(report, "\n"), "\n")
	for i, line := range lines {
		lines[i] = gpu.Printable(line)
	}
	if format == Brief {
		return strings.Join(lines, " ") + "\n"
	}
	return strings.Join(lines, "\n") + "\n"
}
