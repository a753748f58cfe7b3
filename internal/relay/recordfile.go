package relay

import (
	"errors"
	"io"
	"os"
	"strconv"
	"strings"

	"golang.org/x/sys/unix"
)

// The file keeps at least the newest keptBytes of records, and takes at most twice as much space.
// That is more than the whole log of a usual kernel.
const keptBytes = 2 << 20

// recordFile has each of the kernel's records once, in order, however often the relay starts.
// It is never replaced or shortened, because the exporter keeps it open. Old records become a hole, which takes no space.
type recordFile struct {
	file *os.File
	// end is where the last whole record ends.
	end int64
	// nextSequence is the lowest sequence number that the file does not have.
	nextSequence uint64
	// holeEnd is where the hole at the file's start ends.
	holeEnd int64
}

func openRecordFile(path string) (*recordFile, error) {
	file, err := os.OpenFile(path, os.O_RDWR|os.O_CREATE, readableByAll)
	if err != nil {
		return nil, err
	}
	records := &recordFile{file: file}
	if err := records.findEnd(); err != nil {
		return nil, errors.Join(err, file.Close())
	}
	return records, nil
}

// findEnd finds where an earlier relay stopped. If that relay was killed in the middle of a record,
// the end is before that record, which is then written again in the same place.
func (r *recordFile) findEnd() error {
	size, err := r.file.Seek(0, io.SeekEnd)
	if err != nil {
		return err
	}
	start := max(size-2*maxRecordBytes, 0)
	tail := make([]byte, size-start)
	if _, err := r.file.ReadAt(tail, start); err != nil {
		return err
	}
	r.end = start
	lastWhole := ""
	for line := range strings.Lines(string(tail)) {
		if strings.HasSuffix(line, "\n") {
			r.end += int64(len(line))
			lastWhole = line
		}
	}
	if sequence, ok := sequenceOf(lastWhole); ok {
		r.nextSequence = sequence + 1
	}
	return nil
}

// add appends a record, unless the file already has it. It ignores a line that has no sequence number.
func (r *recordFile) add(record string) error {
	sequence, ok := sequenceOf(record)
	if !ok || sequence < r.nextSequence {
		return nil
	}
	if _, err := r.file.WriteAt([]byte(record), r.end); err != nil {
		return err
	}
	r.end += int64(len(record))
	r.nextSequence = sequence + 1
	return r.freeOldRecords()
}

func (r *recordFile) freeOldRecords() error {
	if r.end-r.holeEnd < 2*keptBytes {
		return nil
	}
	r.holeEnd = r.end - keptBytes
	err := unix.Fallocate(int(r.file.Fd()), unix.FALLOC_FL_PUNCH_HOLE|unix.FALLOC_FL_KEEP_SIZE, 0, r.holeEnd)
	return os.NewSyscallError("fallocate", err)
}

func (r *recordFile) close() { _ = r.file.Close() }

// sequenceOf returns the sequence number from a record's head: priority,sequence,microseconds,flags;message
// A line that starts with a space continues the record before it, and has no head.
func sequenceOf(record string) (uint64, bool) {
	fields := strings.SplitN(record, ",", 3)
	if len(fields) < 3 || strings.HasPrefix(record, " ") {
		return 0, false
	}
	sequence, err := strconv.ParseUint(fields[1], 10, 63)
	return sequence, err == nil
}
