// Node exports constants named v8dbg_* for debuggers. What they leave out comes from a table by
// release, so a release that is not in it is refused.
#include "runtime/node/attach.h"

#include "base/numbers.h"
#include "base/text.h"
#include "elf/symtab.h"
#include "runtime/node/facts.h"

#define PREFIX "v8dbg_"
#define WORD 8

// A zero stands for a constant that the release exports.
static const struct release {
	int major;
	int minor;
	int node;
	__u16 code_flags;
	__u16 code_size;
	__u16 code_data;
	__u16 regexp_kind;
	__u16 bytecode_positions;
	__u16 literals_index;
	__u16 shared_index;
	__u16 inlinings_index;
	bool position_has_two_flags;
} releases[] = {
	{ 10, 2, 18, 0, 0, 16, 3, 32, 2, 6, 7, false },
	{ 11, 3, 20, 48, 56, 16, 3, 32, 0, 0, 0, false },
	{ 12, 4, 22, 0, 0, 8, 3, 24, 0, 0, 0, false },
	{ 13, 6, 24, 0, 0, 8, 3, 24, 0, 0, 0, false },
	{ 14, 6, 26, 0, 0, 8, 4, 24, 0, 0, 0, true },
};

struct constant {
	const char *name; // without the prefix
	int32_t value;
};

struct constants {
	VEC(struct constant) all;
	const char *missing; // the first that was needed and is not there
};

static void constants_free(struct constants *constants)
{
	VEC_FREE(&constants->all);
}

// A zero may lie in a part of the segment that is not in the file.
static int32_t read_number(const struct elf_file *file, GElf_Sym symbol)
{
	size_t size = 0;
	const uint8_t *bytes = elf_file_bytes_at(file, symbol.st_value, &size);
	struct cursor cursor = cursor_over(bytes, size);

	return CURSOR_READ(&cursor, int32_t);
}

static void read_constants(struct constants *constants, const struct symbol_table *exports)
{
	GElf_Sym symbol;

	for (size_t i = 0; i < exports->count; i++) {
		const char *name = symbol_table_get(exports, i, &symbol);

		if (name && symbol.st_shndx != SHN_UNDEF && text_starts_with(name, PREFIX))
			VEC_PUSH(&constants->all,
				 { name + strlen(PREFIX), read_number(exports->file, symbol) });
	}
}

// The name of a field or a type goes on with a C++ type, which differs between releases. So a
// `name` that ends in two underscores is only the start.
static const struct constant *find(const struct constants *constants, const char *name)
{
	VEC_FOREACH(constant, &constants->all) {
		if (text_ends_with(name, "__") ? text_starts_with(constant->name, name)
					       : !strcmp(constant->name, name))
			return constant;
	}
	return NULL;
}

static __u16 need(struct constants *constants, const char *name)
{
	const struct constant *constant = find(constants, name);

	constants->missing = constants->missing ?: constant ? NULL : name;
	return constant ? (__u16)constant->value : 0;
}

static __u16 either(struct constants *constants, const char *name, const char *newer_name)
{
	return need(constants, find(constants, name) ? name : newer_name);
}

static __u64 frames_with(const struct constants *constants, const char *word)
{
	__u64 types = 0;

	VEC_FOREACH(constant, &constants->all) {
		if (text_starts_with(constant->name, "frametype_") && strstr(constant->name, word))
			types |= 1ULL << (uint32_t)constant->value % 64;
	}
	return types;
}

static __u16 item(const struct node_facts *facts, __u16 index)
{
	return (__u16)(facts->array_items + index * WORD);
}

static void find_layout(struct constants *all, const struct release *release,
			struct node_facts *facts)
{
	bool stream_is_code = !find(all, "type_InstructionStream__");
	const char *wrapped = "DeoptimizationDataWrappedSharedFunctionInfoIndex";

	facts->layout = (struct node_layout){
		.wasm_frames = frames_with(all, "Wasm"),
		.entry_frames = frames_with(all, "EntryFrame"),
		.wasm_function_frame = need(all, "frametype_WasmFrame"),
		.stub_frame = need(all, "frametype_StubFrame"),
		.map_type = need(all, "class_Map__instance_type__"),
		.stream_type = either(all, "type_InstructionStream__", "type_Code__"),
		.bytecode_type = need(all, "type_BytecodeArray__"),
		.oddball_type = need(all, "type_Oddball__"),
		.function_shared = need(all, "class_JSFunction__shared__"),
		.shared_script = either(all, "class_SharedFunctionInfo__script_or_debug_info__",
					"class_SharedFunctionInfo__script__"),
		.shared_literal_id = need(all, "class_SharedFunctionInfo__flags__") + sizeof(__u32),
		.script_id = need(all, "class_Script__line_ends__") + WORD,
		.bytecode_header = need(all, "class_BytecodeArray__data__"),
		.stream_header = either(all, "class_InstructionStream__instruction_start__",
					"class_Code__instruction_start__"),
		.stream_is_code = stream_is_code,
		.code_flags = release->code_flags ?: need(all, "class_Code__flags__"),
		.code_size = release->code_size ?: need(all, "class_Code__instruction_size__"),
		.code_data = release->code_data,
		.data_shared =
			item(facts, release->shared_index
					    ?: either(all, wrapped,
						      "DeoptimizationDataSharedFunctionInfoIndex")),
		.shared_is_wrapped = find(all, wrapped) != NULL,
		.baseline_kind = need(all, "CodeKindBaseline"),
		.regexp_kind = release->regexp_kind,
	};
}

static void find_fields(struct constants *all, const struct release *release,
			struct node_facts *facts)
{
	*facts = (struct node_facts){
		.shared_type = need(all, "type_SharedFunctionInfo__"),
		.script_type = need(all, "type_Script__"),
		.scope_info_type = need(all, "type_ScopeInfo__"),
		.debug_info_type = need(all, "type_DebugInfo__"),
		.first_nonstring_type = need(all, "FirstNonstringType"),
		.shared_scope_info = need(all, "class_SharedFunctionInfo__name_or_scope_info__"),
		.scope_first_variable = need(all, "scopeinfo_idx_first_vars"),
		.script_source = need(all, "class_Script__source__"),
		.script_name = need(all, "class_Script__name__"),
		.string_length = need(all, "class_String__length__"),
		.string_chars = need(all, "class_SeqOneByteString__chars__"),
		.array_items = need(all, "class_FixedArray__data__"),
		.bytecode_positions = release->bytecode_positions,
		.code_positions = release->code_data + WORD,
		.position_has_two_flags = release->position_has_two_flags,
	};
	facts->data_literals = item(
		facts, release->literals_index ?: need(all, "DeoptimizationDataLiteralArrayIndex"));
	facts->data_inlinings =
		item(facts, release->inlinings_index
				    ?: need(all, "DeoptimizationDataInliningPositionsIndex"));
}

// From Node 24 this table is not exported.
static void find_bytecode_sizes(const struct symbol_table *exports, struct node_facts *facts)
{
	const char *name = "_ZN2v88internal11interpreter9Bytecodes14kBytecodeSizesE";
	GElf_Sym symbol = symbol_table_find(exports, name);
	struct symbol_table all;
	size_t size = 0;

	if (!symbol.st_size && symbol_table_open(exports->file, SHT_SYMTAB, &all))
		symbol = symbol_table_find(&all, name);
	const uint8_t *bytes = elf_file_bytes_at(exports->file, symbol.st_value, &size);

	if (!bytes || symbol.st_size > MIN(size, sizeof(facts->bytecode_sizes)))
		return;
	memcpy(facts->bytecode_sizes, bytes, symbol.st_size);
	facts->bytecode_count = (__u16)(symbol.st_size / NODE_OPERAND_SCALES);
}

static int version_part(const struct symbol_table *exports, const char *name)
{
	return read_number(exports->file, symbol_table_find(exports, name));
}

int node_attach(struct vm_target *target, const struct elf_file *file,
		uint64_t bias __attribute__((unused)), struct error *err)
{
	AUTO(constants_free) struct constants constants = { 0 };
	const struct release *release = releases;
	struct symbol_table exports;
	struct node_facts facts;

	symbol_table_open(file, SHT_DYNSYM, &exports);
	read_constants(&constants, &exports);
	if (!constants.all.count)
		return error_say(err, -ENOEXEC, "it has no V8");
	int major = version_part(&exports, "_ZN2v88internal7Version6major_E");
	int minor = version_part(&exports, "_ZN2v88internal7Version6minor_E");

	while (release->major != major || release->minor != minor) {
		if (++release == releases + ARRAY_LEN(releases))
			return error_say(err, -ENOTSUP,
					 "it has V8 %d.%d, and sonde knows that of Node 18, 20, "
					 "22, 24 and 26",
					 major, minor);
	}
	if (elf_file_is_32_bit(file) || need(&constants, "TaggedSize") != WORD)
		return error_say(err, -ENOTSUP, "its V8 has pointers of 32 bits");
	find_fields(&constants, release, &facts);
	find_layout(&constants, release, &facts);
	if (constants.missing)
		return error_say(err, -ENOTSUP, "it exports no " PREFIX "%s", constants.missing);
	find_bytecode_sizes(&exports, &facts);
	snprintf(target->facts.version, sizeof(target->facts.version), "%d (V8 %d.%d)",
		 release->node, major, minor);
	memcpy(target->facts.process.data, &facts.layout, sizeof(facts.layout));
	memcpy(target->facts.own, &facts, sizeof(facts));
	return 0;
}
