package trace

import (
	"cmp"
	"errors"
	"fmt"
	"iter"
	"math"
	"net/url"
	"slices"
	"strconv"
	"strings"
	"time"

	"github.com/gpupulse/gpupulse_exporter/internal/gpu"
	"github.com/gpupulse/gpupulse_exporter/internal/store"
)

// details is the cell of a trace's row that has pairs of key=value, with spaces between them.
type details []byte

// add appends a value that needs no escaping.
func (d *details) add(key, value string) {
	if len(*d) > 0 {
		*d = append(*d, ' ')
	}
	*d = append(append(append(*d, key...), '='), value...)
}

// addText leaves out an empty text, like addNumber a zero and addFlag false.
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

func formatNumber(value float64) string {
	if value > -1e21 && value < 1e21 {
		return strconv.FormatFloat(value, 'f', -1, 64)
	}
	return strconv.FormatFloat(value, 'g', -1, 64)
}

// maxTextBytes keeps a row far under the limit of a line.
const maxTextBytes = 1000

// escape encodes text as in a URL's query, so that it has no separator of any kind.
func escape(text string) string {
	return strings.ReplaceAll(url.QueryEscape(text[:min(len(text), maxTextBytes)]), "%3A", ":")
}

// detailsReader parses the details of one row, and keeps the first error.
type detailsReader struct {
	cell string
	err  error
}

func (d *detailsReader) all() iter.Seq2[string, string] {
	return func(yield func(key, value string) bool) {
		for pair := range strings.FieldsSeq(d.cell) {
			if key, value, _ := strings.Cut(pair, "="); !yield(strings.ToLower(key), value) {
				return
			}
		}
	}
}

// get returns the value as it is written, or nothing.
func (d *detailsReader) get(wanted string) string {
	for key, value := range d.all() {
		if key == wanted {
			return value
		}
	}
	return ""
}

func (d *detailsReader) check(value, kind string, ok bool) {
	if !ok && value != "" && d.err == nil {
		d.err = fmt.Errorf("%.40q is not %s", value, kind)
	}
}

func (d *detailsReader) text(value string) string {
	text, err := url.QueryUnescape(value)
	d.check(value, "escaped text", err == nil)
	return gpu.Printable(text)
}

func (d *detailsReader) number(value string) float64 {
	number, err := strconv.ParseFloat(value, 64)
	d.check(value, "a number", err == nil)
	return number
}

func (d *detailsReader) integer(value string) int64 {
	number, err := strconv.ParseInt(value, 10, 64)
	d.check(value, "a whole number", err == nil)
	return number
}

func (d *detailsReader) duration(value string) time.Duration {
	duration, err := time.ParseDuration(strings.ToLower(value))
	d.check(value, "an interval", err == nil && duration >= 0 && duration <= store.MaxReplayTime/100)
	return duration
}

// formatDuration writes ASCII only, which Duration.String does not.
func formatDuration(d time.Duration) string { return strings.Replace(d.String(), "µ", "u", 1) }

type errorClass struct {
	name  string
	class error
}

func errorClasses() []errorClass {
	return []errorClass{
		{"lost", gpu.ErrLost}, {"silent", gpu.ErrSilent}, {"denied", gpu.ErrDenied}, {"unsupported", gpu.ErrUnsupported},
		{"no_data", gpu.ErrNoData}, {"forbidden", gpu.ErrForbidden}, {"restart", gpu.ErrRestart},
	}
}

func (d *details) addError(err error) {
	if err == nil {
		return
	}
	d.add("error", escape(cmp.Or(err.Error(), "failed")))
	for _, c := range errorClasses() {
		if errors.Is(err, c.class) {
			d.add("class", c.name)
			break
		}
	}
	d.addText("remedy", gpu.Remedy(err))
}

// fault returns the error that the row carries, or nil.
func (d *detailsReader) fault() error {
	if d.get("error") == "" {
		return nil
	}
	fault := &gpu.Fault{What: d.text(d.get("error")), Remedy: d.text(d.get("remedy"))}
	for _, c := range errorClasses() {
		if strings.EqualFold(c.name, d.get("class")) {
			fault.Class = c.class
		}
	}
	return fault
}

// addSource says what a replay must know to judge as the run did, and to show the same times.
func (d *details) addSource(source gpu.Source, origin time.Time) {
	d.addText("source", source.Name)
	d.addText("host", source.Host)
	d.addNumber("uptime", source.Uptime.Round(time.Second).Seconds())
	d.addFlag("sampled", source.ReportsOutages && !source.Present)
	if name, offset := origin.Zone(); name != "UTC" {
		d.addText("zone", name)
		d.addNumber("utc_offset", float64(offset))
	}
	d.addFlag("zone_assumed", !source.KnowsZone)
}

func (d *detailsReader) source() (gpu.Source, *time.Location) {
	sampled := !strings.EqualFold(d.get("source"), "replay") || d.get("sampled") != ""
	source := gpu.Source{Host: d.text(d.get("host")), ReportsOutages: sampled, AsksForAll: sampled, KnowsZone: d.get("zone_assumed") == ""}
	source.Uptime = time.Duration(d.integer(d.get("uptime"))%math.MaxInt32) * time.Second
	if name, offset := d.text(d.get("zone")), d.integer(d.get("utc_offset"))%int64(24*time.Hour/time.Second); name != "" || offset != 0 {
		return source, time.FixedZone(name, int(offset))
	}
	return source, time.UTC
}

var routeNames = [gpu.NumRoutes]string{gpu.ByOwnEvent: "own_event", gpu.ByKernelLog: "kernel_log"}

func (d *details) addXid(report gpu.Xid) {
	// An older release must not take a switch's code for a GPU's.
	key := "code"
	if report.Switch {
		key = "switch_code"
	}
	d.add(key, strconv.FormatUint(report.Code, 10))
	d.addText("route", routeNames[report.Route])
	d.addText("link", string(report.Fatality))
	if report.Recovery.Stated {
		d.add("recovery", strconv.FormatUint(report.Recovery.Action, 10))
	}
	d.addFlag("found", report.Found)
	d.addFlag("undated", report.Undated)
	if report.Age > 0 {
		d.add("age", formatDuration(report.Age))
	}
}

func (d *detailsReader) xid() gpu.Xid {
	written := cmp.Or(d.get("code"), d.get("switch_code"))
	code, err := strconv.ParseUint(written, 10, 64)
	d.check(cmp.Or(written, d.cell, "nothing"), "an Xid code", err == nil)
	age, _ := time.ParseDuration(cmp.Or(strings.ToLower(d.get("age")), "0"))
	recovery := gpu.Recovery{Stated: d.get("recovery") != "", Action: uint64(max(d.integer(d.get("recovery")), 0))}
	return gpu.Xid{
		Recovery: recovery, Code: code, Switch: d.get("code") == "", Route: gpu.Route(max(slices.Index(routeNames[:], strings.ToLower(d.get("route"))), 0)),
		Fatality: gpu.Fatality(strings.ToLower(d.get("link"))), Found: d.get("found") != "", Undated: d.get("undated") != "", Age: age.Abs(),
	}
}

func (d *details) addDescription(g store.Description) {
	d.addText("uuid", g.UUID)
	d.addText("model", g.Model)
	d.addText("serial", g.Serial)
	d.addText("bus_id", g.PCIBusID)
	d.addText("driver", g.DriverVersion)
	d.addText("power_source", string(g.PowerSource))
	d.addNumber("max_mhz", g.MaxSMClockMHz)
	d.addNumber("reference_mhz", g.ReferenceMHz)
	d.addFlag("max_is_highest_seen", g.MaxClockSeen)
	d.addFlag("partial_reasons", g.PartialReasons)
	d.addFlag("assume_busy", g.AssumeBusy)
	for group := range gpu.NumGroups {
		d.addFlag("reads."+group.String(), g.Expected[group])
	}
}

func (d *detailsReader) description(index int) store.Description {
	text := func(key string) string { return d.text(d.get(key)) }
	g := store.Description{
		Identity: gpu.Identity{
			Index: index, UUID: text("uuid"), Model: text("model"), Serial: text("serial"), PCIBusID: text("bus_id"), DriverVersion: text("driver"),
			MaxSMClockMHz: d.number(d.get("max_mhz")), MaxClockSeen: d.get("max_is_highest_seen") != "", PartialReasons: d.get("partial_reasons") != "",
		},
		ReferenceMHz: d.number(d.get("reference_mhz")), AssumeBusy: d.get("assume_busy") != "",
	}
	for group := range gpu.NumGroups {
		g.Expected[group] = d.get("reads."+group.String()) != ""
	}
	for _, source := range [...]gpu.PowerSource{gpu.PowerInstant, gpu.PowerAverage} {
		if strings.EqualFold(text("power_source"), string(source)) {
			g.PowerSource = source
		}
	}
	return g
}
