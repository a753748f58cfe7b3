package cli

import (
	"context"
	"errors"
	"io/fs"
	"os"
	"os/exec"
	"os/signal"
	"syscall"

	"golang.org/x/sys/unix"

	"github.com/gpupulse/gpupulse_exporter/internal/check"
	"github.com/gpupulse/gpupulse_exporter/internal/store"
)

// The exit statuses that a shell gives for a command. The number of the signal is added to exitSignalled.
const (
	exitCannotRun = 126
	exitNotFound  = 127
	exitSignalled = 128
)

// wrapMode samples this machine's GPUs while a command runs.
type wrapMode struct{}

func (*wrapMode) String() string { return "with a command" }

func (*wrapMode) takes(c *checkCommand) []*flagSet {
	return []*flagSet{&c.local.flags, &c.exitCodesFlag}
}

// run runs the command even if the check fails, because the job matters more.
func (*wrapMode) run(c *checkCommand, in *invocation) (int, error) {
	source, err := c.local.open(in, store.Span{})
	if err != nil {
		return exitError, err
	}
	sampling := startSampling(source)
	sampling.awaitGPUs(context.Background())
	ctx, stop := signal.NotifyContext(context.Background(), notIgnored(syscall.SIGHUP, syscall.SIGINT, syscall.SIGTERM)...)
	defer stop()
	context.AfterFunc(ctx, c.onSignal)

	stopProgress := c.showProgress(in, source)
	status, err := runThrough(in.trailing)
	stopProgress()
	if err == nil {
		node, readErr := sampling.stop()
		_, err = c.conclude(observation{node: node, err: readErr})
	}
	if err != nil {
		printError(&pipeWriter{out: os.Stderr, signalled: ctx.Done()}, err)
	}
	asksForStatus := len(c.request.FailOn) > 0 || c.exitCodesFlag.given != ""
	if status == 0 && asksForStatus && c.outcome == check.Problem {
		return c.exitCodes.Problem, nil
	}
	return status, nil
}

// runThrough runs a command with this process's input, output and signals, and
// returns its exit status. The error says why it did not start.
func runThrough(args []string) (int, error) {
	signals := make(chan os.Signal, 8)
	// The signals stay caught afterwards, so that a second Ctrl-C cannot cut the report short.
	signal.Notify(signals, notIgnored(syscall.SIGHUP, syscall.SIGINT, syscall.SIGQUIT, syscall.SIGTERM, syscall.SIGUSR1, syscall.SIGUSR2)...)

	cmd := exec.Command(args[0], args[1:]...)
	cmd.Stdin = os.Stdin
	cmd.Stdout = os.Stdout
	cmd.Stderr = os.Stderr
	err := cmd.Start()
	if errors.Is(err, exec.ErrNotFound) || errors.Is(err, fs.ErrNotExist) {
		return exitNotFound, err
	}
	if err != nil {
		return exitCannotRun, err
	}
	go forward(signals, cmd.Process)

	_ = cmd.Wait() // ProcessState has the outcome
	if status, ok := cmd.ProcessState.Sys().(syscall.WaitStatus); ok && status.Signaled() {
		return exitSignalled + int(status.Signal()), nil
	}
	return cmd.ProcessState.ExitCode(), nil
}

func forward(signals <-chan os.Signal, to *os.Process) {
	for received := range signals {
		// A terminal sends these two to the command itself. Many programs quit at once if they get a second one.
		comesFromKey := received == syscall.SIGINT || received == syscall.SIGQUIT
		if comesFromKey && inForeground() {
			continue
		}
		_ = to.Signal(received) // the command may just have ended
	}
}

// inForeground reports whether the terminal's keys send their signals to this process's group.
func inForeground() bool {
	terminal, err := os.Open("/dev/tty")
	if err != nil {
		return false
	}
	defer terminal.Close()
	group, err := unix.IoctlGetUint32(int(terminal.Fd()), unix.TIOCGPGRP)
	return err == nil && int(group) == unix.Getpgrp()
}
