package chart

import (
	"html/template"
	"regexp"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/gpupulse/gpupulse_exporter/aggregate"
)

// fourSeconds is busy, 13% throttled, without readings, and idle.
func fourSeconds() *Timeline {
	points := make([]aggregate.Point, 4)
	for i := range points {
		points[i] = aggregate.Point{Start: time.Duration(i) * time.Second, Width: time.Second, Observed: time.Second, ReasonsKnown: time.Second, Busy: time.Second}
	}
	points[1].Throttled[aggregate.Thermal] = 130 * time.Millisecond
	points[1].SMClock = aggregate.Range{Min: 500, Max: 2000, Valid: true}
	points[1].MeanBusyClock = aggregate.Integral{Sum: 1805, Over: time.Second}
	points[2].Observed, points[2].ReasonsKnown, points[2].Busy, points[3].Busy = 0, 0, 0, 0
	return NewTimeline("gpu0", Span{End: 4 * time.Second}, points, true)
}

func wantPart(t *testing.T, svg template.HTML, part string) {
	t.Helper()
	if !strings.Contains(string(svg), part) {
		t.Errorf("%s is not in %s", part, svg)
	}
}

func TestThrottlingIsDrawnByItsShare(t *testing.T) {
	timeline := fourSeconds()
	// The bar is 26 of 200 high.
	wantPart(t, timeline.Times(), `class="bar thermal" d="M480 174h480v26h-480z"`)
	wantPart(t, timeline.Clock(aggregate.Range{Max: 2000}, nil, nil, nil), `class="shade thermal" fill-opacity="0.2" d="M480 0h480v200h-480z"`)
}

func TestIdleTimeAndGapsAreMarked(t *testing.T) {
	timeline := fourSeconds()
	wantPart(t, timeline.Times(), `class="seen" d="M0 0h960v200h-960zM1440 0h480v200h-480z"`)
	wantPart(t, timeline.Times(), `class="shade idle" fill-opacity="1.0" d="M1440 0h480v200h-480z"`)
	if !timeline.HasGaps() {
		t.Error("the gap is not reported")
	}
}

func TestTimeWithoutReasonsIsNeitherIdleNorFree(t *testing.T) {
	points := []aggregate.Point{
		{Width: time.Second, Observed: time.Second, ReasonsKnown: time.Second, Busy: time.Second},
		{Start: time.Second, Width: time.Second, Observed: time.Second},
	}
	timeline := NewTimeline("gpu0", Span{End: 2 * time.Second}, points, true)
	wantPart(t, timeline.Times(), `id="gpu0-causes"><path class="seen" d="M0 0h960v200h-960z"`)
	if !timeline.HasGaps() || timeline.Idle() != 0 {
		t.Errorf("gaps: %t, idle: %s", timeline.HasGaps(), timeline.Idle())
	}
}

func TestASteadySignalIsDrawn(t *testing.T) {
	if got := string(trace(nil, []step{{0, 10, 5, 5}, {10, 20, 5, 5}}, true)); got != "M0 5h20h-20z" {
		t.Errorf("the path is %s", got)
	}
}

func TestValues(t *testing.T) {
	const want = "0,1000,,,,,,,,,,0,1000,,,,,;1000,1000,500,2000,1805,,,,,,,0,1000,130,,,,;3000,1000,,,,,,,,,,100,1000,,,,,"
	if got := fourSeconds().Values(); got != want {
		t.Errorf("\n got %s\nwant %s", got, want)
	}
}

func TestNothingIsDrawnWithoutTime(t *testing.T) {
	if NewTimeline("gpu0", Span{}, []aggregate.Point{{Observed: 1}}, true) != nil || NewTimeline("gpu0", Span{End: time.Second}, []aggregate.Point{{}}, true) != nil {
		t.Error("there is a timeline")
	}
}

func TestTimeLabelsAreRound(t *testing.T) {
	origin := time.Date(2026, 1, 5, 10, 0, 7, 0, time.UTC)
	for span, want := range map[Span][]string{
		{origin, 0, 400 * time.Millisecond}:         {"10:00:07.0", "10:00:07.1", "10:00:07.2", "10:00:07.3"},
		{origin, 0, time.Minute}:                    {"10:00:10", "10:00:20", "10:00:30", "10:00:40", "10:00:50", "10:01:00"},
		{origin, 0, 5 * time.Minute}:                {"10:01", "10:02", "10:03", "10:04"},
		{origin, 0, 96 * time.Hour}:                 {"Jan 6", "Jan 7", "Jan 8", "Jan 9"},
		{time.Time{}, time.Minute, 3 * time.Minute}: {"0s", "30s", "1m0s", "1m30s"},
	} {
		var got []string
		svg := (&Timeline{span: span}).Times()
		for _, match := range regexp.MustCompile(`>([^<]+)</text>`).FindAllStringSubmatch(string(svg), -1) {
			got = append(got, match[1])
		}
		if !slices.Equal(got, want) {
			t.Errorf("%v: %q, want %q", span, got, want)
		}
	}
}
