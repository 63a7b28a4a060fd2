#!/bin/sh
# Installs the packages of the named groups (see packages/) that are missing.
set -eu

lists=$(dirname "$0")/packages

fail() {
	echo "setup: $*" >&2
	exit 1
}

installed() {
	for name in $(echo "$1" | tr '|' ' '); do
		[ "$(dpkg-query -W -f '${db:Status-Status}' "$name" 2>/dev/null)" = installed ] && return
	done
	return 1
}

first_available() {
	for name in $(echo "$1" | tr '|' ' '); do
		if LC_ALL=C apt-cache policy "$name" | grep -q 'Candidate: [0-9]'; then
			echo "$name"
			return
		fi
	done
	fail "apt knows no package '$1'. On Ubuntu, enable the 'universe' component."
}

if ! command -v apt-get >/dev/null; then
	echo "setup: no apt here; assuming that the equivalents of those in $lists are installed" >&2
	exit 0
fi

missing=
for group in "$@"; do
	wanted=$(sed -n "s/^$group //p" "$lists"/*.txt)
	[ -n "$wanted" ] || fail "$lists has no group '$group'"
	for choice in $wanted; do
		installed "$choice" || missing="$missing $choice"
	done
done
[ -n "$missing" ] || exit 0
[ "$(id -u)" = 0 ] || fail "missing packages:$missing. Run: sudo $0 $*"

echo "setup: installing$missing" >&2
export DEBIAN_FRONTEND=noninteractive
apt-get -qq -o DPkg::Lock::Timeout=300 update || echo "setup: using the old package lists" >&2
set --
for choice in $missing; do
	name=$(first_available "$choice")
	set -- "$@" "$name"
done

# The tests start their own servers: keep the packages from starting theirs.
policy=/usr/sbin/policy-rc.d
if [ ! -e $policy ]; then
	trap 'rm -f $policy' EXIT
	trap 'exit 1' INT TERM HUP
	printf '#!/bin/sh\nexit 101\n' >$policy
	chmod +x $policy
fi
apt-get -qq -y -o DPkg::Lock::Timeout=300 -o Dpkg::Use-Pty=0 --no-install-recommends install "$@" >&2
