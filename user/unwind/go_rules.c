#include "unwind/go_rules.h"

#include "base/numbers.h"
#include "unwind/arch.h"
#include "unwind/frame_shape.h"

#define MIN_FUNCTION_ALIGNMENT 16
#define MAX_PROLOGUE_BYTES 24

// The function's name may end in the name of its calling convention.
static bool is_runtime(const struct go_function *function, const char *name)
{
	const char *own = function->name;

	if (strncmp(own, "runtime.", strlen("runtime.")) != 0)
		return false;
	own += strlen("runtime.");
	return strcspn(own, ".") == strlen(name) && !strncmp(own, name, strlen(name));
}

// cgocallback forges its frame on the stack that it goes to.
static bool switches_stack(const struct go_function *function)
{
	return (function->flags & GO_SP_WRITE) && !is_runtime(function, "cgocallback");
}

#ifdef SONDE_X86_64

// The address just past the first place in [start, end) that has those bytes, or 0.
static uint64_t find_past(const struct elf_file *file, uint64_t start, uint64_t end,
			  const char *code)
{
	size_t size = 0;
	const uint8_t *bytes = start && start < end ? elf_file_bytes_at(file, start, &size) : NULL;
	const uint8_t *found =
		bytes ? memmem(bytes, MIN(size, end - start), code, strlen(code)) : NULL;

	return found ? start + (uint64_t)(found - bytes) + strlen(code) : 0;
}

// Where the prologue has set the frame pointer, or 0 if there is none.
static uint64_t past_prologue(const struct elf_file *file, const struct go_function *function)
{
	uint64_t end = function->start + MAX_PROLOGUE_BYTES;
	uint64_t past_move = find_past(file, function->start, end, "\x55\x48\x89\xe5");
	uint64_t past_lea = find_past(file, function->start, end, "\x48\x8d\x6c\x24");

	return past_move ?: past_lea ? past_lea + 1 : 0;
}

// Whether `elf_addr` is before the boundary, which then also ends the rule.
static bool is_before(uint64_t elf_addr, uint64_t boundary, uint64_t *end)
{
	if (elf_addr < boundary)
		*end = MIN(*end, boundary);
	return elf_addr < boundary;
}

// The function goes over to another stack. If it has a frame pointer, that still leads back to the
// goroutine which waits for it. Otherwise it is where the stack that it went to begins.
static void shape_switch(const struct elf_file *file, const struct go_function *function,
			 uint64_t elf_addr, struct frame_shape *shape, uint64_t *end)
{
	uint64_t framed = past_prologue(file, function);
	// Go before 1.21 restores the frame pointer one instruction before it frees the frame.
	uint64_t restored = find_past(file, elf_addr - 5, elf_addr - 1, "\x48\x8b\x6c\x24");

	// The goroutine that called these may be running elsewhere by now.
	if (!framed || is_runtime(function, "mcall") || is_runtime(function, "gogo")) {
		shape->is_root = true;
	} else if (!is_before(elf_addr, framed, end) && shape->height && !restored) {
		uint64_t next_restore = find_past(file, elf_addr, *end, "\x48\x8b\x6c\x24");

		shape->fp_height = sizeof(uint64_t);
		if (next_restore)
			is_before(elf_addr, next_restore + 1, end);
	}
}

// Fills in the rest of `shape`, which has its height, and returns the rule's flags.
static uint32_t shape_frame(const struct elf_file *file, const struct go_function *function,
			    uint64_t elf_addr, struct frame_shape *shape, uint64_t *end)
{
	shape->saved[REGISTER_FP] = shape->height ? sizeof(uint64_t) : 0;
	if (is_runtime(function, "clone")) {
		uint64_t past_call = find_past(file, function->start, function->end, "\x0f\x05");

		shape->is_root = !is_before(elf_addr,
					    find_past(file, past_call, function->end, "\xc3"), end);
		return RULE_ENDS_IN_CHILD;
	}
	if (!switches_stack(function))
		return is_runtime(function, "asyncPreempt") ? RULE_CALLER_INTERRUPTED : 0;
	shape_switch(file, function, elf_addr, shape, end);
	return shape->fp_height ? RULE_SWITCHES_STACK : 0;
}

#else

// The link register is saved at the bottom of a frame, and the frame pointer just below that.
static uint32_t shape_frame(__attribute__((unused)) const struct elf_file *file,
			    const struct go_function *function,
			    __attribute__((unused)) uint64_t elf_addr, struct frame_shape *shape,
			    __attribute__((unused)) uint64_t *end)
{
	bool calls_vdso = is_runtime(function, "nanotime1") || is_runtime(function, "walltime");

	shape->saved[REGISTER_RA] = shape->height;
	shape->saved[REGISTER_FP] = shape->height ? UNKNOWN_HEIGHT : 0;
	if (is_runtime(function, "asyncPreempt"))
		shape->height = UNKNOWN_HEIGHT;
	if (calls_vdso && shape->height)
		shape->fp_height = shape->height + (int32_t)sizeof(uint64_t);
	shape->is_root = switches_stack(function) && !calls_vdso;
	return shape->fp_height ? RULE_SWITCHES_STACK : 0;
}

#endif

bool go_rules_find(const struct go_table *table, const struct elf_file *file, uint64_t elf_addr,
		   struct frame_rule *rule, uint64_t *end)
{
	struct go_function function;
	struct frame_shape shape = { 0 };
	uint32_t flags = 0;

	*end = (elf_addr | (MIN_FUNCTION_ALIGNMENT - 1)) + 1;
	if (!go_table_find(table, elf_addr, &function))
		return false;
	if (!go_table_frame_size(table, &function, elf_addr, &shape.height, end) ||
	    shape.height < 0) {
		*end = MAX(function.end, elf_addr + 1);
		return false;
	}
	*end = MAX(*end, elf_addr + 1);
	// Go's own tracebacks stop at a signal handler, but the kernel's frame lies above it.
	if ((function.flags & GO_TOP_FRAME) && !is_runtime(&function, "sigtramp"))
		shape.is_root = true;
	else
		flags = shape_frame(file, &function, elf_addr, &shape, end);
	frame_shape_rule(&shape, rule);
	if (rule->kind != RULE_STOP)
		rule->flags = flags;
	return true;
}
