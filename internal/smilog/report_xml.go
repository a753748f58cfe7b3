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
	report
	input   xmlInput
	decoder *xml.Decoder
	// path has the elements that are open inside the current GPU.
	path  []string
	value []byte
}

func newXMLReport(l *lines, v *vocabulary) *xmlReport {
	x := &xmlReport{report: newReport(l, v), input: xmlInput{lines: l}}
	x.startDecoder()
	return x
}

func (x *xmlReport) startDecoder() {
	x.input.rest, x.input.inToken = "", 0
	x.decoder = xml.NewDecoder(&x.input)
	// nvidia-smi does not escape the names of processes.
	x.decoder.Strict = false
	// The lines are UTF-8 already, whatever the document declares.
	x.decoder.CharsetReader = func(_ string, input io.Reader) (io.Reader, error) { return input, nil }
}

func (x *xmlReport) next() (*row, error) {
	for {
		token, err := x.decoder.RawToken()
		x.input.inToken = 0
		switch {
		case err != nil && x.input.ended:
			x.cutOff = x.cutOff || x.current != nil
			x.current = nil
			return nil, io.EOF
		case err != nil:
			x.Skip(x.number, errors.New("it is not valid XML"))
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

func (x *xmlReport) dropGPU(why error) {
	if x.current != nil {
		x.Skip(x.current.line, why)
	}
	x.current, x.path = nil, x.path[:0]
}

func (x *xmlReport) open(element xml.StartElement) {
	x.value = x.value[:0]
	switch name := canonical(element.Name.Local); {
	case name == "nvidiasmilog":
		x.dropGPU(errUnfinished)
		x.restart()
	case name == "gpu" && len(element.Attr) > 0:
		x.dropGPU(errUnfinished)
		x.beginGPU(element.Attr[0].Value)
	case len(x.path) == maxXMLDepth:
		x.dropGPU(errUnfinished)
	case x.current != nil:
		x.path = append(x.path, name)
	}
}

// close returns a row at the end of a GPU's element.
func (x *xmlReport) close(name string) *row {
	value := strings.TrimSpace(string(x.value))
	x.value = x.value[:0]
	switch {
	case x.current == nil && name == "timestamp":
		x.setTime(value)
	case x.current == nil && name == "driverversion":
		x.driver = value
	case x.current == nil && name == "attachedgpus":
		x.setAttached(value)
	case name == "gpu":
		x.path = x.path[:0]
		return x.endGPU()
	}
	// An element that a damaged line left open ends with its parent.
	for depth := len(x.path); depth > 0; depth-- {
		if x.path[depth-1] == name {
			x.add(x.path[:depth], value)
			x.path = x.path[:depth-1]
			break
		}
	}
	return nil
}

// xmlInput gives the decoder the lines as bytes. With ReadByte, the decoder does not read ahead.
type xmlInput struct {
	lines *lines
	rest  string
	ended bool
	// inToken counts the bytes of the current token, which the decoder keeps in memory.
	inToken int
}

func (in *xmlInput) ReadByte() (byte, error) {
	in.inToken++
	if in.inToken > 2*MaxLineBytes {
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
