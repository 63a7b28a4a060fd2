# shellcheck shell=sh
# What every script in the guest can call.

load_module() (
	if [ -e "/modules/$1.ko" ] && [ ! -e "/sys/module/$1" ]; then
		needs=$(cat "/modules/$1.needs")
		for name in $needs; do
			load_module "$name"
		done
		insmod "/modules/$1.ko"
	fi
)

# set_cpu NUMBER online|offline
set_cpu() {
	if [ "$2" = online ]; then echo 1; else echo 0; fi >"/sys/devices/system/cpu/cpu$1/online"
}

# in_cgroup PATH COMMAND...
in_cgroup() {
	mkdir -p "/sys/fs/cgroup$1"
	sh -ec 'echo $$ >"/sys/fs/cgroup$0/cgroup.procs"; exec "$@"' "$@"
}

# start_record OPTION...: returns once it is sampling, with its process id in $recorder.
start_record() {
	sonde record --stats stats.json "$@" 2>record.log &
	recorder=$!
	until grep -q '^Recording' record.log; do
		kill -0 $recorder || stop_record
		sleep 0.1
	done
}

stop_record() {
	kill -TERM "$recorder" || true
	status=0
	wait "$recorder" || status=$?
	cat record.log >&2
	[ $status = 0 ] || exit $status
}
