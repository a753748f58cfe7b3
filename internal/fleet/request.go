package fleet

import (
	"cmp"
	"fmt"
	"time"

	"github.com/prometheus/common/model"
)

// Request says what to survey.
type Request struct {
	// End is the end of the range. Zero is now, by the server's clock.
	End      time.Time
	Range    time.Duration
	Selector Selector
	// By is the label that the report will be grouped by, if any.
	By string
	// ClusterLabel tells clusters apart. It must be a plain label name, and is "cluster" if empty.
	ClusterLabel string
	// Free asks which GPUs could be given to a job.
	Free bool
	// Since asks when each problem began.
	Since bool
	// Account asks where the time went.
	Account bool
	// History asks which problems each GPU had.
	History bool

	// endsNow is true once End has been set to the server's now.
	endsNow bool
}

func (r Request) clusterLabel() model.LabelName {
	return model.LabelName(cmp.Or(r.ClusterLabel, "cluster"))
}

// identity is a GPU's cluster and UUID, which stay the same when its target or its index changes.
// A GPU that is dead from the start has no UUID, and is known by its instance and index.
type identity struct{ cluster, uuid, instance, gpu model.LabelValue }

func (r Request) identify(labels model.Metric) identity {
	id := identity{cluster: labels[r.clusterLabel()], uuid: labels["uuid"]}
	if id.uuid == "" {
		id.instance = labels["instance"]
		id.gpu = labels["gpu"]
	}
	return id
}

// describe names the range, for an error.
func (r Request) describe() string {
	return fmt.Sprintf("in the %s up to %s", model.Duration(r.Range), r.End.Format(time.RFC3339))
}

func (r Request) start() time.Time { return r.End.Add(-r.Range) }
