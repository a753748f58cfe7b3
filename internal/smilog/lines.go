package smilog

import (
	"bufio"
	"bytes"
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
// The limits are high because a bug report has much other output around that of nvidia-smi.
const (
	maxLinesWithoutRow = 2_000_000
	maxBytesWithoutRow = 256 << 20
)

// lines yields the lines of a file that can hold a row or a header. It sets
// aside the messages of the kernel and of nvidia-smi, and leaves out empty lines.
type lines struct {
	source  *unpacker
	scanner *bufio.Scanner

	// text and number are those of the current line.
	text   string
	number int
	// terminated tells whether the current line ended in a line break.
	terminated bool
	// repeat makes next give the current line again.
	repeat  bool
	tooLong bool
	// cutOff is set by a format's reader that finds the file to end within a row.
	cutOff bool
	// sinceRow counts what has been read since the last row.
	sinceRow extent

	// losses are nvidia-smi's messages about lost GPUs that nobody has taken yet.
	losses    []loss
	kernel    kernelLog
	bugReport bugReport

	skipped skippedLines
	// ignored counts the lines of other commands around the reports of nvidia-smi -q.
	ignored int
	// attachedGPUs is how many GPUs a report says that its node has.
	attachedGPUs int
}

type extent struct{ lines, bytes int }

type numberedLine struct {
	number int
	text   string
}

// skippedLines counts the lines that could not be read.
type skippedLines struct {
	count int
	// first says which line was the first, and why it could not be read.
	first error
}

func (s *skippedLines) add(line int, why error) {
	s.count++
	if s.first == nil {
		s.first = fmt.Errorf("line %d: %w", line, why)
	}
}

func newLines(input io.Reader) *lines {
	const bufferBytes = MaxLineBytes + len("\r\n")
	l := &lines{source: &unpacker{input: input}}
	l.scanner = bufio.NewScanner(transform.NewReader(l.source, unicode.BOMOverride(transform.Nop)))
	l.scanner.Buffer(make([]byte, bufferBytes), bufferBytes)
	l.scanner.Split(l.scanLine)
	return l
}

// scanLine is bufio.ScanLines, but a carriage return alone also ends a line, as spreadsheets on a Mac write it.
func (l *lines) scanLine(data []byte, atEOF bool) (advance int, line []byte, err error) {
	advance, line, err = bufio.ScanLines(data, atEOF)
	scanned := data
	if advance > 0 {
		scanned = data[:advance]
	}
	if end := bytes.IndexByte(scanned, '\r'); end >= 0 {
		after := bytes.TrimLeft(data[end:], "\r")
		if len(after) > 0 && after[0] != '\n' {
			advance = end + 1
			line = data[:end]
		}
	}
	l.terminated = advance > len(line)
	return advance, line, err
}

// unpacker unpacks gzip, and passes on anything else. It reads nothing before it is asked to, since a pipe can block.
type unpacker struct {
	input   io.Reader
	started bool
	// cutOff tells that the packed data ended too early.
	cutOff bool
}

func (u *unpacker) start() error {
	const gzipMagic = "\x1f\x8b"
	buffered := bufio.NewReaderSize(u.input, 64<<10)
	u.input = buffered
	if magic, _ := buffered.Peek(len(gzipMagic)); string(magic) != gzipMagic {
		return nil
	}
	unpacked, err := gzip.NewReader(buffered)
	if err != nil {
		return fmt.Errorf("unpacking: %w", err)
	}
	u.input = unpacked
	return nil
}

func (u *unpacker) Read(p []byte) (n int, err error) {
	if !u.started {
		u.started = true
		if err := u.start(); err != nil {
			return 0, err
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
	for l.scan() {
		if l.kernel.take(l.text, l.number) {
			continue
		}
		// Nearly every line is a row, and needs none of the tests below.
		if beginsWithDigit(l.text) {
			return true
		}
		l.bugReport.take(l.text)
		if message, isLoss := parseLoss(strings.TrimSpace(l.text), l.number); isLoss {
			l.losses = addLoss(l.losses, message)
		} else if !isBlank(l.text) {
			return true
		}
	}
	return false
}

// scan moves to the next line, whatever it holds.
func (l *lines) scan() bool {
	if l.tooLong || l.gaveUp() || !l.scanner.Scan() {
		return false
	}
	length := len(l.scanner.Bytes())
	if length > MaxLineBytes {
		l.tooLong = true
		return false
	}
	l.number++
	l.sinceRow.lines++
	l.sinceRow.bytes += length
	if l.source.cutOff && !l.terminated {
		return false
	}
	l.text = plainText(l.scanner.Text())
	return true
}

// isBlank also knows a spreadsheet's empty row, and the mark with which DOS ends a file.
func isBlank(line string) bool { return strings.Trim(line, " \t\r,;|\"\x1a") == "" }

var colourCode = regexp.MustCompile("\x1b\\[[0-9;]*[mK]")

// plainText undoes what copying brings: no-break spaces from a web page, and colours from a terminal.
func plainText(line string) string {
	if strings.Contains(line, "\x1b") {
		line = colourCode.ReplaceAllString(line, "")
	}
	return strings.ReplaceAll(line, "\u00a0", " ")
}

func (l *lines) current() numberedLine { return numberedLine{l.number, l.text} }

func (l *lines) gaveUp() bool {
	return l.sinceRow.lines >= maxLinesWithoutRow || l.sinceRow.bytes >= maxBytesWithoutRow
}

func (l *lines) isCutOff() bool { return l.cutOff || l.source.cutOff || l.bugReport.isUnfinished() }

// unread makes next give the current line again.
func (l *lines) unread() { l.repeat = true }

// err returns nil at the end of the file.
func (l *lines) err() error {
	if l.tooLong || errors.Is(l.scanner.Err(), bufio.ErrTooLong) {
		return fmt.Errorf("line %d is longer than %d KiB, so this is not an nvidia-smi log", l.number+1, MaxLineBytes>>10)
	}
	return l.scanner.Err()
}

func (l *lines) takeLosses() []loss {
	taken := l.losses
	l.losses = nil
	return taken
}
