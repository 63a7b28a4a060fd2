// Follows the call-frame instructions that compilers emit for nearly every function: a base and an
// offset for the frame, and slots for registers. It goes through an entry once, where libdw starts
// again for each row and is then asked about each register. Anything else is left to libdw.
#pragma once

#include "elf/fde_index.h"
#include "unwind/frame_rule.h"

struct plain_row {
	uint64_t cfa_register;
	int64_t cfa_offset;
	uint64_t saved; // a REGISTER_BIT for each that has a slot
	int32_t slots[REGISTER_COUNT];
};

// While it is all zeros, it finds no rule.
struct plain_cfi {
	bool is_usable;
	struct fde_program program;
	uint64_t start; // of the addresses that `row` holds for
	uint64_t end;
	struct plain_row row;
	struct plain_row initial;
	struct plain_row remembered[4];
	size_t remembered_count;
};

void plain_cfi_start(struct plain_cfi *cfi, const struct fde_program *program, uint64_t elf_addr);
// For ascending addresses of that entry. If it is true, the rule holds up to `*end`, which it only
// lowers.
bool plain_cfi_find(struct plain_cfi *cfi, uint64_t elf_addr, struct frame_rule *rule,
		    uint64_t *end);
