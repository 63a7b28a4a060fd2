#!/bin/sh
# Proves that a job needs nothing but git, make and sudo: runs it as a plain user, on a clone of
# HEAD, in a new minimal Debian. `deb` installs the package that `make deb` makes on this system.
set -eu
cd "$(dirname "$0")/.."

# shellcheck disable=SC2016
case ${1:-} in
demo | test) job="git clone file:///origin sonde; cd sonde; sudo make $1"
	job=$job'; [ -z "$(find . ! -user "$USER")" ]; [ -z "$(git status --porcelain)" ]' ;;
ci) job='git clone file:///origin sonde; bash sonde/.ci/run' ;;
install) job='git clone file:///origin sonde; sudo make -C sonde install; rm -rf sonde; profile' ;;
deb) job='sudo apt-get -qq -y --no-install-recommends install /sonde.deb; profile' ;;
*) echo "usage: $0 demo|test|ci|install|deb [RELEASE [MIRROR]]" >&2 && exit 2 ;;
esac
[ "$(id -u)" = 0 ] || { echo "this needs root: run it with sudo" >&2 && exit 1; }
packaging/setup.sh fresh-root

scratch=$(mktemp -d "${TMPDIR:-/var/tmp}/sonde-root.XXXXXX")
trap 'rm -rf --one-file-system "$scratch"' EXIT
trap 'exit 1' INT TERM HUP
root=$scratch/root

# Each step that mounts has a namespace of its own, so no mount outlives it.
unshare --mount debootstrap --variant=minbase --include=git,make,sudo "${2:-bookworm}" "$root" \
	${3:+"$3"} >"$scratch/log" 2>&1 || { tail "$scratch/log" >&2 && exit 1; }
# The root reaches the network as this system does.
cp /etc/hosts "$root/etc/hosts"
[ ! -d /usr/local/share/ca-certificates ] ||
	cp -rL /usr/local/share/ca-certificates "$root/usr/local/share/"
git -c safe.directory='*' clone --quiet --bare "file://$PWD" "$root/origin"
if [ "$1" = deb ]; then
	git clone --quiet "$root/origin" "$scratch/source"
	make -C "$scratch/source" deb >/dev/null
	cp "$scratch"/source/build/*.deb "$root/sonde.deb"
fi
chroot "$root" sh -c 'useradd --create-home user && chown -R user /origin'
echo 'user ALL=(ALL) NOPASSWD: ALL' >"$root/etc/sudoers.d/user"

cat >"$root/job" <<'END'
profile() {
	sonde --version
	sudo sonde record -o out.folded -- dd if=/dev/urandom of=/dev/null bs=64k count=4000
	[ -O out.folded ]
	grep -q '__libc_start_main;.*;vfs_read;' out.folded
}
END
echo "$job" >>"$root/job"

# shellcheck disable=SC2016
unshare --mount sh -ec 'mount --bind "$0" "$0"
	for each in proc sys dev; do mount --rbind /$each "$0/$each"; done
	exec chroot "$0" su --login user --command "sh -ex /job"' "$root"
echo "passed in a fresh root: $1"
