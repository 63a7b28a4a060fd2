#include "runtime/jvm/method.h"

#include <ctype.h>

#include "base/numbers.h"
#include "base/scope.h"

#define MAX_NAME_BYTES 1024
// A line takes at most this much in a table.
#define MAX_LINE_BYTES 11
#define LAMBDA "$$Lambda"

// A number takes up to five bytes, of which all but the last are 192 or more. From Java 20 no byte
// is 0.
uint32_t jvm_read_number(struct cursor *cursor, uint32_t release)
{
	uint32_t number = 0;
	uint32_t byte = UINT8_MAX;

	for (int i = 0; i < 5 && byte >= 192; i++) {
		byte = CURSOR_READ(cursor, uint8_t);
		number += (byte - (release >= 20)) << 6 * i;
	}
	return number;
}

static uint32_t read_difference(struct cursor *cursor, uint32_t release)
{
	uint32_t number = jvm_read_number(cursor, release);

	return number >> 1 ^ -(number & 1);
}

// Java writes a character beyond U+FFFF as two surrogates, of three bytes each.
static void join_surrogates(char *text)
{
	for (uint8_t *at = (uint8_t *)text; (at = (uint8_t *)strchr((char *)at, '\xed')); at++) {
		if (strnlen((char *)at, 6) < 6 || at[1] >> 4 != 0xa || at[3] != 0xed ||
		    at[4] >> 4 != 0xb)
			continue;
		uint32_t high = 0x40 + ((at[1] & 0xf) << 6 | (at[2] & 0x3f));

		at[0] = (uint8_t)(0xf0 | high >> 8);
		at[1] = 0x80 | (high >> 2 & 0x3f);
		at[2] = (uint8_t)(0x80 | (high & 3) << 4 | (at[4] & 0xf));
		memmove(at + 3, at + 5, strlen((char *)at + 5) + 1);
	}
}

// NULL if it cannot be read. The caller frees it.
static char *read_symbol(struct jvm_target *target, uint64_t symbol_addr)
{
	const struct jvm_layout *layout = &target->vm.layout;
	size_t length = MIN((__u16)jvm_target_field(target, symbol_addr, layout->symbol_length),
			    MAX_NAME_BYTES);
	AUTO_FREE char *text = mem_alloc(length + 1, 1);

	if (!length || !vm_memory_read(target->memory, text, length,
				       symbol_addr + layout->symbol_header_bytes))
		return NULL;
	join_surrogates(text);
	return TAKE(text);
}

// A hidden class ends in its address, and before Java 21 a lambda's class also in a count.
char *jvm_method_name(const char *class_name, const char *method_name)
{
	const char *end = strstr(class_name, "+0x") ?: class_name + strlen(class_name);
	const char *lambda = strstr(class_name, LAMBDA "$");

	if (lambda && isdigit((unsigned char)lambda[strlen(LAMBDA "$")]))
		end = MIN(end, lambda + strlen(LAMBDA));
	char *name = mem_printf("%.*s.%s", (int)(end - class_name), class_name, method_name);

	for (char *slash = name; (slash = strchr(slash, '/'));)
		*slash = '.';
	return name;
}

static int compare_lines(const void *a, const void *b)
{
	const struct jvm_line *left = a;
	const struct jvm_line *right = b;

	return COMPARE(left->bytecode, right->bytecode) ?: COMPARE(left->line, right->line);
}

// The table follows the bytecodes. Each entry is the step in the index and in the line: in one
// byte, or after 0xff as two numbers. A 0 ends it.
static void read_lines(struct jvm_method *method, struct jvm_target *target)
{
	const struct jvm_reader *reader = target->reader;
	size_t most = MIN(reader->bytecode_count * MAX_LINE_BYTES + 1, 128 * KIB);
	AUTO_FREE uint8_t *bytes = mem_resize(NULL, most, 1);
	struct cursor cursor =
		cursor_over(bytes, vm_memory_read_some(target->memory, bytes, most,
						       reader->bytecodes + reader->bytecode_count));
	struct jvm_line at = { 0 };

	for (uint8_t step; (step = CURSOR_READ(&cursor, uint8_t));) {
		at.bytecode +=
			step == 0xff ? read_difference(&cursor, target->vm.release) : step >> 3;
		at.line += step == 0xff ? read_difference(&cursor, target->vm.release) : step & 7;
		VEC_PUSH(&method->lines, at);
		method->first_line = MIN(method->first_line ?: UINT32_MAX, at.line);
		method->last_line = MAX(method->last_line, at.line);
		cursor.failed |= at.bytecode > reader->bytecode_count || at.line > UINT16_MAX;
	}
	if (cursor.failed)
		method->lines.count = method->first_line = method->last_line = 0;
	VEC_SORT(&method->lines, compare_lines);
}

static char *read_file_name(struct jvm_target *target)
{
	const struct jvm_reader *reader = target->reader;
	const struct jvm_facts *vm = &target->vm;
	__u16 index = 0;

	if (vm->source_of_pool.exists)
		index = (__u16)jvm_target_field(target, reader->constants, vm->source_of_pool);
	else if (vm->source_of_class.exists)
		index = (__u16)jvm_target_field(target, reader->holder, vm->source_of_class);
	uint64_t slot = reader->constants + vm->layout.constant_pool_bytes + index * sizeof(slot);

	return (index ? read_symbol(target, vm_memory_word(target->memory, slot)) : NULL)
		       ?: mem_strdup("");
}

bool jvm_method_read(struct jvm_method *method, struct jvm_target *target, uint64_t method_addr)
{
	struct jvm_reader *reader = target->reader;

	if (!jvm_identify_method(reader, method_addr))
		return false;
	AUTO_FREE char *class_name = read_symbol(target, reader->symbols[0]);
	AUTO_FREE char *method_name = read_symbol(target, reader->symbols[1]);
	uint64_t const_method = reader->bytecodes - reader->layout.const_method_bytes;

	if (!class_name || !method_name)
		return false;
	method->key = jvm_bytecode_frame(reader, VM_NO_BYTECODE);
	method->name = jvm_method_name(class_name, method_name);
	method->file = read_file_name(target);
	if (jvm_target_field(target, const_method, target->vm.method_flags) &
	    target->vm.has_lines_flag)
		read_lines(method, target);
	return jvm_identify_method(reader, method_addr) &&
	       jvm_bytecode_frame(reader, VM_NO_BYTECODE) == method->key;
}

void jvm_method_free(struct jvm_method *method)
{
	free(method->name);
	free(method->file);
	VEC_FREE(&method->lines);
}

uint32_t jvm_method_line(const struct jvm_method *method, uint32_t bytecode)
{
	uint32_t line = 0;

	VEC_FOREACH(entry, &method->lines) {
		if (entry->bytecode > bytecode)
			break;
		line = entry->line;
	}
	return line;
}
