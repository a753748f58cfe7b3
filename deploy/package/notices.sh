#!/usr/bin/env bash
# Prints the licences and notices of everything that is linked into the exporter.
set -euo pipefail
shopt -s inherit_errexit
export LC_ALL=C

# section TITLE FILE
section() {
  printf '\n%s\n%s\n%s\n\n' "$rule" "$1" "$rule"
  cat "$2"
}
rule=$(printf '=%.0s' {1..78})

# linked_packages prints a line MODULE@VERSION|MODULE_DIR|PACKAGE_DIR for each package of another module.
linked_packages() {
  for arch in amd64 arm64; do
    GOOS=linux GOARCH=$arch CGO_ENABLED=1 go list -deps \
      -f '{{with .Module}}{{if not .Main}}{{.Path}}@{{.Version}}|{{.Dir}}|{{$.Dir}}{{end}}{{end}}' .
  done | sort -u
}

# notices_of MODULE_DIR PACKAGE_DIR prints the paths of a package's licence files. A package
# may have its own licence, so this looks in every folder from the package's up to the module's.
notices_of() {
  local module_dir=$1 dir=$2
  find "$dir" -maxdepth 1 -type f ! -name '*.go' \( -iname '*licen[cs]e*' -o -iname 'copying*' \
    -o -iname 'copyright*' -o -iname 'notice*' -o -iname 'patents*' -o -iname 'ofl*' \)
  if [ -d "$dir/licenses" ]; then
    find "$dir/licenses" -type f ! -name '*.go'
  fi
  if [ "$dir" != "$module_dir" ]; then
    notices_of "$module_dir" "${dir%/*}"
  fi
}

# Each line is TITLE|FILE.
notices=$(
  linked_packages | while IFS='|' read -r module module_dir package_dir; do
    files=$(notices_of "$module_dir" "$package_dir")
    if [ -z "$files" ]; then
      echo "notices: $module has no licence file" >&2
      exit 1
    fi
    while read -r file; do echo "$module: ${file#"$module_dir"/}|$file"; done <<<"$files"
  done | sort -u
)

echo "gpupulse_exporter contains the software below. The notice of NVIDIA's nvml.h is in NOTICE."
go_licence=$(go env GOROOT)/LICENSE
# Some distributions move it out of GOROOT; golang.org/x has the same text.
[ -f "$go_licence" ] || go_licence=$(go list -m -f '{{.Dir}}' golang.org/x/sys)/LICENSE
section "The Go standard library, $(go env GOVERSION): LICENSE" "$go_licence"
while IFS='|' read -r title file; do section "$title" "$file"; done <<<"$notices"
