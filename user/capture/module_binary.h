// A mapped file as workers take it.
#pragma once

#include <errno.h>

#include "proc/files.h"
#include "worker/binary.h"

#define UNKNOWN_MODULE "[unknown]"

// Borrows from `file`, which is null for a module that is no longer open. The descriptor is the
// caller's to close, or an error. It may have to wait for the file's filesystem.
static inline struct binary module_binary_open(uint32_t module_id, const struct mapped_file *file)
{
	if (!file)
		return (struct binary){ module_id, -ENOENT, -1, UNKNOWN_MODULE };
	return (struct binary){ module_id, mapped_file_open(file), file->root ? file->root->fd : -1,
				file->path };
}
