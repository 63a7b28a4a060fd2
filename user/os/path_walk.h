// Resolving a path inside a root without openat2(), which some seccomp filters refuse.
#pragma once

// An O_PATH descriptor for `path`, or -errno, as openat2() gives with RESOLVE_IN_ROOT and
// RESOLVE_NO_MAGICLINKS. Every link in /proc counts as a magic one. It blocks if the filesystem
// does.
int path_walk(int root_fd, const char *path);
