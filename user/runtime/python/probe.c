#include "runtime/python/probe.h"

#include "base/clock.h"
#include "base/hashmap.h"
#include "base/numbers.h"
#include "elf/fde_index.h"
#include "elf/symtab.h"
#include "runtime/python/debug_offsets.h"
#include "runtime/python/layouts.h"
#include "worker/channel.h"
#include "worker/serve.h"

#define MEMORY_LIMIT (64 * MIB)
#define TIMEOUT_NS (10 * NS_PER_SEC)
// Fewer than this may be bytes of other instructions that only look like jumps.
#define MIN_JUMPS_INTO_PART 8

static struct offset_range range_in_file(const struct elf_file *file, uint64_t elf_addr,
					 uint64_t size)
{
	size_t available = 0;
	const uint8_t *bytes = elf_file_bytes_at(file, elf_addr, &available);
	uint64_t offset = bytes ? (uint64_t)(bytes - elf_file_bytes(file, &(size_t){ 0 })) : 0;

	return (struct offset_range){ offset, offset + (bytes ? MIN(size, available) : 0) };
}

// Py_Version is new in 3.11, and each of the others in its own version.
static uint32_t minor_version(const struct symbol_table *exports)
{
	GElf_Sym version = symbol_table_find(exports, "Py_Version");
	size_t size = 0;
	const uint8_t *bytes = elf_file_bytes_at(exports->file, version.st_value, &size);

	if (version.st_value && bytes && size >= 4)
		return bytes[3] == 3 ? bytes[2] : UINT8_MAX;
	return symbol_table_find(exports, "Py_NewRef").st_value		? 10
	       : symbol_table_find(exports, "PyFrame_GetCode").st_value ? 9
	       : symbol_table_find(exports, "Py_BytesMain").st_value	? 8
									: 0;
}

static enum python_build find_layout(const struct symbol_table *exports, uint64_t runtime_addr,
				     struct python_facts *facts)
{
	const struct python_layout *listed = python_layout_of(facts->minor);
	size_t size = 0;
	const uint8_t *runtime = elf_file_bytes_at(exports->file, runtime_addr, &size);

	if (facts->minor >= PYTHON_FIRST_WITH_OFFSETS)
		return runtime && python_read_debug_offsets(runtime, size, &facts->layout)
			       ? PYTHON_READABLE
			       : PYTHON_UNKNOWN;
	if (!listed)
		return PYTHON_UNKNOWN;
	facts->layout = *listed;
	return symbol_table_find(exports, "_Py_ForgetReference").st_value ? PYTHON_TRACES_REFERENCES
									  : PYTHON_READABLE;
}

// Where the bytes would jump, if they are a long jump. Otherwise 0.
static uint64_t jump_target(const struct elf_file *file, const uint8_t *bytes, uint64_t elf_addr)
{
	int32_t word;

	if (elf_file_header(file)->e_machine == EM_AARCH64) {
		memcpy(&word, bytes, sizeof(word));
		return elf_addr % 4 || (uint32_t)word >> 26 != 5
			       ? 0
			       : elf_addr + (uint64_t)((int32_t)((uint32_t)word << 6) >> 4);
	}
	size_t opcode_bytes = bytes[0] == 0xe9 ? 1 : bytes[0] == 0x0f && bytes[1] >> 4 == 8 ? 2 : 0;

	memcpy(&word, bytes + opcode_bytes, sizeof(word));
	return opcode_bytes ? elf_addr + opcode_bytes + sizeof(word) + (uint64_t)word : 0;
}

// The cold parts of the function have no symbols. They are the functions, by the unwind tables,
// into whose middle it jumps.
static void find_cold_parts(const struct elf_file *file, const GElf_Sym *function,
			    struct python_facts *facts)
{
	AUTO_DESTROY(fde_index) struct fde_index *index = fde_index_create(file, FDE_EH_FRAME);
	AUTO(hashmap_free) struct hashmap jumps = { 0 }; // a count for each start
	size_t size = 0;
	const uint8_t *bytes = elf_file_bytes_at(file, function->st_value, &size);
	size_t found = 1;

	for (size_t at = 0; bytes && at + 6 <= MIN(size, function->st_size); at++) {
		uint64_t target = jump_target(file, bytes + at, function->st_value + at);
		uint64_t start;
		uint64_t end;

		if (!target || target - function->st_value < function->st_size ||
		    !fde_index_find(index, target, &start, &end) || target == start)
			continue;
		uintptr_t count = (uintptr_t)hashmap_get(&jumps, start) + 1;

		hashmap_put(&jumps, start, (void *)count);
		if (count == MIN_JUMPS_INTO_PART && found < MAX_EVALUATION_RANGES)
			facts->evaluation[found++] = range_in_file(file, start, end - start);
	}
}

struct python_facts python_probe_file(const struct elf_file *file)
{
	static const char *const phases[MAX_PHASE_RANGES] = {
		"Py_BytesMain",	   "Py_Main",	    "Py_RunMain", "Py_InitializeFromConfig",
		"Py_InitializeEx", "Py_FinalizeEx",
	};
	// A stripped build has only what it exports.
	struct symbol_table exports;
	struct python_facts facts = { 0 };

	symbol_table_open(file, SHT_DYNSYM, &exports);
	if (!symbol_table_find(&exports, "Py_GetVersion").st_value)
		return facts;
	GElf_Sym evaluation = symbol_table_find(&exports, "_PyEval_EvalFrameDefault");
	uint64_t runtime_addr = symbol_table_find(&exports, "_PyRuntime").st_value;

	facts.minor = minor_version(&exports);
	facts.build = find_layout(&exports, runtime_addr, &facts);
	facts.runtime_distance = runtime_addr - evaluation.st_value;
	facts.evaluation[0] = range_in_file(file, evaluation.st_value, evaluation.st_size);
	find_cold_parts(file, &evaluation, &facts);
	for (size_t i = 0; i < MAX_PHASE_RANGES; i++) {
		GElf_Sym phase = symbol_table_find(&exports, phases[i]);

		facts.phases[i] = range_in_file(file, phase.st_value, phase.st_size);
	}
	return facts;
}

static int serve(void *context __attribute__((unused)),
		 struct served_request *request __attribute__((unused)), struct buffer *reply,
		 struct error *err)
{
	AUTO_DESTROY(elf_file) struct elf_file *file = NULL;
	int fd = worker_open(FOLDER_BINARY, "");
	int ret = fd < 0 ? error_set(err, fd, "open it") : elf_file_create(fd, &file, err);

	if (ret)
		return ret;
	struct python_facts facts = python_probe_file(file);

	buffer_put(reply, &facts, sizeof(facts));
	return 0;
}

void python_probe_main(int argc, char **argv)
{
	worker_serve(argc, argv, serve, NULL);
}

struct worker *python_probe_create(void)
{
	return worker_create(
		&(struct worker_options){ .role = "python", .memory_limit = MEMORY_LIMIT });
}

int python_probe_call(struct worker *worker, const struct binary *binary, struct python_facts *out,
		      struct error *err)
{
	const struct worker_request call = { .binary = binary,
					     .timeout_ns = TIMEOUT_NS,
					     .max_reply_size = 4 * KIB };
	AUTO_BUFFER struct buffer reply = { 0 };
	int ret = worker_call(worker, &call, &reply, err);
	struct cursor cursor = cursor_over(reply.items, ret ? 0 : reply.count);

	cursor_read(&cursor, out, sizeof(*out));
	return ret;
}
