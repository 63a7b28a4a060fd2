#include "symbolize/generated_code.h"

#include <sys/mman.h>

#include "base/buffer.h"
#include "base/clock.h"
#include "base/numbers.h"
#include "base/scope.h"
#include "os/cpu_event.h"
#include "os/cpu_set.h"

// A report takes some 100 bytes.
#define ALL_RINGS_BYTES (2 * MIB)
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

struct cpu_ring {
	struct cpu_event event;
	struct perf_event_mmap_page *control;
};

struct generated_code {
	VEC(struct cpu_ring) rings;
	size_t ring_bytes;
	VEC(struct extent) extents;
	uint64_t updated_ns;
};

static size_t mapped_bytes(const struct generated_code *code)
{
	return (size_t)getpagesize() + code->ring_bytes;
}

static int open_ring(struct generated_code *code, uint32_t cpu)
{
	const struct perf_event_attr attr = { .config = PERF_COUNT_SW_DUMMY, .ksymbol = 1 };
	struct cpu_ring ring;
	int ret = cpu_event_open(&ring.event, attr, cpu);

	if (ret)
		return ret;
	ring.control = mmap(NULL, mapped_bytes(code), PROT_READ | PROT_WRITE, MAP_SHARED,
			    ring.event.fd, 0);
	if (ring.control == MAP_FAILED) {
		close_fd(&ring.event.fd);
		return -errno;
	}
	VEC_PUSH(&code->rings, ring);
	return 0;
}

static void close_ring(const struct generated_code *code, struct cpu_ring *ring)
{
	munmap(ring->control, mapped_bytes(code));
	close(ring->event.fd);
}

// Gives each online CPU a ring that works. False if one had none, and so may have gone unheard.
static bool follow_cpus(struct generated_code *code)
{
	struct cpu_set missing;
	bool heard_all = !cpu_set_read_online(&missing, NULL);

	for (size_t i = code->rings.count; i--;) {
		struct cpu_ring *ring = &code->rings.items[i];

		if (cpu_event_still_runs(&ring->event)) {
			cpu_set_remove(&missing, ring->event.cpu);
			continue;
		}
		close_ring(code, ring);
		*ring = code->rings.items[--code->rings.count];
		heard_all = false;
	}
	CPU_SET_FOREACH(cpu, &missing) {
		if (open_ring(code, cpu))
			break;
	}
	return heard_all && !cpu_set_count(&missing);
}

struct generated_code *generated_code_create(void)
{
	struct generated_code *code = NEW(struct generated_code);
	size_t cpu_count = (size_t)MAX(sysconf(_SC_NPROCESSORS_CONF), 1);
	size_t wanted_bytes = CLAMP(ALL_RINGS_BYTES / cpu_count, 16 * KIB, 64 * KIB);

	code->ring_bytes = round_up_pow2(MAX(wanted_bytes, (size_t)getpagesize()));
	follow_cpus(code);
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
		close_ring(code, ring);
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
	size_t first = ring->data_tail % code->ring_bytes;
	AUTO_BUFFER struct buffer reports = { 0 };

	buffer_put(&reports, data + first, MIN(size, code->ring_bytes - first));
	buffer_put(&reports, data, size - reports.count);
	__atomic_store_n(&ring->data_tail, head, __ATOMIC_RELEASE);

	for (struct cursor rest = cursor_over(reports.items, size); rest.left && !rest.failed;) {
		struct perf_event_header header = CURSOR_READ(&rest, struct perf_event_header);
		size_t body_size = header.size - sizeof(header);
		const void *body = cursor_take(&rest, body_size);

		if (body && header.type == PERF_RECORD_KSYMBOL)
			add_report(code, cursor_over(body, body_size));
	}
	return size < code->ring_bytes - MAX_REPORT_BYTES;
}

bool generated_code_update(struct generated_code *code)
{
	bool whole = follow_cpus(code);

	if (code->updated_ns > REMEMBER_FREED_NS)
		forget_freed(code, code->updated_ns - REMEMBER_FREED_NS);
	code->updated_ns = monotonic_ns();
	VEC_FOREACH(ring, &code->rings)
		whole &= read_ring(code, ring->control);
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
