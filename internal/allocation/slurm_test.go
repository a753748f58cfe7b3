package allocation_test

import (
	"os"
	"path/filepath"
	"strings"
	"syscall"
	"testing"

	"github.com/gpupulse/gpupulse_exporter/internal/allocation"
)

func jobDir(t *testing.T, files map[string]string) allocation.JobDir {
	t.Helper()
	dir := t.TempDir()
	for name, text := range files {
		must(t, os.WriteFile(filepath.Join(dir, name), []byte(text), 0o600))
	}
	return allocation.JobDir{Path: dir}
}

func TestAJobDirectory(t *testing.T) {
	dir := jobDir(t, map[string]string{
		"0":       "41\r\n\n  42_7 \n41\n",
		"1.3":     "43",
		migUUID:   "44\n",
		"2":       "",
		"9":       "45\n",
		"nvidia1": "47\n",
		"unknown": "48\n",
		"README":  "This is not a GPU.\n",
		"0.tmp":   "46\n",
	})
	wantHolders(t, dir, "GPU 0: 41", "GPU 0: 42_7", "GPU 0: 47", "GPU 1.3: 43", "GPU 1.7: 44", "2 unmapped")
}

func TestAJobDirectoryThatCannotBeReadSaysWhy(t *testing.T) {
	wantError(t, allocation.JobDir{Path: filepath.Join(t.TempDir(), "typo")}, "no such file")
	wantError(t, jobDir(t, map[string]string{"0": "41\n42 1000\n"}), `line 2: "42 1000" is not one job id`)
	wantError(t, jobDir(t, map[string]string{"0": "41,42"}), "is not one job id")
	wantError(t, jobDir(t, map[string]string{"0": "\xff"}), "is not one job id")
	wantError(t, jobDir(t, map[string]string{"0": strings.Repeat("1\n", 1<<20)}), "larger than 64 KiB")

	withPipe := jobDir(t, nil)
	must(t, syscall.Mkfifo(filepath.Join(withPipe.Path, "0"), 0o600))
	wantError(t, withPipe, "not a regular file")
}
