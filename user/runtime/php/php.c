// PHP, as an interpreter whose frames are read beside the native stack.
#include "base/numbers.h"
#include "runtime/php/walk.h"
#include "runtime/script/parts.h"
#include "runtime/script/scripts.h"
#include "unwind/cfi.h"

#define EXPORT "zend_execute_ex"
// The JIT's code may move the stack pointer by this much.
#define JIT_SPARE_WORDS 4

enum refusal {
	READABLE,
	UNKNOWN,
	THREAD_SAFE,
};

static const char *const refusals[] = {
	[UNKNOWN] = ", and sonde reads 7.4 to 8.5",
	[THREAD_SAFE] = ", built to be thread-safe (ZTS), and sonde reads only other builds",
};

// Each built-in extension has a text such as "API20220829,NTS". Gives its number, or 0.
static uint32_t find_api(const struct elf_file *file)
{
	GElf_Shdr constants = { 0 };

	elf_file_section(file, ".rodata", &constants);
	struct cursor text = elf_file_cursor_at(file, constants.sh_addr);
	char id[sizeof("API20220829,")] = "";

	text.left = MIN(text.left, constants.sh_size);
	for (const uint8_t *at; text.left && (at = memmem(text.next, text.left, "API20", 5));) {
		char *end;

		cursor_take(&text, (size_t)(at - text.next));
		cursor_read(&text, id, sizeof(id) - 1);
		unsigned long api = strtoul(id + strlen("API"), &end, 10);

		if (text.failed || !strcmp(end, ","))
			return (uint32_t)api;
	}
	return 0;
}

// The JIT's code runs in the frame of the evaluation function, which jumps to it.
static void find_generated_rule(const struct elf_file *file, const GElf_Sym *evaluation,
				struct script_facts *facts)
{
	struct cfi *cfi = cfi_create(file, FDE_EH_FRAME);
	struct frame_rule full;
	bool has_rule = cfi && cfi_find(cfi, evaluation->st_value + evaluation->st_size / 2, &full,
					&(uint64_t){ 0 });

	cfi_destroy(cfi);
	if (!has_rule)
		return;
	struct rule rule = frame_rule_shorten(&full);

	if (rule.kind == RULE_OFFSET && rule.base == REGISTER_SP)
		script_set_generated_rule(
			file,
			(struct generated_rule){
				.first_word = (__u8)((rule.cfa_offset + (int64_t)rule.ra_slot) / 8),
				.tries = 1 + JIT_SPARE_WORDS,
				.fp_distance = (__u8)(rule.fp_slot > SLOT_UNKNOWN
							      ? (int64_t)rule.ra_slot - rule.fp_slot
							      : 0) },
			facts);
}

static void probe(const struct symbol_table *exports, struct script_facts *facts)
{
	static const char *const phases[] = { "php_execute_script", "php_execute_script_ex",
					      "php_request_startup", "php_request_shutdown", NULL };

	if (!symbol_table_find(exports, EXPORT).st_value)
		return;
	GElf_Sym evaluation = symbol_table_find(exports, "execute_ex");
	uint32_t api = find_api(exports->file);

	script_find_functions(exports, evaluation, phases, facts);
	find_generated_rule(exports->file, &evaluation, facts);
	snprintf(facts->version, sizeof(facts->version), "with the API %u", api);
	facts->process.base_addr = symbol_table_find(exports, "executor_globals").st_value;
	facts->refusal = UNKNOWN;
	for (const struct php_layout *layout = php_layouts;
	     layout < php_layouts + ARRAY_LEN(php_layouts); layout++) {
		if (layout->api != api)
			continue;
		snprintf(facts->version, sizeof(facts->version), "%u.%u", layout->major,
			 layout->minor);
		memcpy(facts->process.layout, layout, sizeof(*layout));
		facts->refusal = facts->process.base_addr ? READABLE : THREAD_SAFE;
	}
}

static char *name(const struct script_code *code)
{
	static const char *const variants[] = {
		[PHP_MAIN] = "{main}",	      [PHP_BY_EVAL] = "eval",
		[PHP_BY_INCLUDE] = "include", [PHP_BY_INCLUDE_ONCE] = "include_once",
		[PHP_BY_REQUIRE] = "require", [PHP_BY_REQUIRE_ONCE] = "require_once",
	};
	AUTO_FREE char *function = script_code_text(code, SCRIPT_NAME);
	size_t variant = code->header.variant;

	if (code->header.parts & 1 << SCRIPT_NAME)
		return script_code_qualify(code, "::", function);
	return mem_strdup(variant < ARRAY_LEN(variants) && variants[variant] ? variants[variant]
									     : "");
}

const struct script_kind php_kind = {
	.runtime = RUNTIME_php,
	.role = "php",
	.title = "PHP",
	.language = "PHP",
	.module = "[php]",
	.file_prefixes = (const char *const[]){ "php", "libphp", NULL },
	.refusals = refusals,
	.refusal_count = ARRAY_LEN(refusals),
	.spare_calls = SPARE_INNERMOST,
	.generated_code = GENERATES_EVALUATION,
	.probe = probe,
	.walk = php_walk,
	.name = name,
};

DEFINE_SCRIPT_RUNTIME(php, EXPORT);
