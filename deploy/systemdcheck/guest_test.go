// Package systemdcheck_test installs the deb in a virtual machine, and runs it under a
// real systemd and kernel with the stand-in driver. `make test-systemd` runs it.
package systemdcheck_test

import (
	"bufio"
	"fmt"
	"io"
	"os"
	"os/exec"
	"path/filepath"
	"strconv"
	"strings"
	"testing"

	"github.com/gpupulse/gpupulse_exporter/e2e/rig"
)

// shellUnit runs each line of the serial port as a command, and ends its output with its exit status.
const shellUnit = `[Unit]
After=multi-user.target

[Service]
ExecStart=/bin/sh -c 'stty -echo; echo @@0; while read -r line; do sh -c "$$line" </dev/null 2>&1; echo "@@$$?"; done'
StandardInput=tty
TTYPath=/dev/ttyS0
`

// guest is a running virtual machine that has no network.
type guest struct {
	t      *testing.T
	input  io.Writer
	output *bufio.Scanner
}

func must(t *testing.T, name string, args ...string) {
	t.Helper()
	if output, err := exec.CommandContext(t.Context(), name, args...).CombinedOutput(); err != nil {
		t.Fatalf("%s: %v\n%s", name, err, output)
	}
}

func only(t *testing.T, pattern string) string {
	t.Helper()
	matches, _ := filepath.Glob(pattern)
	if len(matches) != 1 {
		t.Fatalf("%s matches %q", pattern, matches)
	}
	return matches[0]
}

// newDisk makes an image of the system, with the deb and the stand-in driver.
func newDisk(t *testing.T, system string) string {
	t.Helper()
	root := filepath.Join(t.TempDir(), "root")
	must(t, "cp", "--archive", system, root)
	must(t, "cp", only(t, "../../dist/*amd64.deb"), root+"/gpupulse.deb")
	must(t, "cp", os.Getenv("GPUPULSE_STANDIN")+"/libnvidia-ml.so.1", root+"/usr/lib/x86_64-linux-gnu/")
	if err := os.WriteFile(root+"/etc/systemd/system/shell.service", []byte(shellUnit), 0o600); err != nil {
		t.Fatal(err)
	}
	must(t, "systemctl", "--root="+root, "add-wants", "graphical.target", "shell.service")
	must(t, "mke2fs", "-q", "-t", "ext4", "-d", root, root+".img", "1G")
	return root + ".img"
}

func boot(t *testing.T) *guest {
	t.Helper()
	system := rig.OnlyInTarget(t, "test-systemd", "GPUPULSE_GUEST")
	// Emulation is slow, but it works inside other virtual machines too.
	qemu := exec.CommandContext(t.Context(), "qemu-system-x86_64", "-accel", "tcg", "-m", "768",
		"-nodefaults", "-nic", "none", "-display", "none", "-serial", "stdio", "-serial", "null",
		"-drive", "if=virtio,format=raw,file="+newDisk(t, system),
		"-kernel", only(t, system+"/boot/vmlinuz-*"), "-initrd", only(t, system+"/boot/initrd.img-*"), "-append", "root=/dev/vda rw console=ttyS1")
	qemu.Stderr = os.Stderr
	input, err := qemu.StdinPipe()
	if err != nil {
		t.Fatal(err)
	}
	output, err := qemu.StdoutPipe()
	if err != nil {
		t.Fatal(err)
	}
	if err := qemu.Start(); err != nil {
		t.Fatal(err)
	}
	t.Cleanup(func() { _ = qemu.Wait() }) // the end of the test has killed it
	g := &guest{t: t, input: input, output: bufio.NewScanner(output)}
	g.answer()
	return g
}

// answer reads up to the next exit status.
func (g *guest) answer() (output string, status int) {
	g.t.Helper()
	for g.output.Scan() {
		text, number, isLast := strings.Cut(strings.TrimSpace(g.output.Text()), "@@")
		output += text + "\n"
		if isLast {
			status, _ = strconv.Atoi(number)
			return output, status
		}
	}
	g.t.Fatalf("the virtual machine has stopped, after:\n%s", output)
	return "", 0
}

func (g *guest) run(command string) (output string, status int) {
	g.t.Helper()
	g.t.Log("$ " + command)
	if _, err := fmt.Fprintln(g.input, command); err != nil {
		g.t.Fatal(err)
	}
	return g.answer()
}

func (g *guest) must(command string) string {
	g.t.Helper()
	output, status := g.run(command)
	if status != 0 {
		g.t.Fatalf("%s exits with %d:\n%s", command, status, output)
	}
	return output
}

// reboot returns when the next boot has started the shell.
func (g *guest) reboot() {
	g.t.Helper()
	// The old shell answers too, if it is stopped later than its command.
	for _, status := g.run("systemctl reboot; sleep 600; exit 1"); status != 0; {
		_, status = g.answer()
	}
}
