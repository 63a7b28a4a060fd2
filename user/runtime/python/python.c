// CPython, as an interpreter whose frames are read beside the native stack.
#include "base/numbers.h"
#include "runtime/python/debug_offsets.h"
#include "runtime/python/layouts.h"
#include "runtime/python/lines.h"
#include "runtime/python/walk.h"
#include "runtime/script/parts.h"
#include "runtime/script/scripts.h"

#define EXPORT "Py_GetVersion"

enum refusal {
	READABLE,
	UNKNOWN, // its version, or the table of its offsets
	TRACES_REFERENCES,
};

static const char *const refusals[] = {
	[UNKNOWN] = ". sonde reads 3.8 to 3.15, and a later one if its table of offsets is like "
		    "that of 3.15",
	[TRACES_REFERENCES] = ", built to trace references",
};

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

static enum refusal find_layout(const struct symbol_table *exports, uint64_t runtime_addr,
				uint32_t minor, struct python_layout *layout)
{
	const struct python_layout *listed = python_layout_of(minor);
	size_t size = 0;
	const uint8_t *runtime = elf_file_bytes_at(exports->file, runtime_addr, &size);

	if (minor >= PYTHON_FIRST_WITH_OFFSETS)
		return runtime && python_read_debug_offsets(runtime, size, layout) ? READABLE
										   : UNKNOWN;
	if (!listed)
		return UNKNOWN;
	*layout = *listed;
	return symbol_table_find(exports, "_Py_ForgetReference").st_value ? TRACES_REFERENCES
									  : READABLE;
}

static void probe(const struct symbol_table *exports, struct script_facts *facts)
{
	static const char *const phases[] = {
		"Py_BytesMain",	   "Py_Main",	    "Py_RunMain", "Py_InitializeFromConfig",
		"Py_InitializeEx", "Py_FinalizeEx", NULL,
	};
	struct python_layout layout = { 0 };

	if (!symbol_table_find(exports, EXPORT).st_value)
		return;
	uint32_t minor = minor_version(exports);

	facts->process.base_addr = symbol_table_find(exports, "_PyRuntime").st_value;
	facts->refusal = find_layout(exports, facts->process.base_addr, minor, &layout);
	memcpy(facts->process.layout, &layout, sizeof(layout));
	if (minor)
		snprintf(facts->version, sizeof(facts->version), "3.%u%s", minor,
			 layout.object_extra ? "t" : "");
	else
		snprintf(facts->version, sizeof(facts->version), "from before 3.8");
	script_find_functions(exports, symbol_table_find(exports, "_PyEval_EvalFrameDefault"),
			      phases, facts);
	// The trampolines of -X perf move the stack pointer by one word. From 3.14 that word is the
	// frame pointer.
	if (minor == 12 || minor == 13)
		script_set_generated_rule(
			exports->file,
			(struct generated_rule){ .first_word = 1, .only_calls = true, .tries = 1 },
			facts);
}

static char *name(const struct script_code *code)
{
	return script_code_text(code, SCRIPT_NAME);
}

static uint32_t line(const struct script_code *code, uint32_t position)
{
	const struct buffer *table = &code->parts[SCRIPT_LINES];

	return python_lines_find(&(struct python_lines){ code->header.variant,
							 code->header.first_line, table->items,
							 table->count },
				 position);
}

const struct script_kind python_kind = {
	.runtime = RUNTIME_python,
	.role = "python",
	.title = "CPython",
	.language = "Python",
	.module = "[python]",
	.file_prefixes = (const char *const[]){ "python", "libpython", "platform-python", NULL },
	.refusals = refusals,
	.refusal_count = ARRAY_LEN(refusals),
	.spare_calls = SPARE_SWITCHED,
	.generated_code = GENERATES_TRAMPOLINES,
	.probe = probe,
	.walk = python_walk,
	.name = name,
	.line = line,
};

DEFINE_SCRIPT_RUNTIME(python, EXPORT);
