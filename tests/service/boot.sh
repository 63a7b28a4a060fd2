#!/bin/sh
# The container's first process. It removes the settings of the machine outside, and becomes
# systemd. /usr and /var/lib/dpkg are overlays here, so nothing outside changes.
set -eu
[ $$ = 1 ] || exit 1

# A new system lets packages restart their services.
rm -f /usr/sbin/policy-rc.d
# These name users and files that are not here.
rm -f /var/lib/dpkg/statoverride /var/lib/dpkg/triggers/File
# Only the journal starts by itself.
units=/usr/lib/systemd/system
rm -rf $units/*.wants /usr/lib/systemd/system-generators
mkdir $units/sysinit.target.wants
ln -s ../systemd-journald.service $units/sysinit.target.wants/
# systemd does this itself, except in a container.
mount --make-rshared /

exec /usr/lib/systemd/systemd --unit=multi-user.target
