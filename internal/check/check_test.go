package check

import (
	"bytes"
	"compress/gzip"
	"io"
	"net/http"
	"net/http/httptest"
	"strings"
	"testing"
	"time"

	"github.com/gpupulse/gpupulse_exporter/aggregate"
	"github.com/gpupulse/gpupulse_exporter/internal/gpu"
	"github.com/gpupulse/gpupulse_exporter/internal/store"
)

func askHandler(t *testing.T, handler http.Handler, format Format) (Outcome, string, error) {
	t.Helper()
	server := httptest.NewServer(handler)
	defer server.Close()
	address, err := ParseURL(server.URL)
	if err != nil {
		t.Fatal(err)
	}
	return Ask(t.Context(), server.Client(), address, &Request{Format: format, Width: DefaultWidth})
}

// answering takes the status, and then pairs of a header's name and value.
func answering(status int, body string, header ...string) http.Handler {
	return http.HandlerFunc(func(w http.ResponseWriter, _ *http.Request) {
		for i := 0; i < len(header); i += 2 {
			w.Header().Set(header[i], header[i+1])
		}
		w.WriteHeader(status)
		_, _ = io.WriteString(w, body)
	})
}

func TestOnlyAWholeAnswerCanPass(t *testing.T) {
	const good = `{"format": 1, "outcome": "ok", "report": "{}\n"}`
	if outcome, report, err := askHandler(t, answering(200, good), JSON); outcome != OK || report != "{}\n" || err != nil {
		t.Fatalf("a good answer gives %q, %q, %v", outcome, report, err)
	}
	var small bytes.Buffer
	compressor := gzip.NewWriter(&small)
	_, _ = io.WriteString(compressor, good+strings.Repeat(" ", maxAnswerBytes))
	_ = compressor.Close()

	for i, c := range []struct {
		handler http.Handler
		why     string
	}{
		{answering(200, ""), "not from gpupulse_exporter"},
		{answering(200, "null"), "not from gpupulse_exporter"},
		{answering(200, "<html>Please log in</html>"), "not from gpupulse_exporter"},
		{answering(200, `{"format": 1, "problem": false, "gpus": []}`), "not from gpupulse_exporter"},
		{answering(200, `{"format": 1, "outcome": "ok"}`), "not from gpupulse_exporter"},
		{answering(200, `{"format": 1, "outcome": "fine", "report": "{}"}`), "not from gpupulse_exporter"},
		{answering(200, `{"format": 1, "outcome": "ok", "report": "no JSON"}`), "not from gpupulse_exporter"},
		{answering(200, `{"format": 2, "outcome": "ok", "report": "{}"}`), "format 2"},
		{answering(200, good, "Content-Length", "1000"), "unexpected EOF"},
		{answering(200, small.String(), "Content-Encoding", "gzip"), "limit of 4 MiB"},
		{answering(503, good), "503"},
		{answering(302, "", "Location", Path), "redirects"},
	} {
		if outcome, _, err := askHandler(t, c.handler, JSON); outcome != Unchecked || err == nil || !strings.Contains(err.Error(), c.why) {
			t.Errorf("answer %d gives %q and %v, want an error with %q", i, outcome, err, c.why)
		}
	}
}

func TestAnAnswerStaysText(t *testing.T) {
	_, report, err := askHandler(t, answering(200, `{"format": 1, "outcome": "problem", "report": "a\u001b[2J\nb\r\n"}`), Brief)
	if want := "a\uFFFD[2J b \n"; report != want || err != nil {
		t.Errorf("got %q and %v, want %q", report, err, want)
	}
}

func TestAParameterIsNeverIgnored(t *testing.T) {
	for _, query := range []string{"stricter=1", "fail-on=a_later_condition", "since=soon", "expect-gpus=-1", "width=1", "format=xml", "devices=x", "a;b", "ignore=xid&fail-on=xid",
		"grace=2m", "grace=no_answer", "grace=a_later_condition=2m", "grace=no_answer=2m&since=1h"} {
		if _, err := parseRequest(query); err == nil {
			t.Errorf("%s is accepted", query)
		}
	}
}

type setClock struct{ now time.Duration }

func (*setClock) Origin() time.Time    { return time.Unix(1_800_000_000, 0) }
func (c *setClock) Now() time.Duration { return c.now }

func TestOldReadingsCannotPass(t *testing.T) {
	clock := &setClock{}
	st := store.New(store.Options{Source: gpu.SampledSource("nvml"), Clock: clock})
	st.SetDriver(nil)
	g := st.Add(gpu.Identity{UUID: "GPU-a", MaxSMClockMHz: 1980})
	for ; clock.now < time.Second; clock.now += 10 * time.Millisecond {
		sample := aggregate.Sample{At: clock.now}
		for signal, value := range map[aggregate.Signal]float64{aggregate.SMClock: 1980, aggregate.Reasons: 0, aggregate.Utilization: 100} {
			sample.Set(signal, aggregate.Reading{Value: value, Interval: 10 * time.Millisecond})
		}
		g.Add(&sample, store.Loop{Samples: 1, Interval: 10 * time.Millisecond})
	}
	wantError := func(why string) {
		t.Helper()
		if outcome, report, err := askHandler(t, Handler(st), Brief); outcome != Unchecked || err == nil || !strings.Contains(err.Error(), why) {
			t.Errorf("got %q, %q and %v, want an error with %q", outcome, report, err, why)
		}
	}
	wantError("only just started")
	st.SetReady()
	if outcome, report, err := askHandler(t, Handler(st), Brief); outcome != OK {
		t.Errorf("fresh readings give %q, %q and %v", outcome, report, err)
	}
	clock.now += 6 * time.Second
	wantError("stale: the latest is 6s old")
}
