package state_test

import (
	"flag"
	"fmt"
	"math/rand/v2"
	"slices"
	"strings"
	"testing"
	"testing/synctest"
	"time"

	"github.com/gpupulse/gpupulse_exporter/internal/gpu"
)

var seeds = flag.Uint64("seeds", 30, "how many lives of a machine the model test plays")

// truth is all that the model knows of a slot's card.
type truth struct {
	card
	// faulty tells that it has had a serious Xid since the last boot or repair.
	faulty bool
	// gone tells that the driver does not list it, and accepted that an operator has said so since.
	gone, accepted bool
	// saved tells that the state surely has the card.
	saved bool
}

// life is a machine and the model of it.
type life struct {
	*machine
	dice        *rand.Rand
	slots       []*truth
	devices     gpu.Selection
	diskFailing bool
	nextSerial  int
	events      []string
}

func (l *life) say(words ...string) {
	l.events = append(l.events, strings.Join(words, " "))
}

func (l *life) anySlot() *truth { return l.slots[l.dice.IntN(len(l.slots))] }

func (l *life) isWatched(slot *truth) bool {
	return l.store != nil && l.devices.Includes(gpu.Identity{UUID: slot.uuid()})
}

func (l *life) listCards() {
	l.change(func() {
		l.cards = nil
		for _, slot := range l.slots {
			if !slot.gone {
				l.cards = append(l.cards, slot.card)
			}
		}
	})
}

func (l *life) fault() {
	if slot := l.anySlot(); !slot.gone {
		l.say("Xid on", slot.uuid())
		l.raise(slot.card, 119)
		slot.faulty = true
	}
}

// vanish spares the first card, so that the machine stays the same one. The indexes of the later cards shift.
func (l *life) vanish() {
	if slot := l.anySlot(); slot.saved && slot.slot > 0 && !slot.gone {
		l.say("vanished:", slot.uuid())
		slot.gone = true
		l.listCards()
	}
}

func (l *life) repairOne() {
	slot := l.anySlot()
	// What is gone can be accepted for good only once an exporter has missed it, and could save that.
	if !slot.saved || slot.gone && (!l.isWatched(slot) || l.diskFailing) {
		return
	}
	l.say("repaired:", slot.uuid())
	if err := l.repair(gpu.Name(slot.uuid())); err != nil && !strings.Contains(err.Error(), "not saved the repair yet") {
		l.t.Fatal(err)
	}
	slot.faulty = false
	slot.accepted = slot.gone
	if l.dice.IntN(2) == 0 && !slot.gone {
		time.Sleep(50 * time.Millisecond)
		l.say("and just then an Xid")
		l.raise(slot.card, 119)
		slot.faulty = true
	}
}

func (l *life) startOrStop() {
	switch {
	case l.store == nil:
		l.devices = nil
		if l.dice.IntN(3) == 0 {
			l.devices = gpu.Selection{gpu.Name(l.anySlot().uuid()), gpu.Name(l.anySlot().uuid())}
		}
		l.say("start with", fmt.Sprint(l.devices))
		l.start(l.devices...)
	case l.dice.IntN(2) == 0:
		l.say("terminate")
		l.terminate()
	default:
		l.say("kill")
		l.kill()
	}
}

func (l *life) reboot() {
	l.say("reboot")
	l.kill()
	for _, slot := range l.slots {
		slot.faulty = false
		// A card that was accepted as gone may be forgotten, so it is replaced.
		if slot.slot > 0 && (slot.accepted || l.dice.IntN(5) == 0) {
			l.nextSerial++
			*slot = truth{card: card{serial: l.nextSerial, slot: slot.slot}}
			l.say("new card", slot.uuid())
		}
	}
	l.listCards()
	l.boot()
}

func (l *life) stepClock() {
	step := time.Duration(l.dice.IntN(49)-24) * time.Hour
	l.say("clock steps by", step.String())
	l.change(func() { l.wallError += step })
}

func (l *life) breakOrMendDisk() {
	l.diskFailing = !l.diskFailing
	l.say("disk fails:", fmt.Sprint(l.diskFailing))
	l.setDiskFailing(l.diskFailing)
}

func (l *life) check() {
	var want []string
	for _, slot := range l.slots {
		if !l.isWatched(slot) || slot.accepted {
			continue
		}
		slot.saved = slot.saved || !l.diskFailing
		if slot.gone {
			want = append(want, slot.uuid()+" no_answer")
		}
		if slot.faulty {
			want = append(want, slot.uuid()+" serious_xid")
		}
	}
	slices.Sort(want)
	if got := l.problems(); !slices.Equal(got, want) {
		l.t.Fatalf("the problems are %q, want %q, after:\n%s", got, want, strings.Join(l.events, "\n"))
	}
}

func TestNoFaultIsLostAndNoneInvented(t *testing.T) {
	t.Parallel()
	for seed := range *seeds {
		t.Run(fmt.Sprint("seed ", seed), func(t *testing.T) {
			synctest.Test(t, func(t *testing.T) {
				l := &life{machine: newMachine(t, 4), dice: rand.New(rand.NewPCG(seed, 119)), nextSerial: 100}
				for _, c := range l.cards {
					l.slots = append(l.slots, &truth{card: c})
				}
				l.start()
				l.check()
				events := []func(){l.fault, l.fault, l.vanish, l.repairOne, l.repairOne, l.startOrStop, l.startOrStop, l.startOrStop, l.reboot, l.stepClock, l.breakOrMendDisk}
				for range 40 {
					events[l.dice.IntN(len(events))]()
					l.settle()
					if l.store != nil {
						l.check()
					}
				}
			})
		})
	}
}
