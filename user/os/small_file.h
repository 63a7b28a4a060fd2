// The short text files in which the kernel describes itself.
#pragma once

#include <stddef.h>
#include <stdint.h>

// Gives as much as fits, terminated and without a final newline. Returns 0 or -errno.
int small_file_read(const char *path, char *text, size_t size);
// The number that the file starts with, or `fallback` if there is none.
int64_t small_file_number(const char *path, int64_t fallback);
// The first number after `label`, such as "\nTgid:", in /proc/PID/status. 0 if there is none.
uint64_t small_file_status_number(int pid, const char *label);
// The peak in a process's rusage starts at its parent's, so this one is from /proc. 0 if unknown.
uint64_t small_file_peak_rss_bytes(int pid);
uint64_t small_file_rss_bytes(int pid);
