// Whether a file holds an interpreter, and where its parts are. A worker reads the file.
#pragma once

#include "runtime/script/kind.h"

// The worker lives for this one file: there are few, and its memory is better spared.
int script_probe(const struct script_kind *kind, const struct mapped_file *file,
		 struct script_facts *out, struct worker_usage *usage, struct error *err);

// What the worker does.
struct elf_file;
struct script_facts script_probe_file(const struct script_kind *kind, const struct elf_file *file);

_Noreturn void script_worker_main(const struct script_kind *kind, int argc, char **argv);
