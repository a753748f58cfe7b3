package relay

import (
	"errors"
	"io"
	"os"
	"strings"

	"golang.org/x/sys/unix"
)

// keptBytes is how much of the newest records is kept at least. It is more than a usual kernel keeps of all records.
// The file takes at most twice as much.
const keptBytes = 2 << 20

// recordFile has each of the kernel's records once, in order, however often the relay starts.
// It is never replaced or shortened, because the exporter keeps it open. Old records become a hole, which takes no space.
type recordFile struct {
	file *os.File
	// end is where the last whole record ends.
	end int64
	// next is the lowest sequence number that the file does not have.
	next uint64
	// freed is where the hole ends.
	freed int64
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

// findEnd leaves out a record that was cut short. The same record is then written over it.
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
		r.next = sequence + 1
	}
	return nil
}

// add ignores what is no record, and a record that the file already has.
func (r *recordFile) add(record string) error {
	sequence, ok := sequenceOf(record)
	if !ok || sequence < r.next {
		return nil
	}
	if _, err := r.file.WriteAt([]byte(record), r.end); err != nil {
		return err
	}
	r.end += int64(len(record))
	r.next = sequence + 1
	return r.freeOldRecords()
}

func (r *recordFile) freeOldRecords() error {
	if r.end-r.freed < 2*keptBytes {
		return nil
	}
	r.freed = r.end - keptBytes
	err := unix.Fallocate(int(r.file.Fd()), unix.FALLOC_FL_PUNCH_HOLE|unix.FALLOC_FL_KEEP_SIZE, 0, r.freed)
	return os.NewSyscallError("fallocate", err)
}

func (r *recordFile) close() { _ = r.file.Close() }
