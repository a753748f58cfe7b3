package burn

import (
	"bufio"
	"context"
	"fmt"
	"io"
	"os"
	"os/exec"
	"runtime"
	"slices"
	"strings"
	"sync"
	"syscall"
	"time"

	"github.com/gpupulse/gpupulse_exporter/internal/gpu"
)

const (
	// exitPatience is how long a killed load may take to free its GPU. One that is stuck in the driver never does.
	exitPatience = 10 * time.Second
	// outputPatience is how long the children of a load that has ended may keep its output open.
	outputPatience = time.Second
)

// failure says why a load gave no answer.
type failure struct {
	ending Ending
	reason string
}

// process is one running load.
type process struct {
	cmd      *exec.Cmd
	requests io.WriteCloser
	// answers is closed when the process has ended, and all that it wrote has been read.
	answers chan answer
	stderr  lastLine
}

// startProcess starts a load that can see only that GPU, or none if uuid is empty.
func startProcess(python, script, uuid string) (*process, error) {
	p := &process{cmd: exec.Command(python, script), answers: make(chan answer)}
	p.cmd.Env = append(os.Environ(), "CUDA_VISIBLE_DEVICES="+uuid)
	// In a group of its own, the load gets no Ctrl-C from the terminal, and can be killed along with a wrapper around it.
	p.cmd.SysProcAttr = &syscall.SysProcAttr{Setpgid: true, Pdeathsig: syscall.SIGKILL}
	p.cmd.WaitDelay = outputPatience
	p.cmd.Stderr = &p.stderr
	output, stdout := io.Pipe()
	p.cmd.Stdout = stdout
	var err error
	if p.requests, err = p.cmd.StdinPipe(); err != nil {
		return nil, err
	}

	started := make(chan error)
	go func() {
		// The kernel sends Pdeathsig when the thread that started the process ends, so that thread is kept.
		runtime.LockOSThread()
		defer runtime.UnlockOSThread()
		defer stdout.Close()
		err := p.cmd.Start()
		started <- err
		if err == nil {
			_ = p.cmd.Wait() // ProcessState has the outcome
		}
	}()
	if err := <-started; err != nil {
		return nil, err
	}
	go p.readAnswers(output)
	return p, nil
}

func (p *process) readAnswers(output io.Reader) {
	defer close(p.answers)
	lines := bufio.NewReader(output)
	for {
		// A line that overflows the buffer comes in pieces, and is no answer.
		line, _, err := lines.ReadLine()
		if err != nil {
			return
		}
		if parsed, isAnswer := parseAnswer(string(line)); isAnswer {
			p.answers <- parsed
		}
	}
}

// ask sends a request, and waits for its answer.
func (p *process) ask(ctx context.Context, what step, argument string, patience time.Duration) (answer, *failure) {
	_, _ = fmt.Fprintln(p.requests, what, argument) // if the load has ended, await tells why
	return p.await(ctx, patience)
}

// await waits for the next answer.
func (p *process) await(ctx context.Context, patience time.Duration) (answer, *failure) {
	// Waiting in parts keeps a pause of this process, as after Ctrl-Z, from using up the load's time.
	const parts = 10
	for range parts {
		select {
		case got, running := <-p.answers:
			if !running {
				return answer{}, p.exitFailure()
			}
			return got, got.failure()
		case <-ctx.Done():
			return answer{}, &failure{ending: Interrupted}
		case <-time.After(patience / parts):
		}
	}
	return answer{}, &failure{ending: Hung, reason: "no answer for " + patience.String()}
}

func (a *answer) failure() *failure {
	switch {
	case a.Error == "":
		return nil
	case a.OutOfMemory:
		return &failure{ending: Killed, reason: gpu.Printable(a.Error)}
	default:
		return &failure{ending: Crashed, reason: gpu.Printable(a.Error)}
	}
}

// exitFailure describes a process that has ended without an answer.
func (p *process) exitFailure() *failure {
	found := &failure{ending: Crashed, reason: p.cmd.ProcessState.String()}
	if status, ok := p.cmd.ProcessState.Sys().(syscall.WaitStatus); ok && wasEndedFromOutside(status) {
		found.ending = Killed
	}
	if said := p.stderr.String(); said != "" {
		found.reason += ", after " + said
	}
	return found
}

// wasEndedFromOutside tells the signals of a user, a scheduler or the OOM killer from those of a crash.
func wasEndedFromOutside(status syscall.WaitStatus) bool {
	// A shell around Python turns a signal into an exit status.
	const shellOffset = 128
	signal := status.Signal()
	if status.Exited() {
		signal = syscall.Signal(status.ExitStatus() - shellOffset)
	}
	return slices.Contains([]syscall.Signal{syscall.SIGKILL, syscall.SIGTERM, syscall.SIGINT, syscall.SIGHUP}, signal)
}

// stop ends the load and all that it started, and waits until its GPU is free.
func (p *process) stop() {
	_ = p.requests.Close()
	_ = syscall.Kill(-p.cmd.Process.Pid, syscall.SIGKILL) // the group may be gone
	tooLate := time.After(exitPatience)
	for {
		select {
		case _, running := <-p.answers:
			if !running {
				return
			}
		case <-tooLate:
			return
		}
	}
}

// lastLine keeps the end of what is written to it.
type lastLine struct {
	mu   sync.Mutex
	tail []byte
}

func (l *lastLine) Write(data []byte) (int, error) {
	const keptBytes = 300
	l.mu.Lock()
	defer l.mu.Unlock()
	l.tail = append(l.tail, data...)
	l.tail = l.tail[max(len(l.tail)-keptBytes, 0):]
	return len(data), nil
}

// String returns the last line that is not empty, in quotes, or nothing.
func (l *lastLine) String() string {
	l.mu.Lock()
	defer l.mu.Unlock()
	text := strings.TrimSpace(string(l.tail))
	if text == "" {
		return ""
	}
	return `"` + gpu.Printable(text[strings.LastIndexByte(text, '\n')+1:]) + `"`
}
