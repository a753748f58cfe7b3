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
	seconds, err := strconv.ParseFloat(text, 64)
	isPlausible := seconds >= earliestUnixSeconds && seconds < latestUnixSeconds
	if err == nil && isPlausible {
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
	// Prometheus takes a plain 0 for a duration, but here it could also be a Unix time.
	if ago, err := model.ParseDuration(text); err == nil && text != "0" {
		*m = Moment{text: text, ago: time.Duration(ago)}
		return nil
	}
	if at, err := ParseTime(text); err == nil {
		*m = Moment{text: text, at: at}
		return nil
	}
	// nvidia-smi writes its dates with slashes.
	dateTime := strings.NewReplacer("/", "-", "T", " ").Replace(text)
	at, err := time.ParseInLocation(time.DateTime, dateTime, time.Local)
	if err != nil {
		return fmt.Errorf("%.40q is not a duration such as 10m, a time such as 2026-01-05T10:00:00Z, or Unix seconds", text)
	}
	if _, err := gpu.LocalZone(); err != nil {
		return err
	}
	// The text gets the zone, because it may be sent to an exporter in another one.
	*m = Moment{text: at.Format(time.RFC3339Nano), at: at}
	return nil
}

func (m *Moment) isGiven() bool { return m.text != "" }

func (m *Moment) String() string { return m.text }

// resolve returns the moment on the store's clock.
func (m *Moment) resolve(flag string, st *store.Store) (time.Duration, error) {
	origin := st.Clock().Origin()
	switch {
	case m.at.IsZero():
		return st.Clock().Now() - m.ago, nil
	case origin.IsZero():
		return 0, fmt.Errorf("%s cannot be a time, because the log has no dates; give a duration before the log's end", flag)
	default:
		return m.at.Sub(origin), nil
	}
}

// ChoosesTime reports whether --since or --until was given.
func (r *Request) ChoosesTime() bool { return r.Since.isGiven() || r.Until.isGiven() }

// Span returns the time that was asked for, on the clock of a store that is live or has played all of its log.
func (r *Request) Span(st *store.Store) (span store.Span, err error) {
	if r.Since.isGiven() {
		if span.From, err = r.Since.resolve("--since", st); err != nil {
			return span, err
		}
	}
	if r.Until.isGiven() {
		if span.Until, err = r.Until.resolve("--until", st); err != nil {
			return span, err
		}
	}
	end := st.Clock().Now()
	isLive := st.Source().Present
	if err := r.validateSince(span, end, isLive); err != nil {
		return span, err
	}
	if r.Until.isGiven() {
		if err := r.validateUntil(span, end, isLive); err != nil {
			return span, err
		}
		span.Until = untilForStore(span.Until, end)
	}
	span.From = min(span.From, end)
	return span, nil
}

func (r *Request) validateSince(span store.Span, end time.Duration, isLive bool) error {
	isTooLate := span.From >= end
	if isLive {
		isTooLate = span.From > end+clockSkew
	}
	if isTooLate {
		return fmt.Errorf("--since=%s is after the end of what is checked, so it would hide every event", r.Since.text)
	}
	return nil
}

func (r *Request) validateUntil(span store.Span, end time.Duration, isLive bool) error {
	endsBeforeStart := span.Until <= 0
	switch {
	case r.Since.isGiven() && span.Until <= span.From:
		return errors.New("--until is not after --since")
	case endsBeforeStart && !isLive:
		return fmt.Errorf("--until=%s is before the first reading", r.Until.text)
	case endsBeforeStart && !r.Since.isGiven():
		return fmt.Errorf("--until=%s is before the exporter started; give --since too, to see the incidents that it remembers", r.Until.text)
	case isLive && end-span.Until >= history.Day:
		return fmt.Errorf("--until=%s is more than the 24 hours ago that an exporter remembers", r.Until.text)
	default:
		return nil
	}
}

// untilForStore returns a time as store.Span wants it, where zero means that there is no limit.
func untilForStore(until, end time.Duration) time.Duration {
	switch {
	case until >= end:
		return 0
	case until == 0:
		return -time.Nanosecond
	default:
		return until
	}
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
	return node, notesOnMemory(&node), nil
}

// notesOnMemory say which parts of the node's span the exporter does not know, or knows only in part.
func notesOnMemory(node *store.Node) (notes []string) {
	from := node.Span.From
	// If the exporter has no state, the report says so itself.
	hasState := !node.StateFile.Since.IsZero()
	if hasState && from < node.KnownFrom() {
		notes = append(notes, "The exporter's knowledge begins at "+node.TimeText(node.KnownFrom())+". It does not know of earlier faults.")
	}
	// Zero is when this process started.
	spansRestart := from < 0 && node.KnownFrom() < 0
	if spansRestart {
		notes = append(notes, "The exporter restarted at "+node.TimeText(0)+". Of the time before, it has only the incidents, so the charts and the means are of the time since.")
	}
	if node.Now-max(from, 0) > history.Day+time.Minute {
		notes = append(notes, "The exporter may have forgotten what is more than 24 hours ago.")
	}
	return notes
}
