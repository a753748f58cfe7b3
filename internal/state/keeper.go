// Package state keeps what must outlive a restart of the exporter, in one small
// file. It gives the file's content to a store once, and from then on saves what
// the store knows. Nothing calls back into it, so a slow disk holds up nothing else.
package state

import (
	"bytes"
	"cmp"
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"io/fs"
	"log/slog"
	"os"
	"path/filepath"
	"time"

	"golang.org/x/time/rate"

	"github.com/gpupulse/gpupulse_exporter/internal/store"
	"github.com/gpupulse/gpupulse_exporter/internal/verdict"
)

const (
	// Patience is how long the start and the end of the exporter wait for the disk.
	Patience = 2 * time.Second
	// savePeriod is how often the state is saved without a change being announced, as while an incident goes on.
	savePeriod = 30 * time.Second
	// pollPeriod is how often the directory is searched for repairs, and how often what has failed is tried again.
	pollPeriod = 250 * time.Millisecond
)

// Keeper keeps the state of one store. Only Run's goroutine uses its fields.
type Keeper struct {
	dir    string
	host   Host
	store  *store.Store
	logger *slog.Logger
	opened chan struct{}

	lock *os.File
	// file is nil until the state has been read.
	file *object[file]
	// foreignByGPU is indexed by store.Known.Key.
	foreignByGPU map[string]foreign
	// applied has the names of the requests for repairs that the store has been given.
	applied map[string]bool
	// written is what was last saved, without the time of saving. It is nil if the file must be written again.
	written []byte
}

// New returns a Keeper that has not touched the disk yet.
func New(dir string, host Host, st *store.Store, logger *slog.Logger) *Keeper {
	st.SetSaved(fmt.Errorf("the disk of %s does not answer", dir))
	return &Keeper{dir: dir, host: host, store: st, logger: logger, opened: make(chan struct{}), applied: map[string]bool{}}
}

// Opened is closed once the store has been given what is remembered.
func (k *Keeper) Opened() <-chan struct{} { return k.opened }

// Run opens the state. It saves the state whenever changed gets a value, and a last time when ctx ends.
// What fails is tried again for as long as Run runs.
func (k *Keeper) Run(ctx context.Context, changed <-chan struct{}) {
	defer k.close()
	// The first few changes are saved at once. A flood of them is not.
	const burst = 20
	limiter := rate.NewLimiter(1, burst)
	logFailure := rate.Sometimes{Interval: time.Hour}
	ticker := time.NewTicker(pollPeriod)
	defer ticker.Stop()

	ready := k.store.Ready()
	var dueAt time.Time
	for {
		isLast := ctx.Err() != nil
		isDue := !time.Now().Before(dueAt)
		saved, err := k.step(isLast || isDue)
		if saved {
			dueAt = time.Now().Add(savePeriod)
		}
		if saved || err != nil {
			k.store.SetSaved(err)
		}
		if err != nil {
			logFailure.Do(func() {
				k.logger.Error("The state cannot be saved, so a restart would forget faults; will keep trying", "err", err)
			})
		}
		if isLast {
			return
		}

		select {
		case <-ctx.Done():
		case <-ticker.C:
		case <-ready:
			ready = nil
			dueAt = time.Time{}
		case <-changed:
			_ = limiter.Wait(ctx) // it fails only when ctx ends, and the state is then saved anyway
			dueAt = time.Time{}
		}
	}
}

func (k *Keeper) close() {
	if k.lock != nil {
		_ = k.lock.Close()
		k.lock = nil
	}
}

func (k *Keeper) path() string { return filepath.Join(k.dir, fileName) }

// step locks the directory and opens the state, if that is not done yet. Then it applies repairs,
// and saves if there is a reason to. It reports whether it saved.
func (k *Keeper) step(isDue bool) (saved bool, err error) {
	if k.lock == nil || !isLockOf(k.lock, k.dir) {
		k.close()
		if k.lock, err = lockDirectory(k.dir); err != nil {
			return false, err
		}
	}
	if k.file == nil {
		if err := k.open(); err != nil {
			return false, err
		}
	}
	if _, err := os.Stat(k.path()); err != nil {
		k.written = nil
	}

	requests := k.requests()
	k.apply(requests, k.store.Repair)
	mustSave := isDue || len(requests) > 0 || k.written == nil
	if !mustSave {
		return false, nil
	}
	if err := k.save(requests); err != nil {
		k.written = nil
		return false, err
	}
	for _, name := range requests {
		_ = os.Remove(filepath.Join(k.dir, name)) // a request that stays is not applied again
	}
	return true, nil
}

func (k *Keeper) open() error {
	stored, err := k.read()
	if err != nil {
		return err
	}
	clock := k.store.Clock()
	gpus, foreignByGPU := readRecords(&stored.known, timesOf(&stored.known, k.host, clock))
	for _, name := range stored.known.Repairs {
		k.applied[name] = true
	}
	// Repairs are applied first. Otherwise the store would miss a GPU whose removal has been accepted.
	k.apply(k.requests(), func(repair store.Repair) {
		for n := range gpus {
			repair.ApplyTo(&gpus[n])
		}
	})
	k.store.Remember(cmp.Or(stored.known.Since, clock.Origin()), gpus)
	k.store.SetSaved(nil)
	k.file = stored
	k.foreignByGPU = foreignByGPU
	close(k.opened)
	return nil
}

// read returns the stored state. It renames a file that cannot be parsed, and returns an empty state.
// A file that cannot be read just now gives an error, so that it is tried again.
func (k *Keeper) read() (*object[file], error) {
	data, err := readFile(k.path())
	switch {
	case errors.Is(err, fs.ErrNotExist):
		return &object[file]{}, nil
	case err != nil && !errors.Is(err, errTooLarge):
		return nil, err
	}
	stored, parseErr := parseFile(data)
	if parseErr == nil {
		return stored, nil
	}
	aside := fmt.Sprintf("%s.unreadable-%d", k.path(), time.Now().UnixNano())
	if err := os.Rename(k.path(), aside); err != nil {
		return nil, errors.Join(parseErr, err)
	}
	k.logger.Warn("The state file cannot be read, so it was set aside; earlier faults are not known", "err", cmp.Or(err, parseErr), "file", aside)
	return &object[file]{}, nil
}

// save writes the file, unless it already has the same content.
func (k *Keeper) save(repairs []string) error {
	verdict.CountProblems(k.store)
	clock := k.store.Clock()
	convert := times{origin: clock.Origin()}
	since, gpus := k.store.Known()
	previous := k.file.known
	next := file{
		Format:  max(format, previous.Format),
		Since:   since.Round(time.Millisecond),
		BootID:  cmp.Or(k.host.BootID, previous.BootID),
		Repairs: repairs,
	}
	for n := range gpus {
		written, err := writeRecord(&gpus[n], k.foreignByGPU[gpus[n].Key()], convert)
		if err != nil {
			return err
		}
		next.GPUs = append(next.GPUs, written)
	}
	content, err := json.Marshal(&next)
	if err != nil || bytes.Equal(content, k.written) {
		return err
	}

	next.SavedAt = convert.write(clock.Now())
	next.SavedRunning = k.host.Running().Seconds()
	k.file.known = next
	data, err := json.MarshalIndent(k.file, "", " ")
	if err != nil {
		return err
	}
	if err := replaceFile(k.path(), data); err != nil {
		return err
	}
	_ = k.lock.Sync() // not every file system can sync a directory
	k.written = content
	return nil
}
