#include "runtime/ruby/names.h"

#include "base/scope.h"
#include "base/text.h"
#include "runtime/ruby/layout.h"

char *ruby_code_name(const struct script_code *code)
{
	AUTO_FREE char *label = script_code_text(code, SCRIPT_NAME);
	AUTO_FREE char *owner = script_code_text(code, SCRIPT_OWNER);
	const char *space = strrchr(label, ' ');
	const char *method = space ? space + 1 : label;

	// The first has an address in it, which differs from run to run. The second is no method.
	if (text_starts_with(owner, "#<") || !strcmp(method, "<compiled>"))
		return TAKE(label);
	AUTO_FREE char *qualified = script_code_qualify(
		code, code->header.variant == RUBY_OF_SINGLETON ? "." : "#", method);

	return mem_printf("%.*s%s", (int)(method - label), label, qualified);
}

// How many line entries start at or before that word of the instructions. 0 if it is not known.
static uint64_t count_entries(const struct buffer *bytes, uint32_t word)
{
	struct cursor index = cursor_over(bytes->items, bytes->count);

	if (word < RUBY_DIRECT_POSITIONS) {
		cursor_take(&index, word / 9 * sizeof(uint64_t));
		return CURSOR_READ(&index, uint64_t) >> word % 9 * 7 & 0x7f;
	}
	word -= RUBY_DIRECT_POSITIONS;
	cursor_take(&index,
		    RUBY_DIRECT_BYTES + (size_t)word / RUBY_BLOCK_POSITIONS * RUBY_BLOCK_BYTES);
	uint64_t count = CURSOR_READ(&index, uint32_t); // before this block

	// Ruby's own sums of the bits that follow.
	cursor_take(&index, sizeof(uint32_t) + sizeof(uint64_t));
	for (word %= RUBY_BLOCK_POSITIONS; word >= 64; word -= 64)
		count += (uint64_t)__builtin_popcountll(CURSOR_READ(&index, uint64_t));
	count += (uint64_t)__builtin_popcountll(CURSOR_READ(&index, uint64_t) << (63 - word));
	return index.failed ? 0 : count;
}

uint32_t ruby_code_line(const struct script_code *code, uint32_t position)
{
	const struct buffer *entries = &code->parts[SCRIPT_LINES];
	struct cursor entry = cursor_over(entries->items, entries->count);
	uint32_t next = (position - code->header.first_position) & SCRIPT_POSITION_UNKNOWN;
	// A frame's position is past the instruction that is running.
	uint64_t count = count_entries(&code->parts[SCRIPT_LINE_INDEX], next ? next - 1 : 0);

	if (!count)
		return 0;
	cursor_take(&entry, (count - 1) * RUBY_LINE_ENTRY_BYTES);
	int32_t line = CURSOR_READ(&entry, int32_t);

	return line > 0 ? (uint32_t)line : 0;
}
