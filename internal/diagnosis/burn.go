package diagnosis

// The conditions that only a burn can give. BurnTable describes them.
const (
	WrongResults   Name = "wrong_results"
	LoadFailed     Name = "load_failed"
	BurnIncomplete Name = "burn_incomplete"
)

// BurnTable returns the conditions that the results of check --burn give. They are not in Table,
// because no reading shows them: a running exporter never has one, so no metric or alert does either.
func BurnTable() []Row {
	return []Row{
		{Name: WrongResults, Severity: Problem, Verdict: Hardware, Action: Replace},
		{Name: LoadFailed, Severity: Problem, Verdict: Hardware, Action: Reset},
		// In Table this is a notice, because there the other GPUs may have had easier work.
		{Name: SlowerThanPeers, Severity: Problem, Verdict: SlowClock, Action: CheckSettings},
		{Name: BurnIncomplete, Severity: Undetermined, Verdict: Unknown, Action: None},
	}
}
