// The places in a file at which a probe can be set: functions, and static (USDT) probes.
#pragma once

#include "elf/elf_file.h"

struct elf_probe_site {
	const char *provider; // null for a function
	const char *name;
	uint64_t file_offset;
	uint64_t bytes;		   // of the function
	uint64_t semaphore_offset; // of a count that says whether the probe is in use, or 0
	bool is_indirect;	   // the function only chooses another, when the program starts
};

typedef void (*probe_site_visitor)(void *context, const struct elf_probe_site *site);

// One may come twice.
void probe_sites_of_functions(const struct elf_file *file, probe_site_visitor visit, void *context);
void probe_sites_of_notes(const struct elf_file *file, probe_site_visitor visit, void *context);
