// Takes the place of stat(), by which sonde learns that a CPU has been offline.
#pragma once

#include <errno.h>
#include <sys/stat.h>

// The inode number of every CPU's topology folder. With 0 the folders are hidden.
static ino_t topology_inode = 1;

int stat(const char *file __attribute__((unused)), struct stat *buf)
{
	*buf = (struct stat){ .st_ino = topology_inode };
	errno = ENOENT;
	return topology_inode ? 0 : -1;
}
