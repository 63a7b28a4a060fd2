#!/bin/sh
# Names each tool and library that the build lacks, with the command that installs them.
# The Makefile passes the tools in the environment.
set -u

packages=

lacks() {
	echo "missing: $1" >&2
	packages="$packages $2"
}

tool() {
	command -v "${1%% *}" >/dev/null || lacks "the program $1" "$2"
}

header() {
	echo "#include <$1>" | $CC -E -x c - >/dev/null 2>&1 || lacks "the library of <$1>" "$2"
}

tool "$CC" gcc
tool "$CLANG" clang
tool "$BPFTOOL" bpftool
tool "$PROTOC_C" protobuf-c-compiler
tool "$PKG_CONFIG" pkg-config
header stdio.h libc6-dev
header bpf/libbpf.h libbpf-dev
header gelf.h libelf-dev
header elfutils/libdw.h libdw-dev
header protobuf-c/protobuf-c.h libprotobuf-c-dev
header json-c/json.h libjson-c-dev
header seccomp.h libseccomp-dev
header capstone/capstone.h libcapstone-dev
header curses.h libncurses-dev
header zlib.h zlib1g-dev
header lzma.h liblzma-dev
header libiberty/demangle.h libiberty-dev
if [ -n "$STATIC" ]; then
	header zstd.h libzstd-dev
	header bzlib.h libbz2-dev
fi

[ -z "$packages" ] && exit 0
echo "Run: sudo packaging/setup.sh build${STATIC:+ static}" >&2
echo "or, on Debian or Ubuntu: sudo apt-get install$packages" >&2
exit 1
