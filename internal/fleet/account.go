package fleet

import (
	"bytes"
	"cmp"
	"fmt"
	"maps"
	"slices"
	"strconv"
	"strings"

	"github.com/gpupulse/gpupulse_exporter/internal/diagnosis"
	"github.com/gpupulse/gpupulse_exporter/internal/words"
)

// Account says where the time of some GPUs went.
type Account struct {
	Seconds map[string]float64 `json:"time_seconds,omitempty"`
	// Wasted is the sum of the states that a repair or a better job would win back. Mostly is the largest of them.
	Wasted *float64 `json:"wasted_seconds,omitempty"`
	Mostly string   `json:"mostly,omitempty"`
	// Cost is by state, and needs a price.
	Cost map[string]float64 `json:"cost,omitempty"`
	// TensorShare is the share of peak tensor FLOP/s, among the GPUs that measure it.
	TensorShare *float64 `json:"tensor_flops_ratio,omitempty"`
}

// GroupAccount is that of the GPUs that share a value of a label, whatever their model.
type GroupAccount struct {
	Value string `json:"group"`
	Count int    `json:"count"`
	Account
}

func wastedStates() []diagnosis.State {
	return []diagnosis.State{diagnosis.StateSlowedByFault, diagnosis.StateStalled, diagnosis.StateWaiting, diagnosis.StateIdle, diagnosis.StateDown}
}

// accountOf is empty if no GPU has a time account. price is that of a GPU-hour, or zero.
func accountOf(usages []*Usage, price float64) (a Account) {
	seconds := map[string]float64{}
	var cycles, peakCycles float64
	for _, u := range usages {
		for state, part := range u.StateSeconds {
			seconds[state] += part
		}
		if u.TensorCycles != nil && u.ReferenceHertz > 0 {
			cycles, peakCycles = cycles+*u.TensorCycles, peakCycles+u.ReferenceHertz*u.ObservedSeconds
		}
	}
	if len(seconds) == 0 {
		return a
	}
	a.Seconds, a.Wasted = map[string]float64{}, new(0.0)
	if price > 0 {
		a.Cost = map[string]float64{}
	}
	for state := range diagnosis.NumStates {
		a.Seconds[state.String()] = round(seconds[state.String()], unitPlaces)
		if price > 0 {
			a.Cost[state.String()] = round(price*seconds[state.String()]/secondsPerHour, hourPlaces)
		}
	}
	for _, state := range wastedStates() {
		*a.Wasted = round(*a.Wasted+a.Seconds[state.String()], unitPlaces)
		if a.Seconds[state.String()] > a.Seconds[a.Mostly] {
			a.Mostly = state.String()
		}
	}
	if peakCycles > 0 {
		a.TensorShare = new(round(cycles/peakCycles, ratioPlaces))
	}
	return a
}

const secondsPerHour = 3600

func usagesOf(gpus []*GPU) (usages []*Usage) {
	for _, g := range gpus {
		usages = append(usages, g.usage)
	}
	return usages
}

// sumAccounts gives one for each value of the label that the report is grouped by.
func (r *Report) sumAccounts() {
	members := map[string][]*GPU{}
	for _, g := range r.gpus() {
		members[g.Group] = append(members[g.Group], g)
	}
	for _, value := range slices.Sorted(maps.Keys(members)) {
		if a := accountOf(usagesOf(members[value]), r.Price); a.Wasted != nil {
			r.Accounts = append(r.Accounts, &GroupAccount{value, len(members[value]), a})
		}
	}
	slices.SortStableFunc(r.Accounts, mostWastedFirst)
}

func mostWastedFirst(a, b *GroupAccount) int { return cmp.Compare(*b.Wasted, *a.Wasted) }

// writeAccounts writes a row for each group or job, and one for all.
func (r *Report) writeAccounts(out *bytes.Buffer) {
	if r.Wasted == nil {
		return
	}
	groups, heading := slices.Clone(r.Accounts), strings.ToUpper(r.By)
	for _, j := range r.Jobs {
		if j.Wasted != nil && len(r.Accounts) == 0 {
			groups, heading = append(groups, &GroupAccount{j.fullName(), j.Count, j.Account}), cmp.Or(heading, "JOB")
		}
	}
	if len(groups) != 1 {
		groups = append(groups, &GroupAccount{"(all)", len(r.gpus()), r.Account})
	}

	fmt.Fprintf(out, "Where the time went in %s. WASTED is the GPU-hours that were neither work, nor lost by design, nor unknown.\n", r.period(r.Accounted))
	rows := [][]string{{cmp.Or(heading, "FLEET"), "GPUS", "HOURS", "WORKING", "FAULT", "DESIGN", "STALLED", "WAITING", "IDLE", "DOWN", "UNKNOWN", "WASTED", "MOSTLY"}}
	if r.Price > 0 {
		rows[0] = append(rows[0], "COST", "COST WASTED")
	}
	for _, g := range groups {
		total := g.total()
		row := []string{g.Value, strconv.Itoa(g.Count), fixed(new(total/secondsPerHour), 3)}
		for state := range diagnosis.NumStates {
			row = append(row, words.Percent(g.Seconds[state.String()]/max(total, 1e-9)))
		}
		row = append(row, fixed(new(*g.Wasted/secondsPerHour), 3), g.Mostly)
		if r.Price > 0 {
			row = append(row, words.Money(r.Price*total/secondsPerHour), words.Money(r.Price**g.Wasted/secondsPerHour))
		}
		rows = append(rows, row)
	}
	writeRows(out, rows)
	out.WriteByte('\n')
}

func (a *Account) total() (seconds float64) {
	for state := range diagnosis.NumStates {
		seconds += a.Seconds[state.String()]
	}
	return seconds
}

// accountHeader and Account.cells are the last columns of a CSV file.
func accountHeader() (header []string) {
	for state := range diagnosis.NumStates {
		header = append(header, "time_seconds_"+state.String())
	}
	return append(header, "wasted_seconds", "cost_wasted", "tensor_flops_ratio")
}

func (a *Account) cells() (cells []string) {
	if a.Wasted == nil {
		return make([]string, len(accountHeader()))
	}
	for state := range diagnosis.NumStates {
		cells = append(cells, number(new(a.Seconds[state.String()])))
	}
	var cost *float64
	for _, state := range wastedStates() {
		if a.Cost != nil {
			combine(&cost, a.Cost[state.String()], func(a, b float64) float64 { return round(a+b, hourPlaces) })
		}
	}
	return append(cells, number(a.Wasted), number(cost), number(a.TensorShare))
}
