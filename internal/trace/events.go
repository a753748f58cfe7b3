package trace

// This file has the details of each event. The function that writes them stands above the one that reads them.

import (
	"cmp"
	"errors"
	"math"
	"slices"
	"strconv"
	"strings"
	"time"

	"github.com/gpupulse/gpupulse_exporter/internal/gpu"
	"github.com/gpupulse/gpupulse_exporter/internal/store"
)

type errorClass struct {
	name string
	err  error
}

func errorClasses() []errorClass {
	return []errorClass{
		{"lost", gpu.ErrLost},
		{"silent", gpu.ErrSilent},
		{"denied", gpu.ErrDenied},
		{"unsupported", gpu.ErrUnsupported},
		{"no_data", gpu.ErrNoData},
		{"forbidden", gpu.ErrForbidden},
		{"restart", gpu.ErrRestart},
	}
}

func (d *details) addError(err error) {
	if err == nil {
		return
	}
	d.add("error", escape(cmp.Or(err.Error(), "failed")))
	for _, class := range errorClasses() {
		if errors.Is(err, class.err) {
			d.add("class", class.name)
			break
		}
	}
	d.addText("remedy", gpu.Remedy(err))
}

// fault returns the error that the row carries, or nil.
func (d *detailsReader) fault() error {
	if !d.has("error") {
		return nil
	}
	fault := &gpu.Fault{What: d.text(d.get("error")), Remedy: d.text(d.get("remedy"))}
	for _, class := range errorClasses() {
		if strings.EqualFold(class.name, d.get("class")) {
			fault.Class = class.err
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

func (d *detailsReader) source() gpu.Source {
	// A trace that was saved from a replay says whether the exporter had sampled the original.
	sampled := !strings.EqualFold(d.get("source"), "replay") || d.has("sampled")
	// The remainder keeps an edited number from overflowing.
	uptimeSeconds := d.integer(d.get("uptime")) % math.MaxInt32
	return gpu.Source{
		Host:           d.text(d.get("host")),
		Uptime:         time.Duration(uptimeSeconds) * time.Second,
		ReportsOutages: sampled,
		AsksForAll:     sampled,
		KnowsZone:      !d.has("zone_assumed"),
	}
}

func (d *detailsReader) zone() *time.Location {
	const secondsPerDay = 24 * 60 * 60
	name := d.text(d.get("zone"))
	offset := d.integer(d.get("utc_offset")) % secondsPerDay
	if name == "" && offset == 0 {
		return time.UTC
	}
	return time.FixedZone(name, int(offset))
}

// nanoseconds returns what a row's time has beyond its timestamp.
func (d *detailsReader) nanoseconds() time.Duration {
	return time.Duration(d.integer(d.get("ns"))) % time.Millisecond
}

var routeNames = [gpu.NumRoutes]string{gpu.ByOwnEvent: "own_event", gpu.ByKernelLog: "kernel_log"}

func (d *details) addXid(xid gpu.Xid) {
	// An older release must not take a switch's code for a GPU's.
	key := "code"
	if xid.Switch {
		key = "switch_code"
	}
	d.add(key, strconv.FormatUint(xid.Code, 10))
	d.addText("route", routeNames[xid.Route])
	d.addText("link", string(xid.Fatality))
	if xid.Recovery.Stated {
		d.add("recovery", strconv.FormatUint(xid.Recovery.Action, 10))
	}
	d.addFlag("found", xid.Found)
	d.addFlag("undated", xid.Undated)
	if xid.Age > 0 {
		d.add("age", formatDuration(xid.Age))
	}
}

func (d *detailsReader) xid() gpu.Xid {
	written := cmp.Or(d.get("code"), d.get("switch_code"))
	code, err := strconv.ParseUint(written, 10, 64)
	if err != nil {
		d.reject(cmp.Or(written, d.cell, "nothing"), "an Xid code")
	}
	// An Xid counts even if its age cannot be read.
	age, _ := time.ParseDuration(strings.ToLower(d.get("age")))
	xid := gpu.Xid{
		Code:     code,
		Switch:   !d.has("code"),
		Fatality: gpu.Fatality(strings.ToLower(d.get("link"))),
		Found:    d.has("found"),
		Undated:  d.has("undated"),
		Age:      age.Abs(),
	}
	if route := slices.Index(routeNames[:], strings.ToLower(d.get("route"))); route >= 0 {
		xid.Route = gpu.Route(route)
	}
	if d.has("recovery") {
		action := max(d.integer(d.get("recovery")), 0)
		xid.Recovery = gpu.Recovery{Stated: true, Action: uint64(action)}
	}
	return xid
}

func (d *details) addDescription(description store.Description) {
	d.addText("uuid", description.UUID)
	d.addText("model", description.Model)
	d.addText("serial", description.Serial)
	d.addText("bus_id", description.PCIBusID)
	d.addText("driver", description.DriverVersion)
	d.addText("power_source", string(description.PowerSource))
	d.addNumber("max_mhz", description.MaxSMClockMHz)
	d.addNumber("reference_mhz", description.ReferenceMHz)
	d.addFlag("max_is_highest_seen", description.MaxClockSeen)
	d.addFlag("partial_reasons", description.PartialReasons)
	d.addFlag("assume_busy", description.AssumeBusy)
	for group := range gpu.NumGroups {
		d.addFlag("reads."+group.String(), description.Expected[group])
	}
}

func (d *detailsReader) description(index int) store.Description {
	description := store.Description{
		Identity: gpu.Identity{
			Index:          index,
			UUID:           d.text(d.get("uuid")),
			Model:          d.text(d.get("model")),
			Serial:         d.text(d.get("serial")),
			PCIBusID:       d.text(d.get("bus_id")),
			DriverVersion:  d.text(d.get("driver")),
			MaxSMClockMHz:  d.number(d.get("max_mhz")),
			MaxClockSeen:   d.has("max_is_highest_seen"),
			PartialReasons: d.has("partial_reasons"),
		},
		ReferenceMHz: d.number(d.get("reference_mhz")),
		AssumeBusy:   d.has("assume_busy"),
	}
	for group := range gpu.NumGroups {
		description.Expected[group] = d.has("reads." + group.String())
	}
	powerSource := d.text(d.get("power_source"))
	for _, known := range [...]gpu.PowerSource{gpu.PowerInstant, gpu.PowerAverage} {
		if strings.EqualFold(powerSource, string(known)) {
			description.PowerSource = known
		}
	}
	return description
}
