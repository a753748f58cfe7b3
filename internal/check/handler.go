package check

import (
	"encoding/json"
	"errors"
	"fmt"
	"net/http"
	"strings"
	"time"

	"github.com/gpupulse/gpupulse_exporter/internal/gpu"
	"github.com/gpupulse/gpupulse_exporter/internal/report"
	"github.com/gpupulse/gpupulse_exporter/internal/store"
)

// Path is where a running exporter answers checks.
const Path = "/status/check"

const (
	// answerFormat changes only if a key changes its meaning. Keys may be added.
	answerFormat = 1
	// staleAfter is the age from which a reading says nothing about the present.
	staleAfter = 5 * time.Second
)

// answer has either a report or an error.
type answer struct {
	Format  int     `json:"format"`
	Outcome Outcome `json:"outcome"`
	Report  string  `json:"report,omitempty"`
	Error   string  `json:"error,omitempty"`
	Remedy  string  `json:"remedy,omitempty"`
}

// Handler answers checks from what the store holds. It calls no driver.
func Handler(st *store.Store) http.Handler {
	return http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		w.Header().Set("Cache-Control", "no-store")
		request, err := parseRequest(r.URL.RawQuery)
		if err != nil {
			http.Error(w, err.Error(), http.StatusBadRequest)
			return
		}
		result, err := answerLive(st, request)
		if err != nil {
			result = answer{Outcome: Unchecked, Error: err.Error(), Remedy: gpu.Remedy(err)}
		}
		result.Format = answerFormat
		w.Header().Set("Content-Type", "application/json")
		_ = json.NewEncoder(w).Encode(result) // an error means that the client has gone
	})
}

func answerLive(st *store.Store, request *Request) (answer, error) {
	if !st.Source().Present {
		return answer{}, errors.New("the exporter is replaying a log, so it does not know the present state of any GPU")
	}
	select {
	case <-st.Ready():
	default:
		return answer{}, errors.New("the exporter has only just started, and is still looking for GPUs")
	}

	node, notes, err := request.Snapshot(st, store.WindowTimeline)
	if err != nil {
		return answer{}, err
	}
	result, err := request.Judge(node, report.Options{Notes: notes})
	if err != nil {
		return answer{}, err
	}
	endsBeforeStart := node.Span.Until < 0
	if endsBeforeStart && result.Outcome == OK {
		return answer{}, fmt.Errorf("--until=%s is before the exporter started, and it remembers no problem of that time", &request.Until)
	}
	if err := refuseStale(&node, request.Devices, result.Outcome); err != nil {
		return answer{}, err
	}
	var text strings.Builder
	err = result.Write(&text)
	return answer{Outcome: result.Outcome, Report: text.String()}, err
}

// refuseStale returns an error if a check of the present would rest on old readings. They are old
// if a GPU is not being sampled, although the sampler has found no fault with it.
func refuseStale(node *store.Node, devices gpu.Selection, outcome Outcome) error {
	if node.Span.Until != 0 {
		return nil
	}
	var oldest time.Duration
	allStale := true
	for n := range node.GPUs {
		state := &node.GPUs[n]
		if !devices.Includes(state.Identity) {
			continue
		}
		last, _ := state.LastReading()
		age := node.Now - last
		if state.Fault == nil && age > max(staleAfter, 3*state.Loop.Interval) {
			oldest = max(oldest, age)
		} else {
			allStale = false
		}
	}
	// One GPU's old readings are no reason to hide a problem that another GPU has now.
	mayHavePresentProblem := outcome == Problem && !allStale
	if oldest == 0 || mayHavePresentProblem {
		return nil
	}
	return &gpu.Fault{
		What:   fmt.Sprintf("the exporter's readings are stale: the latest is %s old", oldest.Truncate(time.Second)),
		Remedy: "See whether the exporter is being paused, or gets no CPU time.",
	}
}
