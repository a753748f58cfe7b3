package kernlog

import (
	"net/netip"
	"strings"
	"unicode"
)

// Host returns the host that a line of the driver comes from. It is empty if the line names none.
//
// Where each host has a file or a pod of its own, the name of that file or pod stands for the host.
func Host(line string) string {
	if _, rest, isJournalJSON := strings.Cut(line, `"_HOSTNAME":"`); isJournalJSON {
		host, _, _ := strings.Cut(rest, `"`)
		return host
	}
	prefix, _, _ := strings.Cut(line, gpuDriver+": ")
	prefix, _, _ = strings.Cut(prefix, switchDriver)
	for _, find := range [...]func(string) string{remoteShellLabel, syslogHost, podLabel, grepFile} {
		// Every host calls itself localhost until it has a name.
		if host := find(prefix); host != "" && !SameHost(host, "localhost") {
			return host
		}
	}
	return ""
}

// SameHost tells that two names are equal, or that one is the other with a domain. The tools of one host differ in that.
func SameHost(a, b string) bool {
	if len(a) > len(b) {
		a, b = b, a
	}
	rest := b[len(a):]
	return strings.EqualFold(a, b[:len(a)]) && (rest == "" || rest[0] == '.')
}

// remoteShellLabel knows the "HOST: " of pdsh and clush, and the task's number that srun --label writes in that place.
func remoteShellLabel(prefix string) string {
	first, rest, _ := strings.Cut(strings.TrimSpace(prefix), " ")
	// A time can stand before the label.
	if isTime := strings.Count(first, ":") >= 2 && unicode.IsDigit(rune(first[0])); isTime {
		first, _, _ = strings.Cut(rest, " ")
	}
	label, isLabel := strings.CutSuffix(first, ":")
	if !isLabel || !isName(label) || isKernelTag(label) {
		return ""
	}
	return label
}

// syslogHost knows "TIME HOST kernel: ". The facility can stand between the host and the tag.
func syslogHost(prefix string) string {
	previous := ""
	for word := range strings.FieldsSeq(prefix) {
		if isKernelTag(strings.Trim(word, "[]:0")) && isHostName(previous) {
			return previous
		}
		if !isKernelTag(word) {
			previous = word
		}
	}
	return ""
}

// podLabel knows the "[pod/POD/CONTAINER] " of kubectl logs --prefix.
func podLabel(prefix string) string {
	rest, isLabel := strings.CutPrefix(prefix, "[pod/")
	if !isLabel {
		return ""
	}
	pod, _, _ := strings.Cut(rest, "/")
	return pod
}

// grepFile knows the "FILE:" that grep writes when it searches several files. Rotated copies have the name of their original.
func grepFile(prefix string) string {
	path, _, isLabel := strings.Cut(prefix, ":")
	if !isLabel || !isName(path) || !strings.ContainsAny(path, "./") {
		return ""
	}
	path = strings.TrimSuffix(path, ".gz")
	if original, isRotated := strings.CutSuffix(strings.TrimRight(path, "0123456789"), "."); isRotated {
		return original
	}
	return path
}

// isKernelTag knows syslog's names for the kernel, such as kernel and kern.err.
func isKernelTag(word string) bool {
	facility, _, _ := strings.Cut(word, ".")
	return facility == "kernel" || facility == "kern"
}

// isHostName is false for the parts of a time, which stand in the host's place in a log that has no hosts.
func isHostName(word string) bool {
	if isName(word) && strings.ContainsFunc(word, unicode.IsLetter) {
		return true
	}
	_, err := netip.ParseAddr(word)
	return err == nil
}

// isName tells that a word has only the characters of a host's name or a path.
func isName(word string) bool {
	isOther := func(char rune) bool {
		return !unicode.IsLetter(char) && !unicode.IsDigit(char) && !strings.ContainsRune(".-_/@", char)
	}
	return word != "" && !strings.ContainsFunc(word, isOther)
}
