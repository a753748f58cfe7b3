package kernlog

import (
	"bytes"
	"context"
	"errors"
	"os"
	"runtime"
	"strconv"
	"strings"
	"syscall"
	"time"
)

const (
	// maxRecordBytes is more than the kernel's longest record, which one read must take whole.
	maxRecordBytes = 16 << 10
	// idlePeriod is how often a plain file, or a pipe without a writer, is tried again.
	idlePeriod = 200 * time.Millisecond
)

// Reader follows /dev/kmsg, or a file or pipe of the same form.
type Reader struct {
	file    *os.File
	deliver func(Report)
	// uptime is that at the time of Open, or zero if that is not known.
	uptime   time.Duration
	caughtUp bool
	parser   Parser

	buffer [maxRecordBytes]byte
	filled int
	// overlong is set while the rest of a line that did not fit is being dropped.
	overlong bool
}

// Open delivers what the log already has.
func Open(path string, uptime time.Duration, deliver func(Report)) (*Reader, error) {
	file, err := os.OpenFile(path, os.O_RDONLY|syscall.O_NONBLOCK, 0)
	if err != nil {
		return nil, err
	}
	r := &Reader{file: file, deliver: deliver, uptime: uptime}
	if err := r.drain(false); err != nil {
		return nil, errors.Join(err, file.Close())
	}
	r.caughtUp = true
	return r, nil
}

// Follow delivers each new report until ctx ends, then those that are left, and closes the log.
func (r *Reader) Follow(ctx context.Context) error {
	defer r.file.Close()
	// A plain file has no deadlines, and needs none.
	interrupted := make(chan struct{})
	context.AfterFunc(ctx, func() {
		_ = r.file.SetReadDeadline(time.Unix(1, 0))
		close(interrupted)
	})
	for {
		if err := r.drain(true); err != nil && !errors.Is(err, os.ErrDeadlineExceeded) {
			return err
		}
		select {
		case <-time.After(idlePeriod):
		case <-interrupted:
			_ = r.file.SetReadDeadline(time.Time{})
			return r.drain(false)
		}
	}
}

// drain reads up to the end of a file. Where more may come, it waits for that or returns.
func (r *Reader) drain(wait bool) error {
	raw, err := r.file.SyscallConn()
	if err != nil {
		return err
	}
	for {
		var n int
		var readErr error
		if err := raw.Read(func(fd uintptr) bool {
			n, readErr = syscall.Read(int(fd), r.buffer[r.filled:])
			return !wait || !errors.Is(readErr, syscall.EAGAIN)
		}); err != nil {
			return err
		}
		switch {
		case errors.Is(readErr, syscall.EPIPE), errors.Is(readErr, syscall.EINTR): // with EPIPE, the kernel has overwritten some records
		case errors.Is(readErr, syscall.EAGAIN), n == 0:
			return nil
		case readErr != nil:
			return &os.PathError{Op: "read", Path: r.file.Name(), Err: readErr}
		default:
			r.takeLines(r.buffer[:r.filled+n])
			runtime.Gosched() // a flood of lines must not hold up the samples
		}
	}
}

// NamesDriver tells whether a Reader looks at the record at all.
func NamesDriver(record []byte) bool {
	return bytes.Contains(record, []byte(gpuDriver)) || bytes.Contains(record, []byte(switchDriver))
}

func (r *Reader) takeLines(data []byte) {
	for {
		line, rest, whole := bytes.Cut(data, []byte("\n"))
		if !whole {
			break
		}
		if !r.overlong && NamesDriver(line) {
			r.take(string(line))
		}
		data, r.overlong = rest, false
	}
	if len(data) > len(r.buffer)/2 {
		data, r.overlong = nil, true
	}
	r.filled = copy(r.buffer[:], data)
}

// take reads a record: priority,sequence,microseconds,flags;message
func (r *Reader) take(record string) {
	head, message, _ := strings.Cut(record, ";")
	var numbers [3]uint64
	for i := range numbers {
		var field string
		var err error
		field, head, _ = strings.Cut(head, ",")
		if numbers[i], err = strconv.ParseUint(field, 10, 52); err != nil {
			return
		}
	}
	priority, sequence, sinceBoot := numbers[0], numbers[1], time.Duration(numbers[2])*time.Microsecond
	if priority >= kernelPriorities {
		return
	}
	report, ok := r.parser.parse(message)
	if !ok {
		return
	}
	if !r.caughtUp {
		report.Found, report.Age = true, max(r.uptime-sinceBoot, 0)
	}
	report.Line = sequence + 1
	r.deliver(report)
}
