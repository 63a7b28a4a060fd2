#include "cli/watched.h"

#include <sys/epoll.h>
#include <sys/syscall.h>

#include "base/log.h"
#include "base/nearest.h"
#include "base/scope.h"
#include "proc/census.h"
#include "proc/procfs.h"

static int explain(uint32_t pid, int code, struct error *err)
{
	uint32_t process = procfs_process_of(pid);

	if (process && process != pid) {
		error_say(err, -ESRCH, "%u is a thread of process %u", pid, process);
		return error_remedy(err, -ESRCH, "Use -p %u, with --threads to tell them apart.",
				    process);
	}
	if (code != -ESRCH && code != -EINVAL && code != -ENOENT)
		return error_set(err, code, "watch process %u", pid);
	error_say(err, -ESRCH, process ? "process %u has already ended" : "there is no process %u",
		  pid);
	return error_remedy(err, -ESRCH, "`pgrep NAME` gives the ids of those that are running.");
}

// It may be a slip, or the process may be yet to start.
static void warn_of_absent_names(const struct capture_arguments *arguments)
{
	AUTO_VEC struct census census = { 0 };

	if (arguments->names.count)
		census_take(&census);
	VEC_FOREACH(pattern, &arguments->names) {
		AUTO(nearest_free) struct nearest nearest = { .wanted = *pattern };
		struct name_patterns one = { 0 };
		bool is_running = false;

		name_patterns_add(&one, *pattern, NULL);
		VEC_FOREACH(process, &census) {
			is_running |= name_patterns_match(&one, process->name);
			nearest_offer(&nearest, process->name);
		}
		AUTO_FREE char *question = nearest_question(&nearest);

		if (!is_running)
			log_warning(
				"no process is called %s now. %sAny that starts will be sampled",
				*pattern, question);
	}
}

int watched_open(struct watched *watched, const struct capture_arguments *arguments,
		 struct error *err)
{
	const struct number_list *pids = &arguments->pids;

	*watched = (struct watched){
		.epoll_fd = pids->count ? epoll_create1(EPOLL_CLOEXEC) : -1,
		.has_other_targets = capture_arguments_have_open_target(arguments),
	};
	warn_of_absent_names(arguments);
	if (pids->count && watched->epoll_fd < 0)
		return error_set(err, -errno, "create an epoll descriptor");
	VEC_FOREACH(pid, pids) {
		int fd = (int)syscall(SYS_pidfd_open, *pid, 0);

		if (fd < 0)
			return explain(*pid, -errno, err);
		VEC_PUSH(&watched->fds, fd);
		if (procfs_life(*pid) == LIFE_ENDED)
			return explain(*pid, -ESRCH, err);
		if (epoll_ctl(watched->epoll_fd, EPOLL_CTL_ADD, fd,
			      &(struct epoll_event){ .events = EPOLLIN | EPOLLONESHOT }))
			return explain(*pid, -errno, err);
		watched->running++;
	}
	return 0;
}

void watched_close(struct watched *watched)
{
	VEC_FOREACH(fd, &watched->fds)
		close(*fd);
	VEC_FREE(&watched->fds);
	close_fd(&watched->epoll_fd);
}

bool watched_have_ended(struct watched *watched)
{
	struct epoll_event event;

	while (watched->running && epoll_wait(watched->epoll_fd, &event, 1, 0) > 0)
		watched->running--;
	return watched->fds.count && !watched->running && !watched->has_other_targets;
}
