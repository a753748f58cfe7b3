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

// maxCachedTags bounds the memory for a log that spells its tags in ever new ways.
const maxCachedTags = 16 * MaxGPUs

// card is one GPU of a log.
type card struct {
	identity gpu.Identity
	tags     tags
	rowsRead int
	// firstModel and firstMaxClock are cells that never change for one GPU. They are kept only if its tags are not unique.
	firstModel, firstMaxClock string

	// The fields below are the state of playing.

	// state is nil until the first row is played, and stays nil if the user has not selected the GPU.
	state *store.GPU
	// storedIdentity is the identity that state has.
	storedIdentity gpu.Identity
	rowsPlayed     int
	lastRow        *row
	// lastRowNumber is the place of lastRow among the rows of all GPUs.
	lastRowNumber int
	// takenAt is when lastRow was taken, and at is the same instant in the store's time.
	takenAt time.Time
	at      time.Duration
	// recordedAt is when the slow columns were last passed on, and recorded has the groups that ever were.
	recordedAt time.Duration
	recorded   [gpu.NumGroups]bool
	answers    answers
}

// cards tells the GPUs of a log apart.
type cards struct {
	all []*card
	// byTags saves comparing each row with every card.
	byTags map[tags]*card
}

// of returns the row's GPU, or nil if the row does not say which it is.
func (c *cards) of(r *row) (*card, error) {
	rowTags := r.tags()
	found := c.find(rowTags)
	if found == nil {
		if !c.canBeNewGPU(r, rowTags) {
			return nil, nil
		}
		if len(c.all) == MaxGPUs {
			return nil, fmt.Errorf("line %d: the log has more than %d GPUs", r.line, MaxGPUs)
		}
		found = c.add(rowTags)
	}
	found.rowsRead++
	if found.rowsRead == 1 {
		found.describe(r)
	}
	if !found.tags.areUnique() {
		return found, found.checkAlone(r)
	}
	return found, nil
}

// canBeNewGPU is false for a row that matches no GPU only because it fails to give the tags that other rows have.
func (c *cards) canBeNewGPU(r *row, rowTags tags) bool {
	if len(c.all) == 0 || rowTags.areUnique() {
		return true
	}
	if rowTags == (tags{}) {
		return false
	}
	hasUniqueColumn := r.has(colUUID) || r.has(colBusID) || r.has(colIndex)
	return !hasUniqueColumn || !c.all[0].tags.areUnique()
}

// find returns nil if no GPU matches. The GPU that matches learns the tags that it lacked.
func (c *cards) find(wanted tags) *card {
	if found := c.byTags[wanted]; found != nil {
		return found
	}
	for _, known := range slices.Backward(c.all) {
		if known.matches(wanted) {
			known.tags.fillIn(wanted)
			c.cache(wanted, known)
			return known
		}
	}
	return nil
}

func (c *cards) cache(key tags, known *card) {
	if c.byTags == nil || len(c.byTags) > maxCachedTags {
		c.byTags = map[tags]*card{}
	}
	c.byTags[key] = known
}

func (c *cards) add(newTags tags) *card {
	identity := gpu.Identity{Index: len(c.all), UUID: newTags[tagUUID], PCIBusID: newTags[tagBusID]}
	if index, err := strconv.ParseUint(newTags[tagIndex], 10, 16); err == nil {
		identity.Index = int(index)
	}
	// Index and UUID are the labels, and no two GPUs may share both.
	hasSameLabels := func(other *card) bool {
		return other.identity.Index == identity.Index && gpu.Printable(other.identity.UUID) == gpu.Printable(identity.UUID)
	}
	for slices.ContainsFunc(c.all, hasSameLabels) {
		identity.Index++
	}
	added := &card{tags: newTags, identity: identity}
	c.cache(newTags, added)
	c.all = append(c.all, added)
	return added
}

// addWithoutRows adds a GPU that only a message names. It returns nil if there are too many.
func (c *cards) addWithoutRows(newTags tags) *card {
	if len(c.all) == MaxGPUs {
		return nil
	}
	added := c.add(newTags)
	hasSameIndex := func(other *card) bool { return other != added && other.identity.Index == added.identity.Index }
	for slices.ContainsFunc(c.all, hasSameIndex) {
		added.identity.Index++
	}
	return added
}

func (c *cards) allHave(kind tag) bool {
	return !slices.ContainsFunc(c.all, func(known *card) bool { return known.tags[kind] == "" })
}

// atAddress returns the GPU at a PCI address, or nil.
func (c *cards) atAddress(busID string) *card {
	for _, known := range c.all {
		if gpu.Slot(known.identity.PCIBusID) == gpu.Slot(busID) {
			return known
		}
	}
	return nil
}

// matches tells whether a row with those tags is of this GPU: some tag is the
// same, and none differs. A GPU in trouble may fail to give some of them.
func (c *card) matches(rowTags tags) bool {
	// A reboot can change the index. But a UUID that has two indexes from the
	// start was masked by whoever shared the log.
	hasProvenUUID := c.rowsRead > 1 && c.tags.share(rowTags, tagUUID)
	indexMayDiffer := hasProvenUUID || c.tags.share(rowTags, tagBusID)
	matched := false
	for kind := range numTags {
		switch {
		case c.tags[kind] == "", rowTags[kind] == "":
		case c.tags.share(rowTags, kind):
			// A tag that two GPUs can share counts only for a GPU that has no better one.
			matched = matched || kind.isUnique() || !c.tags.areUnique()
		case kind != tagIndex || !indexMayDiffer:
			return false
		}
	}
	return matched
}

// describe fills in what the card's identity still lacks. The UUID stays as it
// is, because it is a label.
func (c *card) describe(r *row) {
	identity := &c.identity
	identity.Model = cmp.Or(identity.Model, r.text(colName))
	identity.Serial = cmp.Or(identity.Serial, r.text(colSerial))
	identity.PCIBusID = cmp.Or(identity.PCIBusID, r.text(colBusID))
	identity.DriverVersion = cmp.Or(identity.DriverVersion, r.text(colDriver))
	identity.MaxSMClockMHz = cmp.Or(r.number(colMaxClock, colMaxGraphicsClock), identity.MaxSMClockMHz)
	identity.SaveReference(r.number(colReference))
	if c.rowsPlayed == 0 || r.states[aggregate.Reasons] == present {
		identity.PartialReasons = r.partialReasons()
	}
	if r.states[aggregate.Power] == present {
		identity.PowerSource = gpu.PowerAverage
		if r.definition(r.powerColumn).Name() == "power.draw.instant" {
			identity.PowerSource = gpu.PowerInstant
		}
	}
}

func (c *card) lacksMaxClock() bool {
	return c.identity.MaxSMClockMHz == 0 && c.identity.SavedReferenceMHz == 0
}

// checkAlone looks, in a row that identifies no GPU, for signs of a second one.
func (c *card) checkAlone(r *row) error {
	if err := checkUnchanged(r, colName, &c.firstModel); err != nil {
		return err
	}
	return checkUnchanged(r, colMaxClock, &c.firstMaxClock)
}

// checkUnchanged compares a cell with the first value of its column, which it keeps in first.
func checkUnchanged(r *row, c column, first *string) error {
	text := r.text(c)
	if *first == "" {
		*first = text
	}
	if text == "" || strings.EqualFold(text, *first) {
		return nil
	}
	return errUnidentified(r.line, fmt.Sprintf("%s changes from %.40q to %.40q", r.definition(c).Name(), *first, text))
}
