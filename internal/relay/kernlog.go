package relay

import (
	"bufio"
	"context"
	"errors"
	"io"
	"os"
	"time"

	"golang.org/x/sys/unix"

	"github.com/gpupulse/gpupulse_exporter/internal/kernlog"
)

const (
	// kernelLogPeriod is short, because a fault can bring the node down within seconds.
	kernelLogPeriod = 100 * time.Millisecond
	// maxRecordBytes is more than the kernel's longest record, which one read must take whole.
	maxRecordBytes = 16 << 10
)

// kernelLog copies the records of NVIDIA's drivers, unchanged, from /dev/kmsg to a file.
// Other records are not copied, because they can hold kernel addresses, which only root may see.
type kernelLog struct {
	sourcePath string
	copyPath   string
	heartbeat  heartbeat

	// source is nil until the first update, and after a failure. The fields below it are valid only while it is set.
	source *device
	lines  *bufio.Reader
	copy   *recordFile
	// unfinished is the start of a line whose end has not come yet.
	unfinished string
}

func newKernelLog(sourcePath, copyPath string) *kernelLog {
	return &kernelLog{sourcePath: sourcePath, copyPath: copyPath, heartbeat: heartbeat{path: copyPath + heartbeatSuffix}}
}

// update copies what is new. After a failure it starts again from the kernel's oldest record, so that none is lost.
func (k *kernelLog) update(ctx context.Context) error {
	if k.source == nil {
		if err := k.open(); err != nil {
			return err
		}
	}
	if err := k.copyRecords(ctx); err != nil {
		k.close()
		return err
	}
	return k.heartbeat.beat()
}

// open makes the copy only if the log can be read. An empty copy would tell the exporter that there are no faults.
func (k *kernelLog) open() error {
	source, err := openDevice(k.sourcePath)
	if err != nil {
		return err
	}
	lines := bufio.NewReaderSize(source, maxRecordBytes)
	if _, err := lines.Peek(1); err != nil && !errors.Is(err, io.EOF) {
		source.close()
		return err
	}
	file, err := openRecordFile(k.copyPath)
	if err != nil {
		source.close()
		return err
	}
	k.source = source
	k.lines = lines
	k.copy = file
	k.unfinished = ""
	return nil
}

func (k *kernelLog) close() {
	if k.source == nil {
		return
	}
	k.source.close()
	k.copy.close()
	k.source = nil
}

func (k *kernelLog) copyRecords(ctx context.Context) error {
	for ctx.Err() == nil {
		text, err := k.lines.ReadString('\n')
		k.unfinished += text
		if errors.Is(err, io.EOF) {
			return nil
		}
		if err != nil {
			return err
		}
		record := k.unfinished
		k.unfinished = ""
		if !kernlog.NamesDriver([]byte(record)) {
			continue
		}
		if err := k.copy.add(record); err != nil {
			return err
		}
	}
	return ctx.Err()
}

// device reads /dev/kmsg, and gives io.EOF where an os.File would wait for more.
type device struct {
	path string
	fd   int
}

func openDevice(path string) (*device, error) {
	fd, err := unix.Open(path, unix.O_RDONLY|unix.O_NONBLOCK|unix.O_CLOEXEC, 0)
	if err != nil {
		return nil, &os.PathError{Op: "open", Path: path, Err: err}
	}
	return &device{path: path, fd: fd}, nil
}

func (d *device) Read(buffer []byte) (int, error) {
	for {
		count, err := unix.Read(d.fd, buffer)
		switch {
		case errors.Is(err, unix.EPIPE), errors.Is(err, unix.EINTR):
			// With EPIPE, the kernel has overwritten some records. The next read has the oldest that is left.
			continue
		case errors.Is(err, unix.EAGAIN), count == 0:
			return 0, io.EOF
		case err != nil:
			return 0, &os.PathError{Op: "read", Path: d.path, Err: err}
		default:
			return count, nil
		}
	}
}

func (d *device) close() { _ = unix.Close(d.fd) }
