// A mapped file as workers take it.
#pragma once

#include "proc/files.h"
#include "worker/binary.h"

#define UNKNOWN_MODULE "[unknown]"

// Borrows from `file`, which is null for a module that is no longer open.
static inline struct binary module_binary(uint32_t module_id, const struct mapped_file *file)
{
	if (!file)
		return (struct binary){ module_id, -1, -1, UNKNOWN_MODULE };
	return (struct binary){ module_id, file->fd, file->root ? file->root->fd : -1, file->path };
}
