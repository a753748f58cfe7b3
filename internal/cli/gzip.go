package cli

import (
	"cmp"
	"compress/gzip"
	"io"
)

// gzipWriter flushes after each write, so that a killed program leaves all that it has written readable.
// It leaves out untouched until there is something to write.
type gzipWriter struct {
	out    io.Writer
	packer *gzip.Writer
}

func (w *gzipWriter) Write(p []byte) (int, error) {
	if w.packer == nil {
		w.packer = gzip.NewWriter(w.out)
	}
	n, err := w.packer.Write(p)
	return n, cmp.Or(err, w.packer.Flush())
}

func (w *gzipWriter) Close() error {
	if w.packer == nil {
		return nil
	}
	return w.packer.Close()
}
