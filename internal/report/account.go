package report

import (
	"fmt"
	"math"
	"slices"
	"time"

	"github.com/fatih/color"

	"github.com/gpupulse/gpupulse_exporter/internal/diagnosis"
	"github.com/gpupulse/gpupulse_exporter/internal/words"
)

// stateLook is how a state is shown: its character in a bar, its name, and its colour on a terminal.
type stateLook struct {
	mark, name string
	colour     color.Attribute
}

func lookOf(state diagnosis.State) stateLook {
	return [diagnosis.NumStates]stateLook{
		diagnosis.StateWorking:        {"█", "working", color.FgGreen},
		diagnosis.StateSlowedByFault:  {"▓", "slowed by a fault", color.FgRed},
		diagnosis.StateSlowedByDesign: {"▒", "slowed by design", color.FgYellow},
		diagnosis.StateStalled:        {"═", "stalled", color.FgMagenta},
		diagnosis.StateWaiting:        {"░", "waiting", color.FgBlue},
		diagnosis.StateIdle:           {"·", "idle", color.Reset},
		diagnosis.StateDown:           {"╳", "down", color.FgRed},
		diagnosis.StateUnknown:        {"?", "unknown", color.Reset},
	}[state]
}

// leastShown is the share of the time from which a state is worth a word. A fault is from a tenth of that.
const leastShown = 0.005

func isFault(state diagnosis.State) bool {
	return state == diagnosis.StateSlowedByFault || state == diagnosis.StateDown
}

// shownStates returns the states that have enough of the time to be worth a word.
func shownStates(account *diagnosis.Account) (states []diagnosis.State) {
	for state := range diagnosis.NumStates {
		share := account.Share(state)
		if share >= leastShown || isFault(state) && share >= leastShown/10 {
			states = append(states, state)
		}
	}
	return states
}

// showsAccount is false of a snapshot, whose time nobody saw.
func (a *assessment) showsAccount() bool { return !a.singleReading() && a.account.Total() > 0 }

// workingShare is not known where the load was not.
func (a *assessment) workingShare() (float64, bool) {
	return a.account.Share(diagnosis.StateWorking), a.showsAccount() && a.KnowsBusy && a.totals.Observed > 0
}

// accountOf adds up the accounts of the GPUs.
func accountOf(gpus []*assessment) *diagnosis.Account {
	var sum diagnosis.Account
	for _, a := range gpus {
		sum.Add(&a.account, 1)
	}
	return &sum
}

// money returns the price of that much of a GPU's time.
func (r *Report) money(seconds float64) float64 { return priceOf(seconds, r.options.Price) }

func priceOf(seconds, pricePerHour float64) float64 {
	return pricePerHour * seconds / time.Hour.Seconds()
}

// legendStates returns the states that any GPU shows.
func (r *Report) legendStates() (states []diagnosis.State) {
	for _, a := range r.where((*assessment).showsAccount) {
		states = append(states, shownStates(&a.account)...)
	}
	slices.Sort(states)
	return slices.Compact(states)
}

// pagePart is one state in a bar. Left and Width are in percent.
type pagePart struct{ Class, Title, Left, Width string }

func (a *assessment) pageBar() (parts []pagePart) {
	if !a.showsAccount() {
		return nil
	}
	var left float64
	for _, state := range shownStates(&a.account) {
		share := a.account.Share(state)
		amount := textIf(a.account.AtMost(state), "up to ") + words.Seconds(a.account.Seconds[state])
		parts = append(parts, pagePart{
			Class: "time_" + state.String(),
			Title: lookOf(state).name + ": " + amount + " (" + words.Percent(share) + ")",
			Left:  fmt.Sprintf("%.2f", 100*left),
			Width: fmt.Sprintf("%.2f", 100*share),
		})
		left += share
	}
	return parts
}

func (r *Report) pageBarKeys() (keys []pageKey) {
	for _, state := range r.legendStates() {
		keys = append(keys, pageKey{"time_" + state.String(), lookOf(state).name})
	}
	return keys
}

// jsonAccount returns the seconds of each state and, with a price, their cost.
func (r *Report) jsonAccount(account *diagnosis.Account) (seconds, cost figures, atMost []string) {
	seconds = figures{}
	cost = figures{}
	for state := range diagnosis.NumStates {
		seconds.put(state.String(), account.Seconds[state], true)
		if r.options.Price > 0 {
			cost[state.String()] = *r.jsonMoney(account.Seconds[state], true)
		}
		if account.AtMost(state) {
			atMost = append(atMost, state.String())
		}
	}
	return seconds, cost, atMost
}

// jsonMoney keeps more decimals than other figures, because a second costs little.
func (r *Report) jsonMoney(seconds float64, known bool) *float64 {
	if !known || r.options.Price == 0 {
		return nil
	}
	return new(math.Round(1e6*r.money(seconds)) / 1e6)
}
