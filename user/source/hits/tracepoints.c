#include "source/hits/tracepoints.h"

#include <fcntl.h>
#include <linux/mount.h>
#include <string.h>
#include <sys/syscall.h>

#include "base/memory.h"
#include "base/scope.h"
#include "base/text.h"

// A program that runs while a lock is being taken may need that same lock, and hang the CPU.
#define UNSAFE_CATEGORY "lock:"

// Where the host has not mounted tracefs, this makes a mount that is attached nowhere.
static int open_tracefs(struct error *err)
{
	if (!access("/sys/kernel/tracing/events", F_OK))
		return open("/sys/kernel/tracing", O_PATH | O_CLOEXEC);
	AUTO_CLOSE int context = (int)syscall(SYS_fsopen, "tracefs", FSOPEN_CLOEXEC);
	int root = context < 0 || syscall(SYS_fsconfig, context, FSCONFIG_CMD_CREATE, NULL, NULL, 0)
			   ? -1
			   : (int)syscall(SYS_fsmount, context, FSMOUNT_CLOEXEC, MOUNT_ATTR_RDONLY);

	if (root >= 0)
		return root;
	return error_remedy(err,
			    error_set(err, -errno, "open tracefs, which lists the tracepoints"),
			    "Run sonde with sudo, or mount it on /sys/kernel/tracing.");
}

static int open_file(const char *path, FILE **file, struct error *err)
{
	AUTO_CLOSE int root = open_tracefs(err);
	int fd = root < 0 ? -1 : openat(root, path, O_RDONLY | O_CLOEXEC);

	if (fd < 0)
		return root < 0 ? root : error_set(err, -errno, "open %s in tracefs", path);
	*file = fdopen(fd, "r");
	return *file ? 0 : error_set(err, -errno, "open %s in tracefs", path);
}

int tracepoints_list(void (*take)(void *context, const char *name), void *context,
		     struct error *err)
{
	AUTO_FCLOSE FILE *file = NULL;
	char name[256];
	int ret = open_file("available_events", &file, err);

	while (file && fscanf(file, "%255s", name) == 1) {
		if (!text_starts_with(name, UNSAFE_CATEGORY))
			take(context, name);
	}
	return ret;
}

static void offer(void *nearest, const char *name)
{
	nearest_offer(nearest, name);
}

void tracepoints_offer(struct nearest *nearest)
{
	tracepoints_list(offer, nearest, NULL);
}

int tracepoint_find(const char *name, uint64_t *id, struct error *err)
{
	int category = (int)strcspn(name, ":");
	AUTO_FREE char *path = mem_printf("events/%.*s/%s/id", category, name, name + category + 1);
	AUTO(nearest_free) struct nearest nearest = { .wanted = name };
	AUTO_FCLOSE FILE *file = NULL;
	char digits[32];

	if (text_starts_with(name, UNSAFE_CATEGORY)) {
		error_say(err, -ENOTSUP, "taking stacks at %s could hang the kernel", name);
		return error_remedy(err, -ENOTSUP, "-e wall shows waits for locks.");
	}
	int ret = strchr(name, '/') ? -ENOENT : open_file(path, &file, err);

	if (file && fgets(digits, sizeof(digits), file)) {
		*id = strtoull(digits, NULL, 10);
		return 0;
	}
	if (ret && ret != -ENOENT && ret != -ENOTDIR)
		return ret;
	tracepoints_offer(&nearest);
	// The category may be what is wrong.
	if (!nearest.names[0]) {
		nearest.wanted = name + category + 1;
		tracepoints_offer(&nearest);
	}
	AUTO_FREE char *question = nearest_question(&nearest);

	error_say(err, -ENOENT, "this kernel has no tracepoint '%s'", name);
	return error_remedy(err, -ENOENT, "%s`sonde events` lists them.", question);
}
