package report

import (
	"github.com/gpupulse/gpupulse_exporter/internal/diagnosis"
	"github.com/gpupulse/gpupulse_exporter/internal/diagnosis/criteria"
	"github.com/gpupulse/gpupulse_exporter/internal/verdict"
	"github.com/gpupulse/gpupulse_exporter/internal/words"
)

// starting tells what a GPU that has just started still lacks.
func starting(i *verdict.Incident) Finding {
	lacks := "its NVLinks are not all up"
	switch i.Symptom {
	case diagnosis.FabricMissing:
		lacks = "it has not joined the NVLink fabric"
	case diagnosis.NoLicence:
		lacks = "it has no licence"
	}
	return Finding{
		Seen:   "The GPU has just started, and " + lacks + " yet.",
		Advice: "Check again in a moment. It becomes a problem " + words.Duration(criteria.Get().StartingSeconds.Duration()) + " after the start.",
	}
}
