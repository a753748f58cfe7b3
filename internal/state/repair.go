package state

import (
	"cmp"
	"context"
	"crypto/rand"
	"encoding/json"
	"errors"
	"fmt"
	"io/fs"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"time"

	"github.com/gpupulse/gpupulse_exporter/internal/gpu"
	"github.com/gpupulse/gpupulse_exporter/internal/store"
)

// request asks the exporter to count GPUs as repaired. It is a file of its own, so that only the exporter
// ever writes the state, and its HTTP server stays read-only.
type request struct {
	// UUIDs has the keys of store.Known.
	UUIDs []string `json:"uuids"`
	// Boots has two boot ids: that of the host when the request was made, and the one that the state had then.
	Boots []string `json:"boots"`
	// Running is Host.Running when the request was made, in seconds.
	Running float64 `json:"running_seconds"`
	// At is on the wall clock. It is for people who read the file, and is the only time that version 0.2.0 wrote.
	At time.Time `json:"at"`
}

// The name of a request's file has random letters between these two.
const (
	requestPrefix = "repaired-"
	requestSuffix = ".json"
)

// Repair declares that the chosen GPUs of the state in dir are sound as they are now. It returns those GPUs, and
// whether a running exporter has taken note. If no exporter runs, the next one takes note when it starts.
func Repair(ctx context.Context, dir string, host Host, devices gpu.Selection) (repaired []gpu.Identity, noted bool, err error) {
	stored, err := readState(dir)
	if err != nil {
		return nil, false, err
	}
	if repaired, err = choose(stored, devices); err != nil {
		return nil, false, err
	}
	r := request{Boots: []string{host.BootID, stored.BootID}, Running: host.Running().Seconds(), At: time.Now().UTC()}
	for _, identity := range repaired {
		r.UUIDs = append(r.UUIDs, (&store.Known{Identity: identity}).Key())
	}
	content, err := json.Marshal(r)
	if err != nil {
		return nil, false, err
	}
	path := filepath.Join(dir, requestPrefix+rand.Text()+requestSuffix)
	if err := replaceFile(path, content); err != nil {
		return nil, false, err
	}
	noted, err = awaitExporter(ctx, dir, path)
	return repaired, noted, err
}

func readState(dir string) (*file, error) {
	data, err := readFile(filepath.Join(dir, fileName))
	if errors.Is(err, fs.ErrNotExist) {
		return nil, fmt.Errorf("%s has no state; give the exporter's --state.dir", dir)
	}
	stored, parseErr := parseFile(data)
	if err = cmp.Or(err, parseErr); err != nil {
		return nil, fmt.Errorf("the state in %s cannot be read: %w", dir, err)
	}
	return &stored.known, nil
}

// choose returns the stored GPUs that devices names. It refuses an index that two cards have had,
// as when one card has vanished and the next has moved up.
func choose(stored *file, devices gpu.Selection) (chosen []gpu.Identity, err error) {
	namesUUID := slices.ContainsFunc(devices, gpu.Name.IsUUID)
	for n := range stored.GPUs {
		card := &stored.GPUs[n].known
		// Only a UUID can name a card that was taken out, because its index has gone to another.
		if card.MayBeGone && !namesUUID {
			continue
		}
		if devices.Includes(card.identity()) {
			chosen = append(chosen, card.identity())
		}
	}
	for _, name := range devices {
		var cards []string
		for _, identity := range chosen {
			if name.Matches(identity) {
				cards = append(cards, strings.TrimSpace(identity.UUID+" at "+identity.PCIBusID))
			}
		}
		switch {
		case len(cards) == 0:
			return nil, fmt.Errorf("--devices names GPU %s, which the state does not have", name)
		case len(cards) > 1:
			return nil, fmt.Errorf("--devices names GPU %s, which is ambiguous: it can be %s. Give a UUID", name, strings.Join(cards, " or "))
		}
	}
	return chosen, nil
}

// awaitExporter waits until the exporter has removed the request at path. It reports false if no exporter runs.
func awaitExporter(ctx context.Context, dir, path string) (bool, error) {
	for inUse(dir) {
		if _, err := os.Stat(path); errors.Is(err, fs.ErrNotExist) {
			return true, nil
		}
		select {
		case <-time.After(pollPeriod / 5):
		case <-ctx.Done():
			return false, fmt.Errorf("the running exporter has not saved the repair yet, and its log may say why; the request stays in %s", path)
		}
	}
	return false, nil
}

// requests returns the file names of the requests in the directory.
func (k *Keeper) requests() (names []string) {
	entries, _ := os.ReadDir(k.dir) // if the directory cannot be used, saving reports that
	for _, entry := range entries {
		if name := entry.Name(); strings.HasPrefix(name, requestPrefix) && strings.HasSuffix(name, requestSuffix) {
			names = append(names, name)
		}
	}
	return names
}

// apply passes on each request once, the oldest first.
func (k *Keeper) apply(names []string, repair func(store.Repair)) {
	var repairs []store.Repair
	for _, name := range names {
		if k.applied[name] {
			continue
		}
		k.applied[name] = true
		var r request
		data, err := readFile(filepath.Join(k.dir, name))
		if err = cmp.Or(err, json.Unmarshal(data, &r)); err != nil {
			k.logger.Warn("Dropping a repair that cannot be read", "file", name, "err", err)
			continue
		}
		k.logger.Info("GPUs were declared repaired", "uuids", strings.Join(r.UUIDs, ","))
		repairs = append(repairs, k.repairOf(&r))
	}
	slices.SortFunc(repairs, func(a, b store.Repair) int { return cmp.Compare(a.At, b.At) })
	for _, next := range repairs {
		repair(next)
	}
}

// repairOf converts a request, and puts its time on the store's clock.
func (k *Keeper) repairOf(r *request) store.Repair {
	clock := k.store.Clock()
	running := k.host.Running()
	age := running - seconds(r.Running)
	switch {
	case r.Boots == nil:
		// Version 0.2.0 wrote only the wall time, so its request counts only for what came before this process.
		return store.Repair{Keys: r.UUIDs, At: min(r.At.Sub(clock.Origin()), 0)}
	case slices.Contains(r.Boots, k.host.BootID) && age >= 0:
		return store.Repair{Keys: r.UUIDs, At: clock.Now() - age}
	default:
		// A request of an earlier boot comes before all that has happened in this one.
		return store.Repair{Keys: r.UUIDs, At: min(clock.Now()-running, 0)}
	}
}
