package trace

import (
	"errors"
	"fmt"
	"maps"
	"math"
	"slices"
	"strings"

	"github.com/gpupulse/gpupulse_exporter/internal/burn"
	"github.com/gpupulse/gpupulse_exporter/internal/smilog"
)

// SaveBurn marks the trace as that of a burn, and saves the results so far. It does nothing if there was no burn.
func (w *Writer) SaveBurn(record burn.Record) {
	if record.Results == nil {
		return
	}
	w.saveBurnRow(eventBurn, func(d *details) {
		for _, name := range record.GPUs {
			d.addText("gpu", string(name))
		}
	})
	for _, uuid := range slices.Sorted(maps.Keys(record.Results)) {
		w.SaveBurnResult(uuid, *record.Results[uuid])
	}
}

// SaveBurnResult saves a GPU's result so far, in place of its earlier ones.
func (w *Writer) SaveBurnResult(uuid string, result burn.Result) {
	w.saveBurnRow(eventBurnResult, func(d *details) {
		d.addText("uuid", uuid)
		d.addText("reason", result.Reason)
		d.addFlag("started", result.Started)
		d.add("ran", formatDuration(result.Ran))
		for _, named := range talliesOf(&result) {
			d.addNumber(named.name+".amount", named.tally.Amount)
			d.addNumber(named.name+".seconds", named.tally.Seconds)
			d.addNumber(named.name+".checked", float64(named.tally.Checked))
			d.addNumber(named.name+".wrong", float64(named.tally.Wrong))
		}
		d.addNumber("pattern.bytes", result.PatternBytes)
		// The ending follows the counts, so a row that was cut short among them is not read.
		d.addText("ending", string(result.Ending))
	})
}

// saveBurnRow never drops its row. These rows are few, and the verdict depends on them.
func (w *Writer) saveBurnRow(event string, addDetails func(*details)) {
	w.mu.Lock()
	defer w.mu.Unlock()
	if w.store == nil || w.closed {
		return
	}
	w.ensureStarted()
	addDetails(&w.details)
	w.writeEvent(w.store.Clock().Now(), "", event)
}

// namedTally is a tally of a result, and the beginning of its keys.
type namedTally struct {
	name  string
	tally *burn.Tally
}

func talliesOf(result *burn.Result) []namedTally {
	return []namedTally{
		{"products", &result.Products},
		{"exact_products", &result.ExactProducts},
		{"copies", &result.Copies},
		{"uploads", &result.Uploads},
		{"pattern", &result.Pattern},
	}
}

// playBurn plays the row that begins a burn.
func (p *playback) playBurn(details *detailsReader) error {
	p.burn = burn.Record{Results: burn.Results{}}
	for key, value := range details.all() {
		if key != "gpu" {
			continue
		}
		if err := p.burn.GPUs.Set(details.text(value)); err != nil {
			return fmt.Errorf("the burn's GPUs cannot be read: %w", err)
		}
	}
	return nil
}

// playBurnResult keeps the GPU's previous result if the row cannot be read. Only a GPU's
// last result says that its load completed, so a damaged row cannot make a GPU pass.
func (p *playback) playBurnResult(details *detailsReader) error {
	if p.burn.Results == nil {
		return errors.New("no row above it begins a burn")
	}
	uuid := details.text(details.get("uuid"))
	result := details.burnResult()
	if details.err == nil {
		p.burn.Results[uuid] = &result
	}
	if len(p.burn.Results) > smilog.MaxGPUs {
		return fmt.Errorf("the burn has more than %d GPUs", smilog.MaxGPUs)
	}
	return nil
}

func (d *detailsReader) burnResult() burn.Result {
	result := burn.Result{
		Ending:       burn.Ending(strings.ToLower(d.get("ending"))),
		Reason:       d.text(d.get("reason")),
		Started:      d.has("started"),
		Ran:          d.duration(d.get("ran")),
		PatternBytes: d.amount(d.get("pattern.bytes")),
	}
	for _, named := range talliesOf(&result) {
		*named.tally = burn.Tally{
			Amount:  d.amount(d.get(named.name + ".amount")),
			Seconds: d.amount(d.get(named.name + ".seconds")),
			Checked: d.count(d.get(named.name + ".checked")),
			Wrong:   d.count(d.get(named.name + ".wrong")),
		}
	}
	if !slices.Contains(burn.Endings(), result.Ending) {
		d.reject("ending="+string(result.Ending), "a known ending of a load")
	}
	return result
}

// amount parses a finite number that is not negative.
func (d *detailsReader) amount(value string) float64 {
	number := d.number(value)
	if number < 0 || math.IsNaN(number) || math.IsInf(number, 0) {
		d.reject(value, "an amount")
	}
	return number
}

func (d *detailsReader) count(value string) uint64 {
	number := d.integer(value)
	if number < 0 {
		d.reject(value, "a count")
		return 0
	}
	return uint64(number)
}
