package server

import (
	"mime"
	"net/http"
	"strconv"
	"strings"
	"sync"

	"github.com/klauspost/compress/gzip"
)

// compressor gzips answers at the fastest level. At promhttp's level, gzip would
// be a third of a scrape's cost. It reuses its writers, because their tables are large.
type compressor struct{ writers sync.Pool }

func (c *compressor) wrap(next http.Handler) http.Handler {
	return http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		w.Header().Add("Vary", "Accept-Encoding")
		if !acceptsGzip(r) {
			next.ServeHTTP(w, r)
			return
		}
		writer, ok := c.writers.Get().(*gzip.Writer)
		if !ok {
			writer, _ = gzip.NewWriterLevel(w, gzip.BestSpeed) // it fails only for an invalid level
		}
		defer c.writers.Put(writer)
		writer.Reset(w)
		next.ServeHTTP(compressing{w, writer}, r)
		_ = writer.Close() // the answer is kept in memory, so writing cannot fail
		// This comes last, because an error page may remove the header.
		w.Header().Set("Content-Encoding", "gzip")
	})
}

type compressing struct {
	http.ResponseWriter
	writer *gzip.Writer
}

func (c compressing) Write(p []byte) (int, error) { return c.writer.Write(p) }

func acceptsGzip(r *http.Request) bool {
	for item := range strings.SplitSeq(strings.Join(r.Header.Values("Accept-Encoding"), ","), ",") {
		if name, parameters, _ := mime.ParseMediaType(item); name == "gzip" {
			quality, err := strconv.ParseFloat(parameters["q"], 64)
			return err != nil || quality > 0
		}
	}
	return false
}
