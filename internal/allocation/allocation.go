// Package allocation finds who holds each GPU, whether or not they run anything on it.
// It asks the schedulers, and never the driver.
package allocation

import (
	"context"
	"slices"
)

// Holder is a container or a Slurm job. The fields of the other kind are empty.
type Holder struct {
	Namespace string
	Pod       string
	Container string
	SlurmJob  string
}

// Allocation is one device that a scheduler has given to a holder.
type Allocation struct {
	Holder Holder
	Device Device
}

// Source is a scheduler that can be asked.
type Source interface {
	// Name is the value of the label source.
	Name() string
	// Read returns all the node's allocations of GPUs.
	Read(ctx context.Context) ([]Allocation, error)
}

// Answer is what is known from one source.
type Answer struct {
	Source string
	// Up tells that the latest read worked, and is recent.
	Up bool
	// Allocations are those of the last read that worked. They are kept for a while after the source goes down.
	Allocations []Allocation
}

// Holding is a holder's share of one GPU.
type Holding struct {
	Holder Holder
	// MIGInstance is the GPU instance's id, or empty for the whole GPU.
	MIGInstance string
}

// HoldingsOf returns who holds the GPU. A holder of several time slices is listed once.
func HoldingsOf(card GPU, answers []Answer) []Holding {
	var holdings []Holding
	for _, answer := range answers {
		for _, allocation := range answer.Allocations {
			instance, found := allocation.Device.locateOn(card)
			holding := Holding{Holder: allocation.Holder, MIGInstance: instance}
			if found && !slices.Contains(holdings, holding) {
				holdings = append(holdings, holding)
			}
		}
	}
	return holdings
}

// Unmapped counts the allocations that are on none of the GPUs.
func (a Answer) Unmapped(cards []GPU) int {
	count := 0
	for _, allocation := range a.Allocations {
		if !slices.ContainsFunc(cards, allocation.Device.isOn) {
			count++
		}
	}
	return count
}
