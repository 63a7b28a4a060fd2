// Finding the parts that all interpreters have, in a file that a worker has open.
#pragma once

#include "elf/symtab.h"
#include "runtime/script/kind.h"
#include "runtime/script/tls.h"

// Where the bytes at that address would jump, if they are a long jump. Otherwise 0. There must be
// six.
uint64_t script_jump_target(const struct elf_file *file, const uint8_t *bytes, uint64_t elf_addr);

// Sets the facts of the evaluation function, and of the phases that are exported under those names.
// The names end with a null.
void script_find_functions(const struct symbol_table *exports, GElf_Sym evaluation,
			   const char *const *phases, struct script_facts *facts);
// Sets the rule for generated code, but for the file's code that it returns to. That is needless on
// arm64, where all generated code has frame pointers.
void script_set_generated_rule(const struct elf_file *file, struct generated_rule rule,
			       struct script_facts *facts);
// All zeros if the file has no thread-local variables, or they cannot be found.
struct tls_place script_find_tls(const struct symbol_table *exports);
