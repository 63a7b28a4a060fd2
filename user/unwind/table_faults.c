#include "unwind/table_faults.h"

#include "unwind/arch.h"
#include "unwind/frame_shape.h"

#define WORD 8
#define POP_FP 0x5d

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
		struct instruction next = decoder_read(decoder, row->bytes + offset, row->size - offset, row->elf_addr + offset);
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

void table_faults_mend(struct decoder *decoder, const struct code_window *row,
		       const struct frame_rule *rule, struct rule_sink sink)
{
	const struct register_location *slot = &rule->return_address;
	int64_t height = (int64_t)rule->cfa.offset - WORD;

	// A C compiler says where it has saved the frame pointer, so its rows are not read.
	if (!CALL_PUSHES_BYTES || rule->kind != RULE_OFFSET || rule->location_count ||
	    rule->cfa.base != REGISTER_SP || rule->cfa.in_memory || slot->base != BASE_CFA ||
	    !slot->in_memory || slot->offset != -WORD)
		return;
	// No frame has its return address below the stack pointer, or pops it as a frame pointer.
	if (height == -WORD)
		set_height(sink, row->elf_addr, row->elf_addr + row->size, 0);
	else if (!height && row->bytes[row->size - 1] == POP_FP)
		follow_pops(decoder, row, true, sink);
	else if (height == WORD && memchr(row->bytes, POP_FP, row->size - 1))
		follow_pops(decoder, row, false, sink);
}
