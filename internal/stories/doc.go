// Package stories has only tests. Each makes up a job whose truth is known,
// plays it through the whole exporter, and holds every output against that
// truth and against the other outputs.
//
// The stories test arithmetic and logic, not physics: they take a job's speed
// from the formula in the manual. The tests in e2e hold that formula against
// measured run times.
package stories
