package server

import (
	"bytes"
	"fmt"
	"net/http"
	"slices"
	"strconv"
	"sync"
	"time"
)

// maxUnsentBytes bounds the answers that have been built, but not yet read by their clients.
const maxUnsentBytes = 4 << 20

// limitRequests lets up to limit requests wait for their turn, and refuses
// more. Zero means no limit. Answers are built one at a time, because building
// one takes far more memory than waiting does.
//
// promhttp's own limit cannot be used, because a scrape that chooses a window has its own promhttp handler.
func limitRequests(limit int, next http.Handler) http.Handler {
	inFlight := make(chan struct{}, limit)
	turn := make(chan struct{}, 1)
	return http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		if limit > 0 {
			select {
			case inFlight <- struct{}{}:
				defer func() { <-inFlight }()
			default:
				http.Error(w, fmt.Sprintf("%d requests are in flight, which is the limit of --web.max-requests", limit), http.StatusServiceUnavailable)
				return
			}
		}
		select {
		case turn <- struct{}{}:
			defer func() { <-turn }()
			next.ServeHTTP(w, r)
		case <-r.Context().Done():
			http.Error(w, "the client stopped waiting", http.StatusServiceUnavailable)
		}
	})
}

// unsentAnswers sends answers after their handlers have returned. A client that does
// not read then holds only the bytes of its answer, and no place in limitRequests.
type unsentAnswers struct {
	limit int

	mu      sync.Mutex
	answers []*answer // oldest first
}

// answer is an http.ResponseWriter that keeps the status and the body.
type answer struct {
	client http.ResponseWriter
	status int
	body   bytes.Buffer
}

func (a *answer) Header() http.Header         { return a.client.Header() }
func (a *answer) WriteHeader(status int)      { a.status = status }
func (a *answer) Write(p []byte) (int, error) { return a.body.Write(p) }

func (u *unsentAnswers) deliver(next http.Handler) http.Handler {
	return http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		a := &answer{client: w, status: http.StatusOK}
		next.ServeHTTP(a, r)
		u.add(a)
		defer u.remove(a)
		w.Header().Set("Content-Length", strconv.Itoa(a.body.Len()))
		w.WriteHeader(a.status)
		_, _ = w.Write(a.body.Bytes()) // an error means that the client has gone
	})
}

// add cuts off the oldest answers until the new one fits.
func (u *unsentAnswers) add(a *answer) {
	u.mu.Lock()
	defer u.mu.Unlock()
	size := a.body.Cap()
	for _, older := range u.answers {
		size += older.body.Cap()
	}
	for size > u.limit && len(u.answers) > 0 {
		oldest := u.answers[0]
		// A deadline in the past ends its blocked Write. This fails only if the connection has ended.
		_ = http.NewResponseController(oldest.client).SetWriteDeadline(time.Unix(1, 0))
		size -= oldest.body.Cap()
		u.answers = slices.Delete(u.answers, 0, 1)
	}
	u.answers = append(u.answers, a)
}

func (u *unsentAnswers) remove(a *answer) {
	u.mu.Lock()
	defer u.mu.Unlock()
	u.answers = slices.DeleteFunc(u.answers, func(other *answer) bool { return other == a })
}
