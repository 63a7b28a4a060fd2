#include "symbolize/symbolizer.h"

#include <fcntl.h>
#include <sys/utsname.h>

#include "base/clock.h"
#include "base/hash.h"
#include "base/log.h"
#include "base/numbers.h"
#include "base/scope.h"
#include "os/own_vdso.h"
#include "os/safe_open.h"
#include "symbolize/debuginfod.h"
#include "symbolize/kernel.h"
#include "symbolize/name_cache.h"

#define DEFAULT_CACHE_BYTES (32 * MIB)
#define DEFAULT_WORKER_BYTES (2 * GIB)
#define DWARF_TIMEOUT_NS (60 * NS_PER_SEC)
#define SYMBOLS_TIMEOUT_NS (10 * NS_PER_SEC)
// For a debug file, which may have been installed meanwhile.
#define SEARCH_AGAIN_NS (300 * NS_PER_SEC)
#define MAX_REPLY_SIZE (256 * MIB)

struct symbolizer {
	struct worker *worker;
	size_t max_reply_size;
	struct downloader *downloader;
	struct name_cache files;
	struct name_cache vmlinux; // apart, since its ids are not the caller's
	struct kernel *kernel;
};

// One file and the way in which it is asked about.
struct question {
	const struct binary *binary;
	struct name_request request;
	const char *build_id; // the one wanted, or ""
};

struct symbolizer *symbolizer_create(const struct symbolizer_options *options)
{
	struct symbolizer *symbolizer = NEW(struct symbolizer);
	size_t cache_bytes = options->cache_bytes ?: DEFAULT_CACHE_BYTES;
	size_t worker_bytes = options->worker_bytes ?: DEFAULT_WORKER_BYTES;

	symbolizer->max_reply_size = MIN(worker_bytes, MAX_REPLY_SIZE);
	symbolizer->worker = worker_create(&(struct worker_options){
		.role = SYMBOLIZER_ROLE,
		.memory_limit = worker_bytes,
		.debug_dirs = options->debug_dirs,
		.debug_dir_count = options->debug_dir_count,
	});
	symbolizer->downloader = downloader_create();
	name_cache_init(&symbolizer->files, cache_bytes - cache_bytes / 4);
	name_cache_init(&symbolizer->vmlinux, cache_bytes / 4);
	if (!options->files_only)
		symbolizer->kernel = kernel_create("");
	return symbolizer;
}

void symbolizer_destroy(struct symbolizer *symbolizer)
{
	if (!symbolizer)
		return;
	worker_destroy(symbolizer->worker);
	downloader_destroy(symbolizer->downloader);
	name_cache_free(&symbolizer->files);
	name_cache_free(&symbolizer->vmlinux);
	kernel_destroy(symbolizer->kernel);
	free(symbolizer);
}

static int ask_once(struct symbolizer *symbolizer, const struct question *question,
		    struct address_batch batch, struct cached_file *file, struct error *err)
{
	AUTO_BUFFER struct buffer message = { 0 };
	AUTO_BUFFER struct buffer reply = { 0 };
	struct name_request request = question->request;

	if (monotonic_ns() > file->searched_ns + SEARCH_AGAIN_NS)
		file->searched_ns = 0;
	request.skip_search = file->searched_ns != 0;
	request.skip_dwarf = file->skip_dwarf;
	request.address_count = batch.count;
	buffer_put(&message, &request, sizeof(request));
	buffer_put_string(&message, question->build_id);
	buffer_put(&message, batch.elf_addrs, batch.count * sizeof(*batch.elf_addrs));

	struct worker_request call = {
		.binary = question->binary,
		.bytes = message.items,
		.size = message.count,
		.timeout_ns = file->skip_dwarf ? SYMBOLS_TIMEOUT_NS : DWARF_TIMEOUT_NS,
		.max_reply_size = symbolizer->max_reply_size,
		.download = downloader_get,
		.download_context = symbolizer->downloader,
	};
	int ret = worker_call(symbolizer->worker, &call, &reply, err);

	if (ret)
		return ret;
	if (!cached_file_add_reply(file, batch.elf_addrs, batch.count,
				   cursor_over(reply.items, reply.count)))
		return error_say(err, -EBADMSG, "the names worker's reply makes no sense");
	return 0;
}

static bool cost_a_worker(int code)
{
	return code == -EPIPE || code == -ETIMEDOUT || code == -EBADMSG || code == -EMSGSIZE;
}

static int ask(struct symbolizer *symbolizer, const struct question *question,
	       struct address_batch batch, struct cached_file *file, struct error *err)
{
	bool was_degraded = file->is_degraded;
	bool was_fresh = !worker_is_running(symbolizer->worker);
	int ret = ask_once(symbolizer, question, batch, file, err);

	// What it had kept of other files may have left too little memory for this one.
	if (ret == -EPIPE && !was_fresh)
		ret = ask_once(symbolizer, question, batch, file, err);
	// Most of what can be wrong with a file is in its DWARF.
	if (cost_a_worker(ret) && !file->skip_dwarf) {
		log_debug("%s: %s", question->binary->path, err->message);
		file->skip_dwarf = true;
		ret = ask_once(symbolizer, question, batch, file, err);
	}
	// Each batch would wait again for a filesystem that does not answer, or search again for
	// the kernel's debug file.
	bool gives_up = cost_a_worker(ret) || ret == -EIO ||
			(ret == -ENOENT && question->request.kind == ADDRESS_KERNEL_TEXT);

	if (file->skip_dwarf || gives_up)
		backoff_fail(&file->retry, monotonic_ns());
	if (gives_up) {
		file->given_up = true;
		file->origin = pool_add_string(&file->strings, err->message);
		file->remedy = 0;
	}
	if (!ret && file->is_degraded && !was_degraded)
		log_warning("%s: %s. %s", question->binary->path,
			    (const char *)pool_get(&file->strings, file->origin),
			    (const char *)pool_get(&file->strings, file->remedy));
	return ret;
}

// Asks the worker about those addresses that the cache lacks.
static int complete(struct symbolizer *symbolizer, const struct question *question,
		    const uint64_t *addresses, size_t count, struct cached_file *file,
		    struct error *err)
{
	AUTO_VEC VEC(uint64_t) missing = { 0 };

	for (size_t i = 0; i < count; i++) {
		if (!cached_file_find(file, addresses[i]))
			VEC_PUSH(&missing, addresses[i]);
	}
	if (file->answered && !missing.count)
		return 0;
	if (file->given_up)
		return error_say(err, -EPIPE, "%s",
				 (const char *)pool_get(&file->strings, file->origin));
	return ask(symbolizer, question, batch_arrange(missing.items, missing.count), file, err);
}

// `kept` remembers the copies, by the string's id in the cache.
static const char *copy_string(const struct cached_file *file, uint32_t id, const char **kept,
			       struct names *out)
{
	if (!kept[id])
		kept[id] = names_keep(out, pool_get(&file->strings, id));
	return kept[id];
}

static void copy_answers(const struct cached_file *file, const char *path,
			 const uint64_t *addresses, size_t count, struct names *out)
{
	AUTO_FREE const char **kept = mem_alloc(pool_count(&file->strings), sizeof(*kept));

	out->build_id = copy_string(file, file->build_id, kept, out);
	out->origin = copy_string(file, file->origin, kept, out);
	out->remedy = copy_string(file, file->remedy, kept, out);
	out->warned = file->is_degraded;
	for (size_t i = 0; i < count; i++) {
		const struct address_reply *answer = cached_file_find(file, addresses[i]);

		if (!answer || !answer->frames.count) {
			names_add_unnamed(out, path,
					  answer ? answer->function_start : addresses[i]);
			continue;
		}
		VEC_PUSH(&out->addresses, { .first_frame = (uint32_t)out->frames.count,
					    .frame_count = answer->frames.count,
					    .named = true });
		for (uint32_t depth = 0; depth < answer->frames.count; depth++) {
			struct pooled_frame frame =
				file->frames.items[answer->frames.first + depth];

			VEC_PUSH(&out->frames, { copy_string(file, frame.name, kept, out),
						 copy_string(file, frame.system_name, kept, out),
						 copy_string(file, frame.file, kept, out),
						 frame.line, frame.start_line });
		}
	}
}

static void answer(struct symbolizer *symbolizer, struct name_cache *cache,
		   const struct question *question, const uint64_t *addresses, size_t count,
		   struct names *out)
{
	struct cached_file *file = name_cache_use(cache, question->binary->id);
	struct error err = { 0 };

	if (backoff_is_due(&file->retry, monotonic_ns()))
		cached_file_clear(file);
	int ret = complete(symbolizer, question, addresses, count, file, &err);

	copy_answers(file, question->binary->path, addresses, count, out);
	out->is_final = !ret && !file->skip_dwarf;
	if (ret) {
		out->origin = names_keep(out, err.message);
		out->remedy = names_keep(out, err.remedy);
		out->unreadable = true;
	}
	name_cache_trim(cache, file);
}

// The cache is by file offset, so other kinds of question pass it by.
static void answer_uncached(struct symbolizer *symbolizer, const struct question *question,
			    const uint64_t *addresses, size_t count, struct names *out)
{
	AUTO(name_cache_free) struct name_cache cache;

	name_cache_init(&cache, 0);
	answer(symbolizer, &cache, question, addresses, count, out);
}

void symbolizer_name_offsets(struct symbolizer *symbolizer, const struct binary *binary,
			     const uint64_t *file_offsets, size_t count, struct names *out)
{
	struct question question = { binary, { .kind = ADDRESS_FILE_OFFSET }, "" };

	answer(symbolizer, &symbolizer->files, &question, file_offsets, count, out);
}

void symbolizer_name_elf_addrs(struct symbolizer *symbolizer, const struct binary *binary,
			       const uint64_t *elf_addrs, size_t count, struct names *out)
{
	struct question question = { binary, { .kind = ADDRESS_ELF }, "" };

	answer_uncached(symbolizer, &question, elf_addrs, count, out);
}

void symbolizer_name_recorded(struct symbolizer *symbolizer, const char *path,
			      const struct recorded_mapping *mapping, const uint64_t *file_offsets,
			      size_t count, struct names *out)
{
	AUTO_CLOSE int root = open("/", O_PATH | O_CLOEXEC);
	AUTO_CLOSE int fd = !strcmp(path, "[vdso]") ? own_vdso_open()
						    : safe_locate(root, path, SYMBOLS_TIMEOUT_NS);
	struct binary binary = { .fd = fd, .root_fd = root, .path = path };
	struct question question = {
		.binary = &binary,
		.request.kind = ADDRESS_FILE_OFFSET,
		.request.is_recorded = true,
		.request.mapping_offset = mapping->file_offset,
		.request.mapping_size = mapping->size,
		.build_id = mapping->build_id,
	};

	answer_uncached(symbolizer, &question, file_offsets, count, out);
}

void symbolizer_name_vmlinux(struct symbolizer *symbolizer, const char *build_id,
			     const uint64_t *text_offsets, size_t count, struct names *out)
{
	AUTO_CLOSE int root = open("/", O_PATH | O_CLOEXEC);
	struct utsname host = { 0 };

	uname(&host);
	struct binary binary = { hash_bytes(build_id, strlen(build_id)), -1, root, host.release };
	struct question question = { &binary, { .kind = ADDRESS_KERNEL_TEXT }, build_id };

	answer(symbolizer, &symbolizer->vmlinux, &question, text_offsets, count, out);
}

static void name_in_vmlinux(void *symbolizer, const char *build_id, const uint64_t *text_offsets,
			    size_t count, struct names *out)
{
	symbolizer_name_vmlinux(symbolizer, build_id, text_offsets, count, out);
}

void symbolizer_name_kernel(struct symbolizer *symbolizer, const uint64_t *kernel_addrs,
			    size_t count, struct names *out)
{
	if (!symbolizer->kernel)
		symbolizer->kernel = kernel_create("");
	kernel_name(symbolizer->kernel, kernel_addrs, count, name_in_vmlinux, symbolizer, out);
}

void symbolizer_forget(struct symbolizer *symbolizer, bool (*knows)(void *context, uint64_t id),
		       void *context)
{
	name_cache_forget(&symbolizer->files, knows, context);
}

struct worker_usage symbolizer_usage(const struct symbolizer *symbolizer)
{
	return worker_usage(symbolizer->worker);
}
