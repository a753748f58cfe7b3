package server

import (
	"compress/gzip"
	"io"
	"net/http"
	"net/http/httptest"
	"testing"
)

func TestOnlyClientsThatAcceptGzipGetIt(t *testing.T) {
	handler := (&unsentAnswers{limit: maxUnsentBytes}).deliver(new(compressor).wrap(http.HandlerFunc(func(w http.ResponseWriter, _ *http.Request) {
		http.Error(w, "text", http.StatusBadRequest)
	})))
	for accepted, want := range map[string]bool{
		"gzip": true, "br, GZIP;q=0.5, zstd": true, "": false, "identity": false, "zstd": false, "gzip; q=0": false,
	} {
		request, recorder := httptest.NewRequest(http.MethodGet, "/", nil), httptest.NewRecorder()
		request.Header.Set("Accept-Encoding", accepted)
		handler.ServeHTTP(recorder, request)
		response := recorder.Result()
		defer response.Body.Close()
		body, compressed := io.Reader(response.Body), response.Header.Get("Content-Encoding") == "gzip"
		if compressed {
			var err error
			if body, err = gzip.NewReader(body); err != nil {
				t.Fatal(err)
			}
		}
		if text, err := io.ReadAll(body); compressed != want || string(text) != "text\n" || err != nil || response.StatusCode != http.StatusBadRequest {
			t.Errorf("%q: status %d, compressed %t, body %q, %v", accepted, response.StatusCode, compressed, text, err)
		}
	}
}
