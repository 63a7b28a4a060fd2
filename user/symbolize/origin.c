#include "symbolize/origin.h"

#include <string.h>

#include "base/memory.h"

#define GET_DEBUG_FILE                                                                             \
	"install its debug package, give a folder with --debug-dir, or set DEBUGINFOD_URLS."

static bool is_cut_short(const struct elf_file *file)
{
	const GElf_Ehdr *header = elf_file_header(file);
	size_t size;

	elf_file_bytes(file, &size);
	return header->e_shoff + (uint64_t)header->e_shnum * header->e_shentsize > size;
}

static void describe_without_dwarf(const struct sources *sources, const struct findings *findings,
				   const char *place, struct error *out)
{
	const char *why = sources->why_no_debug.message;

	if (is_cut_short(sources->binary)) {
		error_say(out, 0, "the file is cut short");
		error_remedy(out, 0, "Copy or install it again.");
	} else if (findings->symbols == SYMBOLS_EXPORTED_ONLY &&
		   !strcmp(sources->search.binary_path, "[vdso]")) {
		error_say(out, 0, "exported symbols only");
		error_remedy(out, 0, "The kernel's debug package has the rest.");
	} else if (findings->symbols == SYMBOLS_EXPORTED_ONLY) {
		error_say(out, 0, "stripped; %s", why);
		error_remedy(out, 0, "For names, " GET_DEBUG_FILE);
	} else {
		if (findings->symbols == SYMBOLS_IN_MINI_DEBUG_INFO)
			error_say(out, 0, "MiniDebugInfo; %s", why);
		else
			error_say(out, 0, "symbol table%s; %s", place, why);
		error_remedy(out, 0, "For lines, build with -g, " GET_DEBUG_FILE);
	}
}

void describe_origin(const struct sources *sources, const struct findings *findings,
		     struct error *out)
{
	const char *path = sources->debug.elf ? sources->debug.path : sources->binary_found_at;
	AUTO_FREE char *place = mem_printf("%s%s", *path ? " in " : "", path);

	if (findings->dwarf_problem.message[0]) {
		*out = findings->dwarf_problem;
		error_wrap(out, 0, "DWARF%s cannot be used in full", place);
	} else if (findings->has_dwarf) {
		error_say(out, 0, "DWARF%s", place);
	} else if (findings->needed_more_than_go) {
		describe_without_dwarf(sources, findings, place, out);
	}
	if (findings->has_go_table && findings->needed_more_than_go)
		error_wrap(out, 0, "Go's function table; for other code");
	else if (findings->has_go_table)
		error_say(out, 0, "Go's function table");
}
