package gpu

import (
	"cmp"
	"fmt"
	"slices"
	"strconv"
	"strings"

	"github.com/gpupulse/gpupulse_exporter/aggregate"
)

// Name is how a user names a GPU: by index or by UUID.
type Name string

func parseName(text string) (Name, error) {
	text = strings.TrimSpace(text)
	if index, err := strconv.ParseUint(text, 10, 16); err == nil {
		return Name(strconv.FormatUint(index, 10)), nil
	}
	if Name(text).IsUUID() {
		return Name(text), nil
	}
	return "", fmt.Errorf("%q is neither a GPU's index nor its UUID (GPU-...), as nvidia-smi -L lists them", text)
}

// IsUUID reports whether the name is a UUID, and not an index.
func (n Name) IsUUID() bool {
	const prefix = "GPU-"
	return len(n) > len(prefix) && strings.EqualFold(string(n[:len(prefix)]), prefix)
}

// Matches reports whether the name is that GPU's.
func (n Name) Matches(id Identity) bool {
	return string(n) == strconv.Itoa(id.Index) || strings.EqualFold(string(n), id.UUID)
}

// Selection is the value of --devices. Empty means every GPU.
type Selection []Name

// Set adds a comma-separated list.
func (s *Selection) Set(list string) error {
	for text := range strings.SplitSeq(list, ",") {
		name, err := parseName(text)
		if err != nil {
			return err
		}
		*s = append(*s, name)
	}
	return nil
}

// Includes reports whether the GPU was asked for.
func (s Selection) Includes(id Identity) bool {
	return len(s) == 0 || slices.ContainsFunc(s, func(n Name) bool { return n.Matches(id) })
}

// minReferenceMHz catches a clock that was given in GHz. No loss could ever show against such a reference.
const minReferenceMHz = 100

// References is the value of --reference-clock-mhz.
type References struct {
	// all is the reference for the GPUs that are not named, or zero.
	all   float64
	named []namedReference
}

type namedReference struct {
	name Name
	mhz  float64
}

// Set adds "MHZ" for every GPU or "GPU=MHZ" for one, or a comma-separated list of those.
func (r *References) Set(list string) error {
	for item := range strings.SplitSeq(list, ",") {
		if err := r.add(item); err != nil {
			return err
		}
	}
	return nil
}

func (r *References) add(item string) error {
	nameText, mhzText, named := strings.Cut(item, "=")
	if !named {
		mhz, err := parseReferenceMHz(item)
		if err == nil {
			r.all = mhz
		}
		return err
	}
	mhz, err := parseReferenceMHz(mhzText)
	if err != nil {
		return err
	}
	name, err := parseName(nameText)
	if err != nil {
		return err
	}
	r.named = append(r.named, namedReference{name, mhz})
	return nil
}

func parseReferenceMHz(text string) (float64, error) {
	highest := aggregate.SMClock.Info().Max
	mhz, err := strconv.ParseFloat(strings.TrimSpace(text), 64)
	inRange := mhz >= minReferenceMHz && mhz <= highest // false for NaN too
	if err != nil || !inRange {
		return 0, fmt.Errorf("%q is not a clock between %d and %g MHz", text, minReferenceMHz, highest)
	}
	return mhz, nil
}

// Names returns the GPUs that have a reference of their own.
func (r References) Names() []Name {
	var names []Name
	for _, reference := range r.named {
		names = append(names, reference.name)
	}
	return names
}

// For returns the GPU's reference clock. That is the first of these that is known: the last one given
// for this GPU, the one given for all GPUs, the one saved in a trace, and the GPU's maximum. Else it is zero.
func (r References) For(id Identity) float64 {
	for _, reference := range slices.Backward(r.named) {
		if reference.name.Matches(id) {
			return reference.mhz
		}
	}
	return cmp.Or(r.all, id.SavedReferenceMHz, id.MaxSMClockMHz)
}
