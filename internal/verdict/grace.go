package verdict

// isWithinGrace tells that the condition has not yet lasted as long as Options.Grace asks.
// A condition whose beginning is not known gets no grace.
func (h *hearing) isWithinGrace(condition Condition) bool {
	grace, given := h.options.Grace[condition.Name]
	if !given || condition.Since == nil {
		return false
	}
	// A GPU that keeps failing and coming back must not get new grace with each outage.
	began := *condition.Since
	for _, incident := range condition.Incidents {
		if incident.counts && incident.IsFault() {
			began = min(began, incident.since())
		}
	}
	return h.node.Now-began < grace
}
