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
	// uptime is the host's uptime at the time of Open, or zero if that is not known.
	uptime time.Duration
	// caughtUp tells that the records that were there before Open have been read.
	caughtUp bool
	parser   Parser

	// buffer begins with filled bytes of a line whose end has not come yet.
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
	interrupted := make(chan struct{})
	context.AfterFunc(ctx, func() {
		// A deadline in the past ends a read that waits. A plain file has no deadlines, and needs none.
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

// drain reads all that there is. A device or a pipe has no end, so with wait it goes on until a deadline passes.
func (r *Reader) drain(wait bool) error {
	raw, err := r.file.SyscallConn()
	if err != nil {
		return err
	}
	for {
		var count int
		var readErr error
		read := func(fd uintptr) (done bool) {
			count, readErr = syscall.Read(int(fd), r.buffer[r.filled:])
			return !wait || !errors.Is(readErr, syscall.EAGAIN)
		}
		if err := raw.Read(read); err != nil {
			return err
		}
		switch {
		case errors.Is(readErr, syscall.EPIPE), errors.Is(readErr, syscall.EINTR):
			// EPIPE means that the kernel has overwritten some records. The next read gives the oldest that is left.
		case errors.Is(readErr, syscall.EAGAIN), count == 0:
			return nil
		case readErr != nil:
			return &os.PathError{Op: "read", Path: r.file.Name(), Err: readErr}
		default:
			r.takeLines(r.buffer[:r.filled+count])
			// A flood of lines must not hold up the samples.
			runtime.Gosched()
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
		data = rest
		r.overlong = false
	}
	// The next read must have room for a whole record.
	if len(data) > len(r.buffer)/2 {
		data = nil
		r.overlong = true
	}
	r.filled = copy(r.buffer[:], data)
}

// header is what stands before the message in a record: "priority,sequence,microseconds,flags;message".
type header struct {
	priority, sequence uint64
	sinceBoot          time.Duration
}

func parseHeader(text string) (header, bool) {
	// With no more bits than this, a number of microseconds fits a Duration.
	const maxBits = 52
	var numbers [3]uint64
	for i := range numbers {
		field, rest, _ := strings.Cut(text, ",")
		number, err := strconv.ParseUint(field, 10, maxBits)
		if err != nil {
			return header{}, false
		}
		numbers[i] = number
		text = rest
	}
	return header{priority: numbers[0], sequence: numbers[1], sinceBoot: time.Duration(numbers[2]) * time.Microsecond}, true
}

func (r *Reader) take(record string) {
	beforeMessage, message, _ := strings.Cut(record, ";")
	header, ok := parseHeader(beforeMessage)
	if !ok || header.priority >= kernelPriorities {
		return
	}
	report, ok := r.parser.parse(message)
	if !ok {
		return
	}
	if !r.caughtUp {
		report.Found = true
		report.Age = max(r.uptime-header.sinceBoot, 0)
	}
	// Lines count from 1, and the kernel's sequence from 0.
	report.Line = header.sequence + 1
	r.deliver(report)
}
