#include "unwind/rule_worker.h"

#include "base/clock.h"
#include "base/hashmap.h"
#include "base/numbers.h"
#include "elf/decompress.h"
#include "elf/symtab.h"
#include "unwind/file_rules.h"
#include "unwind/rule_page.h"
#include "worker/channel.h"
#include "worker/serve.h"

#define MAX_OPEN_FILES 16
// libdw keeps each entry of a table that it has read, until the file is closed.
#define MAX_PAGES_WHILE_OPEN 64
#define DEFAULT_MEMORY_LIMIT GIB
#define TIMEOUT_NS (10 * NS_PER_SEC)

struct open_files {
	struct hashmap rules; // binary id to struct file_rules
	unsigned pages_made;
	struct decoder *decoder;
	const char *const *symbols;
	size_t symbol_count;
};

static void close_all(struct open_files *files)
{
	HASHMAP_FOREACH(entry, &files->rules)
		file_rules_destroy(entry->value);
	hashmap_free(&files->rules);
	mem_give_back();
}

static void write_page(const struct open_files *files, struct file_rules *rules,
		       uint64_t file_offset, const struct debug_search *search,
		       struct buffer *reply)
{
	size_t start = reply->count;

	file_rules_write_page(rules, file_offset, search, reply);
	for (size_t i = 0; i < files->symbol_count; i++) {
		if (files->symbols[i] &&
		    symbol_may_be_exported(file_rules_file(rules), files->symbols[i])) {
			page_writer_mark(reply, start, (uint8_t)(i + 1));
			break;
		}
	}
}

static int serve(void *context, struct served_request *request, struct buffer *reply,
		 struct error *err)
{
	struct open_files *files = context;
	uint64_t file_offset = CURSOR_READ(&request->body, uint64_t);
	struct file_rules *rules = hashmap_remove(&files->rules, request->binary_id);
	const struct debug_search search = {
		.binary_path = request->binary_path,
		.debug_dirs = request->debug_dirs,
		.debug_dir_count = request->debug_dir_count,
		.open = worker_open_debug_file,
	};

	if (file_offset == REQUEST_CLOSE_FILE) {
		file_rules_destroy(rules);
		return 0;
	}
	if (!rules) {
		struct elf_file *file = NULL;
		int fd = worker_open(FOLDER_BINARY, "");
		int ret = fd < 0 ? error_set(err, fd, "open it") : elf_file_create(fd, &file, err);

		if (ret)
			return ret;
		rules = file_rules_create(file, files->decoder);
	}
	if (files->rules.count == MAX_OPEN_FILES)
		close_all(files);
	hashmap_put(&files->rules, request->binary_id, rules);
	if (file_offset == REQUEST_DESCRIBE_FILE)
		file_rules_describe(rules, &search, reply);
	else
		write_page(files, rules, file_offset, &search, reply);
	if (++files->pages_made % MAX_PAGES_WHILE_OPEN == 0)
		close_all(files);
	return 0;
}

void rule_worker_main(int argc, char **argv, const char *const *symbols, size_t symbol_count)
{
	struct open_files files = { .decoder = decoder_create(),
				    .symbols = symbols,
				    .symbol_count = symbol_count };

	decompress_load_libraries();
	worker_serve(argc, argv, serve, &files);
}

struct worker *rule_worker_create(const char *const *debug_dirs, size_t debug_dir_count,
				  size_t memory_limit)
{
	return worker_create(&(struct worker_options){
		.role = RULE_WORKER_ROLE,
		.memory_limit = memory_limit ?: DEFAULT_MEMORY_LIMIT,
		.debug_dirs = debug_dirs,
		.debug_dir_count = debug_dir_count,
	});
}

int rule_worker_call(struct worker *worker, const struct binary *binary, uint64_t request,
		     struct buffer *reply, struct error *err)
{
	const struct worker_request call = {
		.binary = binary,
		.bytes = &request,
		.size = sizeof(request),
		.timeout_ns = TIMEOUT_NS,
		.max_reply_size = MAX_RULE_PAGE_BYTES,
	};

	return worker_call(worker, &call, reply, err);
}

char *rule_worker_describe(struct worker *worker, const struct binary *binary)
{
	AUTO_BUFFER struct buffer reply = { 0 };
	struct error err = { 0 };

	if (rule_worker_call(worker, binary, REQUEST_DESCRIBE_FILE, &reply, &err))
		return mem_printf("none: %s", err.message);
	buffer_put_string(&reply, "");
	return mem_strdup((char *)reply.items);
}
