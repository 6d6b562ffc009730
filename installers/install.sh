#!/bin/sh
# Installs takeover and its man pages in $PREFIX, which is ~/.local unless you set it.
set -eu
downloads=${TAKEOVER_DOWNLOADS:-@DOWNLOADS@}
prefix=${PREFIX:-$HOME/.local}
archive=takeover-$(uname -s)-$(uname -m).tar.gz
work=$(mktemp -d)
trap 'rm -rf "$work"' EXIT

fail() {
    echo "$1 Nothing was installed." >&2
    exit 1
}

for file in "$archive" SHA256SUMS; do
    curl -fsSL "$downloads/$file" -o "$work/$file" || fail "$downloads/$file could not be fetched. If there is no build for this machine, use cargo install."
done
sum=$({ sha256sum "$work/$archive" 2>/dev/null || shasum -a 256 "$work/$archive"; } | cut -d' ' -f1)
grep -q "^$sum .*$archive\$" "$work/SHA256SUMS" || fail "$archive does not match its checksum."

tar -xzof "$work/$archive" -C "$work" bin/takeover
version=$("$work/bin/takeover" --version) || fail "This build does not run on this machine, or $work allows no programs. Set TMPDIR to another folder, or use cargo install."

mkdir -p "$prefix"
tar -xzof "$work/$archive" -C "$prefix"
echo "Installed $version in $prefix/bin."
case ":$PATH:" in
*":$prefix/bin:"*) ;;
*) echo "Add that folder to your PATH." ;;
esac
