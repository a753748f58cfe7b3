// Package rig runs the built exporter, the stand-in driver library and a real
// Prometheus for tests. Every server that it starts binds loopback.
package rig

import (
	"path/filepath"
	"runtime"
	"testing"
	"time"
)

// Root returns the top of the repository.
func Root() string {
	_, thisFile, _, _ := runtime.Caller(0)
	return filepath.Join(filepath.Dir(thisFile), "..", "..")
}

// Eventually fails the test unless check returns nil within the limit.
func Eventually(t testing.TB, limit time.Duration, check func() error) {
	t.Helper()
	deadline := time.Now().Add(limit)
	for {
		// The time is read first, so that a slow check that began in time gets another try.
		isLastTry := time.Now().After(deadline)
		err := check()
		if err == nil {
			return
		}
		if isLastTry {
			t.Fatalf("after %s: %v", limit, err)
		}
		time.Sleep(50 * time.Millisecond)
	}
}

func must(t testing.TB, err error) {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
}
