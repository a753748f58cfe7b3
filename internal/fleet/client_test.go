package fleet

import (
	"context"
	"io"
	"net/http"
	"net/http/httptest"
	"strings"
	"testing"
	"time"

	v1 "github.com/prometheus/client_golang/api/prometheus/v1"
)

const (
	noSeries  = `"status":"success","data":{"resultType":"vector","result":[]}`
	oneSeries = `"status":"success","data":{"resultType":"vector","result":[{"metric":{"uuid":"GPU-0"},"value":[1700000000,"1"]}]}`
)

func answer(status int, body string) http.HandlerFunc {
	return func(w http.ResponseWriter, _ *http.Request) {
		w.WriteHeader(status)
		_, _ = io.WriteString(w, body)
	}
}

// answerWell gives one series for an instant query, and none for a range.
func answerWell(w http.ResponseWriter, r *http.Request) {
	if strings.HasSuffix(r.URL.Path, "query_range") {
		answer(200, `{"status":"success","data":{"resultType":"matrix","result":[]}}`)(w, r)
	} else {
		answer(200, "{"+oneSeries+"}")(w, r)
	}
}

// wantFailure surveys with a password in the URL, which no message may repeat.
func wantFailure(ctx context.Context, t *testing.T, server *httptest.Server, want string) {
	t.Helper()
	client, err := NewClient(strings.Replace(server.URL, "//", "//user:secret@", 1)+"?token=secret", &http.Client{})
	if err != nil {
		t.Fatal(err)
	}
	_, err = client.Survey(ctx, Request{Range: time.Hour})
	if err == nil || !strings.Contains(err.Error(), want) || !strings.HasPrefix(err.Error(), server.URL) || strings.Contains(err.Error(), "secret") {
		t.Errorf("got %v, want %q", err, want)
	}
}

func TestBadAnswersNameTheirCause(t *testing.T) {
	for want, handler := range map[string]http.HandlerFunc{
		"refused access (401 Unauthorized: no org id)":    answer(401, "no org id\n"),
		"refused access (403 Forbidden: no reason given)": answer(403, ""),
		"has no query API":                       answer(404, "404 page not found"),
		"(422 Unprocessable Entity): too many":   answer(422, `{"status":"error","error":"too many samples"}`),
		"(503 Service Unavailable): starting":    answer(503, "starting"),
		"did not answer as Prometheus does: <h1": answer(200, "<h1>Sign in</h1>"),
		"gave no vector":                         answer(200, `{"status":"success"}`),
		"cannot be read: timeout: late":          answer(200, `{"status":"error","errorType":"timeout","error":"late"}`),
		"no vector of samples":                   answer(200, `{"status":"success","data":{"resultType":"vector","result":[null]}}`),
		"gave no vector of samples":              answer(200, `{"data":{"resultType":"vector","result":[{"metric":{}}]}}`),
		"cannot be read: bad_response":           answer(200, `{"status":"success","data":{"resultType":"vector","result":[{"value":[1,"one"]}]}}`),
		"larger than the limit of 64 MiB": func(w http.ResponseWriter, _ *http.Request) {
			for block := make([]byte, 1<<20); ; {
				if _, err := w.Write(block); err != nil {
					return
				}
			}
		},
		"vector(1) has no value": answer(200, "{"+noSeries+"}"),
		"has no gpupulse_gpu_info in the 1h": func(w http.ResponseWriter, r *http.Request) {
			if r.FormValue("query") == "vector(1)" {
				answerWell(w, r)
			} else {
				answer(200, "{"+noSeries+"}")(w, r)
			}
		},
		"may be partial, so nothing is ranked": answer(200, `{"warnings":["store down"],`+oneSeries+"}"),
		"isPartial":                            answer(200, `{"isPartial":true,`+oneSeries+"}"),
		"It warns: only this one": func(w http.ResponseWriter, r *http.Request) {
			if strings.Contains(r.FormValue("query"), "clock_lost") {
				answer(200, `{"warnings":["only this one"],`+noSeries+"}")(w, r)
			} else {
				answerWell(w, r)
			}
		},
		"/login: check --prometheus.url": func(w http.ResponseWriter, r *http.Request) {
			if r.URL.Path != "/login" {
				http.Redirect(w, r, "/login", http.StatusFound)
			}
		},
	} {
		server := httptest.NewServer(handler)
		wantFailure(t.Context(), t, server, want)
		server.Close()
	}
}

func TestNullSeriesInARange(t *testing.T) {
	server := httptest.NewServer(answer(200, `{"status":"success","data":{"resultType":"matrix","result":[null]}}`))
	defer server.Close()
	client, err := NewClient(server.URL, &http.Client{})
	if err != nil {
		t.Fatal(err)
	}
	if _, err := client.matrix(t.Context(), "up", v1.Range{Step: time.Second}); err == nil || !strings.Contains(err.Error(), "no matrix of samples") {
		t.Errorf("got %v", err)
	}
}

func TestEveryQueryAsksForNoCache(t *testing.T) {
	server := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		if r.FormValue("nocache") != "1" || r.FormValue("tenant") != "a" {
			t.Errorf("%s is asked by %s with %s", r.FormValue("query"), r.Method, r.URL.RawQuery)
		}
		if _, password, _ := r.BasicAuth(); password != "p@ss" {
			t.Errorf("%s is asked by %s with the password %q", r.FormValue("query"), r.Method, password)
		}
		// This server also takes only GET.
		if r.Method != http.MethodGet {
			w.WriteHeader(http.StatusMethodNotAllowed)
			return
		}
		answerWell(w, r)
	}))
	defer server.Close()
	client, err := NewClient(strings.Replace(server.URL, "//", "//user:p%40ss@", 1)+"?tenant=a", &http.Client{})
	if err != nil {
		t.Fatal(err)
	}
	if _, err := client.Survey(t.Context(), Request{Range: time.Hour}); err != nil {
		t.Error(err)
	}
}

func TestNoAnswerNamesItsCause(t *testing.T) {
	untrusted := httptest.NewTLSServer(answer(200, "{"+oneSeries+"}"))
	defer untrusted.Close()
	wantFailure(t.Context(), t, untrusted, "certificate signed by unknown authority")

	silent := httptest.NewServer(http.HandlerFunc(func(_ http.ResponseWriter, r *http.Request) {
		_ = r.ParseForm()
		<-r.Context().Done()
	}))
	ctx, cancel := context.WithTimeout(t.Context(), 50*time.Millisecond)
	defer cancel()
	wantFailure(ctx, t, silent, "did not answer in time")

	silent.Close()
	wantFailure(t.Context(), t, silent, "cannot be reached: dial tcp")
}

func TestBadURL(t *testing.T) {
	for _, address := range []string{"prometheus:9090", "ftp://host", "http://", "http://user:secret@bad host"} {
		if _, err := NewClient(address, nil); err == nil || strings.Contains(err.Error(), "secret") {
			t.Errorf("%s gives %v", address, err)
		}
	}
}
