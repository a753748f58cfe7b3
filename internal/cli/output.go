package cli

import (
	"cmp"
	"errors"
	"fmt"
	"io"
	"io/fs"
	"os"
	"path/filepath"
	"syscall"

	"golang.org/x/term"

	"github.com/gpupulse/gpupulse_exporter/internal/check"
)

// outputFile is opened before a long run, so that a bad path is reported at
// once. It is emptied only when there is something to put in its place.
type outputFile struct {
	flag string
	path string
	file *os.File
	// pipe is set if a reader can hold up the writes.
	pipe *pipeWriter
	// regular is true for an ordinary file, and standard for standard output or standard error.
	regular  bool
	standard bool
	// created is true if the file did not exist before this process opened it.
	created bool
	written bool
	// replaced is true once another file has taken the place of file at path.
	replaced bool
}

func (f *outputFile) add(cmd flagAdder, flag, help string) {
	f.flag = "--" + flag
	cmd.Flag(flag, help).PlaceHolder("FILE").SetValue(nonEmpty(&f.path))
}

// openOutputs opens the files that have a path. It refuses a file that is also the input, or another output.
func openOutputs(files []*outputFile, inputPath string) error {
	taken := map[string]fs.FileInfo{}
	if info, err := statInput(inputPath); err == nil {
		taken["--replay"] = info
	}
	for _, f := range files {
		if f.path == "" {
			continue
		}
		info, err := f.open()
		if err != nil {
			return fmt.Errorf("%s: %w", f.flag, err)
		}
		for flag, other := range taken {
			if f.regular && os.SameFile(info, other) {
				return fmt.Errorf("%s and %s name the same file, %s", f.flag, flag, f.path)
			}
		}
		taken[f.flag] = info
	}
	return nil
}

func statInput(path string) (fs.FileInfo, error) {
	if path == standardStream {
		return os.Stdin.Stat()
	}
	return os.Stat(path)
}

func (f *outputFile) open() (fs.FileInfo, error) {
	if f.path == standardStream {
		f.useStandard(os.Stdout)
		return f.file.Stat()
	}
	_, err := os.Lstat(f.path)
	f.created = errors.Is(err, fs.ErrNotExist)
	if f.file, err = openForWriting(f.path); err != nil {
		return nil, err
	}
	info, err := f.file.Stat()
	if err != nil {
		return nil, err
	}
	f.regular = info.Mode().IsRegular()
	if info.Mode()&fs.ModeNamedPipe != 0 {
		f.pipe = &pipeWriter{out: f.file, patience: readerPatience}
	}
	return info, nil
}

func (f *outputFile) useStandard(stream *os.File) {
	f.file = stream
	f.standard = true
	if info, err := stream.Stat(); err == nil && info.Mode()&(fs.ModeNamedPipe|fs.ModeSocket) != 0 {
		f.pipe = &pipeWriter{out: stream}
	}
}

func (f *outputFile) Write(p []byte) (int, error) {
	if !f.written && f.regular {
		if err := f.file.Truncate(0); err != nil {
			return 0, err
		}
	}
	f.written = true
	if f.pipe != nil {
		return f.pipe.Write(p)
	}
	return f.file.Write(p)
}

// replace puts a new file in place of a regular one, so that a reader never finds half of the content.
func (f *outputFile) replace(write func(io.Writer) error) error {
	path, err := filepath.EvalSymlinks(f.path)
	if err != nil {
		return err
	}
	info, err := f.file.Stat()
	if err != nil {
		return err
	}
	next, err := os.CreateTemp(filepath.Dir(path), "."+program)
	if err != nil {
		return err
	}
	err = cmp.Or(write(next), next.Chmod(info.Mode()), next.Sync(), next.Close())
	if err == nil {
		err = os.Rename(next.Name(), path)
	}
	if err != nil {
		_ = os.Remove(next.Name()) // the first error is the one to tell
		return err
	}
	f.written = true
	f.replaced = true
	return nil
}

// width returns the number of columns to which text is wrapped.
func (f *outputFile) width() int {
	if !f.standard {
		return check.DefaultWidth
	}
	if width, _, err := term.GetSize(int(f.file.Fd())); err == nil && width >= check.MinWidth {
		return min(width, check.MaxWidth)
	}
	return check.DefaultWidth
}

// takesColour reports whether the file is a terminal whose user has not turned colour off.
func (f *outputFile) takesColour() bool {
	turnedOff := os.Getenv("NO_COLOR") != "" || os.Getenv("TERM") == "dumb"
	return f.standard && isTerminal(f.file) && !turnedOff
}

// close takes the error in writing the file, if there was one. It returns that, or else the error in closing the file.
func (f *outputFile) close(err error) error {
	if f.file != nil && !f.standard {
		err = cmp.Or(err, f.file.Close())
	}
	// A reader such as head leaves when it has seen enough. That must not change the exit status.
	readerLeft := f.standard && errors.Is(err, syscall.EPIPE)
	if err == nil || readerLeft {
		return nil
	}
	return fmt.Errorf("%s: %w", f.flag, err)
}

// stopWaitingAfter makes the files give up on unread pipes soon after signalled is closed.
func stopWaitingAfter(signalled <-chan struct{}, files ...*outputFile) {
	for _, f := range files {
		if f.pipe != nil {
			f.pipe.signalled = signalled
		}
	}
}

// discardUnused removes the files that this process created and never wrote.
func discardUnused(files []*outputFile) {
	for _, f := range files {
		if f.file != nil && f.created && !f.written {
			_ = os.Remove(f.path) // at worst an empty file stays
		}
	}
}
