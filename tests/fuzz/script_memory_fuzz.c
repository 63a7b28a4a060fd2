// An interpreter's memory, which starts with its layout. Each walk must end, whichever
// interpreter's it is taken for, and what it finds must be fit to be named.
#include "runtime/script/reader.h"
#include "tests/fuzz/fuzz.h"
#include "tests/fuzz/script_kinds.h"

// Each address has a byte of the input, so that walks go far.
static bool read_memory(void *context, uint64_t process_addr, void *to, size_t size)
{
	const struct cursor *memory = context;

	if (size > memory->left)
		return false;
	memcpy(to, memory->next + process_addr % (memory->left - size + 1), size);
	return true;
}

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size)
{
	struct cursor memory = cursor_over(data, size);
	const struct script_process process = CURSOR_READ(&memory, struct script_process);
	const struct script_kind *kind =
		script_kinds[CURSOR_READ(&memory, uint64_t) % SCRIPT_KIND_COUNT];
	AUTO(script_codes_free) struct script_codes codes = { 0 };
	AUTO(names_free) struct names names = { 0 };
	__u64 frames[MAX_INTERPRETED_FRAMES];
	size_t count = script_read_thread(
		&(struct script_reader){ kind, &process, &codes, read_memory, &memory, 1, 1024,
					 true, &(struct runtime_host){ .max_bytes = 1 << 20 } },
		frames);

	REQUIRE(count <= MAX_INTERPRETED_FRAMES);
	for (size_t i = 0; i < count; i++) {
		REQUIRE(frame_runtime(frames[i]) == kind->runtime);
		scripts_name(kind, &codes, frames[i], &names);
	}
	return 0;
}
