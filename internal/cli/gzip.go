package cli

import (
	"cmp"
	"compress/gzip"
	"io"
)

// gzipWriter flushes after each write, so that a killed program leaves all that it has written readable.
// It writes nothing to out until there is something to write.
type gzipWriter struct {
	out        io.Writer
	compressor *gzip.Writer
}

func (w *gzipWriter) Write(p []byte) (int, error) {
	if w.compressor == nil {
		w.compressor = gzip.NewWriter(w.out)
	}
	n, err := w.compressor.Write(p)
	return n, cmp.Or(err, w.compressor.Flush())
}

func (w *gzipWriter) Close() error {
	if w.compressor == nil {
		return nil
	}
	return w.compressor.Close()
}
