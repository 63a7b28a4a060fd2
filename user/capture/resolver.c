#include "capture/resolver.h"

#include "base/clock.h"
#include "base/numbers.h"
#include "capture/page_requests.h"
#include "capture/process_table.h"
#include "capture/waiting_room.h"

struct resolver {
	struct resolver_parts parts;
	struct page_requests pages;
	struct waiting_room room;
	bool abandoned;
	struct pending_sample scratch;
	struct mixed_stack mixed;
	// During a step.
	struct pending_sample *current;
	__u64 missing_frame;
	bool awaits_listing;
	size_t frames_before_miss;
};

static struct mapping *find_code(struct resolver *resolver, __u64 process_addr, bool is_certain)
{
	const struct pending_sample *sample = resolver->current;
	struct code_search search = { process_addr, sample->value.first_ns, sample->key.owner.tid,
				      is_certain, false };
	struct mapping *mapping =
		processes_find_code(resolver->parts.processes, sample->process, &search);

	resolver->awaits_listing = search.may_wait;
	resolver->frames_before_miss = sample->walk.frame_count;
	return mapping;
}

static __u64 frame_in(struct resolver *resolver, struct mapping *mapping, __u64 process_addr,
		      enum stack_end *why)
{
	struct pending_sample *sample = resolver->current;

	if (!mapping) {
		if (!process_is_known_at(sample->process, sample->value.first_ns))
			*why = END_UNKNOWN_MAPPING;
		return 0;
	}
	sample->process->sampled_mappings += !mapping->was_sampled;
	mapping->was_sampled = true;
	processes_open_file(resolver->parts.processes, sample->process, sample->key.owner.tid,
			    mapping, false);
	*why = mapping->source && !mapping->source->file ? END_UNREADABLE_FILE
							 : END_UNKNOWN_MAPPING;
	return mapping_frame(mapping, process_addr);
}

static __u64 find_frame(void *context, __u64 process_addr, enum stack_end *why)
{
	struct resolver *resolver = context;
	// Frame pointers lead to junk as a matter of course.
	bool is_certain = !resolver->current->walk.native.guessed;

	return frame_in(resolver, find_code(resolver, process_addr, is_certain), process_addr, why);
}

static const struct frame_rule *find_rule(void *context, __u64 frame)
{
	struct resolver *resolver = context;

	resolver->missing_frame = frame;
	return page_requests_find(&resolver->pages, frame);
}

// Whether the frame at that depth is only an address, which is then in `*address`.
static bool is_address(const struct pending_sample *sample, size_t depth, __u64 *address)
{
	bool by_frame_pointers = sample->key.flags & SAMPLE_FRAME_POINTERS;

	*address = sample->walk.frames[depth] - (by_frame_pointers && depth);
	return by_frame_pointers || frame_kind(*address) != FRAME_FILE;
}

// False if a listing that is on its way may have the mapping of one of the addresses.
static bool has_mappings(struct resolver *resolver, const struct pending_sample *sample)
{
	__u64 address;

	for (size_t depth = 0; depth < sample->walk.frame_count; depth++) {
		if (is_address(sample, depth, &address) && !find_code(resolver, address, false))
			return !resolver->awaits_listing;
	}
	return true;
}

// Gives their files to the frames that are only addresses, and cuts the stack where there is no
// code. The kernel's own walk follows whatever is in the frame pointer, and so ends in junk.
static void place_frames(struct resolver *resolver, struct pending_sample *sample)
{
	bool by_frame_pointers = sample->key.flags & SAMPLE_FRAME_POINTERS;
	struct stack_walk *walk = &sample->walk;
	__u64 address;

	if (sample->is_placed)
		return;
	sample->is_placed = true;
	for (size_t depth = 0; depth < walk->frame_count; depth++) {
		enum stack_end why = by_frame_pointers ? END_FRAME_POINTERS : END_UNKNOWN_MAPPING;

		if (!is_address(sample, depth, &address))
			continue;
		walk->frames[depth] = frame_in(
			resolver,
			process_find_code(sample->process, address, sample->value.first_ns),
			address, &why);
		if (walk->frames[depth])
			continue;
		if (!depth)
			walk->frames[depth] = unmapped_frame(address);
		walk->frame_count = MAX(depth, 1);
		if (walk->end != END_UNSUPPORTED_ABI)
			walk->end = depth ? why : END_UNKNOWN_MAPPING;
	}
}

// A chain of frame pointers is whole only if the rules say that its last frame has no caller.
static bool judge_root(struct resolver *resolver, struct pending_sample *sample)
{
	struct stack_walk *walk = &sample->walk;
	__u64 root = walk->frame_count ? walk->frames[walk->frame_count - 1] : 0;

	if (walk->end != END_FRAME_POINTERS || frame_kind(root) != FRAME_FILE)
		return true;
	const struct frame_rule *rule = find_rule(resolver, root);

	if (rule && rule->kind == RULE_STOP && rule->end == END_COMPLETE) {
		walk->frames[walk->frame_count - 1] += !!(rule->flags & RULE_ENTERED_BY_RETURN);
		walk->end = END_COMPLETE;
	}
	return rule != NULL;
}

static enum walker walker_of(const struct pending_sample *sample)
{
	if (sample->key.flags & SAMPLE_UNFINISHED)
		return WALKER_USERSPACE;
	if (sample->key.end == END_COPY_BUDGET || sample->key.end == END_TIME_BUDGET ||
	    sample->key.end == END_UNSUPPORTED_ABI)
		return WALKER_NONE;
	return WALKER_KERNEL;
}

// Counts carry only their first and last time, so those after a change are told by proportion.
static __u64 count_after(const struct count_value *value, uint64_t time_ns)
{
	if (time_ns <= value->first_ns || value->last_ns <= value->first_ns)
		return value->count;
	double share =
		(double)(value->last_ns - time_ns) / (double)(value->last_ns - value->first_ns);

	return MIN(1 + (__u64)(share * (double)(value->count - 1)), value->count);
}

// Lets the language runtimes put their frames in.
static void pass_on(struct resolver *resolver, const struct pending_sample *sample,
		    struct stack_sample out)
{
	struct mixed_stack *mixed = &resolver->mixed;

	if (sample->process && out.user_frame_count) {
		mixed->process = sample->process;
		mixed->time_ns = sample->value.last_ns;
		mixed->interpreted_frames = sample->interpreted_frames;
		mixed->interpreted_frame_count = sample->interpreted_frame_count;
		mixed->end = out.end;
		mixed->frame_count = out.user_frame_count;
		memcpy(mixed->frames, out.user_frames, out.user_frame_count * sizeof(__u64));
		runtime_set_rewrite(resolver->parts.runtimes, mixed);
		out.user_frames = mixed->frames;
		out.user_frame_count = mixed->frame_count;
		out.end = mixed->end;
	}
	resolver->parts.sink.take(resolver->parts.sink.context, &out);
}

static void emit(struct resolver *resolver, const struct pending_sample *sample)
{
	struct stack_sample out = {
		.owner = &sample->key.owner,
		.count = sample->value.count,
		.total_ns = sample->value.total_ns,
		.user_frames = sample->walk.frames,
		.user_frame_count = sample->walk.frame_count,
		.kernel_frames = sample->kernel_frames,
		.kernel_frame_count = sample->kernel_frame_count,
		.end = sample->walk.end,
		.walker = walker_of(sample),
		.ticket = sample->ticket,
	};
	struct stack_sample stale = out;
	uint64_t stale_ns = NO_DEADLINE;

	if (sample->process && sample->key.generation) {
		stale.user_frame_count =
			process_table_fresh_frames(sample->process, sample->key.generation, &out,
						   sample->value.last_ns, &stale_ns);
	}
	if (stale_ns != NO_DEADLINE) {
		stale.end = END_STALE_MAPPING;
		stale.count = count_after(&sample->value, stale_ns);
		stale.total_ns = out.total_ns / out.count * stale.count;
		out.count -= stale.count;
		out.total_ns -= stale.total_ns;
		pass_on(resolver, sample, stale);
	}
	if (out.count)
		pass_on(resolver, sample, out);
}

static void finish(struct resolver *resolver, struct pending_sample *sample)
{
	struct stack_walk *walk = &sample->walk;

	// A frame that points at itself is found out only at its second visit.
	if (walk->end == END_NO_PROGRESS && walk->frame_count > 1 &&
	    walk->frames[walk->frame_count - 1] == walk->frames[walk->frame_count - 2])
		walk->frame_count--;
	place_frames(resolver, sample);
	// The runtimes learn of a sparse process's code only as samples find it.
	if (sample->process->is_sparse)
		runtime_set_meet(resolver->parts.runtimes, sample->process);
	emit(resolver, sample);
	if (sample->is_waiting)
		waiting_room_leave(&resolver->room, sample);
}

static void cut_short(struct resolver *resolver, struct pending_sample *sample)
{
	struct stack_walk *walk = &sample->walk;

	if ((sample->key.flags & SAMPLE_UNFINISHED) && walk->frame_count < MAX_USER_FRAMES)
		walk->frames[walk->frame_count++] = resolver->missing_frame;
	walk->end = END_COPY_BUDGET;
	finish(resolver, sample);
}

static struct pending_sample *keep(struct resolver *resolver, struct pending_sample *sample,
				   uint32_t cause)
{
	return resolver->abandoned ? NULL : waiting_room_enter(&resolver->room, sample, cause);
}

// Returns whether the sample now waits for a listing. Otherwise it goes on as it is.
static bool await_listing(struct resolver *resolver, struct pending_sample *sample)
{
	struct pending_sample *kept =
		resolver->awaits_listing ? keep(resolver, sample, CAUSE_LISTING) : NULL;

	if (kept)
		kept->walk.frame_count = resolver->frames_before_miss;
	return kept != NULL;
}

static void await_rules(struct resolver *resolver, struct pending_sample *sample)
{
	struct pending_sample *kept =
		keep(resolver, sample, frame_module_id(resolver->missing_frame));

	if (!resolver->abandoned)
		page_requests_await(&resolver->pages, resolver->missing_frame, kept);
	if (!kept)
		cut_short(resolver, sample);
}

static void advance(void *context, void *waiter)
{
	struct resolver *resolver = context;
	struct pending_sample *sample = resolver->current = waiter;
	struct code_source code = { find_frame, find_rule, resolver };
	bool has_rules;

	resolver->awaits_listing = false;
	if (sample->key.flags & SAMPLE_UNFINISHED) {
		has_rules = stack_walk_finish(&sample->walk, &sample->stack, code);
		if (has_rules && await_listing(resolver, sample))
			return;
	} else {
		if (!sample->is_placed && !has_mappings(resolver, sample) &&
		    await_listing(resolver, sample))
			return;
		place_frames(resolver, sample);
		has_rules = judge_root(resolver, sample);
	}
	if (has_rules)
		finish(resolver, sample);
	else
		await_rules(resolver, sample);
}

static void begin(struct resolver *resolver, struct pending_sample *sample,
		  const struct raw_sample *raw)
{
	struct stack_walk *walk = &sample->walk;

	sample->is_placed = false;
	sample->key = raw->key;
	sample->value = raw->value;
	sample->ticket = raw->record ? raw->record->ticket : 0;
	sample->stack = (struct stack_copy){ raw->stack_pages, raw->stack_page_count,
					     raw->key.flags & SAMPLE_COPY_CUT };
	sample->interpreted_frames = raw->interpreted_frames;
	sample->interpreted_frame_count = raw->interpreted_frame_count;
	sample->kernel_frame_count = MIN(raw->kernel_frame_count, MAX_KERNEL_FRAMES);
	memcpy(sample->kernel_frames, raw->kernel_frames,
	       sample->kernel_frame_count * sizeof(__u64));
	walk->frame_count = MIN(raw->user_frame_count, MAX_USER_FRAMES);
	memcpy(walk->frames, raw->user_frames, walk->frame_count * sizeof(__u64));
	walk->end = raw->key.end;
	if (raw->key.flags & SAMPLE_UNFINISHED)
		stack_walk_start(walk, raw->record);
	if (sample->process && (raw->key.flags & SAMPLE_FRAME_POINTERS)) {
		uint32_t max_depth = sampler_plan(resolver->parts.sampler)->trace_depth;

		walk->end = walk->frame_count >= max_depth ? END_DEPTH_LIMIT : END_FRAME_POINTERS;
	}
}

// The kernel misses some changes, such as code that is mapped writable.
static bool lacked_table(const struct count_key *key, const struct process *process)
{
	return (key->flags & SAMPLE_WANTS_TABLE) ||
	       (key->generation && key->generation != process->space->version);
}

void resolver_take(struct resolver *resolver, const struct raw_sample *raw)
{
	struct pending_sample *sample = &resolver->scratch;
	const struct sample_owner *owner = &raw->key.owner;
	const struct sighting sighting = {
		.pid = owner->pid,
		.tid = owner->tid,
		.time_ns = raw->value.last_ns,
		.exec_id = owner->exec_id,
		.family = owner->family,
		.start_stack = owner->start_stack,
		.mount_namespace = raw->record ? raw->record->mount_namespace : 0,
	};
	struct process *process = raw->key.end == END_NO_USER_STACK
					  ? NULL
					  : processes_find(resolver->parts.processes, &sighting);
	bool wants_table = process && raw->record && lacked_table(&raw->key, process) &&
			   process_table_take_turn(process, raw->record);

	sample->process = process;
	if (wants_table) {
		process_table_open_files(resolver->parts.processes, process, raw->key.owner.tid);
		runtime_set_meet(resolver->parts.runtimes, process);
	}
	begin(resolver, sample, raw);
	if (process)
		advance(resolver, sample);
	else
		emit(resolver, sample);
	if (wants_table)
		process_table_install(sampler_tables(resolver->parts.sampler), process,
				      raw->record);
}

struct resolver *resolver_create(const struct resolver_parts *parts)
{
	struct resolver *resolver = NEW(struct resolver);
	bool kernel_walks = sampler_plan(parts->sampler)->unwind_mode == UNWIND_AUTO;

	resolver->parts = *parts;
	resolver->room.max_bytes = parts->max_waiting_bytes;
	resolver->pages = (struct page_requests){
		.store = parts->rules,
		.files = parts->files,
		.tables = kernel_walks ? sampler_tables(parts->sampler) : NULL,
		.resume = advance,
		.context = resolver,
	};
	return resolver;
}

void resolver_destroy(struct resolver *resolver)
{
	if (!resolver)
		return;
	page_requests_free(&resolver->pages);
	waiting_room_free(&resolver->room);
	free(resolver);
}

void resolver_take_listing(struct resolver *resolver, struct process *process)
{
	process_table_open_files(resolver->parts.processes, process,
				 process->live_tid ?: process->pid);
	runtime_set_meet(resolver->parts.runtimes, process);
	for (struct list_link *link = resolver->room.samples.first, *next; link; link = next) {
		struct pending_sample *sample = LIST_ITEM(link, struct pending_sample, link);

		next = link->next;
		if (sample->process == process && sample->cause == CAUSE_LISTING)
			advance(resolver, sample);
	}
}

uint64_t resolver_oldest_ns(const struct resolver *resolver)
{
	return waiting_room_oldest_ns(&resolver->room);
}

void resolver_abandon(struct resolver *resolver)
{
	resolver->abandoned = true;
	page_requests_drop_waiters(&resolver->pages);
	while (resolver->room.samples.first)
		advance(resolver,
			LIST_ITEM(resolver->room.samples.first, struct pending_sample, link));
}
