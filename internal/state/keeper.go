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
	// savePeriod is how often the file follows an incident that goes on.
	savePeriod = 30 * time.Second
	// lookPeriod is how often the directory is searched for repairs, and how often what has failed is tried again.
	lookPeriod = 250 * time.Millisecond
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
	file       *object[file]
	foreigners map[string]foreign
	// applied has the names of the requests for repairs that the store has had.
	applied map[string]bool
	// written is the file's content without its times of saving, or nil if it must be written again.
	written []byte
}

// New returns a Keeper that has not touched the disk yet.
func New(dir string, host Host, st *store.Store, logger *slog.Logger) *Keeper {
	st.SetSaved(fmt.Errorf("the disk of %s does not answer", dir))
	return &Keeper{dir: dir, host: host, store: st, logger: logger, opened: make(chan struct{}), applied: map[string]bool{}}
}

// Opened is closed once the store has been given what is remembered.
func (k *Keeper) Opened() <-chan struct{} { return k.opened }

// Run opens the state, saves it whenever changed gets a value, and a last time when ctx ends. It never gives up.
func (k *Keeper) Run(ctx context.Context, changed <-chan struct{}) {
	defer k.close()
	// The first few changes are saved at once. A flood of them is not.
	const burst = 20
	limiter := rate.NewLimiter(1, burst)
	logFailure := rate.Sometimes{Interval: time.Hour}
	ticker := time.NewTicker(lookPeriod)
	defer ticker.Stop()

	ready := k.store.Ready()
	var dueAt time.Time
	for {
		isLast := ctx.Err() != nil
		saved, err := k.step(isLast || !time.Now().Before(dueAt))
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
			_ = limiter.Wait(ctx) // it fails only at the end, which is saved too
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

// step does whatever is left to do, and reports whether the file now has all that the store knows.
func (k *Keeper) step(isDue bool) (saved bool, err error) {
	if k.lock == nil || !holds(k.lock, k.dir) {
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
	if !isDue && len(requests) == 0 && k.written != nil {
		return false, nil
	}
	if err := k.save(requests); err != nil {
		k.written = nil
		return false, err
	}
	for _, name := range requests {
		_ = os.Remove(filepath.Join(k.dir, name)) // one that stays is not applied again
	}
	return true, nil
}

func (k *Keeper) open() error {
	stored, err := k.read()
	if err != nil {
		return err
	}
	clock := k.store.Clock()
	gpus, foreigners := readRecords(&stored.known, timesOf(&stored.known, k.host, clock))
	for _, name := range stored.known.Repairs {
		k.applied[name] = true
	}
	// The repairs come before the store compares the GPUs with those that are there.
	k.apply(k.requests(), func(repair store.Repair) {
		for n := range gpus {
			repair.ApplyTo(&gpus[n])
		}
	})
	k.store.Remember(cmp.Or(stored.known.Since, clock.Origin()), gpus)
	k.store.SetSaved(nil)
	k.file = stored
	k.foreigners = foreigners
	close(k.opened)
	return nil
}

// read sets a file aside only if it cannot be parsed. One that cannot be read just now is tried again.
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

func (k *Keeper) save(repairs []string) error {
	verdict.CountProblems(k.store)
	clock := k.store.Clock()
	t := times{origin: clock.Origin()}
	since, gpus := k.store.Known()
	previous := k.file.known
	next := file{
		Format:  max(format, previous.Format),
		Since:   since.Round(time.Millisecond),
		BootID:  cmp.Or(k.host.BootID, previous.BootID),
		Repairs: repairs,
	}
	for n := range gpus {
		written, err := writeRecord(&gpus[n], k.foreigners[gpus[n].Key()], t)
		if err != nil {
			return err
		}
		next.GPUs = append(next.GPUs, written)
	}
	content, err := json.Marshal(&next)
	if err != nil || bytes.Equal(content, k.written) {
		return err
	}

	next.SavedAt = t.write(clock.Now())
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
