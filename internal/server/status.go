package server

import (
	"bytes"
	"errors"
	"io"
	"net/http"
	"sync"
	"time"

	"github.com/gpupulse/gpupulse_exporter/aggregate"
	"github.com/gpupulse/gpupulse_exporter/internal/check"
	"github.com/gpupulse/gpupulse_exporter/internal/report"
	"github.com/gpupulse/gpupulse_exporter/internal/store"
)

const (
	// statusRefresh is how long an open page waits before it asks again. With the
	// page's timeout of 4 s, it notices a hung exporter within 9 s.
	statusRefresh = 5 * time.Second
	// statusReuse limits the cost of drawing, however many people have the page open.
	statusReuse = 2 * time.Second
)

type statusHandler struct {
	store *store.Store
	// ended is closed when a replayed log has ended. It may be nil.
	ended <-chan struct{}

	mu      sync.Mutex
	page    []byte
	drawnAt time.Time
}

func (h *statusHandler) ServeHTTP(w http.ResponseWriter, r *http.Request) {
	w.Header().Set("Cache-Control", "no-store")
	w.Header().Set("X-Content-Type-Options", "nosniff")
	query := r.URL.Query()
	var request check.Request
	for name, moment := range map[string]*check.Moment{"since": &request.Since, "until": &request.Until} {
		if !query.Has(name) {
			continue
		}
		if err := moment.Set(query.Get(name)); err != nil {
			http.Error(w, name+": "+err.Error(), http.StatusBadRequest)
			return
		}
	}
	h.mu.Lock()
	defer h.mu.Unlock()
	var body []byte
	var err error
	switch query.Get("format") {
	case "json":
		w.Header().Set("Content-Type", "application/json")
		body, err = h.write(&request, store.NoTimeline, (*report.Report).WriteJSON)
	case "", "html":
		w.Header().Set("Content-Type", "text/html; charset=utf-8")
		body, err = h.draw(&request)
	default:
		err = errors.New("invalid format: it is html or json")
	}
	if err != nil {
		http.Error(w, err.Error(), http.StatusBadRequest)
		return
	}
	_, _ = w.Write(body) // an error means that the client has gone
}

func (h *statusHandler) write(request *check.Request, timeline store.Timeline, write func(*report.Report, io.Writer) error) ([]byte, error) {
	node, notes, err := request.Snapshot(h.store, timeline)
	if err != nil {
		return nil, err
	}
	options := report.Options{Window: true, Notes: notes}
	if !node.Chosen {
		options.Recall = aggregate.MaxHistory
	}
	select {
	case <-h.ended:
		options.Ended = true
	default:
	}
	body := bytes.NewBuffer(make([]byte, 0, len(h.page)+len(h.page)/8))
	err = write(report.New(node, options), body)
	return body.Bytes(), err
}

// draw keeps only the usual page. One for a chosen time does not update itself, so it is seldom asked for.
func (h *statusHandler) draw(request *check.Request) ([]byte, error) {
	withRefresh := func(refresh time.Duration) ([]byte, error) {
		return h.write(request, store.WindowTimeline, func(r *report.Report, w io.Writer) error { return r.WriteHTML(w, refresh) })
	}
	if request.ChoosesTime() {
		return withRefresh(0)
	}
	if time.Since(h.drawnAt) >= statusReuse {
		page, err := withRefresh(statusRefresh)
		if err != nil {
			return nil, err
		}
		h.page, h.drawnAt = page, time.Now()
	}
	return h.page, nil
}
