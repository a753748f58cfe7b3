package smilog

import (
	"fmt"
	"strings"
	"time"
)

// TimeLayout is how nvidia-smi writes a time.
const TimeLayout = "2006/01/02 15:04:05.000"

// timeParser tries the last layout first, since most rows repeat it.
type timeParser struct{ layout string }

// parse takes a time without a zone as UTC: the log does not say where it was made.
func (p *timeParser) parse(cell string) (time.Time, error) {
	// Package time reads RFC 3339 several times faster than any other layout.
	if len(cell) == len(TimeLayout) && cell[4] == '/' && cell[7] == '/' && cell[10] == ' ' {
		text := append(append(make([]byte, 0, len(TimeLayout)+1), cell...), 'Z')
		text[4], text[7], text[10] = '-', '-', 'T'
		var t time.Time
		if err := t.UnmarshalText(text); err == nil {
			return t, nil
		}
	}
	cell = strings.ToUpper(cell)
	if t, err := time.Parse(p.layout, cell); err == nil && p.layout != "" {
		return t, nil
	}
	for _, date := range []string{"2006/1/2 ", "2006-1-2 ", "2006-1-2T", "2006.1.2 ", "20060102 ", ""} {
		for _, zone := range []string{"", "Z07:00", "Z0700", " Z07:00", " Z0700", " UTC"} {
			if t, err := time.Parse(date+"15:04:05"+zone, cell); err == nil {
				p.layout = date + "15:04:05" + zone
				return t, nil
			}
		}
	}
	return time.Time{}, fmt.Errorf("%.40q is not a time with the year first and with seconds, such as %s", cell, TimeLayout)
}
