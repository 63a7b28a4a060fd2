// The code that the kernel generates and frees while a capture runs: BPF programs and trampolines.
// Their addresses are reused at once, so /proc/kallsyms at the end cannot say what ran there.
#pragma once

#include <stdbool.h>
#include <stdint.h>

struct generated_code;

// Starts to follow the kernel's reports, if it may.
struct generated_code *generated_code_create(void);
void generated_code_destroy(struct generated_code *code);

// Takes in the reports since the last call. False if some were missed: until the next call, any
// address of generated code may then have had another owner.
bool generated_code_update(struct generated_code *code);

struct generated_function {
	const char *name; // NULL if several have had the address; lasts until the next update
	const char *owner;
};

// False if nothing came or went at `addr`.
bool generated_code_find(const struct generated_code *code, uint64_t addr,
			 struct generated_function *out);
