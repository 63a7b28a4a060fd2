// Letting go of what a long capture has learnt of files that are gone, in every cache at once.
#pragma once

#include "capture/namer.h"
#include "sampler/tables.h"
#include "unwind/rule_store.h"

struct module_caches {
	struct files *files;
	struct rule_store *rules;
	struct tables *tables;
	struct namer *namer;
};

// To be called about once a minute. A module that has not been open for `patience_ns` is forgotten,
// and one whose rules could not be read may get another try.
void expire_modules(const struct module_caches *caches, uint64_t patience_ns);
