package fleet

import (
	"encoding/json"
	"fmt"
	"io"
	"unicode"
	"unicode/utf16"
	"unicode/utf8"
)

// WriteJSON writes the report as one JSON document.
func (r *Report) WriteJSON(w io.Writer) error { return writeJSON(w, r) }

// WriteJSON writes the advice as one JSON document.
func (a *Advice) WriteJSON(w io.Writer) error { return writeJSON(w, a) }

// WriteJSON writes the report, with only the GPUs that need action.
func (d *DrainList) WriteJSON(w io.Writer) error { return d.narrowed().WriteJSON(w) }

// WriteJSON writes the list as one JSON document.
func (h *History) WriteJSON(w io.Writer) error { return writeJSON(w, h) }

// writeJSON also escapes what JSON allows but a terminal would obey, such as U+009B and U+202E.
func writeJSON[T Report | Advice | History](w io.Writer, document *T) error {
	text, err := json.MarshalIndent(document, "", "  ")
	if err != nil {
		return err
	}
	var safe []byte
	for _, r := range string(text) {
		if r == '\n' || unicode.IsPrint(r) {
			safe = utf8.AppendRune(safe, r)
			continue
		}
		for _, unit := range utf16.AppendRune(nil, r) {
			safe = fmt.Appendf(safe, `\u%04x`, unit)
		}
	}
	_, err = w.Write(append(safe, '\n'))
	return err
}
