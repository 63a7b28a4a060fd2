// Runs the symbolizer in the background, a batch at a time.
#pragma once

#include "proc/files.h"
#include "symbolize/symbolizer.h"

// The first member of the caller's own struct.
struct name_batch {
	bool is_kernel;
	uint32_t module_id;
	VEC(uint64_t) addresses;  // offsets in the module's file, or the kernel's addresses
	_Atomic bool is_unwanted; // set it to spare the work, if that has not begun
	// Takes the answer, which has a name or MODULE+0xADDRESS for each address, in order.
	void (*done)(struct name_batch *batch, const struct names *names);
};

// Fills up `names` with MODULE+0xADDRESS for the addresses that it lacks. `path` is a file's.
void name_batch_complete(const struct name_batch *batch, const char *path, struct names *names);

struct namer_options {
	struct symbolizer_options symbolizer;
	struct files *files; // must outlive the namer
	bool build_ids_only; // of files; the kernel cannot be named later
};

struct namer;

int namer_create(const struct namer_options *options, struct namer **out, struct error *err);
// Open batches are done first, without names.
void namer_destroy(struct namer *namer);

// Holds the module's file until the batch is done.
void namer_submit(struct namer *namer, struct name_batch *batch);
// Drops the cached names of modules that `files` has forgotten.
void namer_forget(struct namer *namer);
// Batches that have not begun, and all later ones, get no names.
void namer_abandon(struct namer *namer);

// Readable when there is something to collect.
int namer_fd(const struct namer *namer);
void namer_collect(struct namer *namer);
size_t namer_pending(const struct namer *namer);

struct worker_usage namer_usage(const struct namer *namer);
