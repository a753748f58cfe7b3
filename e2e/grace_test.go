package e2e

import "testing"

func TestAConditionIsANoticeDuringItsGrace(t *testing.T) {
	t.Parallel()
	for name, outage := range map[string][]string{
		"one GPU":    {"1 fail" + gpuIsLost},
		"the driver": {"* fail" + unknownError, "node fail" + unknownError},
	} {
		t.Run(name, func(t *testing.T) {
			t.Parallel()
			driver := build.Driver(t, "node gpus 2")
			s := build.Serve(t, driver)
			driver.Set(outage...)
			awaitStatus(t, s, 3, "--grace=no_answer=4s").want(t, 3, "no_answer")
			ask(t, s.URL, "--grace=no_answer=1h").want(t, 0, "no_answer")
			ask(t, s.URL, "--ignore=no_answer").want(t, 0, "no_answer")
			ask(t, s.URL, "--grace=nvlink_down=1h").want(t, 3, "no_answer")
		})
	}
}
