package smilog

import (
	"cmp"
	"fmt"
	"slices"
	"strconv"
	"strings"
	"time"

	"github.com/gpupulse/gpupulse_exporter/aggregate"
	"github.com/gpupulse/gpupulse_exporter/internal/gpu"
	"github.com/gpupulse/gpupulse_exporter/internal/store"
)

// MaxGPUs is the limit for one file.
const MaxGPUs = 256

// card is one GPU of a log.
type card struct {
	identity gpu.Identity
	tags     tags
	rowsRead int
	// marks are cells that never change for one GPU.
	marks [2]string

	// The rest is the state of playing.
	state   *store.GPU // nil until its first row is played, or if it is not selected
	stored  gpu.Identity
	played  int
	lastRow *row
	// lastPlace is the number of that row among the rows of all GPUs.
	lastPlace int
	// takenAt is when the last row that has left the queue was taken.
	takenAt        time.Time
	at, recordedAt time.Duration
	recorded       [gpu.NumGroups]bool
	answers        answers
}

// tags are the cells that tell GPUs apart, from colUUID to colBus. A cell that
// has no value is empty.
type tags [colBus - colUUID + 1]string

func (r *row) tags() (t tags) {
	for c := colUUID; c <= colBus; c++ {
		if r.has(c) {
			t[c-colUUID] = r.text(c)
		}
	}
	t[colIndex-colUUID] = cmp.Or(t.of(colIndex), r.placeInPoll)
	return t
}

func (t *tags) of(c column) string { return t[c-colUUID] }

// identify tells whether no other GPU can have the same tags.
func (t *tags) identify() bool {
	return t.of(colUUID) != "" || t.of(colBusID) != "" || t.of(colIndex) != ""
}

// matches tells whether a row with those tags is of this GPU: some tag is the
// same, and none differs. A GPU in trouble may fail to give some of them.
func (c *card) matches(t tags) bool {
	same := func(id column) bool {
		if id == colBusID {
			return t.of(id) != "" && strings.EqualFold(shortBusID(t.of(id)), shortBusID(c.tags.of(id)))
		}
		return t.of(id) != "" && strings.EqualFold(t.of(id), c.tags.of(id))
	}
	// A reboot can change the index. But a UUID that has two indexes from the
	// start was masked by whoever shared the log.
	renumbered := same(colBusID) || same(colUUID) && c.rowsRead > 1
	shared := false
	for id := colUUID; id <= colBus; id++ {
		if !same(id) && t.of(id) != "" && c.tags.of(id) != "" && (id != colIndex || !renumbered) {
			return false
		}
		shared = shared || same(id) && (id <= colIndex || !c.tags.identify())
	}
	return shared
}

// shortBusID drops the zeros by which nvidia-smi widens the domain in some places.
func shortBusID(id string) string { return strings.TrimLeft(id, "0") }

// cards tells the GPUs of a log apart.
type cards struct {
	all    []*card
	byTags map[tags]*card
}

func errUnidentified(line int, evidence string) error {
	return fmt.Errorf("line %d: the log seems to hold several GPUs, but no index, uuid or pci.bus_id column tells them apart (%s). "+
		"Log again with index in --query-gpu, or one GPU with -i", line, evidence)
}

// of returns the row's GPU, or nil if the row does not say which it is.
func (c *cards) of(r *row) (*card, error) {
	t := r.tags()
	found := c.find(t)
	if found == nil {
		if len(c.all) > 0 && (t == tags{} || !t.identify() && (r.has(colUUID) || r.has(colBusID) || r.has(colIndex)) && c.all[0].tags.identify()) {
			return nil, nil
		}
		if len(c.all) == MaxGPUs {
			return nil, fmt.Errorf("line %d: the log has more than %d GPUs", r.line, MaxGPUs)
		}
		found = c.add(t)
	}
	found.rowsRead++
	if found.rowsRead == 1 {
		found.describe(r)
	}
	if !found.tags.identify() {
		return found, found.checkAlone(r)
	}
	return found, nil
}

func (c *cards) find(t tags) *card {
	if found := c.byTags[t]; found != nil {
		return found
	}
	for _, known := range slices.Backward(c.all) {
		if known.matches(t) {
			for i := range t {
				known.tags[i] = cmp.Or(known.tags[i], t[i])
			}
			c.remember(t, known)
			return known
		}
	}
	return nil
}

func (c *cards) remember(t tags, known *card) {
	if c.byTags == nil || len(c.byTags) > 16*MaxGPUs {
		c.byTags = map[tags]*card{}
	}
	c.byTags[t] = known
}

func (c *cards) add(t tags) *card {
	added := &card{tags: t, identity: gpu.Identity{UUID: t.of(colUUID), PCIBusID: t.of(colBusID)}}
	index, err := strconv.ParseUint(t.of(colIndex), 10, 16)
	added.identity.Index = int(index)
	if err != nil {
		added.identity.Index = len(c.all)
	}
	// Index and UUID are the labels, and no two GPUs may share both.
	for slices.ContainsFunc(c.all, func(other *card) bool {
		return other.identity.Index == added.identity.Index && gpu.Printable(other.identity.UUID) == gpu.Printable(added.identity.UUID)
	}) {
		added.identity.Index++
	}
	c.remember(t, added)
	c.all = append(c.all, added)
	return added
}

// addWithoutRows adds a GPU that only a message names. It returns nil if there are too many.
func (c *cards) addWithoutRows(t tags) *card {
	if len(c.all) == MaxGPUs {
		return nil
	}
	added := c.add(t)
	hasItsIndex := func(other *card) bool { return other != added && other.identity.Index == added.identity.Index }
	for slices.ContainsFunc(c.all, hasItsIndex) {
		added.identity.Index++
	}
	return added
}

func (c *cards) allHave(tag column) bool {
	return !slices.ContainsFunc(c.all, func(known *card) bool { return known.tags.of(tag) == "" })
}

// at returns the GPU at a PCI address, or nil.
func (c *cards) at(busID string) *card {
	for _, known := range c.all {
		if gpu.Slot(known.identity.PCIBusID) == gpu.Slot(busID) {
			return known
		}
	}
	return nil
}

// describe fills in what the card's identity still lacks. The UUID stays as it
// is, because it is a label.
func (c *card) describe(r *row) {
	id := &c.identity
	id.Model = cmp.Or(id.Model, r.text(colName))
	id.Serial = cmp.Or(id.Serial, r.text(colSerial))
	id.PCIBusID = cmp.Or(id.PCIBusID, r.text(colBusID))
	id.DriverVersion = cmp.Or(id.DriverVersion, r.text(colDriver))
	id.MaxSMClockMHz = cmp.Or(r.number(colMaxClock, colMaxGraphicsClock), id.MaxSMClockMHz)
	id.SaveReference(r.number(colReference))
	if c.played == 0 || r.states[aggregate.Reasons] == present {
		id.PartialReasons = r.partialReasons()
	}
	if r.states[aggregate.Power] == present {
		id.PowerSource = gpu.PowerAverage
		if r.columns[r.power].Name() == "power.draw.instant" {
			id.PowerSource = gpu.PowerInstant
		}
	}
}

// checkAlone looks, in a row that identifies no GPU, for signs of a second one.
func (c *card) checkAlone(r *row) error {
	for i, mark := range [...]column{colName, colMaxClock} {
		text := r.text(mark)
		if text != "" && c.marks[i] != "" && !strings.EqualFold(text, c.marks[i]) {
			return errUnidentified(r.line, fmt.Sprintf("%s changes from %.40q to %.40q", r.columns[mark].Name(), c.marks[i], text))
		}
		c.marks[i] = cmp.Or(c.marks[i], text)
	}
	return nil
}
