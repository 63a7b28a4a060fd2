// Haskell functions jump to each other, and keep what is left to do on a stack of their own. On the
// thread's stack they all run in the one frame that the runtime's StgRun has made. The stack
// pointer moves only around a call of C.
//
// Descriptions of closures lie between the functions, so the code cannot be read from its start.

#include "unwind/ghc_rules.h"

#include "base/numbers.h"
#include "unwind/arch.h"
#include "unwind/frame_shape.h"

#define WORD 8
// Room for spills, and then rbx, rbp and r12 to r15.
#define SAVED_HEIGHT (6 * WORD)
#define FRAME_HEIGHT (2048 * WORD + SAVED_HEIGHT)
#define CALL 0xe8
#define CALL_BYTES 5
#define MAX_CALL_INSTRUCTIONS 64
#define MAX_BYTES_PER_IDIOM 4096

#define CODE(bytes) bytes, sizeof(bytes) - 1

struct idiom {
	const char *code;
	size_t size;
};

static const uint8_t *find_idiom(const struct code_window *window, const uint8_t *from,
				 struct idiom idiom)
{
	return memmem(from, window->size - (size_t)(from - window->bytes), idiom.code, idiom.size);
}

bool ghc_rules_apply_to(const struct code_window *window)
{
	static const struct idiom idioms[] = {
		{ CODE("\xff\x65\x00") },     // jmp *(%rbp), which returns
		{ CODE("\x41\xff\x65\xf8") }, // jmp *-8(%r13), from a function to the collector
		{ CODE("\x41\xff\x65\xf0") }, // the same from a thunk
		{ CODE("\x4d\x3b\xa5\x58\x03\x00\x00") }, // cmp 856(%r13), %r12: is the heap full?
	};
	size_t kinds = 0;
	size_t count = 0;

	for (size_t i = 0; CALL_PUSHES_BYTES && i < ARRAY_LEN(idioms); i++) {
		const uint8_t *at = find_idiom(window, window->bytes, idioms[i]);

		for (kinds += at != NULL; at; at = find_idiom(window, at + 1, idioms[i]))
			count++;
	}
	return kinds >= 2 && count > window->size / MAX_BYTES_PER_IDIOM;
}

static void set_height(struct rule_sink sink, uint64_t start, uint64_t end, int32_t height)
{
	struct frame_shape shape = { .height = height };
	struct frame_rule rule;
	int32_t slot = SAVED_HEIGHT;

	for (uint64_t saved = CALLEE_SAVED_REGISTERS; saved; saved &= saved - 1, slot -= WORD)
		shape.saved[__builtin_ctzll(saved)] = slot;
	frame_shape_rule(&shape, &rule);
	sink.set(sink.context, start, end, &rule);
}

// Follows the code from where the stack pointer is lowered until it is back.
static void follow_call(struct decoder *decoder, const struct code_window *window, size_t offset,
			struct rule_sink sink)
{
	struct frame_shape shape = { .height = FRAME_HEIGHT };

	for (int i = 0; i < MAX_CALL_INSTRUCTIONS && offset < window->size; i++) {
		uint64_t elf_addr = window->elf_addr + offset;
		struct instruction next = decoder_read(decoder, window->bytes + offset,
						       window->size - offset, elf_addr);

		set_height(sink, elf_addr, elf_addr + next.size, shape.height);
		if (!frame_shape_apply(&shape, &next) || shape.height <= FRAME_HEIGHT ||
		    next.kind >= INSTRUCTION_JUMP)
			return;
		offset += next.size;
	}
}

void ghc_rules_derive(struct decoder *decoder, const struct code_window *window,
		      struct rule_sink sink)
{
	static const struct idiom lower_sp = { CODE("\x48\x83\xec") }; // sub $BYTE, %rsp
	static const struct idiom raise_sp = { CODE("\x48\x83\xc4") }; // add $BYTE, %rsp
	const uint8_t *end = window->bytes + window->size;

	set_height(sink, window->elf_addr, window->elf_addr + window->size, FRAME_HEIGHT);
	for (const uint8_t *at = window->bytes; (at = find_idiom(window, at, lower_sp)); at++)
		follow_call(decoder, window, (size_t)(at - window->bytes), sink);
	// Arguments may also have been pushed. What is dropped after the call tells how many.
	for (const uint8_t *at = window->bytes; (at = find_idiom(window, at, raise_sp)); at++) {
		uint64_t elf_addr = window->elf_addr + (uint64_t)(at - window->bytes);

		if (at - window->bytes >= CALL_BYTES && at[-CALL_BYTES] == CALL &&
		    at + raise_sp.size < end)
			set_height(sink, elf_addr - CALL_BYTES, elf_addr + raise_sp.size + 1,
				   FRAME_HEIGHT + at[raise_sp.size]);
	}
}

bool ghc_rule_is_for_own_stack(const struct frame_rule *rule)
{
	const struct register_location *sp = frame_rule_location(rule, REGISTER_SP);

	return CALL_PUSHES_BYTES && rule->kind == RULE_OFFSET && rule->cfa.base == REGISTER_FP &&
	       rule->return_address.base == BASE_CFA && !rule->return_address.offset &&
	       (!sp || sp->base == REGISTER_SP);
}
