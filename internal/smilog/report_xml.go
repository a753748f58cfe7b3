package smilog

import (
	"encoding/xml"
	"errors"
	"io"
	"strings"
)

// maxXMLDepth is far more than nvidia-smi's seven levels.
const maxXMLDepth = 32

// xmlReport reads the output of nvidia-smi -q -x. A loop writes one document
// after another, and an interrupted loop leaves one unfinished.
type xmlReport struct {
	lines   *lines
	rows    *reportRows
	input   xmlInput
	decoder *xml.Decoder
	// path has the elements that are open inside the current GPU.
	path []string
	// value is the text of the current element.
	value []byte
}

func newXMLReport(lines *lines, vocabulary *vocabulary) *xmlReport {
	x := &xmlReport{lines: lines, rows: newReportRows(lines, vocabulary), input: xmlInput{lines: lines}}
	x.startDecoder()
	return x
}

// startDecoder drops the rest of the current line.
func (x *xmlReport) startDecoder() {
	x.input.rest = ""
	x.input.tokenBytes = 0
	x.decoder = xml.NewDecoder(&x.input)
	// nvidia-smi does not escape the names of processes.
	x.decoder.Strict = false
	// The lines are UTF-8 already, whatever the document declares.
	x.decoder.CharsetReader = func(_ string, input io.Reader) (io.Reader, error) { return input, nil }
}

func (x *xmlReport) next() (*row, error) {
	for {
		token, err := x.decoder.RawToken()
		x.input.tokenBytes = 0
		switch {
		case err != nil && x.input.ended:
			if x.rows.isInGPU() {
				x.lines.cutOff = true
				x.rows.current = nil
			}
			return nil, io.EOF
		case err != nil:
			x.lines.skipped.add(x.lines.number, errors.New("it is not valid XML"))
			x.startDecoder()
		}
		switch token := token.(type) {
		case xml.StartElement:
			x.open(token)
		case xml.CharData:
			if len(x.value) < MaxLineBytes {
				x.value = append(x.value, token...)
			}
		case xml.EndElement:
			if r := x.close(canonical(token.Name.Local)); r != nil {
				return r, nil
			}
		}
	}
}

var errUnfinished = errors.New("the GPU's element that begins there is not finished")

func (x *xmlReport) dropUnfinishedGPU() {
	if x.rows.isInGPU() {
		x.lines.skipped.add(x.rows.current.line, errUnfinished)
	}
	x.rows.current = nil
	x.path = x.path[:0]
}

func (x *xmlReport) open(element xml.StartElement) {
	x.value = x.value[:0]
	switch name := canonical(element.Name.Local); {
	case name == "nvidiasmilog":
		x.dropUnfinishedGPU()
		x.rows.beginReport()
	case name == "gpu" && len(element.Attr) > 0:
		x.dropUnfinishedGPU()
		x.rows.beginGPU(element.Attr[0].Value)
	case len(x.path) == maxXMLDepth:
		x.dropUnfinishedGPU()
	case x.rows.isInGPU():
		x.path = append(x.path, name)
	}
}

// close returns a row at the end of a GPU's element.
func (x *xmlReport) close(name string) *row {
	value := strings.TrimSpace(string(x.value))
	x.value = x.value[:0]
	switch {
	case !x.rows.isInGPU() && name == "timestamp":
		x.rows.beginReportAt(value)
	case !x.rows.isInGPU() && name == "driverversion":
		x.rows.driver = value
	case !x.rows.isInGPU() && name == "attachedgpus":
		x.rows.setAttachedGPUs(value)
	case name == "gpu":
		x.path = x.path[:0]
		return x.rows.endGPU()
	}
	// An element that a damaged line left open ends with its parent.
	for depth := len(x.path); depth > 0; depth-- {
		if x.path[depth-1] == name {
			if c, known := x.rows.columnAt(x.path[:depth]); known {
				x.rows.add(c, value)
			}
			x.path = x.path[:depth-1]
			break
		}
	}
	return nil
}

// xmlInput gives the decoder the lines as bytes. With ReadByte, the decoder does not read ahead.
type xmlInput struct {
	lines *lines
	// rest is the part of the current line that has not been given yet.
	rest  string
	ended bool
	// tokenBytes counts the bytes of the current token, which the decoder keeps in memory.
	tokenBytes int
}

func (in *xmlInput) ReadByte() (byte, error) {
	in.tokenBytes++
	if in.tokenBytes > 2*MaxLineBytes {
		return 0, errors.New("the token is too long")
	}
	if in.rest == "" {
		in.ended = !in.lines.next()
		if in.ended {
			return 0, io.EOF
		}
		in.rest = in.lines.text + "\n"
	}
	b := in.rest[0]
	in.rest = in.rest[1:]
	return b, nil
}

func (in *xmlInput) Read(p []byte) (n int, err error) {
	if len(p) == 0 {
		return 0, nil
	}
	if p[0], err = in.ReadByte(); err != nil {
		return 0, err
	}
	return 1, nil
}
