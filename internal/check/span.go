package check

import (
	"errors"
	"fmt"
	"strconv"
	"strings"
	"time"

	"github.com/prometheus/common/model"

	"github.com/gpupulse/gpupulse_exporter/internal/gpu"
	"github.com/gpupulse/gpupulse_exporter/internal/history"
	"github.com/gpupulse/gpupulse_exporter/internal/store"
)

const (
	// clockSkew is how far in the future a time may be, because it came from another host's clock.
	clockSkew = 5 * time.Second
	// A plain number below this (in the year 2001) is more likely a duration without its unit than a Unix time.
	earliestUnixSeconds = 1e9
	// A plain number above this (in the year 5138) is more likely in milliseconds.
	latestUnixSeconds = 1e11
)

// ParseTime reads a time in RFC 3339, or Unix seconds.
func ParseTime(text string) (time.Time, error) {
	if seconds, err := strconv.ParseFloat(text, 64); err == nil && seconds >= earliestUnixSeconds && seconds < latestUnixSeconds {
		return time.UnixMilli(int64(seconds * 1000)), nil
	}
	at, err := time.Parse(time.RFC3339, text)
	if err != nil {
		return at, fmt.Errorf("%.40q is neither a time such as 2026-01-05T10:00:00Z nor Unix seconds", text)
	}
	return at, nil
}

// Moment is a time, or a duration before the end of what is checked. The zero value means that none was given.
type Moment struct {
	text string
	at   time.Time
	ago  time.Duration
}

// Set reads a duration, a time in RFC 3339 or in the local zone, or Unix seconds.
func (m *Moment) Set(text string) error {
	if ago, err := model.ParseDuration(text); err == nil && text != "0" {
		*m = Moment{text: text, ago: time.Duration(ago)}
	} else if at, err := ParseTime(text); err == nil {
		*m = Moment{text: text, at: at}
	} else if at, err := time.ParseInLocation(time.DateTime, strings.NewReplacer("/", "-", "T", " ").Replace(text), time.Local); err == nil {
		if _, err := gpu.LocalZone(); err != nil {
			return err
		}
		*m = Moment{text: at.Format(time.RFC3339Nano), at: at} // an exporter may be in another zone
	} else {
		return fmt.Errorf("%.40q is not a duration such as 10m, a time such as 2026-01-05T10:00:00Z, or Unix seconds", text)
	}
	return nil
}

func (m *Moment) String() string { return m.text }

// resolve returns the moment on the store's clock.
func (m *Moment) resolve(flag string, st *store.Store) (time.Duration, error) {
	origin, end := st.Clock().Origin(), st.Clock().Now()
	switch {
	case m.at.IsZero():
		return end - m.ago, nil
	case origin.IsZero():
		return 0, fmt.Errorf("%s cannot be a time, because the log has no dates; give a duration before the log's end", flag)
	default:
		return m.at.Sub(origin), nil
	}
}

// ChoosesTime tells that --since or --until was given.
func (r *Request) ChoosesTime() bool { return r.Since.text+r.Until.text != "" }

// Span returns the time that was asked for, on the clock of a store that is live or has played all of its log.
func (r *Request) Span(st *store.Store) (span store.Span, err error) {
	if r.Since.text != "" {
		if span.From, err = r.Since.resolve("--since", st); err != nil {
			return span, err
		}
	}
	if r.Until.text != "" {
		if span.Until, err = r.Until.resolve("--until", st); err != nil {
			return span, err
		}
	}
	end := st.Clock().Now()
	switch {
	case span.From > end+clockSkew || span.From >= end && !st.Source().Present:
		return span, fmt.Errorf("--since=%s is after the end of what is checked, so it would hide every event", r.Since.text)
	case r.Until.text == "":
	case r.Since.text != "" && span.Until <= span.From:
		return span, errors.New("--until is not after --since")
	case span.Until <= 0 && !st.Source().Present:
		return span, fmt.Errorf("--until=%s is before the first reading", r.Until.text)
	case span.Until <= 0 && r.Since.text == "":
		return span, fmt.Errorf("--until=%s is before the exporter started; give --since too, to see the incidents that it remembers", r.Until.text)
	case st.Source().Present && end-span.Until >= history.Day:
		return span, fmt.Errorf("--until=%s is more than the 24 hours ago that an exporter remembers", r.Until.text)
	case span.Until >= end:
		span.Until = 0
	case span.Until == 0:
		span.Until = -1 // zero would mean the present
	}
	span.From = min(span.From, end)
	return span, nil
}

// Snapshot describes a running exporter for the time that was asked for. The notes say what it cannot know of that time.
func (r *Request) Snapshot(st *store.Store, timeline store.Timeline) (node store.Node, notes []string, err error) {
	if !r.ChoosesTime() {
		return st.Snapshot(store.LongWindow, timeline), nil, nil
	}
	span, err := r.Span(st)
	if err != nil {
		return node, nil, err
	}
	node = st.SnapshotOf(span, timeline)
	// The report itself tells of an exporter without a state.
	if span.From < node.KnownFrom() && !node.Kept.Since.IsZero() {
		notes = append(notes, "The exporter's knowledge begins at "+node.TimeText(node.KnownFrom())+". It does not know of earlier faults.")
	}
	if span.From < 0 && node.KnownFrom() < 0 {
		notes = append(notes, "The exporter restarted at "+node.TimeText(0)+". Of the time before, it has only the incidents, so the charts and the means are of the time since.")
	}
	if node.Now-max(span.From, 0) > history.Day+time.Minute {
		notes = append(notes, "The exporter may have forgotten what is more than 24 hours ago.")
	}
	return node, notes, nil
}
