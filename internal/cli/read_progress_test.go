package cli

import (
	"io"
	"strings"
	"testing"
	"testing/synctest"
	"time"
)

func TestOnlyALongReplayShowsItsProgress(t *testing.T) {
	for _, c := range []struct {
		name    string
		size    int64
		perRead time.Duration
		want    string
	}{
		{"short", 4e6, time.Millisecond, ""},
		{"long", 4e6, 400 * time.Millisecond, "|Reading the log: 100%|Reading the log again: 50%|Reading the log again: 100%|"},
		{"unknown size", 0, 400 * time.Millisecond, "|Reading the log: 4 MB|Reading the log again: 2 MB|Reading the log again: 4 MB|"},
	} {
		synctest.Test(t, func(t *testing.T) {
			var terminal strings.Builder
			progress := newReadProgress(&terminal)
			file := progress.follow(strings.NewReader(strings.Repeat("x", 4e6)), c.size)
			time.Sleep(c.perRead)
			readAll := func() {
				_, err := file.Seek(0, io.SeekStart)
				for err == nil {
					time.Sleep(c.perRead)
					_, err = file.Read(make([]byte, 2e6))
				}
			}
			readAll()
			readAll()
			progress.end()
			readAll()
			if got := strings.ReplaceAll(terminal.String(), clearLine, "|"); got != c.want {
				t.Errorf("%s: the terminal got %q, want %q", c.name, got, c.want)
			}
		})
	}
}
