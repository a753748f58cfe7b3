package smilog

import (
	"bufio"
	"bytes"
	"cmp"
	"compress/gzip"
	"errors"
	"fmt"
	"io"
	"regexp"
	"strings"

	"golang.org/x/text/encoding/unicode"
	"golang.org/x/text/transform"
)

// MaxLineBytes is the limit for one line.
const MaxLineBytes = 64 << 10

// Reading stops after this much without a row, so that a small file that unpacks to gigabytes cannot take minutes.
// A bug report has much other output around that of nvidia-smi.
const (
	maxLinesWithoutRow = 2_000_000
	maxBytesWithoutRow = 256 << 20
)

// lines yields the lines of a file that are not empty, and counts those that
// its user could not read.
type lines struct {
	source  *unpacker
	scanner *bufio.Scanner
	text    string
	number  int
	// terminated tells whether the current line ended in a line break.
	terminated bool
	repeat     bool
	tooLong    bool
	// cutOff tells that the file ends before its content does.
	cutOff bool
	// sinceRow counts what has been read since the last row.
	sinceRow extent

	// losses are nvidia-smi's messages about lost GPUs that nobody has taken yet.
	losses    []loss
	kernel    kernelLog
	bugReport bugReport

	skipped      int
	firstSkipped error
	// ignored counts the lines of other commands around the reports of nvidia-smi -q.
	ignored int
	// attached is how many GPUs a report says that its node has.
	attached int
}

type extent struct{ lines, bytes int }

func newLines(input io.Reader) *lines {
	l := &lines{source: &unpacker{input: input}}
	l.scanner = bufio.NewScanner(transform.NewReader(l.source, unicode.BOMOverride(transform.Nop)))
	l.scanner.Buffer(make([]byte, MaxLineBytes+2), MaxLineBytes+2)
	l.scanner.Split(func(data []byte, atEOF bool) (int, []byte, error) {
		advance, line, err := bufio.ScanLines(data, atEOF)
		// Spreadsheets on a Mac can end lines with a carriage return alone.
		if cr := bytes.IndexByte(data[:cmp.Or(advance, len(data))], '\r'); cr >= 0 {
			if rest := bytes.TrimLeft(data[cr:], "\r"); len(rest) > 0 && rest[0] != '\n' {
				advance, line = cr+1, data[:cr]
			}
		}
		l.terminated = advance > len(line)
		return advance, line, err
	})
	return l
}

// unpacker unpacks gzip, and passes on anything else. It reads nothing before it is asked to, since a pipe can block.
type unpacker struct {
	input   io.Reader
	decided bool
	// cutOff tells that the packed data ended too early.
	cutOff bool
}

func (u *unpacker) Read(p []byte) (n int, err error) {
	if !u.decided {
		buffered := bufio.NewReaderSize(u.input, 64<<10)
		u.input, u.decided = buffered, true
		if magic, _ := buffered.Peek(2); string(magic) == "\x1f\x8b" {
			if u.input, err = gzip.NewReader(buffered); err != nil {
				return 0, fmt.Errorf("unpacking: %w", err)
			}
		}
	}
	n, err = u.input.Read(p)
	if errors.Is(err, io.ErrUnexpectedEOF) {
		u.cutOff = true
		err = io.EOF
	}
	return n, err
}

// next moves to the next line. After it returns false, err says why.
func (l *lines) next() bool {
	if l.repeat {
		l.repeat = false
		return true
	}
	for !l.tooLong && !l.gaveUp() && l.scanner.Scan() {
		l.tooLong = len(l.scanner.Bytes()) > MaxLineBytes
		if l.tooLong {
			break
		}
		l.number++
		l.sinceRow.lines++
		l.sinceRow.bytes += len(l.scanner.Bytes())
		if l.source.cutOff && !l.terminated {
			break
		}
		l.text = plainText(l.scanner.Text())
		if l.kernel.take(l.text, l.number) {
			continue
		}
		if l.text != "" && l.text[0] >= '0' && l.text[0] <= '9' {
			return true // nearly every row
		}
		l.bugReport.take(l.text)
		if message, ok := parseLoss(strings.TrimSpace(l.text), l.number); ok {
			l.losses = addLoss(l.losses, message)
		} else if strings.Trim(l.text, " \t\r,;|\"\x1a") != "" {
			return true
		}
	}
	return false
}

var colourCode = regexp.MustCompile("\x1b\\[[0-9;]*[mK]")

// plainText undoes what copying brings: no-break spaces from a web page, and colours from a terminal.
func plainText(line string) string {
	if strings.Contains(line, "\x1b") {
		line = colourCode.ReplaceAllString(line, "")
	}
	return strings.ReplaceAll(line, "\u00a0", " ")
}

func (l *lines) gaveUp() bool {
	return l.sinceRow.lines >= maxLinesWithoutRow || l.sinceRow.bytes >= maxBytesWithoutRow
}

func (l *lines) isCutOff() bool {
	return l.cutOff || l.source.cutOff || l.bugReport.begun && !l.bugReport.ended
}

// unread makes next give the current line again.
func (l *lines) unread() { l.repeat = true }

// err returns nil at the end of the file.
func (l *lines) err() error {
	if l.tooLong || errors.Is(l.scanner.Err(), bufio.ErrTooLong) {
		return fmt.Errorf("line %d is longer than %d KiB, so this is not an nvidia-smi log", l.number+1, MaxLineBytes>>10)
	}
	return l.scanner.Err()
}

// Skip counts a line as unreadable.
func (l *lines) Skip(line int, why error) {
	l.skipped++
	if l.firstSkipped == nil {
		l.firstSkipped = fmt.Errorf("line %d: %w", line, why)
	}
}

func (l *lines) takeLosses() (taken []loss) {
	taken, l.losses = l.losses, nil
	return taken
}
