#include "os/own_vdso.h"

#include <link.h>
#include <sys/auxv.h>
#include <sys/mman.h>

#include "base/scope.h"

int own_vdso_open(void)
{
	const ElfW(Ehdr) *image = (const void *)getauxval(AT_SYSINFO_EHDR);

	if (!image)
		return -ENOENT;
	// The section headers come last.
	size_t size = image->e_shoff + (size_t)image->e_shnum * image->e_shentsize;
	AUTO_CLOSE int fd = memfd_create("vdso", MFD_CLOEXEC);

	if (fd < 0)
		return -errno;
	if (pwrite(fd, image, size, 0) != (ssize_t)size)
		return -EIO;
	return take_fd(&fd);
}
