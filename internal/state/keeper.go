// Package state keeps what must outlive a restart of the exporter, in one small file.
package state

import (
	"bytes"
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"io/fs"
	"log/slog"
	"os"
	"path/filepath"
	"sync"
	"time"

	"golang.org/x/sys/unix"
	"golang.org/x/time/rate"

	"github.com/gpupulse/gpupulse_exporter/internal/gpu"
	"github.com/gpupulse/gpupulse_exporter/internal/history"
	"github.com/gpupulse/gpupulse_exporter/internal/store"
	"github.com/gpupulse/gpupulse_exporter/internal/verdict"
)

const (
	// Patience is how long the start and the end of the exporter wait for the disk.
	Patience = 2 * time.Second
	// savePeriod is how often the file follows an incident that goes on.
	savePeriod = 30 * time.Second
	// requestPeriod is how often the directory is searched for repairs.
	requestPeriod = time.Second
)

// Keeper is a store.Keeper. Nothing that a store calls touches the disk.
type Keeper struct {
	dir    string
	lock   *os.File
	clock  gpu.Clock
	logger *slog.Logger
	// searching is held during Searched, which calls the store, which calls Added.
	searching sync.Mutex

	mu   sync.Mutex
	file *file
	// searched tells that the file has been compared with the node's GPUs.
	searched bool
	saveErr  error

	written []byte // only Run uses it
}

// Open reads the state in dir, and holds that directory until the process ends. bootID is empty if it is not known.
func Open(dir, bootID string, clock gpu.Clock, logger *slog.Logger) (*Keeper, error) {
	k := &Keeper{dir: dir, clock: clock, logger: logger}
	opened, abandoned := make(chan error), make(chan struct{})
	defer close(abandoned)
	go func() {
		select {
		case opened <- k.open(bootID):
		case <-abandoned:
			_ = k.lock.Close()
		}
	}()
	select {
	case err := <-opened:
		return k, err
	case <-time.After(Patience):
		return nil, fmt.Errorf("%s is in use by another exporter, or its disk does not answer", dir)
	}
}

func (k *Keeper) open(bootID string) (err error) {
	if err := os.MkdirAll(k.dir, 0o750); err != nil {
		return err
	}
	if k.lock, err = os.Open(k.dir); err != nil {
		return err
	}
	if err := unix.Flock(int(k.lock.Fd()), unix.LOCK_EX); err != nil {
		return &os.PathError{Op: "lock", Path: k.dir, Err: err}
	}
	if k.file, err = readFile(k.dir); err != nil {
		k.file = &file{Format: format, Since: k.timeline().wall(0)}
	}
	if err != nil && !errors.Is(err, fs.ErrNotExist) {
		path := filepath.Join(k.dir, fileName)
		aside := fmt.Sprintf("%s.unreadable-%d", path, time.Now().UnixNano())
		if renameErr := os.Rename(path, aside); renameErr != nil {
			return errors.Join(err, renameErr)
		}
		k.logger.Warn("The state file cannot be read, so it was set aside; earlier faults are not known", "err", err, "file", aside)
	}
	if bootID != "" && k.file.BootID != "" && bootID != k.file.BootID {
		k.file.KernelLogNext = 0
		for n := range k.file.GPUs {
			k.file.GPUs[n].clear(time.Time{})
		}
	}
	if bootID != "" {
		k.file.BootID = bootID
	}
	// Their files go once Run has saved the result.
	k.applyRequests(nil)
	return nil
}

func (k *Keeper) timeline() timeline { return timeline{k.clock.Origin()} }

// KernelLogNext returns the sequence number from which the kernel log has news.
func (k *Keeper) KernelLogNext() uint64 {
	k.mu.Lock()
	defer k.mu.Unlock()
	return k.file.KernelLogNext
}

// Remembers implements store.Keeper.
func (k *Keeper) Remembers() store.Kept {
	k.mu.Lock()
	defer k.mu.Unlock()
	return store.Kept{Since: k.file.Since, GPUs: len(k.file.GPUs), SaveErr: k.saveErr}
}

// Added implements store.Keeper.
func (k *Keeper) Added(g *store.GPU) {
	k.mu.Lock()
	defer k.mu.Unlock()
	if r := k.file.find(g.Description().UUID); r != nil {
		r.restore(g, k.timeline(), k.clock.Now())
	}
}

// Run saves the store whenever changed gets a value, and a last time when ctx ends.
// kernelLogNext is asked for the line of the kernel log that the store has not had yet.
func (k *Keeper) Run(ctx context.Context, st *store.Store, changed <-chan struct{}, kernelLogNext func() uint64) {
	// The first few changes are saved at once. A flood of them is not.
	const burst = 20
	limiter, logFailure := rate.NewLimiter(1, burst), rate.Sometimes{Interval: time.Hour}
	ticker := time.NewTicker(requestPeriod)
	defer ticker.Stop()
	ready := st.Ready()
	for savedAt, running := time.Now(), true; running; {
		due := true
		select {
		case <-ctx.Done():
			running = false
		case <-ready:
			ready = nil
		case <-changed:
			_ = limiter.Wait(ctx) // it fails only at the end, which is saved too
		case <-ticker.C:
			due = time.Since(savedAt) >= savePeriod
		}
		requests := k.applyRequests(st)
		if !due && len(requests) == 0 {
			continue
		}
		savedAt = time.Now()
		saved, err := k.save(st, kernelLogNext())
		if err != nil {
			logFailure.Do(func() {
				k.logger.Error("The state cannot be saved, so a restart would forget faults; will keep trying", "err", err)
			})
		}
		for n := 0; saved && n < len(requests); n++ {
			_ = os.Remove(requests[n]) // one that stays is not applied again
		}
	}
}

// save reports whether the file now has all that the keeper knows.
func (k *Keeper) save(st *store.Store, kernelLogNext uint64) (bool, error) {
	content, err := k.update(st, kernelLogNext)
	if content == nil || bytes.Equal(content, k.written) {
		return content != nil, err
	}
	if err = replaceFile(filepath.Join(k.dir, fileName), content); err == nil {
		k.written = content
		_ = k.lock.Sync() // not every file system can sync a directory
	}
	k.mu.Lock()
	defer k.mu.Unlock()
	k.saveErr = err
	return err == nil, err
}

// update returns the file's next content, or nil while the GPUs may still turn out to be another machine's.
func (k *Keeper) update(st *store.Store, kernelLogNext uint64) ([]byte, error) {
	k.searching.Lock()
	defer k.searching.Unlock()
	node := st.Snapshot(0, store.NoTimeline)
	results := verdict.Of(&node, verdict.Options{Recall: history.Day})

	k.mu.Lock()
	defer k.mu.Unlock()
	if !k.searched && len(node.GPUs) > 0 {
		return nil, nil
	}
	if k.searched {
		k.file.KernelLogNext = kernelLogNext
	}
	for n := range node.GPUs {
		s := &node.GPUs[n]
		if s.UUID != "" && k.file.find(s.UUID) == nil && len(k.file.GPUs) < maxGPUs {
			k.file.GPUs = append(k.file.GPUs, record{UUID: s.UUID})
		}
		if r := k.file.find(s.UUID); r != nil {
			r.update(&node, &results[n], k.timeline())
		}
	}
	return json.MarshalIndent(k.file, "", " ")
}
