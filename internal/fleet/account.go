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
	// Wasted is the sum of the states that a repair or a better job would win back. It is nil if there is no account.
	Wasted *float64 `json:"wasted_seconds,omitempty"`
	// Mostly is the largest of the wasted states.
	Mostly string `json:"mostly,omitempty"`
	// Cost is by state, and needs a price.
	Cost map[string]float64 `json:"cost,omitempty"`
	// TensorShare is the share of peak tensor FLOP/s, among the GPUs that measure it.
	TensorShare *float64 `json:"tensor_flops_ratio,omitempty"`
}

// GroupAccount is the account of the GPUs that share a value of a label, whatever their model.
type GroupAccount struct {
	Value string `json:"group"`
	Count int    `json:"count"`
	Account
}

func wastedStates() []diagnosis.State {
	return []diagnosis.State{diagnosis.StateSlowedByFault, diagnosis.StateStalled, diagnosis.StateWaiting, diagnosis.StateIdle, diagnosis.StateDown}
}

const secondsPerHour = 3600

func hours(seconds float64) float64 { return round(seconds/secondsPerHour, hourPlaces) }

// atPrice returns the cost of some GPU time. price is that of a GPU-hour.
func atPrice(seconds, price float64) float64 { return round(price*seconds/secondsPerHour, hourPlaces) }

// accountOf is empty if no GPU has a time account. price is that of a GPU-hour, or zero.
func accountOf(usages []*Usage, price float64) Account {
	seconds := map[string]float64{}
	for _, usage := range usages {
		for state, part := range usage.StateSeconds {
			seconds[state] += part
		}
	}
	if len(seconds) == 0 {
		return Account{}
	}
	account := Account{Seconds: map[string]float64{}, TensorShare: tensorShareOf(usages)}
	if price > 0 {
		account.Cost = map[string]float64{}
	}
	for state := range diagnosis.NumStates {
		name := state.String()
		account.Seconds[name] = round(seconds[name], unitPlaces)
		if price > 0 {
			account.Cost[name] = atPrice(seconds[name], price)
		}
	}
	account.Wasted = new(round(sumOfWasted(account.Seconds), unitPlaces))
	for _, state := range wastedStates() {
		if account.Seconds[state.String()] > account.Seconds[account.Mostly] {
			account.Mostly = state.String()
		}
	}
	return account
}

// tensorShareOf is nil if none of the GPUs measures its tensor cores.
func tensorShareOf(usages []*Usage) *float64 {
	var cycles, peakCycles float64
	for _, usage := range usages {
		if usage.TensorCycles != nil && usage.ReferenceHertz > 0 {
			cycles += *usage.TensorCycles
			peakCycles += usage.ReferenceHertz * usage.ObservedSeconds
		}
	}
	if peakCycles <= 0 {
		return nil
	}
	return new(round(cycles/peakCycles, ratioPlaces))
}

func sumOfWasted(byState map[string]float64) float64 {
	sum := 0.0
	for _, state := range wastedStates() {
		sum += byState[state.String()]
	}
	return sum
}

func (a *Account) hasTime() bool { return a.Wasted != nil }

func (a *Account) totalSeconds() float64 {
	seconds := 0.0
	for state := range diagnosis.NumStates {
		seconds += a.Seconds[state.String()]
	}
	return seconds
}

// costWasted is nil without a price.
func (a *Account) costWasted() *float64 {
	if a.Cost == nil {
		return nil
	}
	return new(round(sumOfWasted(a.Cost), hourPlaces))
}

// groupAccounts returns an account for each value of GPU.Group, the one that wasted most first.
func groupAccounts(gpus []*GPU, price float64) []*GroupAccount {
	members := map[string][]*Usage{}
	for _, gpu := range gpus {
		members[gpu.Group] = append(members[gpu.Group], gpu.usage)
	}
	var accounts []*GroupAccount
	for _, value := range slices.Sorted(maps.Keys(members)) {
		if account := accountOf(members[value], price); account.hasTime() {
			accounts = append(accounts, &GroupAccount{Value: value, Count: len(members[value]), Account: account})
		}
	}
	slices.SortStableFunc(accounts, func(a, b *GroupAccount) int { return highestFirst(a.Wasted, b.Wasted) })
	return accounts
}

// writeAccounts writes a row for each group or job, and one for all.
func (r *Report) writeAccounts(out *bytes.Buffer) {
	if !r.hasTime() {
		return
	}
	heading, groups := r.accountGroups()
	if len(groups) != 1 {
		groups = append(groups, &GroupAccount{Value: "(all)", Count: len(r.allGPUs()), Account: r.Account})
	}
	header := []string{
		heading, "GPUS", "HOURS", "WORKING", "FAULT", "DESIGN", "STALLED", "WAITING", "IDLE", "DOWN", "UNKNOWN", "WASTED", "MOSTLY",
	}
	if r.Price > 0 {
		header = append(header, "COST", "COST WASTED")
	}
	rows := [][]string{header}
	for _, group := range groups {
		rows = append(rows, group.row(r.Price))
	}
	fmt.Fprintf(out, "Where the time went in %s. ", r.period(r.Accounted))
	out.WriteString("WASTED is the GPU-hours that were neither work, nor lost by design, nor unknown.\n")
	writeRows(out, rows)
	out.WriteByte('\n')
}

// accountGroups returns the groups of GPUs if there are any, and otherwise the jobs.
func (r *Report) accountGroups() (heading string, groups []*GroupAccount) {
	by := strings.ToUpper(r.By)
	if len(r.Accounts) > 0 {
		return by, slices.Clone(r.Accounts)
	}
	for _, job := range r.Jobs {
		if job.hasTime() {
			groups = append(groups, &GroupAccount{Value: job.fullName(), Count: job.Count, Account: job.Account})
		}
	}
	if len(groups) > 0 {
		return cmp.Or(by, "JOB"), groups
	}
	return cmp.Or(by, "FLEET"), nil
}

func (g *GroupAccount) row(price float64) []string {
	totalHours := g.totalSeconds() / secondsPerHour
	wastedHours := *g.Wasted / secondsPerHour
	row := []string{g.Value, strconv.Itoa(g.Count), fixed(&totalHours, 3)}
	for state := range diagnosis.NumStates {
		share := 0.0
		if totalHours > 0 {
			share = g.Seconds[state.String()] / g.totalSeconds()
		}
		row = append(row, words.Percent(share))
	}
	row = append(row, fixed(&wastedHours, 3), g.Mostly)
	if price > 0 {
		row = append(row, words.Money(price*totalHours), words.Money(price*wastedHours))
	}
	return row
}
