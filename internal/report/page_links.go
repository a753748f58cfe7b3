package report

import (
	"net/url"
	"strconv"
	"time"

	"github.com/gpupulse/gpupulse_exporter/internal/history"
	"github.com/gpupulse/gpupulse_exporter/internal/store"
	"github.com/gpupulse/gpupulse_exporter/internal/verdict"
)

type pageLink struct{ Name, Query string }

// pageTimes links a served page to those of other times.
func (r *Report) pageTimes() []pageLink {
	if !r.isServed() {
		return nil
	}
	return []pageLink{
		{"Now", r.link(url.Values{})},
		{"Last hour", r.link(url.Values{"since": {"1h"}})},
		{"Last day", r.link(url.Values{"since": {"24h"}})},
	}
}

// link keeps the price. It is only a query, so it works behind a proxy that changes the path.
func (r *Report) link(query url.Values) string {
	if r.options.Price > 0 {
		query.Set("price", strconv.FormatFloat(r.options.Price, 'f', -1, 64))
	}
	return "?" + query.Encode()
}

// linkToIncident asks the exporter for the incident's time. It is empty if the page
// has that time already, or if the exporter is about to forget it.
func (r *Report) linkToIncident(i *verdict.Incident) string {
	const leastMargin = 2 * time.Minute
	isForgotten := r.node.Now-i.End > history.Day-leastMargin
	if r.node.Scope != store.Recent || r.node.Origin.IsZero() || i.Start >= r.start || isForgotten {
		return ""
	}
	margin := max((i.End-i.Start)/4, leastMargin)
	since := r.instant(max(i.Start-margin, r.node.Now-history.Day))
	until := r.instant(min(i.End+margin, r.end))
	return r.link(url.Values{"since": {since.Format(time.RFC3339)}, "until": {until.Format(time.RFC3339)}})
}
