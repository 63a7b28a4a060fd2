// Every path is followed from a function's entry, while the shape of its frame is tracked. Paths
// must agree where they meet and be empty where they return, or the whole attempt is undone.
//
// Two things are not written in the code. One is where functions begin: the targets of calls are
// tried first, and whatever is left over is tried as the case of a switch and as an entry. The
// other is which calls never return: when a path goes wrong, the last call on it is taken to be
// one.

#include "unwind/code_flow.h"

#include "base/numbers.h"
#include "base/scope.h"
#include "base/vec.h"
#include "unwind/arch.h"
#include "unwind/frame_shape.h"

#define MAX_NORETURN_CALLS 32
// In visits for each byte, which bounds the time that contrived code can take.
#define MAX_EFFORT 16
#define NO_OFFSET UINT32_MAX
// The stubs of a PLT push two words before they jump to the loader.
#define PLT_HEIGHT 16

struct node {
	struct instruction instruction;
	struct frame_shape shape; // if it has been visited
	bool is_visited;
	bool is_settled; // by an attempt that held
	bool is_entry;
	bool never_returns;
	bool is_seen_to_return; // of an entry
};

// An instruction that is yet to be visited, and how the path got there.
struct arrival {
	uint32_t offset;
	uint32_t last_call; // or NO_OFFSET
	struct frame_shape shape;
	bool has_unwound; // a frame has been taken down, as before a tail call
};

struct flow {
	struct decoder *decoder;
	const struct code_window *window;
	struct node **nodes; // by offset; null until decoded
	size_t effort_left;

	// Of the attempt in progress.
	VEC(struct arrival) direct;
	VEC(struct arrival) after_calls; // these are less certain, so they wait for the others
	VEC(struct node *) visited;
	bool is_confirmed;     // some path returned, or met code that is known
	bool calls_are_proper; // there are some, and the first was made as the ABI wants it
	bool enters_switches;  // what follows a computed jump is taken for its first case
	bool has_called;
	bool has_returned; // before any call
	// Some path took its stack pointer back from its anchor, which was then no passing copy.
	bool has_used_anchor;
};

static struct node *node_at(struct flow *flow, uint32_t offset)
{
	const struct code_window *window = flow->window;

	if (offset >= window->size)
		return NULL;
	if (!flow->nodes[offset]) {
		flow->nodes[offset] = NEW(struct node);
		flow->nodes[offset]->instruction =
			decoder_read(flow->decoder, window->bytes + offset, window->size - offset,
				     window->elf_addr + offset);
	}
	return flow->nodes[offset];
}

static uint32_t offset_of(const struct flow *flow, uint64_t elf_addr)
{
	uint64_t offset = elf_addr - flow->window->elf_addr;

	return offset < flow->window->size ? (uint32_t)offset : NO_OFFSET;
}

static bool is_prologue(const struct instruction *first)
{
	return first->kind == INSTRUCTION_PUSH && first->number != NO_REGISTER &&
	       (CALLEE_SAVED_REGISTERS & REGISTER_BIT(first->number));
}

// What follows a call that never returns is another function, or another part of this one.
static bool leads_elsewhere(struct flow *flow, const struct arrival *after_call)
{
	uint32_t offset = after_call->offset;
	const struct node *node;

	while ((node = node_at(flow, offset)) && node->instruction.kind == INSTRUCTION_PADDING)
		offset += node->instruction.size;
	// Padding aligns a function or a loop, and no loop begins by leaving, with a landing or
	// with a prologue.
	if (node && offset != after_call->offset &&
	    (node->instruction.kind == INSTRUCTION_JUMP_COMPUTED || node->instruction.is_landing ||
	     is_prologue(&node->instruction)))
		return true;
	return !node || node->is_entry ||
	       (node->is_visited && !frame_shapes_agree(&node->shape, &after_call->shape));
}

// Start-up code clears the frame pointer and then takes its arguments off the stack.
static bool begins_thread(struct flow *flow, const struct arrival *next)
{
	const struct node *node = node_at(flow, next->offset);

	return node && frame_shape_is_empty(&next->shape) &&
	       (node->instruction.kind == INSTRUCTION_POP ||
		(node->instruction.kind == INSTRUCTION_COPY_SP && !node->instruction.amount));
}

static bool calls_what_returns(struct flow *flow, uint32_t call)
{
	const struct node *callee =
		node_at(flow, offset_of(flow, flow->nodes[call]->instruction.target));

	return callee && callee->is_seen_to_return;
}

// A compiler aligns the stack alike for all the calls of a function. Assembly need not do so for
// its own subroutines.
static bool note_call(struct flow *flow, const struct arrival *at)
{
	int32_t height = at->shape.height;

	if (!flow->has_called)
		flow->calls_are_proper = frame_shape_suits_call(&at->shape);
	flow->has_called = true;
	if (at->last_call == NO_OFFSET || at->shape.is_root || height == UNKNOWN_HEIGHT)
		return true;
	int32_t earlier = flow->nodes[at->last_call]->shape.height;

	return earlier == UNKNOWN_HEIGHT || earlier % 16 == height % 16 ||
	       (calls_what_returns(flow, at->last_call) ||
		(calls_what_returns(flow, at->offset) && (height + CALL_PUSHES_BYTES) % 16));
}

static bool leave_function(struct flow *flow, const struct frame_shape *shape)
{
	flow->is_confirmed |= frame_shape_is_empty(shape);
	return frame_shape_is_empty(shape) || shape->is_root || shape->height == UNKNOWN_HEIGHT;
}

// Queues what can follow the instruction. False at a contradiction.
static bool follow(struct flow *flow, const struct node *node, const struct arrival *at)
{
	const struct instruction *instruction = &node->instruction;
	struct arrival next = *at;

	next.offset += instruction->size;
	if (!frame_shape_apply(&next.shape, instruction))
		return false;
	flow->has_used_anchor |=
		frame_shape_is_anchored(&at->shape) && next.shape.height != UNKNOWN_HEIGHT;
	if (!next.shape.height && at->shape.height) {
		next.last_call = NO_OFFSET;
		next.has_unwound = true;
	}
	if (instruction->kind == INSTRUCTION_JUMP || instruction->kind == INSTRUCTION_JUMP_COMPUTED)
		flow->is_confirmed |= next.has_unwound && frame_shape_is_empty(&next.shape);
	switch (instruction->kind) {
	case INSTRUCTION_CALL:
		next.last_call = at->offset;
		if (!node->never_returns)
			VEC_PUSH(&flow->after_calls, next);
		return note_call(flow, at);
	case INSTRUCTION_JUMP_IMPORTED:
		if (!flow->has_called && !next.shape.fp_height && next.shape.height == PLT_HEIGHT)
			next.shape.height = 0;
		// fall through
	case INSTRUCTION_RETURN:
		flow->has_returned |= instruction->kind == INSTRUCTION_RETURN && !flow->has_called;
		return leave_function(flow, &next.shape);
	case INSTRUCTION_JUMP_COMPUTED:
		if (flow->enters_switches && !frame_shape_is_empty(&next.shape))
			break;
		return true;
	case INSTRUCTION_TRAP:
		return true;
	case INSTRUCTION_BRANCH:
		VEC_PUSH(&flow->direct, next);
		// fall through
	case INSTRUCTION_JUMP:
		next.offset = offset_of(flow, instruction->target);
		break;
	case INSTRUCTION_CLEAR_FP:
		next.shape.is_root |= begins_thread(flow, &next);
		break;
	default:
		break;
	}
	VEC_PUSH(&flow->direct, next);
	return true;
}

static bool visit(struct flow *flow, const struct arrival *at)
{
	struct node *node = node_at(flow, at->offset);

	if (!node)
		return true;
	if (node->is_entry && flow->visited.count)
		return leave_function(flow, &at->shape);
	if (node->is_visited) {
		flow->is_confirmed |= node->is_settled;
		flow->has_used_anchor |= node->is_settled && frame_shape_is_anchored(&node->shape);
		return at->shape.is_root || frame_shapes_agree(&node->shape, &at->shape);
	}
	if (!flow->effort_left)
		return false;
	flow->effort_left--;
	node->is_visited = true;
	node->shape = at->shape;
	VEC_PUSH(&flow->visited, node);
	return follow(flow, node, at);
}

// At a contradiction, returns false and gives the last call on that path.
static bool explore(struct flow *flow, const struct arrival *start, uint32_t *suspect)
{
	size_t calls_done = 0;

	flow->direct.count = flow->after_calls.count = flow->visited.count = 0;
	flow->is_confirmed = flow->calls_are_proper = flow->has_called = flow->has_returned =
		flow->has_used_anchor = false;
	VEC_PUSH(&flow->direct, *start);
	while (flow->direct.count || calls_done < flow->after_calls.count) {
		bool is_direct = flow->direct.count > 0;
		struct arrival at = is_direct ? flow->direct.items[--flow->direct.count]
					      : flow->after_calls.items[calls_done++];

		if ((is_direct || !leads_elsewhere(flow, &at)) && !visit(flow, &at)) {
			*suspect = at.last_call;
			return false;
		}
	}
	return true;
}

enum evidence {
	NEEDS_NOTHING, // the start is certain
	NEEDS_CONFIRMATION,
	NEEDS_PROPER_CALLS, // for code that never returns
	NEEDS_NO_CALLS,
};

static bool attempt(struct flow *flow, uint32_t offset, const struct frame_shape *shape,
		    enum evidence needed)
{
	const struct arrival start = { offset, NO_OFFSET, *shape, false };
	struct node *first = node_at(flow, offset);
	AUTO_VEC VEC(struct node *) blamed = { 0 };

	for (uint32_t suspect = NO_OFFSET;; suspect = NO_OFFSET) {
		bool holds = explore(flow, &start, &suspect) &&
			     (needed != NEEDS_CONFIRMATION || flow->is_confirmed) &&
			     (needed != NEEDS_PROPER_CALLS || flow->calls_are_proper) &&
			     (needed != NEEDS_NO_CALLS || !flow->has_called);

		VEC_FOREACH(node, &flow->visited) {
			(*node)->is_visited = (*node)->is_settled = holds;
			if (!flow->has_used_anchor)
				(*node)->shape.anchor = (struct anchor){ 0 };
		}
		first->is_seen_to_return |= holds && flow->has_returned;
		if (holds)
			return true;
		if (suspect == NO_OFFSET || blamed.count == MAX_NORETURN_CALLS)
			break;
		flow->nodes[suspect]->never_returns = true;
		VEC_PUSH(&blamed, flow->nodes[suspect]);
	}
	VEC_FOREACH(node, &blamed)
		(*node)->never_returns = false;
	return false;
}

// Where the next instruction begins, for a pass over all the code. Free Pascal and some linkers
// fill the room between functions with zeros, which may be an odd number.
static uint32_t offset_after(const struct flow *flow, uint32_t offset)
{
	const struct instruction *instruction = &flow->nodes[offset]->instruction;

	offset += instruction->size;
	while (CALL_PUSHES_BYTES && instruction->kind >= INSTRUCTION_JUMP &&
	       offset < flow->window->size && !flow->window->bytes[offset])
		offset++;
	return offset;
}

static void start_at_entries(struct flow *flow)
{
	uint32_t entry_point = offset_of(flow, flow->window->entry_point);
	struct node *node;

	for (uint32_t offset = 0; (node = node_at(flow, offset));
	     offset = offset_after(flow, offset)) {
		struct node *callee = node_at(flow, offset_of(flow, node->instruction.target));

		// A call of the next instruction only finds its address.
		if (node->instruction.kind == INSTRUCTION_CALL && callee &&
		    callee != flow->nodes[MIN(offset + node->instruction.size,
					      flow->window->size - 1)])
			callee->is_entry = true;
	}
	if (flow->window->entry_point && entry_point != NO_OFFSET)
		attempt(flow, entry_point, &(struct frame_shape){ .is_root = true }, NEEDS_NOTHING);
	for (uint32_t offset = 0; offset < flow->window->size; offset++) {
		node = flow->nodes[offset];
		if (node && node->is_entry && !node->is_visited)
			attempt(flow, offset, &(struct frame_shape){ 0 }, NEEDS_NOTHING);
	}
}

static bool ends_path(const struct node *node)
{
	return node->instruction.kind >= INSTRUCTION_JUMP ||
	       node->instruction.kind == INSTRUCTION_INVALID ||
	       (node->instruction.kind == INSTRUCTION_CALL && node->is_visited);
}

static void try_start(struct flow *flow, uint32_t offset, const struct frame_shape *in_switch)
{
	const struct instruction *first = &flow->nodes[offset]->instruction;
	const struct frame_shape entry = { 0 };

	for (enum evidence needed = NEEDS_CONFIRMATION; needed <= NEEDS_PROPER_CALLS; needed++) {
		if ((in_switch && !is_prologue(first) &&
		     attempt(flow, offset, in_switch, needed)) ||
		    attempt(flow, offset, &entry, needed))
			return;
	}
	if (is_prologue(first) || (first->kind == INSTRUCTION_JUMP_COMPUTED && !in_switch))
		attempt(flow, offset, &entry, NEEDS_NO_CALLS);
	if (flow->nodes[offset]->is_visited)
		return;
	// A function that makes its frame and goes straight into a switch returns only from there.
	flow->enters_switches = true;
	attempt(flow, offset, &entry, NEEDS_CONFIRMATION);
	flow->enters_switches = false;
}

static void try_leftovers(struct flow *flow)
{
	const struct frame_shape *in_switch = NULL;
	bool may_start = true;
	struct node *node;

	for (uint32_t offset = 0; (node = node_at(flow, offset));
	     offset = offset_after(flow, offset)) {
		if (node->instruction.kind == INSTRUCTION_PADDING)
			continue;
		if (node->is_entry)
			in_switch = NULL;
		if (may_start && !node->is_visited)
			try_start(flow, offset, in_switch);
		if (node->is_visited && node->instruction.kind == INSTRUCTION_JUMP_COMPUTED &&
		    !frame_shape_is_empty(&node->shape) && !node->shape.is_root)
			in_switch = &node->shape;
		may_start = ends_path(node);
	}
}

void code_flow_derive(struct decoder *decoder, const struct code_window *window,
		      struct rule_sink sink)
{
	struct flow flow = {
		.decoder = decoder,
		.window = window,
		.nodes = mem_alloc(window->size, sizeof(struct node *)),
		.effort_left = MAX_EFFORT * window->size,
	};
	struct frame_rule rule;

	start_at_entries(&flow);
	try_leftovers(&flow);
	for (size_t offset = 0; offset < window->size; offset++) {
		AUTO_FREE struct node *node = flow.nodes[offset];
		uint64_t elf_addr = window->elf_addr + offset;

		if (!node || !node->is_visited)
			continue;
		frame_shape_rule(&node->shape, &rule);
		sink.set(sink.context, elf_addr, elf_addr + node->instruction.size, &rule);
	}
	free(flow.nodes);
	VEC_FREE(&flow.direct);
	VEC_FREE(&flow.after_calls);
	VEC_FREE(&flow.visited);
}
