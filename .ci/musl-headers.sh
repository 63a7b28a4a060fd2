#!/bin/sh
# usage: musl-headers.sh FOLDER
# Fills the folder with links to every system header but glibc's, for compiling against musl's.
set -eu

glibc=$(dpkg-query -L libc6-dev)
architecture=/usr/include/$(gcc -dumpmachine)

rm -rf "$1"
mkdir -p "$1"
for path in /usr/include/* "$architecture"/*; do
	echo "$glibc" | grep -qxF "$path" || ln -sfn "$path" "$1/${path##*/}"
done
