package history

import (
	"encoding/binary"
	"iter"
	"math"
	"reflect"
)

// packer writes a sum as the numbers that differ from the previous sum. Most
// are zero or unchanged from one minute to the next, so this is small. A float keeps seven digits.
//
// A packed sum is a list of pairs of variable-length integers, ended by a zero.
// The first of a pair is a field's number, from 1. The second is the XOR of its old and new bits.
type packer struct {
	// fields are the numbers and flags of sum, found once so that no field of a Sum can be forgotten.
	sum    Sum
	fields []reflect.Value
	// previous has the bits of each field in the sum that was last packed.
	previous []uint64
}

func newPacker() *packer {
	p := &packer{}
	p.findFields(reflect.ValueOf(&p.sum).Elem())
	p.previous = make([]uint64, len(p.fields))
	return p
}

func (p *packer) findFields(value reflect.Value) {
	switch value.Kind() {
	case reflect.Struct:
		for n := range value.NumField() {
			p.findFields(value.Field(n))
		}
	case reflect.Array:
		for n := range value.Len() {
			p.findFields(value.Index(n))
		}
	default:
		p.fields = append(p.fields, value)
	}
}

// restart makes the next sum stand by itself.
func (p *packer) restart() { clear(p.previous) }

func (p *packer) pack(data []byte, sum *Sum) []byte {
	p.sum = *sum
	for n, field := range p.fields {
		if bits := bitsOf(field); bits != p.previous[n] {
			data = binary.AppendUvarint(data, uint64(n+1))
			data = binary.AppendUvarint(data, bits^p.previous[n])
			p.previous[n] = bits
		}
	}
	return append(data, 0)
}

// unpack yields the sums that were packed since a restart. Each is valid until the next.
func (p *packer) unpack(data []byte) iter.Seq[*Sum] {
	next := func() uint64 {
		value, size := binary.Uvarint(data)
		data = data[size:]
		return value
	}
	return func(yield func(*Sum) bool) {
		p.sum = Sum{}
		for len(data) > 0 {
			for number := next(); number != 0; number = next() {
				field := p.fields[number-1]
				setBits(field, bitsOf(field)^next())
			}
			if !yield(&p.sum) {
				return
			}
		}
	}
}

func bitsOf(field reflect.Value) uint64 {
	switch field.Kind() {
	case reflect.Float64:
		return uint64(math.Float32bits(float32(field.Float())))
	case reflect.Int64:
		return uint64(field.Int())
	case reflect.Bool:
		if field.Bool() {
			return 1
		}
		return 0
	default:
		return field.Uint()
	}
}

func setBits(field reflect.Value, bits uint64) {
	switch field.Kind() {
	case reflect.Float64:
		field.SetFloat(float64(math.Float32frombits(uint32(bits))))
	case reflect.Int64:
		field.SetInt(int64(bits))
	case reflect.Bool:
		field.SetBool(bits == 1)
	default:
		field.SetUint(bits)
	}
}
