package check

import (
	"errors"
	"fmt"
	"strconv"
	"time"

	"github.com/prometheus/common/model"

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

// Since is a time, or a duration before the end of what is checked. The zero value means that none was given.
type Since struct {
	text string
	at   time.Time
	ago  time.Duration
}

// Set reads a duration, a time in RFC 3339, or Unix seconds.
func (s *Since) Set(text string) error {
	if ago, err := model.ParseDuration(text); err == nil && text != "0" {
		*s = Since{text: text, ago: time.Duration(ago)}
	} else if at, err := ParseTime(text); err == nil {
		*s = Since{text: text, at: at}
	} else {
		return fmt.Errorf("%.40q is not a duration such as 10m, a time such as 2026-01-05T10:00:00Z, or Unix seconds", text)
	}
	return nil
}

func (s *Since) String() string { return s.text }

// resolve returns the time as the node's events count it, or the zero Time if none was given.
func (s *Since) resolve(node *store.Node) (time.Time, error) {
	if s.text == "" {
		return time.Time{}, nil
	}
	if node.Origin.IsZero() {
		return time.Time{}, errors.New("--since cannot be used, because the log has no dates")
	}
	end, ago := node.Origin.Add(node.Now), s.ago
	switch {
	case s.at.IsZero():
	case !node.Source.Present:
		ago = end.Sub(s.at)
	default:
		// The wall clock may have been set since the exporter started.
		ago = time.Since(s.at)
	}
	if ago < -clockSkew {
		return time.Time{}, fmt.Errorf("--since=%s is after the end of what is checked, so it would hide every event", s.text)
	}
	return end.Add(-ago), nil
}
