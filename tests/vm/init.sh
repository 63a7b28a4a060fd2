#!/bin/busybox sh
# shellcheck shell=sh
# The guest's first process. It takes jobs from the host and answers each, as a line with a size
# and then a tar archive of that size. A job holds job/script, and programs to install.

[ $$ = 1 ] || exit 1
/bin/busybox --install -s /bin
export PATH=/bin HOME=/
mount -t proc proc /proc
mount -t sysfs sysfs /sys
mount -t devtmpfs devtmpfs /dev
mount -t cgroup2 cgroup2 /sys/fs/cgroup
mount -t securityfs securityfs /sys/kernel/security

# shellcheck source=tests/vm/functions.sh
. /functions.sh
load_module virtio_pci
load_module virtio_console
until port=$(ls /dev/vport*p1 2>/dev/null); do
	sleep 0.1
done

settings="kptr_restrict perf_event_max_stack perf_event_max_sample_rate perf_event_paranoid"
for name in $settings; do
	echo "kernel.$name=$(cat "/proc/sys/kernel/$name")"
done >/settings-at-boot

restore() {
	kill -KILL -1
	for program in /proc/[0-9]*/exe; do
		[ "$program" = /proc/1/exe ] || [ ! -e "$program" ] || return
	done
	umount /mnt
	rmmod brd
	! grep -e ' /mnt ' -e '^brd ' /proc/mounts /proc/modules &&
		sysctl -q -p /settings-at-boot &&
		set_cpu 1 online &&
		find /sys/fs/cgroup -mindepth 1 -depth -type d -exec rmdir {} +
}

# No job has to clean up for the next. What a process held outlives it: the kernel frees a stack
# map some time later, and refuses a write to perf_event_max_stack until then.
reset() {
	for _ in $(seq 300); do
		restore >/dev/null 2>&1 && return
		sleep 0.1
	done
	restore || echo "the guest could not be reset"
}

exec 3<>"$port"
echo ready >&3
while read -r size <&3; do
	rm -rf /job
	dd bs=64k count="$size" iflag=count_bytes,fullblock status=none <&3 | tar -x -C /
	(cd /job && exec sh -ec '. /functions.sh; . ./script' </dev/null >stdout 2>stderr 3>&-)
	echo $? >/job/status
	reset >/job/leftovers 2>&1
	cat /proc/sys/kernel/tainted >/job/tainted
	tar -c -C /job -f /answer .
	stat -c %s /answer >&3
	cat /answer >&3
done
