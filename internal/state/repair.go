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

// request is a file of its own, so that only the exporter ever writes the state, and its server stays read-only.
type request struct {
	// UUIDs has the keys of store.Known.
	UUIDs []string `json:"uuids"`
	// Boots has the id of the boot in which it was made, and that of the state at the time.
	Boots []string `json:"boots"`
	// Running is Host.Running at the time, in seconds.
	Running float64 `json:"running_seconds"`
	// At is for people who read the file.
	At time.Time `json:"at"`
}

const requestPrefix, requestSuffix = "repaired-", ".json"

// Repair declares these GPUs of the state in dir sound as they are now. It returns them, and whether a
// running exporter has taken note. If none runs, the next one does.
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
	noted, err = awaitNote(ctx, dir, path)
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

// choose refuses an index that two cards have had, as when one has vanished and the next has moved up.
func choose(stored *file, devices gpu.Selection) (chosen []gpu.Identity, err error) {
	for n := range stored.GPUs {
		r := &stored.GPUs[n].known
		// The index of a card that was taken out has gone to another.
		if devices.Includes(r.identity()) && (!r.MayBeGone || slices.ContainsFunc(devices, gpu.Name.IsUUID)) {
			chosen = append(chosen, r.identity())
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

// awaitNote waits until the exporter has removed the request, unless none runs.
func awaitNote(ctx context.Context, dir, path string) (bool, error) {
	for inUse(dir) {
		if _, err := os.Stat(path); errors.Is(err, fs.ErrNotExist) {
			return true, nil
		}
		select {
		case <-time.After(lookPeriod / 5):
		case <-ctx.Done():
			return false, fmt.Errorf("the running exporter has not saved the repair yet, and its log may say why; the request stays in %s", path)
		}
	}
	return false, nil
}

// requests returns the names of those in the directory.
func (k *Keeper) requests() (names []string) {
	entries, _ := os.ReadDir(k.dir) // saving tells of a directory that cannot be used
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
		repairs = append(repairs, k.place(&r))
	}
	slices.SortFunc(repairs, func(a, b store.Repair) int { return cmp.Compare(a.At, b.At) })
	for _, next := range repairs {
		repair(next)
	}
}

// place finds a request's time on the store's clock. One of an earlier boot is before all that has happened in this one.
func (k *Keeper) place(r *request) store.Repair {
	clock := k.store.Clock()
	running := k.host.Running()
	age := running - seconds(r.Running)
	switch {
	case r.Boots == nil:
		// Version 0.2.0 wrote only the wall time, so its request is taken to be for what it had saved.
		return store.Repair{Keys: r.UUIDs, At: min(r.At.Sub(clock.Origin()), 0)}
	case slices.Contains(r.Boots, k.host.BootID) && age >= 0:
		return store.Repair{Keys: r.UUIDs, At: clock.Now() - age}
	default:
		return store.Repair{Keys: r.UUIDs, At: min(clock.Now()-running, 0)}
	}
}
