#include "unwind/table_faults.h"

#include "unwind/arch.h"
#include "unwind/frame_shape.h"

#define WORD 8
#define POP_FP 0x5d
#define LUAJIT_HEIGHT 72

static void set_height(struct rule_sink sink, uint64_t start, uint64_t end, int32_t height)
{
	struct frame_rule rule;

	frame_shape_rule(&(struct frame_shape){ .height = height }, &rule);
	sink.set(sink.context, start, end, &rule);
}

// The height is one word until the frame pointer is popped, and none from there to the way out.
static void follow_pops(struct decoder *decoder, const struct code_window *row, bool only_at_end,
			struct rule_sink sink)
{
	bool has_popped = false;

	for (size_t offset = 0, end; offset < row->size; offset = end) {
		struct instruction next = decoder_read(decoder, row->bytes + offset,
						       row->size - offset, row->elf_addr + offset);
		bool pops = next.kind == INSTRUCTION_POP && next.number == REGISTER_FP;

		end = offset + next.size;
		if (next.kind == INSTRUCTION_INVALID)
			return;
		if (only_at_end && pops && end == row->size)
			set_height(sink, row->elf_addr, row->elf_addr + end, WORD);
		if (!only_at_end && has_popped)
			set_height(sink, row->elf_addr + offset, row->elf_addr + end, 0);
		has_popped = pops || (has_popped && next.kind == INSTRUCTION_PLAIN);
	}
}

// Gives each instruction of `code`, wherever the row has it, the rule that follows from `shape`.
static void follow_each(struct decoder *decoder, const struct code_window *row, const char *code,
			struct frame_shape shape, struct rule_sink sink)
{
	const uint8_t *limit = row->bytes + row->size;
	size_t size = strlen(code);
	struct frame_rule rule;

	for (const uint8_t *at = row->bytes; (at = memmem(at, (size_t)(limit - at), code, size));) {
		struct frame_shape now = shape;

		for (const uint8_t *end = at + size; at < end;) {
			uint64_t elf_addr = row->elf_addr + (uint64_t)(at - row->bytes);
			struct instruction next =
				decoder_read(decoder, at, (size_t)(end - at), elf_addr);

			frame_shape_rule(&now, &rule);
			sink.set(sink.context, elf_addr, elf_addr + next.size, &rule);
			frame_shape_apply(&now, &next);
			at += next.size;
		}
	}
}

// LuaJIT has one row for its whole interpreter, with the code that makes and drops the frame.
static void mend_luajit(struct decoder *decoder, const struct code_window *row,
			struct rule_sink sink)
{
	const struct frame_shape full = { .height = LUAJIT_HEIGHT,
					  .saved = { [REGISTER_FP] = WORD,
						     [REGISTER_AUX] = 2 * WORD,
						     [15] = 3 * WORD,
						     [14] = 4 * WORD } };

	// push %rbp; push %rbx; push %r15; push %r14; sub $40, %rsp
	follow_each(decoder, row, "\x55\x53\x41\x57\x41\x56\x48\x83\xec\x28",
		    (struct frame_shape){ 0 }, sink);
	// The reverse, and ret
	follow_each(decoder, row, "\x48\x83\xc4\x28\x41\x5e\x41\x5f\x5b\x5d\xc3", full, sink);
}

void table_faults_mend(struct decoder *decoder, const struct code_window *row,
		       const struct frame_rule *rule, bool is_whole, struct rule_sink sink)
{
	const struct register_location *slot = &rule->return_address;
	int64_t height = (int64_t)rule->cfa.offset - WORD;

	if (!CALL_PUSHES_BYTES || rule->kind != RULE_OFFSET || rule->cfa.base != REGISTER_SP ||
	    rule->cfa.in_memory || slot->base != BASE_CFA || !slot->in_memory ||
	    slot->offset != -WORD)
		return;
	if (height == LUAJIT_HEIGHT)
		mend_luajit(decoder, row, sink);
	// A C compiler says where it has saved the frame pointer, so its rows are not read.
	if (rule->location_count || !is_whole)
		return;
	// No frame has its return address below the stack pointer, or pops it as a frame pointer.
	if (height == -WORD)
		set_height(sink, row->elf_addr, row->elf_addr + row->size, 0);
	else if (!height && row->bytes[row->size - 1] == POP_FP)
		follow_pops(decoder, row, true, sink);
	else if (height == WORD && memchr(row->bytes, POP_FP, row->size - 1))
		follow_pops(decoder, row, false, sink);
}
