// Command omissions ends `make test`. It reads the lines that package rig has
// noted from standard input, and prints each reason with the tests that had it.
package main

import (
	"fmt"
	"io"
	"log"
	"maps"
	"os"
	"slices"
	"strings"
)

func main() {
	notes, err := io.ReadAll(os.Stdin)
	if err != nil {
		log.Fatal(err)
	}
	fmt.Print(summary(string(notes)))
}

func summary(notes string) string {
	testsByReason := map[string][]string{}
	for line := range strings.Lines(notes) {
		reason, test, _ := strings.Cut(strings.TrimSpace(line), "\t")
		testsByReason[reason] = append(testsByReason[reason], test)
	}
	if len(testsByReason) == 0 {
		return "\nNo test was skipped.\n"
	}

	var text strings.Builder
	text.WriteString("\nWhat this run left out:\n")
	for _, reason := range slices.Sorted(maps.Keys(testsByReason)) {
		fmt.Fprintf(&text, "\n%s\n    %s\n", reason, firstFew(testsByReason[reason]))
	}
	return text.String()
}

// firstFew names only some tests, so that all the reasons fit on one screen.
func firstFew(tests []string) string {
	const named = 2
	slices.Sort(tests)
	tests = slices.Compact(tests)
	if len(tests) <= named {
		return strings.Join(tests, ", ")
	}
	return fmt.Sprintf("%s, and %d more", strings.Join(tests[:named], ", "), len(tests)-named)
}
