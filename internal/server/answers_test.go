package server

import (
	"net/http"
	"net/http/httptest"
	"os"
	"testing"
	"testing/synctest"
	"time"
)

func TestRequestsBeyondTheLimitAreRefusedAtOnce(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		release := make(chan struct{})
		handler := limitRequests(2, http.HandlerFunc(func(http.ResponseWriter, *http.Request) { <-release }))
		get := func() int {
			response := httptest.NewRecorder()
			handler.ServeHTTP(response, httptest.NewRequest(http.MethodGet, "/metrics", nil))
			return response.Code
		}
		go get()
		go get()
		synctest.Wait()
		if status := get(); status != http.StatusServiceUnavailable {
			t.Errorf("the third request gets %d", status)
		}
		close(release)
		synctest.Wait()
		if status := get(); status != http.StatusOK {
			t.Errorf("once the others have ended, a request gets %d", status)
		}
	})
}

// deafClient reads nothing until its write deadline is set, or until it is told to read.
type deafClient struct {
	*httptest.ResponseRecorder
	cutOff, reads chan struct{}
}

func (c deafClient) SetWriteDeadline(time.Time) error {
	close(c.cutOff)
	return nil
}

func (c deafClient) Write(p []byte) (int, error) {
	select {
	case <-c.cutOff:
		return 0, os.ErrDeadlineExceeded
	case <-c.reads:
		return c.ResponseRecorder.Write(p)
	}
}

func TestOnlyTheOldestUnreadAnswersAreCutOff(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		const size = 1024
		handler := (&unsentAnswers{limit: 3 * size}).deliver(limitRequests(1, http.HandlerFunc(func(w http.ResponseWriter, _ *http.Request) {
			_, _ = w.Write(make([]byte, size))
		})))
		reads := make(chan struct{})
		var clients []deafClient
		for range 5 {
			client := deafClient{httptest.NewRecorder(), make(chan struct{}), reads}
			clients = append(clients, client)
			go handler.ServeHTTP(client, httptest.NewRequest(http.MethodGet, "/metrics", nil))
			synctest.Wait()
		}
		close(reads)
		synctest.Wait()
		for i, want := range []int{0, 0, size, size, size} {
			if client := clients[i]; client.Code != http.StatusOK || client.Body.Len() != want {
				t.Errorf("client %d gets status %d and %d bytes, want 200 and %d", i, client.Code, client.Body.Len(), want)
			}
		}
	})
}
