package stories

import (
	"encoding/json"
	"errors"
	"fmt"
	"html"
	"regexp"
	"strings"
	"testing"

	"github.com/gpupulse/gpupulse_exporter/internal/report"
	"github.com/gpupulse/gpupulse_exporter/internal/store"
	"github.com/gpupulse/gpupulse_exporter/internal/words"
)

// figures is the part of the JSON report from which the text and the page take their numbers.
type figures struct {
	Start   string
	Seconds float64
	Summary struct {
		Time            account `json:"time_seconds"`
		Cost            account
		SynchronousCost float64 `json:"synchronous_cost"`
	}
	NodePower struct {
		Min, P50, Max float64
		MaxSwing      float64 `json:"max_swing"`
	} `json:"node_power_watts"`
	GPUs []gpuFigures
}

type gpuFigures struct {
	GPU, Model  string
	Findings    []string
	Time        account            `json:"time_seconds"`
	Slowdown    float64            `json:"slowdown_ratio"`
	Clock       map[string]float64 `json:"sm_clock_mhz"`
	Power       map[string]float64 `json:"power_watts"`
	Temperature map[string]float64 `json:"temperature_celsius"`
	Known       map[string]float64 `json:"signal_observed_seconds"`
	Throttled   account            `json:"throttled_seconds"`
	Utilization float64            `json:"utilization_seconds"`
	WorkLost    float64            `json:"work_clock_lost_seconds"`
	Incidents   []struct {
		Start      string
		Seconds    float64
		MinMHz     float64 `json:"min_mhz"`
		MaxCelsius float64 `json:"max_celsius"`
		Lost       float64 `json:"lost_seconds"`
		Cost       float64
	}
}

var number = regexp.MustCompile(`\d+(\.\d+)?`)

// numbers are those that one part of a report may have.
type numbers map[string]bool

func (n numbers) addText(texts ...string) {
	for _, found := range number.FindAllString(strings.Join(texts, " "), -1) {
		n[found] = true
	}
}

// add allows for a figure that lies between two ways to round it.
func (n numbers) add(format func(float64) string, values ...float64) {
	for _, value := range values {
		n.addText(format(value), format(value*(1-1e-5)), format(value*(1+1e-5)))
	}
}

// addRounded allows for the three decimals to which JSON rounds.
func (n numbers) addRounded(format func(float64) string, value float64) {
	n.add(format, value-0.0005, value, value+0.0005)
}

func (n numbers) wantAll(t *testing.T, what, text string) {
	t.Helper()
	for _, found := range number.FindAllString(text, -1) {
		if !n[found] {
			t.Errorf("%s has %s, and the JSON does not:\n%s", what, found, text)
		}
	}
}

// ofAnswer returns the numbers of the first line, the bill and the scope.
func (f *figures) ofAnswer() numbers {
	n := numbers{}
	cost := f.Summary.Cost
	n.add(words.Money, pricePerHour, cost.total(), cost["slowed_by_fault"], cost["stalled"], cost["down"], f.Summary.SynchronousCost)
	n.add(words.Seconds, f.Seconds)
	n.addText(f.Start, fmt.Sprint(len(f.GPUs)))
	for _, g := range f.GPUs {
		n.addText(g.GPU, g.Model)
		n.addRounded(words.Percent, g.Slowdown)
		n.addRounded(func(ratio float64) string { return fmt.Sprintf("%.1f", ratio) }, 1+g.Slowdown)
		total := g.Time.total()
		n.add(words.Percent, g.Time["stalled"]/total, 1-(g.Time["waiting"]+g.Time["idle"]+g.Time["down"]+g.Time["unknown"])/total)
	}
	return n
}

func (g *gpuFigures) addRow(n numbers) {
	n.addText(g.GPU)
	n.add(words.Percent, g.Time["working"]/g.Time.total())
	n.add(words.Whole, g.Clock["busy_mean"], g.Clock["reference"], g.Power["max"], g.Temperature["max"])
}

func (f *figures) ofFindings() numbers {
	n := numbers{}
	for _, g := range f.GPUs {
		n.addText(g.GPU)
		n.addText(g.Findings...)
	}
	return n
}

func (f *figures) ofIncidents() numbers {
	n := numbers{}
	for _, g := range f.GPUs {
		for _, i := range g.Incidents {
			n.addText(g.GPU, strings.ReplaceAll(i.Start, "-0", "-"), i.Start)
			n.addRounded(words.Seconds, i.Seconds)
			n.addRounded(words.Seconds, i.Lost)
			n.add(words.Whole, i.MinMHz, i.MaxCelsius)
			n.add(words.Money, i.Cost)
		}
	}
	return n
}

// ofRow returns the numbers of the GPUs that a row names, as in "0-2, 5".
func (f *figures) ofRow(t *testing.T, names string) numbers {
	t.Helper()
	n := numbers{}
	for name := range strings.SplitSeq(names, ", ") {
		var first, last int
		if scanned, _ := fmt.Sscanf(name, "%d-%d", &first, &last); scanned == 0 {
			t.Fatalf("%q names no GPUs", names)
		}
		for index := first; index <= max(first, last); index++ {
			f.GPUs[index].addRow(n)
		}
	}
	return n
}

func wantTextFromJSON(t *testing.T, text string, f *figures) {
	t.Helper()
	blocks := strings.Split(text, "\n\n")
	f.ofAnswer().wantAll(t, "the text's answer", blocks[0]+"\n"+blocks[1])
	rows := strings.Split(strings.TrimSpace(blocks[2]), "\n")
	for _, row := range rows[1 : len(rows)-1] {
		names, _, _ := strings.Cut(row, "  ")
		f.ofRow(t, names).wantAll(t, "a row of the text", row)
	}
	f.ofFindings().wantAll(t, "the text's findings", strings.Join(blocks[3:], "\n"))
}

// textsOf returns the text of each part of the page that matches.
func textsOf(page, pattern string) (texts []string) {
	for _, part := range regexp.MustCompile(`(?s)`+pattern).FindAllString(page, -1) {
		texts = append(texts, html.UnescapeString(regexp.MustCompile(`<[^>]*>`).ReplaceAllString(part, " ")))
	}
	return texts
}

func wantPageFromJSON(t *testing.T, page string, f *figures) {
	t.Helper()
	f.ofAnswer().wantAll(t, "the page's answer", textsOf(page, `<header.*?</header>`)[0])
	f.ofFindings().wantAll(t, "the page's findings", strings.Join(textsOf(page, `<article.*?</article>|<ul class="findings">.*?</ul>`), "\n"))
	f.ofIncidents().wantAll(t, "the page's incidents", strings.Join(textsOf(page, `<tr id="gpu\d+-incident.*?</tr>`), "\n"))

	power := numbers{}
	power.add(words.Whole, f.NodePower.Min, f.NodePower.P50, f.NodePower.Max, f.NodePower.MaxSwing)
	power.wantAll(t, "the page's power", strings.Join(textsOf(page, `<p id="power-summary".*?</p>`), ""))

	for index, g := range f.GPUs {
		row := numbers{}
		g.addRow(row)
		for _, seconds := range g.Time {
			row.addRounded(words.Seconds, seconds)
			row.add(words.Percent, seconds/g.Time.total())
		}
		row.add(words.Percent, g.workLostShare(), g.throttledShare(), g.Utilization/g.Known["utilization"])
		row.add(words.Whole, 100*g.Utilization/g.Known["utilization"])
		row.wantAll(t, "a row of the page", textsOf(page, fmt.Sprintf(`<tr id="row-gpu%d".*?</tr>`, index))[0])
	}
}

func (g *gpuFigures) workLostShare() float64 { return g.WorkLost / g.Utilization }

func (g *gpuFigures) throttledShare() float64 { return g.Throttled.total() / g.Known["reasons"] }

func TestTheTextAndThePageHaveTheNumbersOfTheJSON(t *testing.T) {
	t.Parallel()
	eachSeed(t, 20, func(t *testing.T, seed uint64) {
		s := loggedStory(seed)
		t.Log(s)
		st := play(t, s.log(), store.Options{NoWindow: true, KeepRunTimeline: true})
		r := report.New(st.SnapshotOfRun(st.Clock().Now(), store.RunTimeline), report.Options{Price: pricePerHour})

		var document, text, page strings.Builder
		if err := errors.Join(r.WriteJSON(&document), r.WriteText(&text, report.TextOptions{Width: 1000}), r.WriteHTML(&page, 0)); err != nil {
			t.Fatal(err)
		}
		var f figures
		if err := json.Unmarshal([]byte(document.String()), &f); err != nil {
			t.Fatal(err)
		}
		wantTextFromJSON(t, text.String(), &f)
		wantPageFromJSON(t, page.String(), &f)

		firstLine, _, _ := strings.Cut(text.String(), ".\n")
		if headline := strings.TrimSpace(textsOf(page.String(), `<h1>.*?</h1>`)[0]); headline != firstLine {
			t.Errorf("the page begins with %q, and the text with %q", headline, firstLine)
		}
	})
}
