package report

import (
	"cmp"
	"crypto/sha256"
	_ "embed"
	"encoding/base64"
	"fmt"
	"html/template"
	"io"
	"iter"
	"strconv"
	"strings"
	"time"

	"github.com/prometheus/common/version"

	"github.com/gpupulse/gpupulse_exporter/aggregate"
	"github.com/gpupulse/gpupulse_exporter/internal/words"
)

var (
	//go:embed page/page.html
	pageTemplate string
	//go:embed page/page.css
	pageStyle string
	//go:embed page/patch.js
	pagePatchScript string
	//go:embed page/points.js
	pagePointsScript string
	//go:embed page/zoom.js
	pageZoomScript string
	//go:embed page/values.js
	pageValuesScript string
	//go:embed page/live.js
	pageLiveScript string
)

// pageTone is the class that colours a state.
type pageTone string

const (
	toneBad     pageTone = "bad"
	toneDoubt   pageTone = "doubt"
	toneGood    pageTone = "good"
	toneNeutral pageTone = "neutral"
)

// page is what the template shows.
type page struct {
	Policy string
	Style  template.CSS
	Script template.JS

	Headline, Scope, Rhythm, Warning, Place, Until, Zone, Version string
	Tone                                                          pageTone
	Remarks, Notes                                                []string
	FromLog, Ended                                                bool

	// These are for the script. NowMillis is on the store's clock. The wall times are empty if they are not known.
	OriginMillis, UntilMillis, Zones, Causes string
	RefreshMillis, NowMillis, LengthMillis   int64

	Times     []pageLink
	Entries   []entry
	Table     pageTable
	Incidents *pageIncidents
	Power     *pagePower
	// Sections are drawn one at a time, so that many GPUs take little more memory than one.
	Sections iter.Seq[section]
}

// WriteHTML writes one page that needs nothing from outside. Unless refresh is
// zero, the page shows present values and fetches itself again that often. The
// node must have timelines.
func (r *Report) WriteHTML(w io.Writer, refresh time.Duration) error {
	t, err := template.New("page").Parse(pageTemplate)
	if err != nil {
		return err
	}
	// An ended log has no present.
	present := refresh > 0 && !r.options.Ended
	script := strings.Join([]string{`"use strict";`, pagePatchScript, pagePointsScript, pageValuesScript, pageZoomScript, pageLiveScript}, "\n")
	p := page{
		Policy:        pagePolicy(script, refresh > 0),
		Style:         template.CSS(pageStyle),
		Script:        template.JS(script),
		Headline:      r.headline(),
		Scope:         r.scope() + r.pagePrice(),
		Rhythm:        r.rhythmSentence(),
		Place:         r.pagePlace(),
		Until:         r.node.TimeText(r.end),
		Version:       version.Version,
		Tone:          r.pageTone(),
		Warning:       r.warning(),
		Remarks:       r.opening(),
		Notes:         r.notes(false),
		FromLog:       !r.node.Source.Present,
		Times:         r.pageTimes(),
		Zone:          r.pageZone(),
		Ended:         r.options.Ended,
		OriginMillis:  r.pageMillis(0),
		Zones:         r.pageZones(),
		UntilMillis:   r.pageMillis(r.end),
		Causes:        pageCauses(),
		RefreshMillis: refresh.Milliseconds(),
		NowMillis:     r.end.Milliseconds(),
		LengthMillis:  r.end.Milliseconds() - r.start.Milliseconds(),
		Entries:       append(r.burnEntries(), r.entries(false)...),
		Table:         r.pageTable(present),
		Incidents:     r.pageIncidents(),
		Power:         r.pagePower(present),
		Sections: func(yield func(section) bool) {
			for _, a := range r.worstFirst() {
				if !yield(r.section(a, present)) {
					return
				}
			}
		},
	}
	return t.Execute(w, p)
}

// pagePolicy allows the page's own script and style, and nothing else. A live
// page may also ask its own server.
func pagePolicy(script string, live bool) string {
	hash := func(source string) string {
		sum := sha256.Sum256([]byte(source))
		return "'sha256-" + base64.StdEncoding.EncodeToString(sum[:]) + "'"
	}
	policy := "default-src 'none'; base-uri 'none'; form-action 'none'; img-src data:; style-src " + hash(pageStyle) + "; script-src " + hash(script)
	if live {
		policy += "; connect-src 'self'"
	}
	return policy
}

func (r *Report) pageTone() pageTone {
	switch {
	case r.Problem():
		return toneBad
	case r.Unreadable(), r.waste() != "", r.allIdle() && r.oddities() != "":
		return toneDoubt
	case r.headline() == allClear:
		return toneGood
	default:
		return toneNeutral
	}
}

// pagePrice continues the scope.
func (r *Report) pagePrice() string {
	return textIf(r.options.Price > 0, ", at "+words.Money(r.options.Price)+" per GPU-hour")
}

// pagePlace says where the readings are from. It is on every printed page.
func (r *Report) pagePlace() string {
	switch {
	case !r.node.Source.Present:
		return "Replayed log" + textIf(r.node.Source.Host != "", " of "+r.node.Source.Host)
	case r.node.Source.Simulated:
		return strings.TrimSpace(r.node.Source.Host + " (simulated GPUs)")
	default:
		return cmp.Or(r.node.Source.Host, "Unnamed host")
	}
}

func (r *Report) pageMillis(at time.Duration) string {
	if r.node.Origin.IsZero() {
		return ""
	}
	return strconv.FormatInt(r.node.Origin.Add(at).UnixMilli(), 10)
}

func (r *Report) pageZone() string {
	switch zone := r.assumedZone(); {
	case r.node.Origin.IsZero():
		return "Times count from the start."
	case zone != "":
		return "Times are as the log wrote them. It names no zone, and was read as " + zone + "."
	default:
		return "Times are in " + r.node.Origin.Add(r.start).Format("MST") + "."
	}
}

// pageZones lists when the zone's offset changes, on the store's clock, and the offset from then on. Both are in ms.
func (r *Report) pageZones() string {
	var zones []string
	for at := r.node.Origin.Add(r.start); !at.IsZero() && at.Sub(r.node.Origin) <= r.end; _, at = at.ZoneBounds() {
		_, offset := at.Zone()
		zones = append(zones, fmt.Sprintf("%d,%d", at.Sub(r.node.Origin).Milliseconds(), 1000*offset))
	}
	return strings.Join(zones, ";")
}

func pageCauses() string {
	var names []string
	for cause := range aggregate.NumThrottleCauses {
		names = append(names, causeName(cause))
	}
	return strings.Join(names, ",")
}
