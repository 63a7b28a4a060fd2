// Which files a worker may have. Whatever it asks for, it gets only ELF files: the request's
// binary, or one from the target's root or from a debug folder on the host.
#pragma once

#include "base/clock.h"
#include "base/vec.h"
#include "worker/binary.h"

#define OPEN_TIMEOUT_NS (3 * NS_PER_SEC)

struct debug_dir {
	char *path;
	uint64_t avoided_until_ns; // after it did not answer
};

struct file_access {
	VEC(struct debug_dir) debug_dirs; // as FOLDER_HOST_DEBUG numbers them
};

// For one that is all zeros. /usr/lib/debug comes after `debug_dirs`.
void file_access_init(struct file_access *access, const char *const *debug_dirs, size_t count);
void file_access_free(struct file_access *access);

// `folder` and `path` are those of a MESSAGE_OPEN, and untrusted. Returns a descriptor, or -errno
// as os/safe_open.h does.
int file_access_open(struct file_access *access, const struct binary *binary, uint32_t folder,
		     const char *path);
