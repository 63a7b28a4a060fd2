#include "runtime/script/probe.h"

#include "base/clock.h"
#include "base/numbers.h"
#include "elf/symtab.h"
#include "worker/channel.h"
#include "worker/serve.h"

#define MEMORY_LIMIT (64 * MIB)
#define TIMEOUT_NS (10 * NS_PER_SEC)

struct script_facts script_probe_file(const struct script_kind *kind, const struct elf_file *file)
{
	// A stripped build has only what it exports.
	struct symbol_table exports;
	struct script_facts facts = { 0 };

	if (symbol_table_open(file, SHT_DYNSYM, &exports) && !elf_file_is_32_bit(file))
		kind->probe(&exports, &facts);
	return facts;
}

static int serve(void *kind, struct served_request *request __attribute__((unused)),
		 struct buffer *reply, struct error *err)
{
	AUTO_DESTROY(elf_file) struct elf_file *file = NULL;
	int fd = worker_open(FOLDER_BINARY, "");
	int ret = fd < 0 ? error_set(err, fd, "open it") : elf_file_create(fd, &file, err);

	if (ret)
		return ret;
	struct script_facts facts = script_probe_file(kind, file);

	buffer_put(reply, &facts, sizeof(facts));
	return 0;
}

void script_worker_main(const struct script_kind *kind, int argc, char **argv)
{
	worker_serve(argc, argv, serve, (void *)kind);
}

int script_probe(const struct script_kind *kind, const struct mapped_file *file,
		 struct script_facts *out, struct worker_usage *usage, struct error *err)
{
	AUTO_CLOSE int fd = mapped_file_open(file);

	if (fd < 0)
		return error_set(err, fd, "open it");
	struct worker *worker = worker_create(
		&(struct worker_options){ .role = kind->role, .memory_limit = MEMORY_LIMIT });
	const struct binary binary = { file->module_id, fd, -1, file->path };
	const struct worker_request call = { .binary = &binary,
					     .timeout_ns = TIMEOUT_NS,
					     .max_reply_size = 4 * KIB };
	AUTO_BUFFER struct buffer reply = { 0 };
	int ret = worker_call(worker, &call, &reply, err);
	struct cursor cursor = cursor_over(reply.items, ret ? 0 : reply.count);

	*usage = worker_usage(worker);
	worker_destroy(worker);
	cursor_read(&cursor, out, sizeof(*out));
	out->version[sizeof(out->version) - 1] = '\0';
	if (!ret && (cursor.failed || out->refusal >= kind->refusal_count))
		return error_set(err, -EBADMSG, "read the worker's reply");
	return ret;
}
