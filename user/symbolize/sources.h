// The files that can name one binary's code, as the names worker finds them.
#pragma once

#include "elf/debug_file.h"
#include "worker/serve.h"

// All zeros is an empty one.
struct sources {
	struct debug_search search;
	// The binary, or its debug file if nothing else of it could be found.
	struct elf_file *binary;
	char binary_found_at[DEBUG_PATH_SIZE]; // "" if it is the one asked about
	struct debug_file debug; // `elf` is null if the binary needs none, or there is none
	struct elf_file *mini;	 // what .gnu_debugdata holds, if there is no debug file
	struct error why_no_debug;
	bool skip_search; // for the caller to set
	bool searched_in_vain;
};

// Each of these opens the binary alone.
int sources_open(struct sources *sources, const struct served_request *request, struct error *err);
// Takes another file with that build ID if the request's own is missing or of another build.
int sources_open_recorded(struct sources *sources, const struct served_request *request,
			  const char *build_id, struct error *err);
// The request's path is the kernel's release.
int sources_open_vmlinux(struct sources *sources, const struct served_request *request,
			 const char *build_id, struct error *err);

// Looks for a debug file, unless the binary has DWARF of its own.
void sources_find_debug(struct sources *sources);
// Finds the file that dwz shares among debug files. Fails as debug_file_find_shared() does.
int sources_find_shared(const struct sources *sources, struct debug_file *out, struct error *err);
void sources_close(struct sources *sources);

// The file with the DWARF, or NULL.
const struct elf_file *sources_dwarf_file(const struct sources *sources);
