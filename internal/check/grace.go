package check

import (
	"fmt"
	"strings"
	"time"

	"github.com/prometheus/common/model"

	"github.com/gpupulse/gpupulse_exporter/internal/diagnosis"
)

// Grace is the value of --grace: how long each condition must last before it is a problem.
type Grace map[diagnosis.Name]time.Duration

// Set adds a value of the form CONDITION,...=DURATION.
func (g *Grace) Set(text string) error {
	list, lengthText, _ := strings.Cut(text, "=")
	length, err := model.ParseDuration(lengthText)
	if err != nil || list == "" {
		return fmt.Errorf("%.40q is not conditions and a duration, such as no_answer,nvlink_down=2m", text)
	}
	names, err := diagnosis.ParseNames(list)
	if err != nil {
		return err
	}
	if *g == nil {
		*g = Grace{}
	}
	for _, name := range names {
		(*g)[name] = time.Duration(length)
	}
	return nil
}

// texts returns the values from which Set makes the same Grace.
func (g *Grace) texts() []string {
	var texts []string
	for name, length := range *g {
		texts = append(texts, fmt.Sprintf("%s=%s", name, model.Duration(length)))
	}
	return texts
}
