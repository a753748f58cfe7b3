package main

import "testing"

func TestEachReasonIsGivenOnceWithItsTests(t *testing.T) {
	const notes = "No helm.\tTestC\nNo bash.\tTestD\nNo helm.\tTestA\nNo helm.\tTestA\nNo helm.\tTestB\n"
	const want = "\nWhat this run left out:\n\nNo bash.\n    TestD\n\nNo helm.\n    TestA, TestB, and 1 more\n"
	if got := summary(notes); got != want {
		t.Errorf("got %q, want %q", got, want)
	}
}
