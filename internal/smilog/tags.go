package smilog

import (
	"cmp"
	"strconv"
	"strings"
)

// tag is a kind of cell that tells GPUs apart.
type tag uint8

const (
	tagUUID tag = iota
	tagBusID
	tagIndex
	// Two GPUs can have the same serial number if they are on one board, and the same bus in different PCI domains.
	tagSerial
	tagBus
	numTags
)

func (t tag) isUnique() bool { return t != tagSerial && t != tagBus }

// tags has the cell of each tag. A cell that has no value is empty.
type tags [numTags]string

func (r *row) tags() tags {
	columnOf := [numTags]column{
		tagUUID:   colUUID,
		tagBusID:  colBusID,
		tagIndex:  colIndex,
		tagSerial: colSerial,
		tagBus:    colBus,
	}
	var found tags
	for kind, c := range columnOf {
		if r.has(c) {
			found[kind] = r.text(c)
		}
	}
	if found[tagIndex] == "" && r.placeInPoll > 0 {
		found[tagIndex] = strconv.Itoa(int(r.placeInPoll) - 1)
	}
	return found
}

// areUnique tells whether no other GPU can have the same tags.
func (t *tags) areUnique() bool { return t[tagUUID] != "" || t[tagBusID] != "" || t[tagIndex] != "" }

// share tells whether both have a value for that tag, and the same one.
func (t *tags) share(other tags, kind tag) bool {
	if other[kind] == "" {
		return false
	}
	if kind == tagBusID {
		// In some places, nvidia-smi widens the domain with zeros.
		return strings.EqualFold(strings.TrimLeft(t[kind], "0"), strings.TrimLeft(other[kind], "0"))
	}
	return strings.EqualFold(t[kind], other[kind])
}

func (t *tags) fillIn(other tags) {
	for kind := range numTags {
		t[kind] = cmp.Or(t[kind], other[kind])
	}
}
