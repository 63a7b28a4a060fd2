#include "os/file_identity.h"

#include <linux/fcntl.h>
#include <linux/stat.h>
#include <sys/syscall.h>
#include <sys/sysmacros.h>
#include <unistd.h>

#include "base/clock.h"

static uint64_t timestamp_ns(struct statx_timestamp time)
{
	return (uint64_t)time.tv_sec * NS_PER_SEC + time.tv_nsec;
}

bool file_status_read(int fd, struct file_status *status)
{
	struct statx raw;

	if (syscall(SYS_statx, fd, "", AT_EMPTY_PATH | AT_STATX_DONT_SYNC,
		    STATX_BASIC_STATS | STATX_MNT_ID, &raw))
		return false;
	*status = (struct file_status){
		.identity.device = makedev(raw.stx_dev_major, raw.stx_dev_minor),
		.identity.inode = raw.stx_ino,
		.identity.size = raw.stx_size,
		.identity.modified_ns = timestamp_ns(raw.stx_mtime),
		.identity.changed_ns = timestamp_ns(raw.stx_ctime),
		.mount_id = raw.stx_mnt_id,
		.link_count = raw.stx_nlink,
		.owner = raw.stx_uid,
		.is_regular = (raw.stx_mode & 0170000) == 0100000,
	};
	return true;
}
