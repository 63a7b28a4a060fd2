// Probes in the code of a file. A worker finds their places.
#pragma once

#include "source/source.h"

#define PROBE_WORKER_ROLE "probes"
#define EVERY_PROCESS (-1)

enum site_kind {
	SITES_FUNCTION, // by its symbol, or its readable name
	SITES_EXPORTED, // the same, but only by its symbol, and nothing near it is looked for
	SITES_STATIC,	// by PROVIDER:NAME
};

struct probe_site {
	char *name;
	uint64_t file_offset;
	uint64_t bytes; // of the function
	uint64_t semaphore_offset;
};

// All zeros is none.
struct probed_file {
	char *path;
	int fd;
	VEC(struct probe_site) sites;
	char *question; // if there are none: whether the user meant others
};

int probed_file_open(struct probed_file *file, const char *path, struct error *err);
// Takes over `fd`.
void probed_file_adopt(struct probed_file *file, const char *path, int fd);
void probed_file_free(struct probed_file *file);

// Adds the sites with one of those names, up to a null. Without names, it adds all.
int probed_file_find(struct probed_file *file, enum site_kind kind, const char *const *names,
		     struct error *err);
// The same for one name, and it fails if there is none.
int probed_file_require(struct probed_file *file, enum site_kind kind, const char *name,
			struct error *err);
// A process that has mapped the file's code, and is none of those. 0 if there is none.
uint32_t probed_file_find_user(const struct probed_file *file, const uint32_t *pids, size_t count);

struct bpf_link;
struct bpf_program;

// All zeros is an empty one.
struct probe_links {
	VEC(struct bpf_link *) each;
};

int probe_attach(struct probe_links *links, const struct bpf_program *program,
		 const struct probed_file *file, const struct probe_site *site, int pid,
		 bool at_return, struct error *err);
// Removes the probes, the latest first.
void probe_links_free(struct probe_links *links);

_Noreturn void probe_worker_main(int argc, char **argv);
