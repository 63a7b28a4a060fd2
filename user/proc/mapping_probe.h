// How perf's records name a file. On an overlay, a kernel before 6.18 may give the device and inode
// of the file in the layer below or above. stat() does not show those once the file has been copied
// up, so sonde maps the file itself and reads the record of that.
#pragma once

#include <stdint.h>

struct recorded_inode {
	uint64_t device;
	uint64_t inode;
};

// `fd` may be O_PATH. Fails as safe_open_elf() does, or with the error of a system call.
int mapping_probe(int fd, uint64_t timeout_ns, struct recorded_inode *out);
