package relay

import (
	"context"
	"errors"
	"fmt"
	"io/fs"
	"os"
	"time"
)

// A quiet copy of the kernel log looks the same whether the relay runs or not. So the relay
// renews the time of an empty file beside the copy, whenever the copy is up to date.
const (
	heartbeatSuffix = ".heartbeat"
	heartbeatPeriod = time.Second
	// heartbeatPatience leaves time for the relay's container to start, or to restart once.
	heartbeatPatience = 20 * time.Second
)

// heartbeat is the relay's side.
type heartbeat struct {
	path string
	last time.Time
}

func (h *heartbeat) beat() error {
	if time.Since(h.last) < heartbeatPeriod {
		return nil
	}
	now := time.Now()
	file, err := os.OpenFile(h.path, os.O_WRONLY|os.O_CREATE, readableByAll)
	if err != nil {
		return err
	}
	if err := errors.Join(file.Close(), os.Chtimes(h.path, now, now)); err != nil {
		return err
	}
	h.last = now
	return nil
}

// WatchHeartbeat is the exporter's side. Until ctx ends, it calls changed with an error when the relay stops
// keeping that kernel log up to date, and with nil when the relay goes on. It returns at once if the log is no relay's copy.
func WatchHeartbeat(ctx context.Context, kernelLogPath string, changed func(error)) {
	path := kernelLogPath + heartbeatSuffix
	if _, err := os.Stat(path); errors.Is(err, fs.ErrNotExist) {
		return
	}
	wasFailing := false
	for {
		err := checkHeartbeat(path)
		if isFailing := err != nil; isFailing != wasFailing {
			changed(err)
			wasFailing = isFailing
		}
		select {
		case <-ctx.Done():
			return
		case <-time.After(heartbeatPeriod):
		}
	}
}

func checkHeartbeat(path string) error {
	info, err := os.Stat(path)
	if err != nil {
		return err
	}
	if time.Since(info.ModTime()).Abs() > heartbeatPatience {
		return fmt.Errorf("the relay has not copied the kernel log in the last %s", heartbeatPatience)
	}
	return nil
}
