package e2e

import "testing"

// TestOnAQuietMachine is not parallel. If other tests kept an exporter from running
// for 250 ms, that time would be unobserved, and its bursts would not be counted.
func TestOnAQuietMachine(t *testing.T) {
	for name, test := range map[string]func(*testing.T){
		"each dip is in the JSON":                      testEachDipIsInTheJSON,
		"each dip is an exemplar in Prometheus":        testEachDipIsAnExemplarInPrometheus,
		"bursts between two refreshes are all counted": testBurstsBetweenTwoRefreshesAreAllCounted,
		"PromQL returns the scripted truth":            testPromQLReturnsTheScriptedTruth,
	} {
		t.Run(name, func(t *testing.T) {
			t.Parallel()
			test(t)
		})
	}
}
