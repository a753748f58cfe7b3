package smilog

import (
	"fmt"
	"math"
	"strconv"
	"strings"
	"time"

	"github.com/gpupulse/gpupulse_exporter/internal/gpu"
)

// TimeLayout is how nvidia-smi writes a time.
const TimeLayout = "2006/01/02 15:04:05.000"

// timeParser tries the last layout first, since most rows repeat it.
type timeParser struct {
	layout string
	zone   *time.Location
}

// unzoned is the location of a time whose text names no zone.
var unzoned = time.FixedZone("no zone", 0)

// origin returns the instant of a log's first row, and whether its zone is known.
// Later rows count from there, so daylight saving is left to the timeline.
func origin(first time.Time, ofTrace bool) (start time.Time, knowsZone bool, err error) {
	switch {
	case first.Location() != unzoned:
		return first, true, nil
	case ofTrace:
		return first.UTC(), true, nil
	}
	local, err := gpu.LocalZone()
	if err != nil {
		return start, false, err
	}
	year, month, day := first.Date()
	return time.Date(year, month, day, first.Hour(), first.Minute(), first.Second(), first.Nanosecond(), local), false, nil
}

// unixTime reads seconds or milliseconds, of the years from 2001 to 2286.
func unixTime(cell string) (time.Time, bool) {
	whole, _, _ := strings.Cut(cell, ".")
	if len(whole) != 10 && len(whole) != 13 || strings.Trim(cell, "0123456789.") != "" {
		return time.Time{}, false
	}
	number, err := strconv.ParseFloat(cell, 64)
	if len(whole) == 10 {
		number *= 1000
	}
	return time.UnixMilli(int64(math.Round(number))).UTC(), err == nil
}

func (p *timeParser) parse(cell string) (time.Time, error) {
	// Package time reads RFC 3339 several times faster than any other layout.
	if len(cell) == len(TimeLayout) && cell[4] == '/' && cell[7] == '/' && cell[10] == ' ' {
		text := append(append(make([]byte, 0, len(TimeLayout)+1), cell...), 'Z')
		text[4], text[7], text[10] = '-', '-', 'T'
		var t time.Time
		if err := t.UnmarshalText(text); err == nil {
			return t.In(unzoned), nil
		}
	}
	if t, ok := unixTime(cell); ok {
		return t, nil
	}
	cell = strings.ToUpper(cell)
	if p.layout != "" {
		if t, err := time.ParseInLocation(p.layout, cell, p.zone); err == nil {
			return t, nil
		}
	}
	for _, date := range []string{"2006/1/2 ", "2006-1-2 ", "2006-1-2T", "2006.1.2 ", "20060102 ", ""} {
		for _, zone := range []string{"", "Z07:00", "Z0700", " Z07:00", " Z0700", " UTC"} {
			next := timeParser{date + "15:04:05" + zone, time.UTC}
			if zone == "" {
				next.zone = unzoned
			}
			if t, err := time.ParseInLocation(next.layout, cell, next.zone); err == nil {
				*p = next
				return t, nil
			}
		}
	}
	return time.Time{}, fmt.Errorf("%.40q is not a time with the year first and with seconds, such as %s", cell, TimeLayout)
}
