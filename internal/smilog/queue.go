package smilog

import (
	"errors"
	"fmt"
	"io"
	"slices"
)

// entry is a row and its GPU.
type entry struct {
	*row
	card *card
}

// queue yields a log's rows with their GPUs, and can look ahead.
type queue struct {
	file  *File
	polls polls
	cards cards
	ahead []entry
	// err is why nothing comes after ahead: io.EOF at the end of the log.
	err error

	nameless int
	// losses are the messages about lost GPUs that wait for the next row that has a GPU.
	losses []loss
}

func newQueue(file *File) *queue { return &queue{file: file, polls: polls{source: file}} }

// peek returns the entry that is i places ahead, if the log has one.
func (q *queue) peek(i int) (entry, bool) {
	for i >= len(q.ahead) && q.err == nil {
		q.err = q.readRow()
	}
	if i >= len(q.ahead) {
		return entry{}, false
	}
	return q.ahead[i], true
}

func (q *queue) pop() (entry, bool) {
	e, ok := q.peek(0)
	if ok {
		q.ahead = slices.Delete(q.ahead, 0, 1)
	}
	return e, ok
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
		q.hold(q.file.takeLosses())
		return err
	}
	if r.ofTrace() {
		return fmt.Errorf("line %d: a saved trace begins here, and cannot be joined to a log; give it a file of its own", r.line)
	}
	var c *card
	if q.polls.size == 0 || r.tags() != (tags{}) {
		if c, err = q.cards.of(r); err != nil {
			return err
		}
	}
	q.hold(r.lossesAbove)
	if c == nil {
		q.nameless++
		if cell := r.lostCell(); cell != "" {
			q.hold([]loss{{line: r.line, cause: cell}})
		}
		return nil
	}
	r.lossesAbove, q.losses = q.losses, nil
	q.ahead = append(q.ahead, entry{r, c})
	return nil
}

func (q *queue) hold(losses []loss) {
	for _, message := range losses {
		q.losses = addLoss(q.losses, message)
	}
}

// first returns as many of the first rows as it takes to learn the log's rhythm.
func (q *queue) first() []entry {
	for i := 0; ; i++ {
		e, ok := q.peek(i)
		if !ok {
			return q.ahead
		}
		enough := unnamedLookahead
		if e.card.tags.identify() {
			enough = 1
			if e.has(colTimestamp) {
				enough = len(q.cards.all) + firstGaps
			}
		}
		if i+1 >= enough {
			return q.ahead
		}
	}
}

// following returns up to n of the GPU's next rows, if they come soon.
func (q *queue) following(c *card, n int) (found []*row) {
	for i := 0; len(found) < n && i < (n+1)*len(q.cards.all); i++ {
		e, ok := q.peek(i)
		if !ok {
			break
		}
		if e.card == c && e.has(colTimestamp) {
			found = append(found, e.row)
		}
	}
	return found
}
