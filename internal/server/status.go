package server

import (
	"bytes"
	"errors"
	"net/http"
	"sync"
	"time"

	"github.com/gpupulse/gpupulse_exporter/internal/check"
	"github.com/gpupulse/gpupulse_exporter/internal/gpu"
	"github.com/gpupulse/gpupulse_exporter/internal/history"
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

	mu sync.Mutex
	// page is the latest one that updates itself, with the price that it was drawn for.
	page    []byte
	price   check.Price
	drawnAt time.Time
}

func (h *statusHandler) ServeHTTP(w http.ResponseWriter, r *http.Request) {
	w.Header().Set("Cache-Control", "no-store")
	w.Header().Set("X-Content-Type-Options", "nosniff")
	query := r.URL.Query()
	var request check.Request
	for name, set := range map[string]func(string) error{"since": request.Since.Set, "until": request.Until.Set, "price": request.Price.Set} {
		if !query.Has(name) {
			continue
		}
		if err := set(query.Get(name)); err != nil {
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
		body, err = h.json(&request)
	case "", "html":
		w.Header().Set("Content-Type", "text/html; charset=utf-8")
		body, err = h.html(&request)
	default:
		err = errors.New("invalid format: it is html or json")
	}
	if err != nil {
		http.Error(w, err.Error(), http.StatusBadRequest)
		return
	}
	_, _ = w.Write(body) // an error means that the client has gone
}

func (h *statusHandler) report(request *check.Request, node store.Node, notes []string) *report.Report {
	options := report.Options{Notes: notes, Price: float64(request.Price)}
	if node.Scope == store.Recent {
		options.Verdict.Recall = history.Day
	}
	select {
	case <-h.ended:
		options.Ended = true
	default:
	}
	return report.New(node, options)
}

func (h *statusHandler) json(request *check.Request) ([]byte, error) {
	node, notes, err := request.Snapshot(h.store, store.WindowTimeline)
	if err != nil {
		return nil, err
	}
	var body bytes.Buffer
	err = h.report(request, node, notes).WriteJSON(&body)
	return body.Bytes(), err
}

// html reuses only the live page. A page for a chosen time does not update itself, so it is seldom asked for.
func (h *statusHandler) html(request *check.Request) ([]byte, error) {
	if request.ChoosesTime() {
		return h.draw(request, 0)
	}
	if time.Since(h.drawnAt) >= statusReuse || request.Price != h.price {
		page, err := h.draw(request, statusRefresh)
		if err != nil {
			return nil, err
		}
		h.page = page
		h.price = request.Price
		h.drawnAt = time.Now()
	}
	return h.page, nil
}

// draw gives a page for every time, because a link can be followed long after it was made.
func (h *statusHandler) draw(request *check.Request, refresh time.Duration) ([]byte, error) {
	node, notes, err := request.Snapshot(h.store, store.WindowTimeline)
	if err != nil {
		node = h.store.Snapshot(store.LongWindow, store.WindowTimeline)
		notes = []string{"This page shows the last five minutes, and not the time that was asked for: " + gpu.Printable(err.Error()) + "."}
	}
	body := bytes.NewBuffer(make([]byte, 0, len(h.page)+len(h.page)/8))
	err = h.report(request, node, notes).WriteHTML(body, refresh)
	return body.Bytes(), err
}
