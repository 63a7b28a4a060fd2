// What tells one file, and one version of its contents, from another.
#pragma once

#include <stdbool.h>
#include <stdint.h>

struct file_identity {
	uint64_t device;
	uint64_t inode;
	uint64_t size;
	uint64_t modified_ns;
	uint64_t changed_ns; // also by a rename or an unlink
};

struct file_status {
	struct file_identity identity;
	uint64_t mount_id;
	uint32_t link_count;
	uint32_t owner;
	bool is_regular;
};

// Takes what the kernel has at hand, so a filesystem that has stalled does not block it.
bool file_status_read(int fd, struct file_status *status);
