package report

import (
	"fmt"
	"strings"

	"github.com/gpupulse/gpupulse_exporter/internal/burn"
	"github.com/gpupulse/gpupulse_exporter/internal/verdict"
	"github.com/gpupulse/gpupulse_exporter/internal/words"
)

const (
	tera = 1e12
	giga = 1e9
)

// figureText has as many decimals as a number of that size needs.
func figureText(value float64) string {
	switch {
	case value >= 100:
		return words.Whole(value)
	case value >= 1:
		return fmt.Sprintf("%.1f", value)
	default:
		return fmt.Sprintf("%.3f", value)
	}
}

func flopsText(perSecond float64) string     { return figureText(perSecond/tera) + " TFLOP/s" }
func bandwidthText(perSecond float64) string { return figureText(perSecond/giga) + " GB/s" }

func rateCell(tally burn.Tally, format func(float64) string) string {
	rate, measured := tally.Rate()
	return cell(format(rate), measured)
}

// resultsCell names what was checked, so that what was not is never called right.
func resultsCell(result *burn.Result) string {
	products := result.Products.Checked + result.ExactProducts.Checked
	checked := nonEmpty(
		textIf(products > 0, words.Count(products, "product")),
		textIf(result.Pattern.Checked > 0, figureText(result.PatternBytes/(1<<30))+" GiB"),
	)
	switch {
	case len(checked) == 0:
		return "not checked"
	case result.Wrong() == 0:
		return "none wrong in " + words.List(checked)
	default:
		return fmt.Sprintf("%d wrong in %s", result.Wrong(), words.List(checked))
	}
}

// burnTable has a header, and a row for each GPU that was to be loaded.
func (r *Report) burnTable() [][]string {
	rows := [][]string{{"GPU", "Products", "Memory", "From host", "Results"}}
	for _, a := range r.where(func(a *assessment) bool { return a.Burn != nil }) {
		rows = append(rows, []string{
			a.name(),
			rateCell(a.Burn.Products, flopsText),
			rateCell(a.Burn.Copies, bandwidthText),
			rateCell(a.Burn.Uploads, bandwidthText),
			resultsCell(a.Burn),
		})
	}
	return rows
}

// burnEntries has the table's figures for the page.
func (r *Report) burnEntries() []entry {
	rows := r.burnTable()
	figures := entry{Heading: "What the burn measured", Tone: toneNeutral}
	for _, row := range rows[1:] {
		var parts []string
		for column := 1; column < len(row); column++ {
			parts = append(parts, rows[0][column]+": "+row[column]+".")
		}
		figures.facts = append(figures.facts, line{Label: "GPU " + row[0], Text: strings.Join(parts, " ")})
	}
	if len(figures.facts) == 0 {
		return nil
	}
	return []entry{figures}
}

func (t *Teller) wrongResults() Finding {
	result := t.result.Burn
	return Finding{
		Seen: sentences(
			textIf(result.ExactProducts.Wrong > 0,
				fmt.Sprintf("%d of %d matrix products with a known answer came out wrong.", result.ExactProducts.Wrong, result.ExactProducts.Checked)),
			textIf(result.Products.Wrong > 0,
				fmt.Sprintf("%d of %d equal matrix products differed from the first.", result.Products.Wrong, result.Products.Checked)),
			textIf(result.Pattern.Wrong > 0,
				fmt.Sprintf("%d of %d reads of a block of memory did not give what was written.", result.Pattern.Wrong, result.Pattern.Checked)),
		),
		Advice: "Do not trust what this GPU computes. Undo any overclocking. If there is none, have it replaced, or ask for another GPU.",
	}
}

// howTheLoadEnded is one sentence.
func howTheLoadEnded(result *burn.Result) string {
	if result.Ending == burn.Skipped {
		return "It got no load, because it did not answer when the burn began."
	}
	what := map[burn.Ending]string{
		burn.Interrupted: "The burn was interrupted",
		burn.Killed:      "The host stopped the load",
		burn.Crashed:     "The load failed",
		burn.Hung:        "The load hung",
	}[result.Ending]
	when := " while it started"
	if result.Started {
		when = " after " + words.Duration(result.Ran)
	}
	return what + when + textIf(result.Reason != "", ": "+strings.TrimSuffix(result.Reason, ".")) + "."
}

func (t *Teller) loadFailed() Finding {
	return Finding{
		Seen:   howTheLoadEnded(t.result.Burn),
		Advice: "Look for Xid errors in dmesg. Reset the GPU and burn it again, or ask for another GPU.",
	}
}

func (t *Teller) burnIncomplete() Finding {
	f := Finding{Seen: howTheLoadEnded(t.result.Burn)}
	switch t.result.Burn.Ending {
	case burn.Skipped:
		f.Advice = "Burn it again once it answers."
	case burn.Interrupted:
		f.Advice = "Heat can take minutes to show, so let a burn run to its end."
	case burn.Killed:
		f.Advice = "That is no fault of the GPU. See whether memory ran out, or a scheduler ended the process."
	default:
		f.Advice = "It started on no GPU of this model, so this PyTorch may not suit the GPU or its driver. " +
			"Name another Python with --burn.python, or give a load of your own to check -- COMMAND."
	}
	return f
}

// slowerInBurn is empty unless a burn has measured that the GPU is slow.
func (t *Teller) slowerInBurn() Finding {
	behind := func(what string, speed verdict.Speed, format func(float64) string) string {
		if !speed.IsSlow() {
			return ""
		}
		return fmt.Sprintf("Under the same load, its %s ran at %s, which is %s less than the %s of the others of its model.",
			what, format(speed.Own), words.Percent(1-speed.Own/speed.Peers), format(speed.Peers))
	}
	speeds := t.result.Speeds
	return Finding{
		Seen:   sentences(behind("matrix products", speeds.Products, flopsText), behind("memory", speeds.Copies, bandwidthText)),
		Advice: "A job that uses them all runs at this GPU's pace. Compare its settings and its cooling with theirs, or ask for another GPU.",
	}
}

// jsonBurn leaves out what was not measured, or not checked.
type jsonBurn struct {
	Ending      burn.Ending `json:"ending"`
	Seconds     float64     `json:"seconds"`
	TFLOPS      *float64    `json:"tflops,omitempty"`
	Memory      *float64    `json:"memory_bytes_per_second,omitempty"`
	Host        *float64    `json:"host_bytes_per_second,omitempty"`
	Checked     uint64      `json:"checked_results"`
	Wrong       *uint64     `json:"wrong_results,omitempty"`
	MemoryBytes float64     `json:"checked_memory_bytes"`
}

func jsonBurnOf(result *burn.Result) *jsonBurn {
	if result == nil {
		return nil
	}
	flops, measured := result.Products.Rate()
	out := &jsonBurn{
		Ending:      result.Ending,
		Seconds:     rounded(result.Ran.Seconds()),
		TFLOPS:      optional(flops/tera, measured),
		Memory:      optional(result.Copies.Rate()),
		Host:        optional(result.Uploads.Rate()),
		Checked:     result.Checked(),
		MemoryBytes: result.PatternBytes,
	}
	if result.Checked() > 0 {
		out.Wrong = new(result.Wrong())
	}
	return out
}
