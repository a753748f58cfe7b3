package smilog

import (
	"errors"
	"fmt"
	"io"
	"slices"
)

// queue yields a log's rows, each with its card, and can look ahead.
type queue struct {
	file  *File
	polls polls
	cards cards
	ahead []*row
	// err is why nothing comes after ahead: io.EOF at the end of the log.
	err error

	// rowsWithoutCard counts the rows that were left out because they do not say which GPU they belong to.
	rowsWithoutCard int
	// losses are the messages about lost GPUs that wait for the next row that has a card.
	losses []loss
}

func newQueue(file *File) *queue { return &queue{file: file, polls: polls{source: file}} }

// peek returns the row that is i places ahead, or nil if the log ends before it.
func (q *queue) peek(i int) *row {
	for i >= len(q.ahead) && q.err == nil {
		q.err = q.readRow()
	}
	if i >= len(q.ahead) {
		return nil
	}
	return q.ahead[i]
}

// pop returns nil after the last row.
func (q *queue) pop() *row {
	r := q.peek(0)
	if r != nil {
		q.ahead = slices.Delete(q.ahead, 0, 1)
	}
	return r
}

// failure returns why the log could not be read to its end, or nil.
func (q *queue) failure() error {
	if errors.Is(q.err, io.EOF) {
		return nil
	}
	return q.err
}

func (q *queue) readRow() error {
	r, err := q.polls.next()
	if err != nil {
		q.keepLosses(q.file.lines.takeLosses())
		return err
	}
	if r.isOfTrace() {
		return fmt.Errorf("line %d: a saved trace begins here, and cannot be joined to a log; give it a file of its own", r.line)
	}
	isOfBrokenPoll := q.polls.size > 0 && r.tags() == tags{}
	if !isOfBrokenPoll {
		if r.card, err = q.cards.of(r); err != nil {
			return err
		}
	}
	q.keepLosses(r.lossesAbove)
	if r.card == nil {
		q.rowsWithoutCard++
		if cell := r.lostCell(); cell != "" {
			q.losses = addLoss(q.losses, loss{line: r.line, cause: cell})
		}
		return nil
	}
	r.lossesAbove = q.losses
	q.losses = nil
	q.ahead = append(q.ahead, r)
	return nil
}

func (q *queue) keepLosses(losses []loss) {
	for _, message := range losses {
		q.losses = addLoss(q.losses, message)
	}
}

// firstRows returns as many of the first rows as it takes to learn the log's rhythm.
func (q *queue) firstRows() []*row {
	for count := 1; ; count++ {
		r := q.peek(count - 1)
		if r == nil || count >= q.rowsForRhythm(r) {
			return q.ahead
		}
	}
}

// rowsForRhythm is how many rows show the rhythm of a log that has rows such as this one.
func (q *queue) rowsForRhythm(r *row) int {
	switch {
	case !r.card.tags.areUnique():
		return untaggedLookahead
	case r.has(colTimestamp):
		return len(q.cards.all) + gapsForInterval
	default:
		return 1
	}
}

// following returns up to count of the GPU's next rows that have a timestamp, if they come soon.
func (q *queue) following(c *card, count int) (found []*row) {
	for i := 0; len(found) < count && i < (count+1)*len(q.cards.all); i++ {
		r := q.peek(i)
		if r == nil {
			break
		}
		if r.card == c && r.has(colTimestamp) {
			found = append(found, r)
		}
	}
	return found
}
