// CRuby, as an interpreter whose frames are read beside the native stack.
#include "base/numbers.h"
#include "elf/fde_index.h"
#include "runtime/ruby/names.h"
#include "runtime/ruby/walk.h"
#include "runtime/script/parts.h"
#include "runtime/script/scripts.h"

#define EXPORT "ruby_api_version"
// YJIT's entry saves three registers. Its stubs save more around a call.
#define YJIT_MAX_FRAME_WORDS 12

enum refusal {
	READABLE,
	UNKNOWN,
	UNUSUAL,
};

static const char *const refusals[] = {
	[UNKNOWN] = ", and sonde reads 3.1 to 4.0",
	[UNUSUAL] = ", built so that sonde cannot find its threads or its evaluation function",
};

static const struct release {
	int32_t version[2];
	uint32_t symbol_count; // what ruby_global_symbols starts with
	struct ruby_layout layout;
} releases[] = {
	{ { 3, 1 },
	  238,
	  { .last_operator_id = 169,
	    .attached_id = 3089,
	    .singleton_flag = 0x1000,
	    .frame_bytes = 64,
	    .thread_context = 40,
	    .body_lines = 120,
	    .classes = RUBY_IN_TABLE,
	    .is_before_3_2 = true } },
	{ { 3, 2 },
	  241,
	  { .last_operator_id = 169,
	    .attached_id = 3105,
	    .singleton_flag = 0x1000,
	    .frame_bytes = 64,
	    .thread_context = 48,
	    .body_lines = 112,
	    .classes = RUBY_IN_SHAPE } },
	{ { 3, 3 },
	  241,
	  { .last_operator_id = 169,
	    .singleton_flag = 0x1000,
	    .frame_bytes = 56,
	    .thread_context = 48,
	    .body_lines = 112,
	    .classes = RUBY_IN_FIELDS,
	    .class_attached = 128 } },
	{ { 3, 4 },
	  246,
	  { .last_operator_id = 170,
	    .singleton_flag = 0x2000,
	    .frame_bytes = 56,
	    .thread_context = 48,
	    .body_lines = 112,
	    .classes = RUBY_IN_FIELDS,
	    .class_attached = 128 } },
	{ { 4, 0 },
	  251,
	  { .last_operator_id = 171,
	    .singleton_flag = 0x2000,
	    .frame_bytes = 56,
	    .thread_context = 48,
	    .body_lines = 112,
	    .classes = RUBY_IN_FIELDS,
	    .class_attached = 136 } },
};

// Ruby does not export its table of symbols. In the file that is one number and then zeros. Gives 0
// unless exactly one place is like that.
static uint32_t find_symbols(const struct elf_file *file, uint32_t symbol_count)
{
	const uint64_t wanted[] = { symbol_count, 0, 0 };
	uint64_t found = 0;
	GElf_Shdr data;

	if (!elf_file_section(file, ".data", &data))
		return 0;
	struct cursor words = elf_file_cursor_at(file, data.sh_addr);

	for (size_t at = 0; at + sizeof(wanted) <= MIN(words.left, data.sh_size);
	     at += sizeof(*wanted)) {
		if (memcmp(words.next + at, wanted, sizeof(wanted)) != 0)
			continue;
		if (found)
			return 0;
		found = data.sh_addr + at;
	}
	return (uint32_t)found;
}

// From 3.3 Ruby does not export it. It is the one function that rb_iseq_eval() ends by jumping to.
static GElf_Sym find_evaluation(const struct symbol_table *exports)
{
	GElf_Sym found = symbol_table_find(exports, "rb_vm_exec");
	GElf_Sym caller = symbol_table_find(exports, "rb_iseq_eval");
	AUTO_DESTROY(fde_index)
	struct fde_index *index = fde_index_create(exports->file, FDE_EH_FRAME);
	struct cursor code = elf_file_cursor_at(exports->file, caller.st_value);

	for (size_t at = 0; !found.st_value && at + 6 <= MIN(code.left, caller.st_size + 1); at++) {
		uint64_t target =
			script_jump_target(exports->file, code.next + at, caller.st_value + at);
		uint64_t start;
		uint64_t end;

		// A cold part of the caller would be no larger than the caller.
		if (target && fde_index_find(index, target, &start, &end) && target == start &&
		    end - start > caller.st_size)
			found = (GElf_Sym){ .st_value = start, .st_size = end - start };
	}
	return found;
}

static void probe(const struct symbol_table *exports, struct script_facts *facts)
{
	static const char *const phases[] = { "ruby_setup",	      "ruby_options",
					      "ruby_process_options", "ruby_run_node",
					      "ruby_cleanup",	      NULL };
	uint64_t version_addr = symbol_table_find(exports, EXPORT).st_value;
	struct cursor bytes = elf_file_cursor_at(exports->file, version_addr);
	int32_t version[2];

	if (!version_addr)
		return;
	cursor_read(&bytes, version, sizeof(version));
	snprintf(facts->version, sizeof(facts->version), "%d.%d", version[0], version[1]);
	script_find_functions(exports, find_evaluation(exports), phases, facts);
	facts->refusal = UNKNOWN;
	for (const struct release *release = releases; release < releases + ARRAY_LEN(releases);
	     release++) {
		struct ruby_layout layout = release->layout;
		uint64_t code_end;

		if (memcmp(release->version, version, sizeof(version)) != 0)
			continue;
		elf_file_code_extent(exports->file, &(uint64_t){ 0 }, &code_end);
		layout.code_end = (__u32)MIN(code_end, UINT32_MAX);
		layout.tls = script_find_tls(exports);
		layout.symbols_addr = find_symbols(exports->file, release->symbol_count);
		memcpy(facts->process.layout, &layout, sizeof(layout));
		facts->refusal = layout.tls.model && facts->evaluation_addr ? READABLE : UNUSUAL;
		script_set_generated_rule(exports->file,
					  (struct generated_rule){ .tries = YJIT_MAX_FRAME_WORDS },
					  facts);
	}
}

const struct script_kind ruby_kind = {
	.runtime = RUNTIME_ruby,
	.role = "ruby",
	.title = "Ruby",
	.language = "Ruby",
	.module = "[ruby]",
	.file_prefixes = (const char *const[]){ "ruby", "libruby", NULL },
	.refusals = refusals,
	.refusal_count = ARRAY_LEN(refusals),
	.spare_calls = SPARE_INNERMOST,
	.generated_code = GENERATES_CALLEES,
	.has_rootless_fibers = true,
	.probe = probe,
	.walk = ruby_walk,
	.name = ruby_code_name,
	.line = ruby_code_line,
};

DEFINE_SCRIPT_RUNTIME(ruby, EXPORT);
