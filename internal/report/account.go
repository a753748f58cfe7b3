package report

import (
	"fmt"
	"math"
	"slices"
	"strings"
	"time"

	"github.com/gpupulse/gpupulse_exporter/internal/diagnosis"
	"github.com/gpupulse/gpupulse_exporter/internal/words"
)

// stateLook is how a state is shown: its character in a bar, and its name.
type stateLook struct{ mark, name string }

func lookOf(state diagnosis.State) stateLook {
	return [diagnosis.NumStates]stateLook{
		diagnosis.StateWorking:        {"#", "working"},
		diagnosis.StateSlowedByFault:  {"!", "slowed by a fault"},
		diagnosis.StateSlowedByDesign: {"~", "slowed by design"},
		diagnosis.StateStalled:        {"s", "stalled"},
		diagnosis.StateWaiting:        {"-", "waiting"},
		diagnosis.StateIdle:           {".", "idle"},
		diagnosis.StateDown:           {"x", "down"},
		diagnosis.StateUnknown:        {"?", "in an unknown state"},
	}[state]
}

// shownStates returns the states that have enough of the time to be worth a word.
func (a *assessment) shownStates() (states []diagnosis.State) {
	for state := range diagnosis.NumStates {
		least := 0.005
		if state == diagnosis.StateSlowedByFault || state == diagnosis.StateDown {
			least /= 10
		}
		if a.span.Account.Share(state) >= least && !a.singleReading() {
			states = append(states, state)
		}
	}
	return states
}

// money returns the price of that much of a GPU's time.
func (r *Report) money(seconds float64) float64 {
	return r.options.Price * seconds / time.Hour.Seconds()
}

// accountSentence says where a GPU's time went, and what it used.
func (r *Report) accountSentence(a *assessment) string {
	var parts, used []string
	for _, state := range a.shownStates() {
		parts = append(parts, textIf(a.span.Account.AtMost(state), "up to ")+words.Percent(a.span.Account.Share(state))+textIf(parts == nil, " of the time")+" "+lookOf(state).name)
	}
	if watts, known := a.totals.Power.Mean(); known {
		used = append(used, fmt.Sprintf("used %s at a mean of %.0f W", words.Energy(a.totals.Power.Sum), watts))
	}
	if total := a.span.Account.Total(); r.options.Price > 0 {
		used = append(used, fmt.Sprintf("cost %s, of which %s bought work", words.Money(r.money(total)), words.Money(r.money(a.span.Account.Seconds[diagnosis.StateWorking]))))
	}
	return "It spent " + words.List(parts) + textIf(len(used) > 0, "; it "+words.List(used)) + "."
}

// barWidth is that of the text's bar, in characters.
const barWidth = 20

func (a *assessment) textBar() (bar string) {
	var passed float64
	for state := range diagnosis.NumStates {
		passed += a.span.Account.Share(state)
		bar += strings.Repeat(lookOf(state).mark, max(int(math.Round(passed*barWidth))-len(bar), 0))
	}
	return bar
}

func (r *Report) accounted() []*assessment {
	return r.where(func(a *assessment) bool { return len(a.shownStates()) > 0 })
}

// legendStates returns the states that any GPU shows.
func (r *Report) legendStates() (states []diagnosis.State) {
	for _, a := range r.gpus {
		states = append(states, a.shownStates()...)
	}
	slices.Sort(states)
	return slices.Compact(states)
}

// accountText has a bar and a sentence for each GPU, and then the key to the bars.
func (r *Report) accountText(width int) (text string) {
	for _, a := range r.accounted() {
		text += wrap(fmt.Sprintf("GPU %d [%s] %s", a.Index, a.textBar(), r.accountSentence(a)), width)
	}
	var keys []string
	for _, state := range r.legendStates() {
		keys = append(keys, lookOf(state).mark+glue+strings.ReplaceAll(lookOf(state).name, " ", glue))
	}
	return text + textIf(text != "", wrap("Key: "+strings.Join(keys, ", "), width)+"\n")
}

type pageAccount struct {
	Rows   []pageAccountRow
	Legend []pageKey
}

type pageAccountRow struct {
	ID, Sentence string
	Index        int
	Parts        []pagePart
}

// pagePart is one state in a bar. Left and Width are in percent.
type pagePart struct{ Class, Title, Left, Width string }

func (r *Report) pageAccount() *pageAccount {
	var p pageAccount
	for _, a := range r.accounted() {
		row := pageAccountRow{ID: r.pageID(a), Index: a.Index, Sentence: r.accountSentence(a)}
		var left float64
		for _, state := range a.shownStates() {
			share := a.span.Account.Share(state)
			title := lookOf(state).name + ": " + words.Seconds(a.span.Account.Seconds[state])
			row.Parts = append(row.Parts, pagePart{"time_" + state.String(), title, fmt.Sprintf("%.2f", 100*left), fmt.Sprintf("%.2f", 100*share)})
			left += share
		}
		p.Rows = append(p.Rows, row)
	}
	for _, state := range r.legendStates() {
		p.Legend = append(p.Legend, pageKey{"time_" + state.String(), lookOf(state).name})
	}
	if len(p.Rows) == 0 {
		return nil
	}
	return &p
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
