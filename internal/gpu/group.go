package gpu

import "time"

// Group is a set of slow readings that one --collector flag switches on.
type Group uint8

// The groups, in the order of reading. GroupActivity needs the instances that GroupMIG finds.
const (
	GroupDevice Group = iota
	GroupHealth
	GroupLinks
	GroupMIG
	GroupActivity
	GroupWorkloads
	NumGroups
)

// AllGroups returns every group, in the order of reading.
func AllGroups() (groups []Group) {
	for group := range NumGroups {
		groups = append(groups, group)
	}
	return groups
}

func (g Group) String() string {
	return [NumGroups]string{"device", "health", "links", "mig", "activity", "workloads"}[g]
}

// Period is how often the group is read.
func (g Group) Period() time.Duration {
	switch g {
	case GroupActivity:
		return time.Second
	case GroupWorkloads:
		// Reading the process list takes milliseconds, and holds a lock that the job needs too.
		return 15 * time.Second
	default:
		return 5 * time.Second
	}
}
