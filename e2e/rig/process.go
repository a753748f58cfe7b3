package rig

import (
	"cmp"
	"errors"
	"fmt"
	"io"
	"net/http"
	"os"
	"os/exec"
	"path/filepath"
	"regexp"
	"syscall"
	"testing"
	"time"
)

// startLimit is generous, because many tests start at once on few cores.
const startLimit = time.Minute

// Server is a running program that listens on loopback.
type Server struct {
	// Address is the host and the port.
	Address string
	// URL is the address with http:// before it.
	URL string
	Cmd *exec.Cmd

	t       testing.TB
	logPath string
	exited  chan struct{}
}

// Start runs cmd until the test ends. The program must have been told to listen
// on port 0, and must log its address as exporter-toolkit does.
func Start(t testing.TB, cmd *exec.Cmd) *Server {
	t.Helper()
	server := &Server{Cmd: cmd, t: t, logPath: filepath.Join(t.TempDir(), "log"), exited: make(chan struct{})}
	log, err := os.Create(server.logPath)
	must(t, err)
	defer log.Close()
	cmd.Stderr = log
	// A test binary that panics runs no clean-up, so the kernel has to end the program then.
	cmd.SysProcAttr = cmp.Or(cmd.SysProcAttr, &syscall.SysProcAttr{})
	cmd.SysProcAttr.Pdeathsig = syscall.SIGKILL
	must(t, cmd.Start())
	go func() {
		_ = cmd.Wait()
		close(server.exited)
	}()
	t.Cleanup(func() {
		_ = cmd.Process.Kill()
		<-server.exited
		if t.Failed() {
			t.Logf("log of %s:\n%s", cmd.Args, server.Log())
		}
	})
	server.awaitAddress()
	return server
}

func (s *Server) awaitAddress() {
	s.t.Helper()
	// The log may be in logfmt or in JSON.
	listening := regexp.MustCompile(`Listening on".*address"?[=:]"?(127\.0\.0\.1:\d+)`)
	Eventually(s.t, startLimit, func() error {
		match := listening.FindStringSubmatch(s.Log())
		if match == nil {
			return errors.New("it is not listening")
		}
		s.Address = match[1]
		s.URL = "http://" + s.Address
		return nil
	})
}

// Log returns all that the program has written to standard error.
func (s *Server) Log() string {
	text, _ := os.ReadFile(s.logPath)
	return string(text)
}

// Get returns the status and body of the answer to a GET of path.
func (s *Server) Get(path string) (int, string) {
	s.t.Helper()
	client := http.Client{Timeout: 30 * time.Second}
	response, err := client.Get(s.URL + path)
	must(s.t, err)
	defer response.Body.Close()
	body, err := io.ReadAll(response.Body)
	must(s.t, err)
	return response.StatusCode, string(body)
}

// Ready waits until /-/ready answers 200.
func (s *Server) Ready() *Server {
	s.t.Helper()
	Eventually(s.t, startLimit, func() error {
		if status, body := s.Get("/-/ready"); status != http.StatusOK {
			return fmt.Errorf("not ready: %s", body)
		}
		return nil
	})
	return s
}

// Exit waits for the program to end, and returns its exit status.
func (s *Server) Exit(limit time.Duration) int {
	s.t.Helper()
	select {
	case <-s.exited:
	case <-time.After(limit):
		s.t.Fatalf("still running after %s", limit)
	}
	return s.Cmd.ProcessState.ExitCode()
}

// Terminate sends SIGTERM, and returns the exit status.
func (s *Server) Terminate(limit time.Duration) int {
	s.t.Helper()
	must(s.t, s.Cmd.Process.Signal(syscall.SIGTERM))
	return s.Exit(limit)
}
