// The names and lines of a Java method, as a worker reads them.
#pragma once

#include "runtime/jvm/target.h"

struct jvm_line {
	uint32_t bytecode; // the index at which it starts
	uint32_t line;
};

// All zeros is an empty one.
struct jvm_method {
	char *name; // "com.acme.Cart.total"
	char *file;
	VEC(struct jvm_line) lines; // by bytecode
	uint32_t first_line;	    // the lowest, or 0
	uint32_t last_line;
	uint64_t key; // its frame with VM_NO_BYTECODE
};

// False if the memory makes no sense as a method, or changed while it was read.
bool jvm_method_read(struct jvm_method *method, struct jvm_target *target, uint64_t method_addr);
void jvm_method_free(struct jvm_method *method);
// 0 if it is not known.
uint32_t jvm_method_line(const struct jvm_method *method, uint32_t bytecode);

// A number in the form that HotSpot's compressed tables have in that release.
uint32_t jvm_read_number(struct cursor *cursor, uint32_t release);
// Joins a class's internal name and a method's, without the parts that differ from run to run.
// The caller frees it.
char *jvm_method_name(const char *class_name, const char *method_name);
