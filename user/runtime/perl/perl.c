// Perl 5, as an interpreter whose frames are read beside the native stack.
#include "base/numbers.h"
#include "runtime/perl/walk.h"
#include "runtime/script/parts.h"
#include "runtime/script/scripts.h"

#define EXPORT "Perl_runops_standard"

enum refusal {
	READABLE,
	UNKNOWN,
	UNUSUAL,
};

static const char *const refusals[] = {
	[UNKNOWN] = ", and sonde reads the stable releases from 5.32 to 5.44",
	[UNUSUAL] = ", built so that sonde cannot find its interpreter",
};

static uint32_t address_of(const struct symbol_table *exports, const char *symbol)
{
	return (uint32_t)symbol_table_find(exports, symbol).st_value;
}

static unsigned byte_of(const struct symbol_table *exports, const char *symbol)
{
	uint32_t address = address_of(exports, symbol);
	struct cursor bytes = elf_file_cursor_at(exports->file, address);

	return address ? CURSOR_READ(&bytes, uint8_t) : 0;
}

static enum refusal find_interpreter(const struct symbol_table *exports, struct perl_layout *layout)
{
	GElf_Sym variable = symbol_table_find(exports, "PL_current_context");

	layout->statement = address_of(exports, "PL_curcop");
	layout->stack = address_of(exports, "PL_curstackinfo");
	if (layout->statement)
		return READABLE;
	layout->statement = PERL_INTERPRETER_STATEMENT(layout->minor);
	layout->stack = PERL_INTERPRETER_STACK(layout->minor);
	if (variable.st_size) {
		layout->threads = PERL_BY_TLS;
		layout->tls = script_find_tls(exports);
		layout->interpreter = (__u32)variable.st_value;
		return layout->tls.model ? READABLE : UNUSUAL;
	}
	layout->threads = PERL_BY_KEY;
	layout->interpreter = address_of(exports, "PL_thr_key");
	return layout->interpreter ? READABLE : UNUSUAL;
}

static void probe(const struct symbol_table *exports, struct script_facts *facts)
{
	static const char *const phases[] = { "perl_construct", "perl_parse", "perl_run",
					      "perl_destruct", NULL };
	GElf_Sym evaluation = symbol_table_find(exports, EXPORT);
	struct perl_layout layout = { .minor = (__u8)byte_of(exports, "PL_version") };
	unsigned major = byte_of(exports, "PL_revision");

	if (!evaluation.st_value)
		return;
	snprintf(facts->version, sizeof(facts->version), "%u.%u", major, layout.minor);
	script_find_functions(exports, evaluation, phases, facts);
	facts->refusal = major != 5 || layout.minor < PERL_FIRST_MINOR ||
					 layout.minor > PERL_LAST_MINOR || layout.minor % 2
				 ? UNKNOWN
				 : find_interpreter(exports, &layout);
	memcpy(facts->process.layout, &layout, sizeof(layout));
}

static char *name(const struct script_code *code)
{
	static const char *const variants[] = { [PERL_IN_MAIN] = "(main)",
						[PERL_IN_EVAL] = "(eval)",
						[PERL_IN_REQUIRE] = "(require)" };
	AUTO_FREE char *sub = script_code_text(code, SCRIPT_NAME);
	size_t variant = code->header.variant;

	if (variant == PERL_IN_SUB)
		return script_code_qualify(code, "::", sub);
	return mem_strdup(variant < ARRAY_LEN(variants) ? variants[variant] : "");
}

const struct script_kind perl_kind = {
	.runtime = RUNTIME_perl,
	.role = "perl",
	.title = "Perl",
	.language = "Perl",
	.module = "[perl]",
	.file_prefixes = (const char *const[]){ "perl", "libperl", NULL },
	.refusals = refusals,
	.refusal_count = ARRAY_LEN(refusals),
	.spare_calls = SPARE_NESTED,
	.generated_code = GENERATES_TRAMPOLINES,
	.probe = probe,
	.walk = perl_walk,
	.name = name,
};

DEFINE_SCRIPT_RUNTIME(perl, EXPORT);
