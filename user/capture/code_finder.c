#include "capture/code_finder.h"

#include "base/clock.h"
#include "base/log.h"
#include "base/numbers.h"
#include "base/text.h"
#include "capture/module_binary.h"
#include "elf/code_search.h"
#include "os/safe_open.h"
#include "proc/procfs.h"
#include "worker/channel.h"
#include "worker/serve.h"

#define WORKER_BYTES (64 * MIB)
#define WORKER_NS (10 * NS_PER_SEC)
// The loop that reads samples waits this long for a file's first bytes. After that the worker
// looks.
#define GLANCE_NS (20 * NS_PER_MS)
#define OPEN_NS NS_PER_SEC

struct code_finder {
	struct runtime_host *host;
	struct worker *worker;
	struct list searches;
};

struct code_request {
	struct code_part mapping;
	struct code_part anchor; // all zeros to seek the members of the mapping's file
};

struct search {
	struct job job;
	struct list_link link;
	struct code_finder *finder;
	uint64_t id;
	struct process *process; // pinned
	uint32_t pid;
	uint64_t start_stack;
	struct mapping mapping; // a copy, whose sources are not held
	struct code_request request;
	struct mapped_file *file; // the original of a copy, or else the mapping's own
	bool is_answered;
	struct code_parts parts;
};

static int serve(void *context __attribute__((unused)), struct served_request *served,
		 struct buffer *reply, struct error *err)
{
	struct code_request request = CURSOR_READ(&served->body, struct code_request);
	AUTO_DESTROY(elf_file) struct elf_file *file = NULL;
	struct code_parts parts = { 0 };

	if (request.anchor.end) {
		int fd = worker_open(FOLDER_BINARY, "");
		int ret = fd < 0 ? error_set(err, fd, "open it") : elf_file_create(fd, &file, err);

		if (ret)
			return ret;
		code_search_copies(file, request.anchor, served->fd, request.mapping, &parts);
	} else {
		code_search_members(served->fd, request.mapping, &parts);
	}
	buffer_put(reply, &parts, sizeof(parts));
	return 0;
}

void code_worker_main(int argc, char **argv)
{
	worker_serve(argc, argv, serve, NULL);
}

struct code_finder *code_finder_create(struct runtime_host *host)
{
	struct code_finder *finder = NEW(struct code_finder);

	finder->host = host;
	finder->worker = worker_create(
		&(struct worker_options){ .role = CODE_WORKER_ROLE, .memory_limit = WORKER_BYTES });
	return finder;
}

void code_finder_destroy(struct code_finder *finder)
{
	if (finder)
		worker_destroy(finder->worker);
	free(finder);
}

struct worker_usage code_finder_usage(const struct code_finder *finder)
{
	return worker_usage(finder->worker);
}

// After an exec the memory would be that of the next program, which has another stack.
static int open_memory(const struct search *search)
{
	AUTO(process_memory_free) struct process_memory memory = { 0 };
	uint32_t tid = procfs_find_live_thread(search->pid);
	struct process_status status;

	process_memory_choose(&memory, search->pid, tid);
	if (!process_memory_read(&memory, search->mapping.start, &(char){ 0 }, 1))
		return memory.error ?: -ESRCH;
	return procfs_read_status(tid, &status) && status.start_stack == search->start_stack
		       ? take_fd(&memory.fd)
		       : -ESRCH;
}

static bool are_valid(const struct code_parts *parts, struct code_part mapping)
{
	if (parts->count > MAX_CODE_PARTS)
		return false;
	for (const struct code_part *at = parts->items; at < parts->items + parts->count; at++) {
		if (at->start < mapping.start || at->end <= at->start || at->end > mapping.end)
			return false;
		mapping.start = at->end;
	}
	return true;
}

static void run_search(struct job *job)
{
	struct search *search = (struct search *)job;
	const struct binary binary = module_binary_open(search->file->module_id, search->file);
	AUTO_CLOSE int located = binary.fd;
	AUTO_CLOSE int fd = located < 0			 ? located
			    : search->request.anchor.end ? open_memory(search)
							 : safe_open_regular(located, OPEN_NS);
	const struct worker_request call = { .binary = &binary,
					     .bytes = &search->request,
					     .size = sizeof(search->request),
					     .timeout_ns = WORKER_NS,
					     .max_reply_size = sizeof(search->parts),
					     .fd = &fd };
	AUTO_BUFFER struct buffer reply = { 0 };
	struct error err = { 0 };

	if (fd < 0 ? error_set(&err, fd, "open what is mapped")
		   : worker_call(search->finder->worker, &call, &reply, &err)) {
		log_debug("cannot look for the code of %s: %s", binary.path, err.message);
		return;
	}
	struct cursor cursor = cursor_over(reply.items, reply.count);

	cursor_read(&cursor, &search->parts, sizeof(search->parts));
	search->is_answered = !cursor.failed && are_valid(&search->parts, search->request.mapping);
}

static void finish_search(struct job *job)
{
	AUTO_FREE struct search *search = (struct search *)job;
	struct runtime_host *host = search->finder->host;
	struct process *process = search->process;
	bool seeks_copies = search->request.anchor.end;
	AUTO_VEC VEC(struct found_code) found = { 0 };

	// If the mapping has been replaced meanwhile, the bytes that were read may be its
	// successor's.
	if (seeks_copies && !host->is_closing)
		processes_update(host->processes);
	for (size_t i = 0; search->is_answered && i < search->parts.count; i++) {
		const struct code_part *part = &search->parts.items[i];
		struct mapped_file *file = mapped_file_open_member(
			search->file, seeks_copies ? search->file->elf_start : part->elf_start,
			(struct file_range){ part->start, part->end, part->file_offset });

		VEC_PUSH(&found, { part->start, part->end, part->file_offset, file });
	}
	enum mapping_kind rest = MAPPING_GENERATED;

	if (!seeks_copies && !search->is_answered && search->file->format != FORMAT_OTHER)
		rest = MAPPING_OF_ELF;
	address_space_settle(process->code.space, &search->mapping, found.items, found.count,
			     seeks_copies ? MAPPING_COPY : MAPPING_OF_ELF, rest);
	VEC_FOREACH(code, &found)
		mapped_file_release(code->file);
	mapped_file_release(search->file);
	list_remove(&search->finder->searches, &search->link);
	process->pins--;
	host->answered(host->context, search->id, NULL);
}

static struct code_part part_of(uint64_t start, uint64_t end, const struct mapping_source *source)
{
	return (struct code_part){ start, end, source ? source_file_offset(source, start) : 0, 0 };
}

static uint64_t start_search(struct code_finder *finder, struct process *process,
			     const struct mapping *mapping, const struct mapping_source *source)
{
	struct search *search = NEW(struct search);

	*search = (struct search){
		.job = { .run = run_search, .finish = finish_search },
		.finder = finder,
		.id = ++finder->host->last_request,
		.process = process,
		.pid = process->pid,
		.start_stack = process->start_stack,
		.mapping = *mapping,
		.request.mapping = part_of(mapping->start, mapping->end, mapping->source),
		.file = mapped_file_hold(source->file),
	};
	if (source == mapping->original)
		search->request.anchor = part_of(source->region.start, source->region.end, source);
	process->pins++;
	list_append(&finder->searches, &search->link);
	job_thread_submit(finder->host->thread, &search->job);
	return search->id;
}

static uint64_t find_search(const struct code_finder *finder, const struct process *process,
			    const struct mapping *mapping)
{
	for (struct list_link *link = finder->searches.first; link; link = link->next) {
		const struct search *search = LIST_ITEM(link, struct search, link);

		if (search->process == process && mapping_is_part_of(mapping, &search->mapping))
			return search->id;
	}
	return 0;
}

// A program that carries a library maps its own file a second time, at another distance.
static bool may_be_payload(const struct process *process, const struct mapping_source *source)
{
	uint64_t addr = process->code.program_addr;
	const struct mapping *program = address_space_overlap(process->code.space, addr, addr + 1);
	const struct code_region *own =
		program && program->source ? &program->source->region : NULL;
	const struct code_region *other = &source->region;

	return own && own->device == other->device && own->inode == other->inode &&
	       own->start - own->file_offset != other->start - other->file_offset;
}

// Code that can be written to without a record of that might not stay what it was compared with.
static bool may_be_copy(const struct mapping *mapping)
{
	return mapping->original && !mapping->may_change && mapping->until_ns == NO_DEADLINE;
}

bool code_finder_is_settled(const struct process *process, const struct mapping *mapping)
{
	const struct mapping_source *source = mapping->source;

	if (mapping->kind != MAPPING_UNSETTLED)
		return true;
	if (!source)
		return !may_be_copy(mapping);
	return !(source->file && source->file->format == FORMAT_OTHER) &&
	       !may_be_payload(process, source);
}

uint64_t code_finder_settle(struct code_finder *finder, struct process *process, uint32_t tid,
			    struct mapping *mapping)
{
	struct mapping_source *source = mapping->source;

	if (mapping->kind != MAPPING_UNSETTLED || finder->host->is_closing ||
	    (source ? !source->file || source->file->error : !may_be_copy(mapping)))
		return 0;
	uint64_t request = find_search(finder, process, mapping);

	if (request)
		return request;
	enum file_format format =
		source ? mapped_file_format(source->file, GLANCE_NS) : FORMAT_OTHER;

	if (format == FORMAT_ELF && !may_be_payload(process, source)) {
		mapping->kind = MAPPING_OF_ELF;
		return 0;
	}
	if (format == FORMAT_OTHER && may_be_copy(mapping)) {
		processes_open_source(finder->host->processes, process, tid, mapping->original);
		if (mapping->original->file)
			return start_search(finder, process, mapping, mapping->original);
	}
	// Runtimes map their files in memory in many small steps, and keep no ELF files there.
	if (source && (format != FORMAT_OTHER || !text_starts_with(source->region.path, "/memfd:")))
		return start_search(finder, process, mapping, source);
	mapping->kind = MAPPING_GENERATED;
	process->code.space->version++;
	return 0;
}
