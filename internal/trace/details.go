package trace

import (
	"fmt"
	"iter"
	"net/url"
	"strconv"
	"strings"
	"time"

	"github.com/gpupulse/gpupulse_exporter/internal/gpu"
	"github.com/gpupulse/gpupulse_exporter/internal/store"
)

// details is the cell of a trace's row that has pairs of key=value, with spaces between them.
// An empty text, a zero and a flag that is not set are left out, because a reader takes a missing key for them.
type details []byte

// add appends a value that needs no escaping.
func (d *details) add(key, value string) {
	if len(*d) > 0 {
		*d = append(*d, ' ')
	}
	*d = append(*d, key...)
	*d = append(*d, '=')
	*d = append(*d, value...)
}

func (d *details) addText(key, text string) {
	if text != "" {
		d.add(key, escape(text))
	}
}

func (d *details) addNumber(key string, value float64) {
	if value != 0 {
		d.add(key, formatNumber(value))
	}
}

func (d *details) addFlag(key string, set bool) {
	if set {
		d.add(key, "yes")
	}
}

// formatNumber uses an exponent only for a number that would be very long without one.
func formatNumber(value float64) string {
	if value > -1e21 && value < 1e21 {
		return strconv.FormatFloat(value, 'f', -1, 64)
	}
	return strconv.FormatFloat(value, 'g', -1, 64)
}

// formatDuration writes ASCII only, which Duration.String does not.
func formatDuration(duration time.Duration) string {
	return strings.Replace(duration.String(), "µ", "u", 1)
}

// maxTextBytes keeps a row far under the limit of a line.
const maxTextBytes = 1000

// escape encodes text as in a URL's query, so that it has no separator of any kind.
// Colons separate nothing, and stay so that a PCI address can be read.
func escape(text string) string {
	text = text[:min(len(text), maxTextBytes)]
	return strings.ReplaceAll(url.QueryEscape(text), "%3A", ":")
}

// detailsReader parses the details of one row, and keeps the first error.
// Its methods that parse a value take an empty one for zero.
type detailsReader struct {
	cell string
	err  error
}

func (d *detailsReader) all() iter.Seq2[string, string] {
	return func(yield func(key, value string) bool) {
		for pair := range strings.FieldsSeq(d.cell) {
			key, value, _ := strings.Cut(pair, "=")
			if !yield(strings.ToLower(key), value) {
				return
			}
		}
	}
}

// get returns the value as it is written. It is empty if the key is missing.
func (d *detailsReader) get(wanted string) string {
	for key, value := range d.all() {
		if key == wanted {
			return value
		}
	}
	return ""
}

func (d *detailsReader) has(key string) bool { return d.get(key) != "" }

// reject records that a value is not what was expected. An empty value is never an error.
func (d *detailsReader) reject(value, expected string) {
	if value != "" && d.err == nil {
		d.err = fmt.Errorf("%.40q is not %s", value, expected)
	}
}

func (d *detailsReader) text(value string) string {
	text, err := url.QueryUnescape(value)
	if err != nil {
		d.reject(value, "escaped text")
	}
	return gpu.Printable(text)
}

func (d *detailsReader) number(value string) float64 {
	number, err := strconv.ParseFloat(value, 64)
	if err != nil {
		d.reject(value, "a number")
	}
	return number
}

func (d *detailsReader) integer(value string) int64 {
	number, err := strconv.ParseInt(value, 10, 64)
	if err != nil {
		d.reject(value, "a whole number")
	}
	return number
}

// maxInterval is short enough that a multiple of an interval cannot overflow a replay's time.
const maxInterval = store.MaxReplayTime / 100

func (d *detailsReader) duration(value string) time.Duration {
	duration, err := time.ParseDuration(strings.ToLower(value))
	if err != nil || duration < 0 || duration > maxInterval {
		d.reject(value, "an interval")
	}
	return duration
}
