#include "cli/watched.h"

#include <sys/epoll.h>
#include <sys/syscall.h>

#include "base/scope.h"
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

int watched_open(struct watched *watched, const struct capture_arguments *arguments,
		 struct error *err)
{
	const struct number_list *pids = &arguments->pids;

	*watched = (struct watched){
		.epoll_fd = pids->count ? epoll_create1(EPOLL_CLOEXEC) : -1,
		.has_other_targets = selection_count(&arguments->options.targets.selection),
	};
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
