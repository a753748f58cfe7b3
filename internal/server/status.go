package server

import (
	"bytes"
	"net/http"
	"sync"
	"time"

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
	host  string
	// ended is closed when a replayed log has ended. It may be nil.
	ended <-chan struct{}

	mu      sync.Mutex
	page    []byte // replaced, and never changed, so that it can be sent without the lock
	drawnAt time.Time
}

func (h *statusHandler) ServeHTTP(w http.ResponseWriter, r *http.Request) {
	w.Header().Set("Cache-Control", "no-store")
	w.Header().Set("X-Content-Type-Options", "nosniff")
	// An error in writing means that the client has gone.
	switch r.URL.Query().Get("format") {
	case "json":
		w.Header().Set("Content-Type", "application/json")
		_ = h.report(store.NoTimeline).WriteJSON(w)
	case "", "html":
		page, err := h.draw()
		if err != nil {
			http.Error(w, err.Error(), http.StatusInternalServerError)
			return
		}
		w.Header().Set("Content-Type", "text/html; charset=utf-8")
		_, _ = w.Write(page)
	default:
		http.Error(w, "invalid format: it is html or json", http.StatusBadRequest)
	}
}

func (h *statusHandler) report(timeline store.Timeline) *report.Report {
	options := report.Options{Host: h.host, Window: true}
	select {
	case <-h.ended:
		options.Ended = true
	default:
	}
	return report.New(h.store.Snapshot(store.LongWindow, timeline), options)
}

func (h *statusHandler) draw() ([]byte, error) {
	h.mu.Lock()
	defer h.mu.Unlock()
	if time.Since(h.drawnAt) < statusReuse {
		return h.page, nil
	}
	page := bytes.NewBuffer(make([]byte, 0, len(h.page)+len(h.page)/8))
	if err := h.report(store.WindowTimeline).WriteHTML(page, statusRefresh); err != nil {
		return nil, err
	}
	h.page, h.drawnAt = page.Bytes(), time.Now()
	return h.page, nil
}
