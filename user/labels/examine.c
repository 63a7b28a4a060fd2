#include "labels/examine.h"

#include "base/clock.h"
#include "base/log.h"
#include "base/numbers.h"
#include "base/scope.h"
#include "base/text.h"
#include "proc/process_memory.h"
#include "proc/timed_read.h"

#define WORKER_NS (10 * NS_PER_SEC)
#define MAX_ENVIRONMENT_BYTES (128 * KIB)
#define MAX_MAPS_BYTES (512 * KIB)
#define MAX_CONTEXT_BYTES (64 * KIB)
#define CONTEXT_NAME "OTEL_CTX"
// A descriptor's second word is a distance from the thread pointer if it is less than this.
#define MAX_STATIC_BYTES (16 << 20)

struct context_header {
	char signature[8];
	uint32_t version;
	uint32_t payload_bytes;
	uint64_t published_ns; // 0 while it changes
	uint64_t payload_addr;
};

static bool ask(struct examiner *examiner, struct worker_request request, struct buffer *reply)
{
	struct error err = { 0 };

	request.timeout_ns = WORKER_NS;
	request.max_reply_size = 4 * KIB;
	if (!worker_call(examiner->worker, &request, reply, &err))
		return true;
	log_debug("cannot look for labels in %s: %s", request.binary->path, err.message);
	return false;
}

static void find_facts(struct examiner *examiner, struct examined_file *examined)
{
	AUTO_CLOSE int fd = mapped_file_open(examined->file);
	AUTO_BUFFER struct buffer reply = { 0 };
	const struct binary binary = { examined->file->module_id, fd, -1, examined->file->path };

	examined->has_facts = !error_is_shortage(fd);
	if (fd >= 0 && ask(examiner, (struct worker_request){ .binary = &binary }, &reply) &&
	    reply.count == sizeof(examined->facts))
		memcpy(&examined->facts, reply.items, reply.count);
}

static void place_trace(struct examination *work, const struct examined_file *file,
			struct process_memory *memory)
{
	enum trace_access access = file->facts.trace_access;
	struct label_places *places = &work->places;
	int64_t slot[2] = { 0, file->facts.trace_offset };

	if (access != TRACE_FIXED &&
	    !process_memory_read(memory, file->code_addr + file->facts.slot_distance, slot,
				 access == TRACE_BY_DESCRIPTOR ? sizeof(slot) : sizeof(*slot)))
		return;
	// For a library that was loaded late, the descriptor points to a block's number and an
	// offset.
	if (access == TRACE_BY_DESCRIPTOR && slot[1] >= MAX_STATIC_BYTES) {
		if (!process_memory_read(memory, (uint64_t)slot[1], slot, sizeof(slot)))
			return;
		access = TRACE_BY_MODULE;
	}
	// Until the loader has been there, the slot is empty.
	if (access != TRACE_FIXED && (!slot[0] || (access == TRACE_BY_DESCRIPTOR && !slot[1])))
		return;
	places->has_trace = true;
	places->trace_offset = slot[access != TRACE_BY_OFFSET];
	places->block_entry =
		access == TRACE_BY_MODULE ? (uint32_t)slot[0] * (work->has_musl ? 8 : 16) : 0;
#ifdef SONDE_X86_64
	places->vector_offset = 8;
#else
	places->vector_offset = work->has_musl ? -8 : 0;
#endif
}

// With a terminator. As much as could be read, up to the limit.
static struct buffer read_proc_file(uint32_t pid, const char *name, size_t max_bytes)
{
	AUTO_FREE char *path = mem_printf("/proc/%u/%s", pid, name);
	const struct read_request request = { pid, path, .size = max_bytes, .goes_on = true };
	struct buffer text = { .items = mem_resize(NULL, max_bytes + 1, 1),
			       .capacity = max_bytes + 1 };
	ssize_t got = timed_read(&request, text.items);

	text.count = (size_t)MAX(got, 0);
	VEC_PUSH(&text, 0);
	return text;
}

static void read_context(struct examiner *examiner, struct examination *work,
			 struct process_memory *memory)
{
	AUTO_BUFFER struct buffer maps = read_proc_file(work->pid, "maps", MAX_MAPS_BYTES);
	const char *line = strstr((const char *)maps.items, ":" CONTEXT_NAME);
	struct context_header header;
	struct context_header after;

	if (!line)
		return;
	while (line > (const char *)maps.items && line[-1] != '\n')
		line--;
	uint64_t header_addr = strtoull(line, NULL, 16);

	if (!process_memory_read(memory, header_addr, &header, sizeof(header)) ||
	    memcmp(header.signature, CONTEXT_NAME, sizeof(header.signature)) != 0 ||
	    header.version != 2 || !header.published_ns ||
	    header.payload_bytes - 1 >= MAX_CONTEXT_BYTES)
		return;
	AUTO_FREE void *payload = mem_alloc(header.payload_bytes, 1);
	AUTO_BUFFER struct buffer reply = { 0 };

	if (process_memory_read(memory, header.payload_addr, payload, header.payload_bytes) &&
	    process_memory_read(memory, header_addr, &after, sizeof(after)) &&
	    after.published_ns == header.published_ns &&
	    ask(examiner,
		(struct worker_request){ &(struct binary){ 0, -1, -1, CONTEXT_NAME }, payload,
					 .size = header.payload_bytes },
		&reply) &&
	    reply.count)
		snprintf(work->service, sizeof(work->service), "%.*s", (int)reply.count,
			 (const char *)reply.items);
}

static void read_environment(struct examination *work)
{
	static const char name[] = "OTEL_SERVICE_NAME=";
	static const char attributes[] = "OTEL_RESOURCE_ATTRIBUTES=";
	static const char key[] = "service.name=";
	AUTO_BUFFER struct buffer text =
		read_proc_file(work->pid, "environ", MAX_ENVIRONMENT_BYTES);
	const char *end = (const char *)text.items + text.count;

	for (const char *at = (const char *)text.items; at < end; at += strlen(at) + 1) {
		const char *pair = text_starts_with(at, attributes) ? strstr(at, key) : NULL;

		if (text_starts_with(at, name) && at[strlen(name)])
			snprintf(work->service, sizeof(work->service), "%s", at + strlen(name));
		else if (pair && strchr("=, ", pair[-1]) && !*work->service)
			snprintf(work->service, sizeof(work->service), "%.*s",
				 (int)strcspn(pair + strlen(key), ","), pair + strlen(key));
	}
}

void examine(struct examiner *examiner, struct examination *work)
{
	AUTO(process_memory_free) struct process_memory memory = { 0 };

	process_memory_choose(&memory, work->pid, work->pid);
	read_environment(work);
	read_context(examiner, work, &memory);
	VEC_FOREACH(file, &work->files) {
		if (!file->has_facts)
			find_facts(examiner, file);
		if (file->facts.trace_access && !work->places.has_trace)
			place_trace(work, file, &memory);
		if (!file->facts.go_labels)
			continue;
		work->places.go_labels = file->facts.go_labels;
		work->places.curg_offset = file->facts.curg_offset;
		work->places.labels_offset = file->facts.labels_offset;
	}
}
