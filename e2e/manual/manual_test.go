package manual

import "testing"

func TestAnExampleMatchesOnlyItsOwnOutput(t *testing.T) {
	const output = "GPU  Clock\n0    1980 MHz  \n1    990 MHz\nDone.\n"
	for _, c := range []struct {
		name        string
		shown       []string
		same, alike bool
	}{
		{"whole", []string{"GPU  Clock", "0    1980 MHz", "1    990 MHz", "Done."}, true, true},
		{"with lines left out", []string{"GPU  Clock", "…", "Done."}, true, true},
		{"cut off without a mark", []string{"GPU  Clock"}, false, false},
		{"in another order", []string{"…", "Done.", "…", "GPU  Clock", "…"}, false, false},
		{"with another figure", []string{"…", "1  1500.5 MHz", "Done."}, false, true},
		{"with another word", []string{"…", "1    990 GHz", "Done."}, false, false},
	} {
		if got := matches(c.shown, output, withoutTrailingSpace); got != c.same {
			t.Errorf("%s: the same is %v, want %v", c.name, got, c.same)
		}
		if got := matches(c.shown, output, withoutFigures); got != c.alike {
			t.Errorf("%s: alike is %v, want %v", c.name, got, c.alike)
		}
	}
}
