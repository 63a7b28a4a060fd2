#include "capture/waits.h"

#include "base/hash.h"
#include "base/hashmap.h"
#include "base/numbers.h"
#include "base/vec.h"

struct user_stack {
	enum stack_end end;
	enum walker walker;
	VEC(__u64) frames;
};

struct ticket {
	bool has_stack;
	struct user_stack stack;
	VEC(struct wait_record) waits; // that it has not had yet
};

struct waits {
	struct stack_sink sink;
	bool user_only;
	bool expects_repeats;
	struct hashmap tickets;
	struct hashmap seen; // since repeats have been expected; each to the waits themselves
};

struct waits *waits_create(struct stack_sink sink, bool user_only)
{
	struct waits *waits = NEW(struct waits);

	*waits = (struct waits){ .sink = sink, .user_only = user_only };
	return waits;
}

static void ticket_destroy(struct ticket *ticket)
{
	VEC_FREE(&ticket->stack.frames);
	VEC_FREE(&ticket->waits);
	free(ticket);
}

void waits_destroy(struct waits *waits)
{
	if (!waits)
		return;
	HASHMAP_FOREACH(entry, &waits->tickets)
		ticket_destroy(entry->value);
	hashmap_free(&waits->tickets);
	hashmap_free(&waits->seen);
	free(waits);
}

static void pass_on(const struct waits *waits, struct wait_record *wait,
		    const struct user_stack *stack)
{
	if (waits->user_only && stack->end == END_NO_USER_STACK)
		return;
	// A sample's first kernel frame is where it was interrupted; a wait's made a call.
	wait->kernel_frames[0]--;
	waits->sink.take(waits->sink.context,
			 &(struct stack_sample){
				 .owner = &wait->owner,
				 .count = wait->count,
				 .total_ns = wait->total_ns,
				 .user_frames = stack->frames.items,
				 .user_frame_count = stack->frames.count,
				 .kernel_frames = wait->kernel_frames,
				 .kernel_frame_count = wait->kernel_frame_count,
				 .end = stack->end,
				 .walker = stack->walker,
				 .state = wait->state,
			 });
}

static void pass_on_all(const struct waits *waits, struct ticket *ticket)
{
	VEC_FOREACH(wait, &ticket->waits)
		pass_on(waits, wait, &ticket->stack);
	VEC_FREE(&ticket->waits);
}

static struct ticket *find_ticket(struct waits *waits, __u64 number)
{
	struct ticket *ticket = hashmap_get(&waits->tickets, number);

	if (!ticket) {
		ticket = NEW(struct ticket);
		ticket->stack.end = END_MOVED_ON;
		hashmap_put(&waits->tickets, number, ticket);
	}
	return ticket;
}

static void join(struct waits *waits, __u64 number, struct ticket *ticket)
{
	if (!ticket->has_stack || !ticket->waits.count)
		return;
	pass_on_all(waits, ticket);
	if (!waits->expects_repeats)
		ticket_destroy(hashmap_remove(&waits->tickets, number));
}

static bool is_alike(const struct wait_record *a, const struct wait_record *b)
{
	return a->state == b->state && a->kernel_frame_count == b->kernel_frame_count &&
	       !memcmp(a->kernel_frames, b->kernel_frames, a->kernel_frame_count * sizeof(__u64));
}

// One system call may wait very many times.
static void keep(struct ticket *ticket, const struct wait_record *wait)
{
	VEC_FOREACH(kept, &ticket->waits) {
		if (is_alike(kept, wait)) {
			kept->count += wait->count;
			kept->total_ns += wait->total_ns;
			return;
		}
	}
	VEC_APPEND(&ticket->waits, wait, 1);
}

void waits_add(struct waits *waits, const struct wait_record *record)
{
	uint32_t frame_count = MIN(record->kernel_frame_count, MAX_KERNEL_FRAMES);
	struct wait_record wait = { 0 };

	if (waits->expects_repeats &&
	    hashmap_put(&waits->seen, hash_u64(record->since_ns) ^ record->owner.tid, waits))
		return;
	memcpy(&wait, record,
	       offsetof(struct wait_record, kernel_frames) + frame_count * sizeof(__u64));
	wait.kernel_frame_count = frame_count;
	if (!wait.ticket) {
		pass_on(waits, &wait, &(struct user_stack){ .end = END_NO_USER_STACK });
		return;
	}
	struct ticket *ticket = find_ticket(waits, wait.ticket);

	keep(ticket, &wait);
	join(waits, wait.ticket, ticket);
}

void waits_add_stack(struct waits *waits, const struct stack_sample *stack)
{
	// One without a ticket has only announced its process.
	struct ticket *ticket = stack->ticket ? find_ticket(waits, stack->ticket) : NULL;

	if (!ticket || ticket->has_stack)
		return;
	ticket->has_stack = true;
	ticket->stack.end = stack->end;
	ticket->stack.walker = stack->walker;
	VEC_APPEND(&ticket->stack.frames, stack->user_frames, stack->user_frame_count);
	join(waits, stack->ticket, ticket);
}

void waits_expect_repeats(struct waits *waits)
{
	waits->expects_repeats = true;
}

void waits_flush(struct waits *waits)
{
	HASHMAP_FOREACH(entry, &waits->tickets)
		pass_on_all(waits, entry->value);
}
