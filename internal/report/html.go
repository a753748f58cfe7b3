package report

import (
	"cmp"
	"crypto/sha256"
	_ "embed"
	"encoding/base64"
	"html/template"
	"io"
	"iter"
	"slices"
	"strconv"
	"strings"
	"time"

	"github.com/prometheus/common/version"

	"github.com/gpupulse/gpupulse_exporter/aggregate"
)

var (
	//go:embed page/page.html
	pageTemplate string
	//go:embed page/page.css
	pageStyle string
	//go:embed page/patch.js
	pagePatchScript string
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

	Headline, Scope, Warning, Place, Until, Version string
	Tone                                            pageTone
	Remarks, Notes                                  []string
	FromLog, NoZone, Ended                          bool

	// These are for the script. NowMillis is on the store's clock. The wall times are empty if they are not known.
	OriginMillis, StartMillis, UntilMillis, Causes string
	RefreshMillis, NowMillis, LengthMillis         int64

	Table pageTable
	Power *pagePower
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
	script := strings.Join([]string{`"use strict";`, pagePatchScript, pageValuesScript, pageLiveScript}, "\n")
	p := page{
		Policy: pagePolicy(script, refresh > 0), Style: template.CSS(pageStyle), Script: template.JS(script),
		Headline: r.headline(), Scope: r.scope(), Place: r.pagePlace(), Until: r.node.TimeText(r.end), Version: version.Version,
		Tone: r.pageTone(), Warning: r.warning(), Remarks: r.pageRemarks(), Notes: r.options.Notes,
		FromLog: !r.node.Source.Present, NoZone: !r.node.Source.KnowsZone, Ended: r.options.Ended,
		OriginMillis: r.pageMillis(0), StartMillis: r.pageMillis(r.start), UntilMillis: r.pageMillis(r.end), Causes: pageCauses(),
		RefreshMillis: refresh.Milliseconds(), NowMillis: r.end.Milliseconds(), LengthMillis: (r.end - r.start).Milliseconds(),
		Table: r.pageTable(present), Power: r.pagePower(present),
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
	case r.Unreadable():
		return toneDoubt
	case r.conclusive():
		return toneGood
	default:
		return toneNeutral
	}
}

func (r *Report) pageRemarks() []string {
	var absence string
	if f := r.absence(); f != nil {
		absence = f.String()
	}
	return slices.DeleteFunc([]string{absence, r.paceSentence()}, func(text string) bool { return text == "" })
}

// pagePlace says where the readings are from. It is on every printed page.
func (r *Report) pagePlace() string {
	switch {
	case !r.node.Source.Present:
		return "Replayed log"
	case r.node.Source.Simulated:
		return strings.TrimSpace(r.options.Host + " (simulated GPUs)")
	default:
		return cmp.Or(r.options.Host, "Unnamed host")
	}
}

func (r *Report) pageMillis(at time.Duration) string {
	if r.node.Origin.IsZero() {
		return ""
	}
	return strconv.FormatInt(r.node.Origin.Add(at).UnixMilli(), 10)
}

func pageCauses() string {
	var names []string
	for cause := range aggregate.NumThrottleCauses {
		names = append(names, causeName(cause))
	}
	return strings.Join(names, ",")
}
