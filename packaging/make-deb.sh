#!/bin/sh
# usage: make-deb.sh TREE VERSION FOLDER
# Turns a tree that `make install` filled into a package in the folder.
set -eu
umask 022

tree=$(realpath "$1")
version=$2
architecture=$(dpkg-architecture --host-type "$($CC -dumpmachine | sed 's/-pc-\|-unknown-/-/')" \
	--query DEB_HOST_ARCH 2>/dev/null)
package=$3/sonde_${version}_$architecture.deb

# The symbols stay: sonde is in every profile of a whole host, and should have names there.
$STRIP --strip-debug "$tree/usr/bin/sonde"
gzip -9n "$tree/usr/share/man/man1/sonde.1"
# Debian's zsh looks for packages' completions under another name.
mv "$tree/usr/share/zsh/site-functions" "$tree/usr/share/zsh/vendor-completions"

install -D "$(dirname "$0")/perf-event-paranoid.conf" -m 644 \
	"$tree/usr/lib/systemd/system/sonde-agent.service.d/perf-event-paranoid.conf"

# dpkg-shlibdeps works only beside a debian/control.
mkdir "$tree/debian" "$tree/DEBIAN"
touch "$tree/debian/control"
depends=$(cd "$tree" && DEB_HOST_ARCH=$architecture dpkg-shlibdeps -O "$tree/usr/bin/sonde")
rm -r "$tree/debian"
depends=${depends#shlibs:Depends=}
# A dynamic build loads Capstone as it runs, which dpkg-shlibdeps cannot see.
if [ -n "$depends" ]; then
	capstone=$(dpkg-query -W -f '${Depends}' "libcapstone-dev:$architecture")
	depends="$depends, $(echo "$capstone" | grep -oE 'libcapstone[0-9][a-z0-9]*')"
fi

sed '/^Depends: $/d' >"$tree/DEBIAN/control" <<END
Package: sonde
Version: $version
Architecture: $architecture
Maintainer: ${DEBFULLNAME:-sonde developers} <${DEBEMAIL:-root@localhost}>
Installed-Size: $(du -sk "$tree/usr" | cut -f1)
Depends: $depends
Recommends: ca-certificates, libcurl4 | libcurl4t64, libdeflate0, libmicrohttpd12 | libmicrohttpd12t64, libzstd1
Suggests: libdebuginfod1
Section: devel
Priority: optional
Description: sampling profiler for Linux that needs no frame pointers
 sonde samples user and kernel stacks with BPF, walks them in the kernel with
 each binary's unwind tables, and writes profiles in pprof's format.
END
(cd "$tree" && find usr -type f | LC_ALL=C sort | xargs md5sum >DEBIAN/md5sums)

# usage: add_script NAME ACTION CONDITION COMMANDS
# The commands run if dpkg calls that script with that action, and the condition holds.
add_script() {
	[ -e "$tree/DEBIAN/$1" ] || printf '#!/bin/sh\nset -e\n' >"$tree/DEBIAN/$1"
	cat >>"$tree/DEBIAN/$1" <<END
if [ "\$1" = $2 ] && $3; then
	$4
fi
END
	chmod +x "$tree/DEBIAN/$1"
}

# The user outlives the package, as do the windows that it owns.
add_script postinst configure 'command -v systemd-sysusers >/dev/null' \
	"systemd-sysusers \${DPKG_ROOT:+--root=\"\$DPKG_ROOT\"} sonde.conf"

# The agent is never started unasked. One that runs follows the package, if the host's policy lets
# it. A failure of systemd must not leave the package half installed.
systemd_runs="[ -z \"\$DPKG_ROOT\" ] && [ -d /run/systemd/system ]"
reload='systemctl daemon-reload || true'
add_script postinst configure "$systemd_runs" "$reload
	deb-systemd-invoke try-restart sonde-agent.service || true"
add_script prerm remove "$systemd_runs" "deb-systemd-invoke stop sonde-agent.service || true
	systemctl disable sonde-agent.service || true"
add_script postrm remove "$systemd_runs" "$reload"

chmod -R u=rwX,go=rX "$tree"
dpkg-deb --root-owner-group --build "$tree" "$package"
