package state

import (
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"io/fs"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"time"

	"golang.org/x/sys/unix"

	"github.com/gpupulse/gpupulse_exporter/internal/gpu"
	"github.com/gpupulse/gpupulse_exporter/internal/store"
)

// request is a file of its own, so that only the exporter ever writes the state, and its server stays read-only.
type request struct {
	At    time.Time `json:"at"`
	UUIDs []string  `json:"uuids"`
}

const requestPrefix, requestSuffix = "repaired-", ".json"

// Repair declares these GPUs of the state in dir sound as they are now. It returns them, and whether a
// running exporter has taken note. If none runs, the next one does.
func Repair(ctx context.Context, dir string, devices gpu.Selection) (repaired []gpu.Identity, noted bool, err error) {
	f, err := readFile(dir)
	if errors.Is(err, fs.ErrNotExist) {
		return nil, false, fmt.Errorf("%s has no state; give the exporter's --state.dir", dir)
	} else if err != nil {
		return nil, false, fmt.Errorf("the state in %s cannot be read: %w", dir, err)
	}
	r := request{At: time.Now().UTC()}
	for _, record := range f.GPUs {
		if devices.Includes(record.identity()) {
			repaired, r.UUIDs = append(repaired, record.identity()), append(r.UUIDs, record.UUID)
		}
	}
	for _, name := range devices {
		if !slices.ContainsFunc(repaired, name.Matches) {
			return nil, false, fmt.Errorf("--devices names GPU %s, which the state does not have", name)
		}
	}
	content, err := json.Marshal(r)
	path := filepath.Join(dir, fmt.Sprint(requestPrefix, r.At.UnixNano(), requestSuffix))
	if err == nil {
		err = replaceFile(path, content)
	}
	if err != nil {
		return nil, false, err
	}
	for inUse(dir) {
		if _, err := os.Stat(path); errors.Is(err, fs.ErrNotExist) {
			return repaired, true, nil
		}
		select {
		case <-time.After(requestPeriod / 20):
		case <-ctx.Done():
			return nil, false, fmt.Errorf("the running exporter has not saved the repair yet, and its log may say why; the request stays in %s", path)
		}
	}
	return repaired, false, nil
}

func inUse(dir string) bool {
	lock, err := os.Open(dir)
	if err != nil {
		return false
	}
	defer lock.Close()
	return errors.Is(unix.Flock(int(lock.Fd()), unix.LOCK_SH|unix.LOCK_NB), unix.EWOULDBLOCK)
}

// applyRequests returns the files that it has dealt with. st is nil before there is a store.
func (k *Keeper) applyRequests(st *store.Store) (paths []string) {
	entries, _ := os.ReadDir(k.dir) // saving tells of a directory that has gone
	for _, entry := range entries {
		if !strings.HasPrefix(entry.Name(), requestPrefix) || !strings.HasSuffix(entry.Name(), requestSuffix) {
			continue
		}
		var r request
		path := filepath.Join(k.dir, entry.Name())
		if err := readJSON(path, &r); err != nil {
			k.logger.Warn("Dropping a repair that cannot be read", "file", path, "err", err)
		}
		paths = append(paths, path)
		repaired := k.repair(&r)
		if st == nil || len(repaired) == 0 {
			continue
		}
		for _, g := range st.GPUs() {
			if slices.Contains(repaired, g.Description().UUID) {
				g.Repair(k.timeline().past(r.At, k.clock.Now()))
			}
		}
		st.Searched()
	}
	return paths
}

// repair returns the UUIDs to which the request is new.
func (k *Keeper) repair(r *request) (uuids []string) {
	k.mu.Lock()
	defer k.mu.Unlock()
	for _, uuid := range r.UUIDs {
		if record := k.file.find(uuid); record != nil && !record.RepairedAt.Equal(r.At) {
			record.RepairedAt, record.MayBeGone, record.Best = r.At, true, links{}
			record.clear(r.At)
			uuids = append(uuids, uuid)
			k.logger.Info("GPU was declared repaired", "gpu", record.Index, "uuid", uuid)
		}
	}
	return uuids
}
