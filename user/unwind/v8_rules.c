#include "unwind/v8_rules.h"

#include "base/vec.h"
#include "unwind/arch.h"
#include "unwind/frame_shape.h"

// On x86-64 each builtin is aligned, after at least one byte of filler.
#define BUILTIN_ALIGNMENT 32
#define FILLER 0xcc

struct path {
	uint64_t offset;
	struct frame_shape shape;
};

struct builtins {
	struct decoder *decoder;
	const struct code_window *window;
	struct rule_sink sink;
	bool *visited; // by offset
	VEC(struct path) paths;
};

// False where the path ends.
static bool step(struct builtins *builtins, struct path *path)
{
	const struct code_window *window = builtins->window;
	uint64_t elf_addr = window->elf_addr + path->offset;
	struct instruction instruction =
		decoder_read(builtins->decoder, window->bytes + path->offset,
			     window->size - path->offset, elf_addr);
	struct frame_rule rule;

	builtins->visited[path->offset] = true;
	if (!path->shape.fp_height && path->shape.height != UNKNOWN_HEIGHT) {
		frame_shape_rule(&path->shape, &rule);
		rule.flags |= RULE_IS_TENTATIVE;
		builtins->sink.set(builtins->sink.context, elf_addr, elf_addr + instruction.size,
				   &rule);
	}
	if (!frame_shape_apply(&path->shape, &instruction))
		return false;
	path->offset += instruction.size;
	if (instruction.kind == INSTRUCTION_CALL)
		path->shape.height = UNKNOWN_HEIGHT;
	if (instruction.kind == INSTRUCTION_BRANCH || instruction.kind == INSTRUCTION_JUMP)
		VEC_PUSH(&builtins->paths, { instruction.target - window->elf_addr, path->shape });
	return instruction.kind < INSTRUCTION_JUMP;
}

static void follow_builtin(struct builtins *builtins, uint64_t entry)
{
	VEC_PUSH(&builtins->paths, { .offset = entry });
	while (builtins->paths.count) {
		struct path path = builtins->paths.items[--builtins->paths.count];

		while (path.offset < builtins->window->size && !builtins->visited[path.offset] &&
		       step(builtins, &path))
			continue;
	}
}

void v8_rules_derive(struct decoder *decoder, const struct code_window *window,
		     struct rule_sink sink)
{
	AUTO_FREE bool *visited = mem_alloc(window->size, sizeof(*visited));
	struct builtins builtins = { decoder, window, sink, visited, { 0 } };

	for (size_t offset = BUILTIN_ALIGNMENT - window->elf_addr % BUILTIN_ALIGNMENT;
	     CALL_PUSHES_BYTES && offset < window->size; offset += BUILTIN_ALIGNMENT) {
		if (window->bytes[offset - 1] == FILLER && window->bytes[offset] != FILLER)
			follow_builtin(&builtins, offset);
	}
	VEC_FREE(&builtins.paths);
}
