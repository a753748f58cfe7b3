package state

import (
	"cmp"
	"errors"
	"fmt"
	"io"
	"os"

	"golang.org/x/sys/unix"
)

const (
	fileName = "state.json"
	// maxFileBytes is far more than a node writes.
	maxFileBytes = 16 << 20
)

var errTooLarge = fmt.Errorf("it is larger than %d MiB", maxFileBytes>>20)

func readFile(path string) ([]byte, error) {
	in, err := os.Open(path)
	if err != nil {
		return nil, err
	}
	defer in.Close()
	data, err := io.ReadAll(io.LimitReader(in, maxFileBytes+1))
	if len(data) > maxFileBytes {
		return nil, errTooLarge
	}
	return data, err
}

// replaceFile leaves either the old content or the new, even if the process or the machine stops meanwhile.
func replaceFile(path string, content []byte) error {
	next := path + ".new"
	_ = os.Remove(next) // a killed process may have left it
	out, err := os.OpenFile(next, os.O_WRONLY|os.O_CREATE|os.O_EXCL, 0o600)
	if err != nil {
		return err
	}
	_, err = out.Write(content)
	// The exporter must be able to read a file that root has written. The directory's mode keeps other users out.
	if err = cmp.Or(err, out.Chmod(0o644), out.Sync(), out.Close()); err != nil {
		_ = os.Remove(next) // the first error is the one to tell
		return err
	}
	return os.Rename(next, path)
}

var errInUse = errors.New("it is in use by another exporter")

// lockDirectory makes the directory if need be, and holds it until the result is closed.
func lockDirectory(dir string) (*os.File, error) {
	if err := os.MkdirAll(dir, 0o750); err != nil {
		return nil, err
	}
	lock, err := os.Open(dir)
	if err != nil {
		return nil, err
	}
	if err = unix.Flock(int(lock.Fd()), unix.LOCK_EX|unix.LOCK_NB); errors.Is(err, unix.EWOULDBLOCK) {
		err = errInUse
	}
	if err != nil {
		return nil, errors.Join(&os.PathError{Op: "lock", Path: dir, Err: err}, lock.Close())
	}
	return lock, nil
}

// isLockOf reports whether the lock is on the directory that has that name now. Somebody may have removed or replaced it.
func isLockOf(lock *os.File, dir string) bool {
	locked, lockErr := lock.Stat()
	named, nameErr := os.Stat(dir)
	return lockErr == nil && nameErr == nil && os.SameFile(locked, named)
}

// inUse reports whether an exporter holds the directory.
func inUse(dir string) bool {
	lock, err := os.Open(dir)
	if err != nil {
		return false
	}
	defer lock.Close()
	return errors.Is(unix.Flock(int(lock.Fd()), unix.LOCK_SH|unix.LOCK_NB), unix.EWOULDBLOCK)
}
