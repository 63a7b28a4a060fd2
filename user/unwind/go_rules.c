// A goroutine has a stack of its own, and C runs on the thread's system stack. asmcgocall goes over
// to that one, and when C calls Go, crosscall2 and cgocallback go back. There cgocallback forges a
// frame that seems to be called by the goroutine's earlier frames, which hides the C frames. These
// rules follow the calls as they were made, from stack to stack.
#include "unwind/go_rules.h"

#include "base/numbers.h"
#include "unwind/arch.h"
#include "unwind/frame_shape.h"

#define MIN_FUNCTION_ALIGNMENT 16
#define MAX_PROLOGUE_BYTES 24
#define WORD 8

// The instructions of asmcgocall during which the system stack leads back to the goroutine.
struct c_call {
	uint64_t start; // both are 0 if they were not recognized
	uint64_t end;
	int32_t depth_slot;
};

// The arguments of find_past() for a string of machine code.
#define CODE(bytes) bytes, sizeof(bytes) - 1

// The function's name may end in the name of its calling convention.
static bool is_runtime(const struct go_function *function, const char *name)
{
	const char *own = function->name;

	if (strncmp(own, "runtime.", strlen("runtime.")) != 0)
		return false;
	own += strlen("runtime.");
	return strcspn(own, ".") == strlen(name) && !strncmp(own, name, strlen(name));
}

// The address just past the first place in [start, end) that has those bytes, or 0.
static uint64_t find_past(const struct elf_file *file, uint64_t start, uint64_t end,
			  const char *code, size_t code_size)
{
	size_t size = 0;
	const uint8_t *bytes = start && start < end ? elf_file_bytes_at(file, start, &size) : NULL;
	const uint8_t *found =
		bytes ? memmem(bytes, MIN(size, end - start), code, code_size) : NULL;

	return found ? start + (uint64_t)(found - bytes) + code_size : 0;
}

// Whether `elf_addr` is before the boundary, which then also ends the rule.
static bool is_before(uint64_t elf_addr, uint64_t boundary, uint64_t *end)
{
	if (elf_addr < boundary)
		*end = MIN(*end, boundary);
	return elf_addr < boundary;
}

static bool is_within(uint64_t elf_addr, uint64_t start, uint64_t stop, uint64_t *end)
{
	return !is_before(elf_addr, start, end) && is_before(elf_addr, stop, end);
}

#ifdef SONDE_X86_64

// Where the prologue has set the frame pointer, or 0 if there is none.
static uint64_t past_prologue(const struct elf_file *file, const struct go_function *function)
{
	uint64_t end = function->start + MAX_PROLOGUE_BYTES;
	uint64_t past_move = find_past(file, function->start, end, CODE("\x55\x48\x89\xe5"));
	uint64_t past_lea = find_past(file, function->start, end, CODE("\x48\x8d\x6c\x24"));

	return past_move ?: past_lea ? past_lea + 1 : 0;
}

// The function goes over to another stack. If it has a frame pointer, that still leads back to the
// stack that it came from. Otherwise it is where the stack that it went to begins.
static void shape_switch(const struct elf_file *file, const struct go_function *function,
			 uint64_t elf_addr, struct frame_shape *shape, uint64_t *end)
{
	uint64_t framed = past_prologue(file, function);
	// Go before 1.21 restores the frame pointer one instruction before it frees the frame.
	uint64_t restored = find_past(file, elf_addr - 5, elf_addr - 1, CODE("\x48\x8b\x6c\x24"));

	// The goroutine that called these may be running elsewhere by now.
	if (!framed || is_runtime(function, "mcall") || is_runtime(function, "gogo")) {
		shape->is_root = true;
	} else if (!is_before(elf_addr, framed, end) && shape->height && !restored) {
		uint64_t next_restore = find_past(file, elf_addr, *end, CODE("\x48\x8b\x6c\x24"));

		shape->fp_height = sizeof(uint64_t);
		if (next_restore)
			is_before(elf_addr, next_restore + 1, end);
	}
}

static struct c_call find_c_call(const struct elf_file *file, const struct go_function *function)
{
	// mov 8(%rdi),%rdi; sub %rdx,%rdi. Before it the goroutine is saved, and after it the
	// depth.
	static const char to_depth[] = "\x48\x8b\x7f\x08\x48\x29\xd7";
	uint64_t past_depth = find_past(file, function->start, function->end, CODE(to_depth));
	// mov %rdi,SLOT(%rsp)
	uint64_t save = past_depth - strlen(to_depth) - 5;
	size_t size = 0;
	const uint8_t *bytes = past_depth ? elf_file_bytes_at(file, save, &size) : NULL;

	if (!bytes || size < 5 || memcmp(bytes, CODE("\x48\x89\x7c\x24")) != 0)
		return (struct c_call){ 0 };
	int32_t depth_slot = bytes[4] - GOROUTINE_SLOT_FROM_DEPTH;
	uint64_t start = past_depth + (depth_slot ? 5 : 4);

	// mov %rsi,%rsp
	return (struct c_call){ start, find_past(file, start, function->end, CODE("\x48\x89\xf4")),
				depth_slot };
}

// It saves the registers that C keeps across a call, just above three arguments.
static void shape_crosscall2(struct frame_shape *shape)
{
	static const uint8_t registers[] = { REGISTER_AUX, 12, 13, 14, 15 };
	int32_t height = shape->height - 3 * WORD;

	if (height <= (int32_t)ARRAY_LEN(registers) * WORD)
		return;
	for (size_t i = 0; i < ARRAY_LEN(registers); i++, height -= WORD)
		shape->saved[registers[i]] = height;
}

// Fills in the rest of `shape`, which has its height, and returns the rule's flags.
static uint32_t shape_frame(const struct elf_file *file, const struct go_function *function,
			    uint64_t elf_addr, struct frame_shape *shape, uint64_t *end)
{
	shape->saved[REGISTER_FP] = shape->height ? sizeof(uint64_t) : 0;
	if (!strcmp(function->name, "crosscall2"))
		shape_crosscall2(shape);
	if (is_runtime(function, "clone")) {
		uint64_t past_call =
			find_past(file, function->start, function->end, CODE("\x0f\x05"));

		shape->is_root = !is_before(
			elf_addr, find_past(file, past_call, function->end, CODE("\xc3")), end);
		return RULE_ENDS_IN_CHILD;
	}
	if (!(function->flags & GO_SP_WRITE))
		return is_runtime(function, "asyncPreempt") ? RULE_CALLER_INTERRUPTED : 0;
	shape_switch(file, function, elf_addr, shape, end);
	return shape->fp_height ? RULE_SWITCHES_STACK : 0;
}

#else

static struct c_call find_c_call(const struct elf_file *file, const struct go_function *function)
{
	// sub x4, x4, x2; str x4, [sp, #8]
	uint64_t start = find_past(file, function->start, function->end,
				   CODE("\x84\x00\x02\xcb\xe4\x07\x00\xf9"));

	// mov sp, x5
	return (struct c_call){ start,
				find_past(file, start, function->end, CODE("\xbf\x00\x00\x91")),
				WORD };
}

// It makes its own frame, and saves there the registers that C keeps across a call.
static void shape_crosscall2(const struct elf_file *file, const struct go_function *function,
			     uint64_t elf_addr, struct frame_shape *shape, uint64_t *end)
{
	// stp x29, x30, [sp, #176]
	uint64_t saved = find_past(file, function->start, function->end, CODE("\xfd\x7b\x0b\xa9"));

	if (!saved) {
		shape->height = UNKNOWN_HEIGHT;
	} else if (!is_before(elf_addr, saved, end) && shape->height) {
		for (int number = 19; number < REGISTER_FP; number++)
			shape->saved[number] = shape->height - 32 - (number - 19) * WORD;
		shape->saved[REGISTER_FP] = shape->height - 176;
		shape->saved[REGISTER_RA] = shape->height - 176 - WORD;
	}
}

// While it is on the goroutine's stack, its frame pointer stays on the system stack.
static void shape_cgocallback(const struct elf_file *file, const struct go_function *function,
			      uint64_t elf_addr, struct frame_shape *shape, uint64_t *end)
{
	static const char set_sp[] = "\x1f\x00\x00\x91"; // mov sp, x0
	uint64_t left = find_past(file, function->start, function->end, CODE(set_sp));
	uint64_t returned = find_past(file, left, function->end, CODE(set_sp));

	if (!returned)
		shape->height = UNKNOWN_HEIGHT;
	else if (is_within(elf_addr, left, returned, end))
		shape->fp_height = shape->height + WORD;
}

// The link register is saved at the bottom of a frame, and the frame pointer just below that.
static uint32_t shape_frame(const struct elf_file *file, const struct go_function *function,
			    uint64_t elf_addr, struct frame_shape *shape, uint64_t *end)
{
	if (!strcmp(function->name, "crosscall2")) {
		shape_crosscall2(file, function, elf_addr, shape, end);
		return 0;
	}
	shape->saved[REGISTER_RA] = shape->height;
	shape->saved[REGISTER_FP] = shape->height ? UNKNOWN_HEIGHT : 0;
	if (is_runtime(function, "asyncPreempt")) {
		shape->height = UNKNOWN_HEIGHT;
	} else if (is_runtime(function, "cgocallback")) {
		shape_cgocallback(file, function, elf_addr, shape, end);
	} else if (is_runtime(function, "cgocallbackg") && shape->height) {
		// Its caller, cgocallback, needs the frame pointer.
		shape->saved[REGISTER_FP] = shape->height + WORD;
		shape->keeps_slot_below_sp = true;
	} else if (is_runtime(function, "nanotime1") || is_runtime(function, "walltime")) {
		shape->fp_height = shape->height ? shape->height + WORD : 0;
	} else {
		shape->is_root = function->flags & GO_SP_WRITE;
	}
	return shape->fp_height ? RULE_SWITCHES_STACK : 0;
}

#endif

// False if the function is not in a call to C at that address.
static bool find_c_call_rule(const struct elf_file *file, const struct go_function *function,
			     uint64_t elf_addr, int32_t height, struct frame_rule *rule,
			     uint64_t *end)
{
	if (!is_runtime(function, "asmcgocall"))
		return false;
	struct c_call call = find_c_call(file, function);
	struct frame_shape shape = { .height = height };

	if (!is_within(elf_addr, call.start, call.end, end))
		return false;
	// Where the frame has a copy of the frame pointer, that has moved along with the stack.
	shape.saved[REGISTER_FP] = CALL_PUSHES_BYTES && height ? WORD : UNKNOWN_HEIGHT;
	shape.saved[REGISTER_RA] = CALL_PUSHES_BYTES ? 0 : height;
	frame_shape_rule(&shape, rule);
	rule->kind = RULE_GOROUTINE;
	rule->cfa.offset = call.depth_slot;
	rule->cfa.addend = height + CALL_PUSHES_BYTES;
	rule->flags = RULE_SWITCHES_STACK;
	return true;
}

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
	if (find_c_call_rule(file, &function, elf_addr, shape.height, rule, end))
		return true;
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
