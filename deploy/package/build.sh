#!/usr/bin/env bash
# Writes the tarballs, debs, rpms and checksums to dist/. `make package` runs it
# with the files that go into the tarball beside the binary. With --binary FILE
# it builds only the binary that this machine's packages would have.
set -euo pipefail
shopt -s inherit_errexit
: "${VERSION:?}" "${GO_LDFLAGS:?}" "${OLDEST_GLIBC:?}" "${SYSROOTS:?}"

# Modes in the packages must not depend on who builds them.
umask 022
tarball_files=("$@")
work=$(mktemp -d)
trap 'rm -rf "$work"' EXIT

say() { echo "package: $*" >&2; }
die() { say "$@"; exit 1; }
version_is_at_most() { printf '%s\n' "$1" "$2" | sort --version-sort --check=quiet; }

# sysroot ARCH MACHINE prints the path of the oldest glibc.
sysroot() {
  local arch=$1 machine=$2
  local prefix=$SYSROOTS/$arch
  local platform=linux-${machine/x86_64/64}
  local root=$prefix/$machine-conda-linux-gnu/sysroot
  if [ ! -d "$root" ]; then
    command -v micromamba >/dev/null || die "cannot build for glibc $OLDEST_GLIBC: install micromamba, which fetches it"
    micromamba create --yes --quiet --prefix "$prefix" --override-channels --channel conda-forge \
      "sysroot_$platform=$OLDEST_GLIBC" >&2
  fi
  echo "$root"
}

# compile ARCH CC SYSROOT OUTPUT
# With --sysroot alone, the compiler still prefers its own headers, start files and libraries.
compile() {
  local arch=$1 cc=$2 root=$3 output=$4
  GOOS=linux GOARCH=$arch CC=$cc \
    CGO_CFLAGS="${CGO_CFLAGS-} --sysroot=$root -isystem $root/usr/include" \
    CGO_LDFLAGS="${CGO_LDFLAGS-} --sysroot=$root -B$root/usr/lib64 -L$root/usr/lib64 -L$root/lib64" \
    go build -trimpath -ldflags "$GO_LDFLAGS" -o "$output" .
}

# needed_glibc CC BINARY prints the newest glibc version among the binary's symbols.
needed_glibc() {
  local cc=$1 binary=$2
  local objdump symbols strays
  objdump=$($cc -print-prog-name=objdump)
  symbols=$("$objdump" --dynamic-syms "$binary" | grep -F '*UND*')
  # go-nvml tells the linker to accept unresolved symbols. A symbol that this glibc
  # lacks would then fail only when it is called. Weak symbols may be missing.
  strays=$(awk '!/GLIBC_/ && $2 != "w" && $NF !~ /^nvml/ { print $NF }' <<<"$symbols")
  [ -z "$strays" ] || die "neither glibc nor NVML has these symbols: $strays"
  grep -oE 'GLIBC_[0-9.]+' <<<"$symbols" | cut -d_ -f2 | sort -V | tail -n 1
}

# package ARCH MACHINE
package() {
  local arch=$1 machine=$2
  local name=gpupulse_exporter-$VERSION.linux-$arch
  local stage=$work/$name
  local cc=$machine-linux-gnu-gcc
  local root glibc format
  if [ "$machine" = "$(uname -m)" ]; then
    cc=$(go env CC)
  fi
  if ! command -v "${cc%% *}" >/dev/null; then
    say "linux/$arch is left out: $cc is not installed"
    return
  fi

  root=$(sysroot "$arch" "$machine")
  compile "$arch" "$cc" "$root" "$stage/gpupulse_exporter"
  glibc=$(needed_glibc "$cc" "$stage/gpupulse_exporter")
  version_is_at_most "$glibc" "$OLDEST_GLIBC" || die "linux/$arch needs glibc $glibc, although it was built against $OLDEST_GLIBC"
  say "linux/$arch needs glibc $glibc or newer"

  cp -R "${tarball_files[@]}" "$stage"
  chmod -R u=rwX,go=rX "$stage"
  tar --create --gzip --file "dist/$name.tar.gz" --sort=name --owner=0 --group=0 --numeric-owner -C "$work" "$name"
  for format in deb rpm; do
    ARCH=$arch GLIBC=$glibc STAGE=$stage "${NFPM:?}" package --config deploy/package/nfpm.yaml --packager $format --target dist
  done
}

if [ "${1-}" = --binary ]; then
  root=$(sysroot "$(go env GOARCH)" "$(uname -m)")
  compile "$(go env GOARCH)" "$(go env CC)" "$root" "$2"
  say "$2 needs glibc $(needed_glibc "$(go env CC)" "$2") or newer"
  exit
fi

rm -f dist/gpupulse[-_]exporter[-_]*.{tar.gz,deb,rpm} dist/sha256sums.txt
package amd64 x86_64
package arm64 aarch64
cd dist
sha256sum gpupulse[-_]exporter[-_]*.{tar.gz,deb,rpm} >sha256sums.txt
