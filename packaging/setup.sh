#!/bin/sh
# usage: setup.sh [--list] GROUP...
# Installs the packages of those groups (see packages/) that are missing, or only lists them all.
set -eu

here=$(dirname "$0")
# The groups whose packages have names for dnf and apk.
portable_groups="build demo ci"

fail() {
	echo "setup: $*" >&2
	exit 1
}

find_manager() {
	for program in apt-get dnf apk; do
		command -v $program >/dev/null && echo $program && return
	done
	echo none
}

# Prints what this system calls the packages of a group.
packages_of() {
	names=$(sed -n "s/^$1 //p" "$here"/packages/*.txt)
	[ -n "$names" ] || fail "$here/packages has no group '$1'"
	case $manager:" $portable_groups " in
	apt-get:*) echo "$names" | tr ' ' '\n' ;;
	dnf:*" $1 "* | apk:*" $1 "*)
		for name in $names; do
			name=${name%%|*}
			while read -r debian dnf apk; do
				[ "$debian" = "$name" ] || continue
				if [ "$manager" = dnf ]; then name=$dnf; else name=$apk; fi
				break
			done <"$here/other-names.txt"
			echo "$name" | tr , '\n'
		done
		;;
	*)
		echo "setup: assuming that this system's equivalents of these are installed:" \
			"$(echo "$names" | tr '\n' ' ')" >&2
		;;
	esac
}

installed() {
	for name in $(echo "$1" | tr '|' ' '); do
		case $manager in
		apt-get) [ "$(dpkg-query -W -f '${db:Status-Status}' "$name")" = installed ] ||
			dpkg-query -W -f '${db:Status-Status}, ${Provides},\n' | grep "^installed.*, $name," ;;
		dnf) rpm -q --whatprovides "$name" ;;
		apk) apk info -e "$name" ;;
		esac >/dev/null 2>&1 && return
	done
	return 1
}

first_available() {
	for name in $(echo "$1" | tr '|' ' '); do
		if LC_ALL=C apt-cache policy "$name" | grep -q 'Candidate: [0-9]' ||
			apt-get -qq --simulate install "$name" >/dev/null 2>&1; then
			echo "$name"
			return
		fi
	done
	fail "apt knows no package '$1'. On Ubuntu, enable the 'universe' component."
}

install_with_apt() {
	export DEBIAN_FRONTEND=noninteractive
	apt-get -qq -o DPkg::Lock::Timeout=300 update || echo "setup: using the old package lists"
	for choice; do
		name=$(first_available "$choice")
		shift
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
	apt-get -qq -y -o DPkg::Lock::Timeout=300 -o Dpkg::Use-Pty=0 --no-install-recommends install "$@"
}

manager=$(find_manager)
only_list=
if [ "${1:-}" = --list ]; then
	only_list=yes
	shift
fi
[ $# -gt 0 ] || fail "name a group: $(sed -n 's/^\([a-z-]*\) .*/\1/p' "$here"/packages/*.txt | sort -u | xargs)"

wanted=$(for group; do packages_of "$group" || exit; done)
wanted=$(echo "$wanted" | sort -u)
if [ -n "$only_list" ]; then
	echo "$wanted"
	exit
fi

groups=$*
set --
for choice in $wanted; do
	installed "$choice" || set -- "$@" "$choice"
done
[ $# -gt 0 ] || exit 0
[ "$(id -u)" = 0 ] || fail "missing packages: $*. Run: sudo $0 $groups"

echo "setup: installing $*" >&2
case $manager in
apt-get) install_with_apt "$@" ;;
dnf) dnf -y install "$@" ;;
apk) apk add "$@" ;;
esac >&2
