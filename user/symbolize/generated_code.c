#include "symbolize/generated_code.h"

#include <linux/perf_event.h>
#include <sys/mman.h>
#include <sys/syscall.h>

#include "base/buffer.h"
#include "base/clock.h"
#include "base/numbers.h"
#include "base/scope.h"

// Some 600 reports on each CPU.
#define RING_BYTES (64 * KIB)
#define MAX_REPORT_BYTES 1024
// Samples of freed code can be waiting to be named for this long.
#define REMEMBER_FREED_NS (60 * NS_PER_SEC)

struct extent {
	uint64_t start;
	uint64_t size;
	char *name;
	bool is_bpf;
	int loads;	     // minus the times that it was freed
	uint64_t changed_ns; // when that was noticed
};

struct generated_code {
	VEC(struct perf_event_mmap_page *) rings;
	VEC(struct extent) extents;
	bool is_following;
	uint64_t updated_ns;
};

static size_t mapped_bytes(void)
{
	return (size_t)getpagesize() + RING_BYTES;
}

static int follow_cpu(struct generated_code *code, int cpu)
{
	struct perf_event_attr attr = {
		.type = PERF_TYPE_SOFTWARE,
		.size = sizeof(attr),
		.config = PERF_COUNT_SW_DUMMY,
		.ksymbol = 1,
	};
	// The mapping alone keeps the event alive.
	AUTO_CLOSE int fd =
		(int)syscall(SYS_perf_event_open, &attr, -1, cpu, -1, PERF_FLAG_FD_CLOEXEC);

	if (fd < 0)
		return -errno;
	void *ring = mmap(NULL, mapped_bytes(), PROT_READ | PROT_WRITE, MAP_SHARED, fd, 0);

	if (ring == MAP_FAILED)
		return -errno;
	VEC_PUSH(&code->rings, ring);
	return 0;
}

struct generated_code *generated_code_create(void)
{
	struct generated_code *code = NEW(struct generated_code);
	long cpu_count = sysconf(_SC_NPROCESSORS_CONF);

	code->is_following = true;
	for (int cpu = 0; cpu < cpu_count && code->is_following; cpu++) {
		int ret = follow_cpu(code, cpu);

		code->is_following = !ret || ret == -ENODEV; // that one is offline
	}
	return code;
}

// Keeps what is loaded, and what was freed after `since_ns`.
static void forget_freed(struct generated_code *code, uint64_t since_ns)
{
	size_t kept = 0;

	VEC_FOREACH(extent, &code->extents) {
		if (extent->loads > 0 || extent->changed_ns > since_ns)
			code->extents.items[kept++] = *extent;
		else
			free(extent->name);
	}
	code->extents.count = kept;
}

static void forget_all(struct generated_code *code)
{
	VEC_FOREACH(extent, &code->extents)
		free(extent->name);
	VEC_FREE(&code->extents);
}

void generated_code_destroy(struct generated_code *code)
{
	if (!code)
		return;
	VEC_FOREACH(ring, &code->rings)
		munmap(*ring, mapped_bytes());
	VEC_FREE(&code->rings);
	forget_all(code);
	free(code);
}

// Reports from different CPUs come in no order, so they are counted rather than replayed.
static void add_report(struct generated_code *code, struct cursor report)
{
	uint64_t start = CURSOR_READ(&report, uint64_t);
	uint32_t size = CURSOR_READ(&report, uint32_t);
	bool is_bpf = CURSOR_READ(&report, uint16_t) == PERF_RECORD_KSYMBOL_TYPE_BPF;
	int change = CURSOR_READ(&report, uint16_t) & PERF_RECORD_KSYMBOL_FLAGS_UNREGISTER ? -1 : 1;
	const char *name = cursor_string(&report);

	VEC_FOREACH(extent, &code->extents) {
		if (extent->start == start && extent->size == size && !strcmp(extent->name, name)) {
			extent->loads += change;
			extent->changed_ns = code->updated_ns;
			return;
		}
	}
	VEC_PUSH(&code->extents,
		 { start, size, mem_strdup(name), is_bpf, change, code->updated_ns });
}

// False if the ring has been full.
static bool read_ring(struct generated_code *code, struct perf_event_mmap_page *ring)
{
	const uint8_t *data = (const uint8_t *)ring + getpagesize();
	uint64_t head = __atomic_load_n(&ring->data_head, __ATOMIC_ACQUIRE);
	size_t size = head - ring->data_tail;
	size_t first = ring->data_tail % RING_BYTES;
	AUTO_BUFFER struct buffer reports = { 0 };

	buffer_put(&reports, data + first, MIN(size, RING_BYTES - first));
	buffer_put(&reports, data, size - reports.count);
	__atomic_store_n(&ring->data_tail, head, __ATOMIC_RELEASE);

	for (struct cursor rest = cursor_over(reports.items, size); rest.left && !rest.failed;) {
		struct perf_event_header header = CURSOR_READ(&rest, struct perf_event_header);
		size_t body_size = header.size - sizeof(header);
		const void *body = cursor_take(&rest, body_size);

		if (body && header.type == PERF_RECORD_KSYMBOL)
			add_report(code, cursor_over(body, body_size));
	}
	return size < RING_BYTES - MAX_REPORT_BYTES;
}

bool generated_code_update(struct generated_code *code)
{
	bool whole = code->is_following;

	if (code->updated_ns > REMEMBER_FREED_NS)
		forget_freed(code, code->updated_ns - REMEMBER_FREED_NS);
	code->updated_ns = monotonic_ns();
	VEC_FOREACH(ring, &code->rings)
		whole &= read_ring(code, *ring);
	if (!whole)
		forget_all(code);
	return whole;
}

bool generated_code_find(const struct generated_code *code, uint64_t addr,
			 struct generated_function *out)
{
	bool found = false;

	VEC_FOREACH(extent, &code->extents) {
		if (addr - extent->start >= extent->size)
			continue;
		bool agrees = !found || (out->name && !strcmp(out->name, extent->name));

		out->name = agrees ? extent->name : NULL;
		out->owner = extent->is_bpf ? "[bpf]" : "[trampoline]";
		found = true;
	}
	return found;
}
