#include "symbolize/generated_code.h"

#include "base/clock.h"
#include "base/numbers.h"
#include "base/scope.h"
#include "os/per_cpu.h"
#include "os/perf_event.h"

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

struct generated_code {
	struct per_cpu rings; // of struct perf_ring
	bool cpus_changed;    // so that a CPU may have had no ring for a while
	size_t ring_bytes;
	VEC(struct extent) extents;
	uint64_t updated_ns;
};

static int open_ring(void *context, void *object, uint32_t cpu,
		     struct error *err __attribute__((unused)))
{
	const struct perf_event_attr attr = { .config = PERF_COUNT_SW_DUMMY, .ksymbol = 1 };
	struct generated_code *code = context;
	struct perf_ring *ring = object;

	code->cpus_changed = true;
	ring->fd = perf_event_open_software(attr, (int)cpu);
	return ring->fd < 0 ? ring->fd : perf_ring_map(ring, code->ring_bytes);
}

static void close_ring(void *context, void *ring)
{
	struct generated_code *code = context;

	code->cpus_changed = true;
	perf_ring_close(ring);
}

// Gives each online CPU a ring that works. False if one had none, so that reports may be missing.
static bool follow_cpus(struct generated_code *code)
{
	code->cpus_changed = false;
	return !per_cpu_update(&code->rings, NULL) && !code->cpus_changed;
}

struct generated_code *generated_code_create(void)
{
	static const struct per_cpu_ops ops = { sizeof(struct perf_ring), open_ring, close_ring };
	struct generated_code *code = NEW(struct generated_code);
	size_t cpu_count = (size_t)MAX(sysconf(_SC_NPROCESSORS_CONF), 1);
	size_t wanted_bytes = CLAMP(ALL_RINGS_BYTES / cpu_count, 16 * KIB, 64 * KIB);

	code->ring_bytes = round_up_pow2(MAX(wanted_bytes, (size_t)getpagesize()));
	code->rings = (struct per_cpu){ &ops, .context = code };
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
	per_cpu_close(&code->rings);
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
static bool read_ring(struct generated_code *code, struct perf_ring *ring)
{
	AUTO_BUFFER struct buffer copy = { 0 };
	struct cursor reports = perf_ring_peek(ring, &copy);

	perf_ring_consume(ring, copy.count);
	for (struct perf_record record; perf_record_next(&reports, &record);) {
		if (record.header.type == PERF_RECORD_KSYMBOL)
			add_report(code, record.body);
	}
	return copy.count < code->ring_bytes - MAX_REPORT_BYTES;
}

bool generated_code_update(struct generated_code *code)
{
	bool whole = follow_cpus(code);

	if (code->updated_ns > REMEMBER_FREED_NS)
		forget_freed(code, code->updated_ns - REMEMBER_FREED_NS);
	code->updated_ns = monotonic_ns();
	VEC_FOREACH(ring, &code->rings.entries)
		whole &= read_ring(code, ring->object);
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
