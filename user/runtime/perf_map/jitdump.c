#include "runtime/perf_map/jitdump.h"

#include "base/numbers.h"
#include "base/scope.h"
#include "symbolize/demangle.h"
#include "worker/serve.h"

#define MAGIC 0x4a695444
#define FLAG_ARCH_TIMESTAMP 1
#define MAX_NAME_BYTES 4096

enum {
	RECORD_LOAD,
	RECORD_MOVE,
	RECORD_DEBUG_INFO
};

struct file_header {
	uint32_t magic, version, size, machine, padding, pid;
	uint64_t timestamp, flags;
};

struct record_prefix {
	uint32_t id, size;
	uint64_t timestamp;
};

struct load_record {
	uint32_t pid, tid;
	uint64_t vma, addr, size, index;
};

struct move_record {
	uint32_t pid, tid;
	uint64_t vma, old_addr, new_addr, size, index;
};

struct debug_entry {
	uint64_t addr;
	uint32_t line, discriminator;
};

// Each of these three returns false if the record's body is cut short.

static bool digest_load(struct cursor body, struct code_change change, struct buffer *digest)
{
	struct load_record load = CURSOR_READ(&body, struct load_record);
	AUTO_FREE char *name = mem_printf("%.*s", MAX_NAME_BYTES, cursor_string(&body));
	AUTO_FREE char *readable = is_mangled(name) ? readable_name(name) : mem_strdup("");

	if (body.failed)
		return false;
	change = (struct code_change){ CHANGE_LOAD, change.time_ns, load.addr, load.size, 0 };
	buffer_put(digest, &change, sizeof(change));
	buffer_put_string(digest, name);
	buffer_put_string(digest, strlen(readable) <= MAX_NAME_BYTES ? readable : "");
	return true;
}

static bool digest_move(struct cursor body, struct code_change change, struct buffer *digest)
{
	struct move_record move = CURSOR_READ(&body, struct move_record);

	change = (struct code_change){ CHANGE_MOVE, change.time_ns, move.new_addr, move.size,
				       move.old_addr };
	if (!body.failed)
		buffer_put(digest, &change, sizeof(change));
	return !body.failed;
}

static bool digest_lines(struct cursor body, struct code_change change, struct buffer *digest)
{
	size_t start = digest->count;
	const char *last_file = "";

	change.kind = CHANGE_LINES;
	change.addr = CURSOR_READ(&body, uint64_t);
	change.size = CURSOR_READ(&body, uint64_t);
	buffer_put(digest, &change, sizeof(change));
	for (uint64_t i = 0; i < change.size && !body.failed; i++) {
		struct debug_entry entry = CURSOR_READ(&body, struct debug_entry);
		const char *file = cursor_string(&body);
		const struct dump_line line = { (uint32_t)MIN(entry.addr - change.addr, UINT32_MAX),
						*file ? entry.line : 0 };
		// perf takes the byte 0xff for the file of the entry before.
		bool is_same = !strcmp(file, "\xff") || !strcmp(file, last_file);

		buffer_put(digest, &line, sizeof(line));
		buffer_put_string(digest, is_same ? "" : file);
		last_file = is_same ? last_file : file;
	}
	if (body.failed)
		digest->count = start;
	return !body.failed;
}

static bool digest_record(struct record_prefix prefix, struct cursor body, struct buffer *digest)
{
	const struct code_change change = { .time_ns = prefix.timestamp };

	if (prefix.id == RECORD_LOAD)
		return digest_load(body, change, digest);
	if (prefix.id == RECORD_MOVE)
		return digest_move(body, change, digest);
	return prefix.id != RECORD_DEBUG_INFO || digest_lines(body, change, digest);
}

static struct dump_progress read_header(struct cursor piece)
{
	struct file_header header = CURSOR_READ(&piece, struct file_header);

	if (piece.failed)
		return (struct dump_progress){ 0 };
	// The specification's title says version 2, and its text 1.
	if (header.magic != MAGIC || header.version > 2 || header.size < sizeof(header))
		return (struct dump_progress){ .is_invalid = true };
	return (struct dump_progress){ header.size, false, header.flags & FLAG_ARCH_TIMESTAMP };
}

void jitdump_digest(struct cursor piece, bool is_first, struct buffer *digest)
{
	struct dump_progress progress = is_first ? read_header(piece) : (struct dump_progress){ 0 };

	VEC_GROW(digest, sizeof(progress));
	while ((progress.bytes || !is_first) && progress.bytes < piece.left) {
		struct cursor rest =
			cursor_over(piece.next + progress.bytes, piece.left - progress.bytes);
		struct record_prefix prefix = CURSOR_READ(&rest, struct record_prefix);

		// Zeros are room that a writer has set aside.
		progress.is_invalid = !rest.failed && prefix.size && prefix.size < sizeof(prefix);
		if (prefix.size < sizeof(prefix))
			break;
		bool is_whole = prefix.size - sizeof(prefix) <= rest.left;

		rest.left = MIN(rest.left, prefix.size - sizeof(prefix));
		// The next piece begins with a record that is cut short, unless it could not hold
		// it.
		if (!digest_record(prefix, rest, digest) && !is_whole &&
		    (progress.bytes || piece.left < JITDUMP_PIECE_BYTES))
			break;
		progress.bytes += prefix.size;
	}
	memcpy(digest->items, &progress, sizeof(progress));
}

static int serve(void *context __attribute__((unused)), struct served_request *request,
		 struct buffer *reply, struct error *err __attribute__((unused)))
{
	bool is_first = CURSOR_READ(&request->body, uint8_t);

	jitdump_digest(request->body, is_first, reply);
	return 0;
}

void jitdump_worker_main(int argc, char **argv)
{
	worker_serve(argc, argv, serve, NULL);
}
