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
func origin(first time.Time, isUTC bool) (start time.Time, knowsZone bool, err error) {
	switch {
	case first.Location() != unzoned:
		return first, true, nil
	case isUTC:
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
	isSeconds := len(whole) == 10
	isMillis := len(whole) == 13
	if !isSeconds && !isMillis {
		return time.Time{}, false
	}
	if strings.Trim(cell, "0123456789.") != "" {
		return time.Time{}, false
	}
	millis, err := strconv.ParseFloat(cell, 64)
	if isSeconds {
		millis *= 1000
	}
	return time.UnixMilli(int64(math.Round(millis))).UTC(), err == nil
}

// smiTime reads TimeLayout. It rewrites the text as RFC 3339, which package time reads several times faster.
func smiTime(cell string) (time.Time, bool) {
	const afterYear, afterMonth, afterDay = len("2006"), len("2006/01"), len("2006/01/02")
	if len(cell) != len(TimeLayout) {
		return time.Time{}, false
	}
	hasSeparators := cell[afterYear] == '/' && cell[afterMonth] == '/' && cell[afterDay] == ' '
	if !hasSeparators {
		return time.Time{}, false
	}
	var text [len(TimeLayout) + 1]byte
	copy(text[:], cell)
	text[afterYear] = '-'
	text[afterMonth] = '-'
	text[afterDay] = 'T'
	text[len(TimeLayout)] = 'Z'
	var parsed time.Time
	err := parsed.UnmarshalText(text[:])
	return parsed.In(unzoned), err == nil
}

func (p *timeParser) parse(cell string) (time.Time, error) {
	if parsed, ok := smiTime(cell); ok {
		return parsed, nil
	}
	if parsed, ok := unixTime(cell); ok {
		return parsed, nil
	}
	cell = strings.ToUpper(cell)
	if p.layout != "" {
		if parsed, err := time.ParseInLocation(p.layout, cell, p.zone); err == nil {
			return parsed, nil
		}
	}
	for _, date := range []string{"2006/1/2 ", "2006-1-2 ", "2006-1-2T", "2006.1.2 ", "20060102 ", ""} {
		for _, zone := range []string{"", "Z07:00", "Z0700", " Z07:00", " Z0700", " UTC"} {
			candidate := timeParser{layout: date + "15:04:05" + zone, zone: time.UTC}
			if zone == "" {
				candidate.zone = unzoned
			}
			if parsed, err := time.ParseInLocation(candidate.layout, cell, candidate.zone); err == nil {
				*p = candidate
				return parsed, nil
			}
		}
	}
	return time.Time{}, fmt.Errorf("%.40q is not a time with the year first and with seconds, such as %s", cell, TimeLayout)
}
