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
# The agent is never started unasked. One that runs follows the package.
cat >"$tree/DEBIAN/postinst" <<'END'
#!/bin/sh
[ -d /run/systemd/system ] || exit 0
systemctl daemon-reload && systemctl try-restart sonde-agent.service || true
END
cat >"$tree/DEBIAN/prerm" <<'END'
#!/bin/sh
[ "$1" = remove ] && [ -d /run/systemd/system ] || exit 0
systemctl disable --now sonde-agent.service || true
END
chmod +x "$tree/DEBIAN/postinst" "$tree/DEBIAN/prerm"
chmod -R u=rwX,go=rX "$tree"
dpkg-deb --root-owner-group --build "$tree" "$package"
