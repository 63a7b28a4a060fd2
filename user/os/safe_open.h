// Opening files that somebody else controls. The path may lead to a FIFO, a device or out of its
// root, and the filesystem may never answer. All calls return a descriptor or -errno, and
// -ETIMEDOUT if the filesystem took longer than `timeout_ns`.
#pragma once

#include <stdint.h>

// An O_PATH descriptor for `path`, resolved as if `root_fd` were the root. Opens nothing.
int safe_locate(int root_fd, const char *path, uint64_t timeout_ns);

// Opens for reading the file that `fd` (O_PATH or not) refers to. Fails with -EINVAL unless it is
// a regular file that holds stored data, and with -ENOEXEC unless it starts as an ELF file does.
int safe_open_elf(int fd, uint64_t timeout_ns);
// The same for an ELF file that begins at `start`, which is then the descriptor's position.
int safe_open_elf_at(int fd, uint64_t start, uint64_t timeout_ns);
// The same for a file with any contents.
int safe_open_regular(int fd, uint64_t timeout_ns);
