#include "proc/mapping_probe.h"

#include <fcntl.h>
#include <linux/perf_event.h>
#include <sys/mman.h>
#include <sys/syscall.h>
#include <sys/sysmacros.h>

#include "base/memory.h"
#include "base/scope.h"
#include "os/file_identity.h"
#include "os/safe_open.h"
#include "os/timed_call.h"

// The start of a PERF_RECORD_MMAP2.
struct mapping_record {
	struct perf_event_header header;
	uint32_t pid, tid;
	uint64_t start, size, file_offset;
	uint32_t device_major, device_minor;
	uint64_t inode;
};

struct probe {
	struct timed_call call;
	int fd;
	uint64_t timeout_ns;
	int result;
	struct recorded_inode found;
};

static int find_record(const struct perf_event_mmap_page *ring, const void *start,
		       struct recorded_inode *out)
{
	const char *records = (const char *)ring + ring->data_offset;
	uint64_t size = __atomic_load_n(&ring->data_head, __ATOMIC_ACQUIRE);

	// The ring's own mapping may come first. Nothing is consumed, so the ring does not wrap.
	for (uint64_t at = 0; at < size;) {
		const struct mapping_record *record = (const void *)(records + at);

		if (record->header.type == PERF_RECORD_MMAP2 && record->start == (uintptr_t)start) {
			out->device = makedev(record->device_major, record->device_minor);
			out->inode = record->inode;
			return 0;
		}
		at += record->header.size;
	}
	return -ENODATA;
}

// The mapping is not executable, so the capture's own rings get no record of it.
static int map_and_watch(int fd, struct recorded_inode *out)
{
	struct perf_event_attr attr = {
		.size = sizeof(attr),
		.type = PERF_TYPE_SOFTWARE,
		.config = PERF_COUNT_SW_DUMMY,
		.exclude_kernel = 1,
		.mmap = 1,
		.mmap2 = 1,
		.mmap_data = 1,
	};
	AUTO_CLOSE int event =
		(int)syscall(SYS_perf_event_open, &attr, 0, -1, -1, PERF_FLAG_FD_CLOEXEC);
	// A page of control, and two for records, since a path can fill one.
	size_t ring_bytes = 3 * (size_t)getpagesize();

	if (event < 0)
		return -errno;
	void *ring = mmap(NULL, ring_bytes, PROT_READ | PROT_WRITE, MAP_SHARED, event, 0);

	if (ring == MAP_FAILED)
		return -errno;
	void *start = mmap(NULL, 1, PROT_READ, MAP_PRIVATE, fd, 0);
	int ret = start == MAP_FAILED ? -errno : find_record(ring, start, out);

	if (start != MAP_FAILED)
		munmap(start, 1);
	munmap(ring, ring_bytes);
	return ret;
}

static void probe_run(struct timed_call *call)
{
	struct probe *probe = (struct probe *)call;
	AUTO_CLOSE int opened = safe_open_elf(probe->fd, probe->timeout_ns);

	probe->result = opened < 0 ? opened : map_and_watch(opened, &probe->found);
}

static void probe_discard(struct timed_call *call)
{
	close(((struct probe *)call)->fd);
	free(call);
}

static struct stall probe_blame(const struct timed_call *call)
{
	struct file_status status = { 0 };

	file_status_read(((const struct probe *)call)->fd, &status);
	return (struct stall){ status.identity.device, status.identity.device };
}

int mapping_probe(int fd, uint64_t timeout_ns, struct recorded_inode *out)
{
	static const struct timed_call_kind kind = { probe_run, probe_discard, probe_blame,
						     .max_stuck = 1 };
	int own_fd = fcntl(fd, F_DUPFD_CLOEXEC, 0);

	if (own_fd < 0)
		return -errno;
	struct probe *probe = NEW(struct probe);

	*probe = (struct probe){ .call.kind = &kind, .fd = own_fd, .timeout_ns = timeout_ns };
	int ret = timed_call_run(&probe->call, timeout_ns);

	if (ret)
		return ret;
	ret = probe->result;
	*out = probe->found;
	probe_discard(&probe->call);
	return ret;
}
