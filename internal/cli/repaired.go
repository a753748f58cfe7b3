package cli

import (
	"context"
	"fmt"
	"time"

	"github.com/alecthomas/kingpin/v2"

	"github.com/gpupulse/gpupulse_exporter/internal/gpu"
	"github.com/gpupulse/gpupulse_exporter/internal/state"
)

// stateVariable is what systemd sets for a unit's StateDirectory.
const stateVariable = "STATE_DIRECTORY"

type repairedCommand struct {
	dir     string
	devices gpu.Selection
}

func addRepaired(app *kingpin.Application) (*kingpin.CmdClause, command) {
	c := &repairedCommand{}
	cmd := app.Command("repaired", "Tell the exporter that GPUs have been repaired.\n\n"+
		"Their earlier Xids then stop counting as a problem, and the exporter expects only the GPUs and links that are there now. "+
		"This works whether the exporter is running or not.")
	cmd.Flag("state.dir", "Give the directory in which the exporter keeps its state.").
		Envar(stateVariable).Default("/var/lib/" + program).SetValue(nonEmpty(&c.dir))
	cmd.Flag("devices", "Mark only these GPUs as repaired. Give their indexes or UUIDs, separated by commas.").
		PlaceHolder("INDEX,UUID,...").SetValue(repeatable{c.devices.Set})
	return cmd, c.run
}

func (c *repairedCommand) run(*invocation) (int, error) {
	ctx, cancel := context.WithTimeout(context.Background(), 15*time.Second)
	defer cancel()
	repaired, noted, err := state.Repair(ctx, c.dir, state.ThisHost("/proc"), c.devices)
	if err != nil {
		return exitError, err
	}
	for _, id := range repaired {
		fmt.Printf("GPU %d (%s) is marked as repaired.\n", id.Index, id.UUID)
	}
	if noted {
		fmt.Println("The running exporter has taken note.")
	} else {
		fmt.Println("The exporter is not running. It takes note when it starts.")
	}
	return exitOK, nil
}
