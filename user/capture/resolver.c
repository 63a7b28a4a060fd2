#include "capture/resolver.h"

#include "base/clock.h"
#include "base/numbers.h"
#include "capture/page_requests.h"
#include "capture/process_table.h"
#include "unwind/finish.h"

// A sample on its way. While it waits it owns a copy of its stack's pages and of its interpreted
// frames, right after it.
struct pending_sample {
	struct list_link link;
	bool is_waiting;
	struct count_key key;
	struct count_value value;
	__u64 ticket;
	struct image *image;
	struct stack_copy stack;
	const __u64 *interpreted_frames;
	size_t interpreted_frame_count;
	size_t kernel_frame_count;
	__u64 kernel_frames[MAX_KERNEL_FRAMES];
	struct stack_walk walk;
};

struct resolver {
	struct resolver_parts parts;
	struct page_requests pages;
	struct list waiting;
	size_t waiting_bytes;
	bool abandoned;
	struct pending_sample scratch;
	struct mixed_stack mixed;
	// During a step.
	struct pending_sample *current;
	__u64 missing_frame;
};

static size_t page_bytes(const struct pending_sample *sample)
{
	return sample->stack.page_count * sizeof(*sample->stack.pages);
}

static size_t pending_bytes(const struct pending_sample *sample)
{
	return sizeof(*sample) + page_bytes(sample) +
	       sample->interpreted_frame_count * sizeof(__u64);
}

static struct sighting sighting_of(const struct count_key *key, const struct count_value *value)
{
	const struct sample_owner *owner = &key->owner;

	return (struct sighting){ .pid = owner->pid,
				  .tid = owner->tid,
				  .time_ns = value->last_ns,
				  .incarnation = owner->incarnation,
				  .family = owner->family,
				  .start_stack = owner->start_stack };
}

static __u64 find_frame(void *context, __u64 runtime_addr, enum stack_end *why)
{
	struct resolver *resolver = context;
	struct pending_sample *sample = resolver->current;
	uint64_t time_ns = sample->value.first_ns;
	struct mapping *mapping = image_find_code(sample->image, runtime_addr, time_ns);

	// Frame pointers lead to junk as a matter of course.
	if (!mapping && (sample->key.flags & SAMPLE_UNFINISHED) && !sample->walk.guessed) {
		struct sighting sighting = sighting_of(&sample->key, &sample->value);

		processes_list_again(resolver->parts.processes, sample->image, &sighting);
		mapping = image_find_code(sample->image, runtime_addr, time_ns);
	}
	if (!mapping) {
		if (!image_is_known_at(sample->image, time_ns))
			*why = END_UNKNOWN_MAPPING;
		return 0;
	}
	sample->image->sampled_mappings += !mapping->was_sampled;
	mapping->was_sampled = true;
	processes_open_file(resolver->parts.processes, sample->image, sample->key.owner.tid,
			    mapping, false);
	*why = mapping->source && !mapping->source->file ? END_UNREADABLE_FILE
							 : END_UNKNOWN_MAPPING;
	return mapping_frame(mapping, runtime_addr);
}

static const struct frame_rule *find_rule(void *context, __u64 frame)
{
	struct resolver *resolver = context;

	resolver->missing_frame = frame;
	return page_requests_find(&resolver->pages, frame);
}

// Gives their files to the frames that are only addresses, and cuts the stack where there is no
// code. The kernel's own walk follows whatever is in the frame pointer, and so ends in junk.
static void place_frames(struct resolver *resolver, struct pending_sample *sample)
{
	bool by_frame_pointers = sample->key.flags & SAMPLE_FRAME_POINTERS;
	struct stack_walk *walk = &sample->walk;

	for (size_t depth = 0; depth < walk->frame_count; depth++) {
		__u64 address = walk->frames[depth] - (by_frame_pointers && depth);
		enum stack_end why = by_frame_pointers ? END_FRAME_POINTERS : END_UNKNOWN_MAPPING;

		if (!by_frame_pointers && frame_kind(address) == FRAME_FILE)
			continue;
		walk->frames[depth] = find_frame(resolver, address, &why);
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

	if (sample->image && out.user_frame_count) {
		mixed->image = sample->image;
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

	if (sample->image && sample->key.generation) {
		stale.user_frame_count =
			process_table_fresh_frames(sample->image, sample->key.generation, &out,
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
	resolver->current = sample;
	if (!(sample->key.flags & SAMPLE_FRAME_POINTERS))
		place_frames(resolver, sample);
	emit(resolver, sample);
	if (sample->is_waiting) {
		sample->image->pins--;
		list_remove(&resolver->waiting, &sample->link);
		resolver->waiting_bytes -= pending_bytes(sample);
		free(sample);
	}
}

static void cut_short(struct resolver *resolver, struct pending_sample *sample)
{
	struct stack_walk *walk = &sample->walk;

	if ((sample->key.flags & SAMPLE_UNFINISHED) && walk->frame_count < MAX_USER_FRAMES)
		walk->frames[walk->frame_count++] = resolver->missing_frame;
	walk->end = END_COPY_BUDGET;
	finish(resolver, sample);
}

// NULL if there is no room.
static struct pending_sample *keep(struct resolver *resolver, const struct pending_sample *sample)
{
	size_t bytes = pending_bytes(sample);

	if (resolver->waiting_bytes + bytes > resolver->parts.max_waiting_bytes)
		return NULL;
	struct pending_sample *kept = mem_resize(NULL, 1, bytes);

	*kept = *sample;
	if (sample->stack.page_count)
		kept->stack.pages = memcpy(kept + 1, sample->stack.pages, page_bytes(sample));
	if (sample->interpreted_frame_count)
		kept->interpreted_frames =
			memcpy((char *)(kept + 1) + page_bytes(sample), sample->interpreted_frames,
			       sample->interpreted_frame_count * sizeof(__u64));
	kept->is_waiting = true;
	kept->image->pins++;
	list_append(&resolver->waiting, &kept->link);
	resolver->waiting_bytes += bytes;
	return kept;
}

static void advance(void *context, void *waiter)
{
	struct resolver *resolver = context;
	struct pending_sample *sample = resolver->current = waiter;
	struct code_source code = { find_frame, find_rule, resolver };

	if (sample->key.flags & SAMPLE_UNFINISHED
		    ? stack_walk_finish(&sample->walk, &sample->stack, code)
		    : judge_root(resolver, sample)) {
		finish(resolver, sample);
		return;
	}
	struct pending_sample *kept = NULL;

	if (!resolver->abandoned) {
		kept = sample->is_waiting ? sample : keep(resolver, sample);
		page_requests_await(&resolver->pages, resolver->missing_frame, kept);
	}
	if (!kept)
		cut_short(resolver, sample);
}

static void begin(struct resolver *resolver, struct pending_sample *sample,
		  const struct raw_sample *raw)
{
	struct stack_walk *walk = &sample->walk;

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
	if (sample->image && (raw->key.flags & SAMPLE_FRAME_POINTERS)) {
		uint32_t max_depth = sampler_plan(resolver->parts.sampler)->trace_depth;

		walk->end = walk->frame_count >= max_depth ? END_DEPTH_LIMIT : END_FRAME_POINTERS;
		resolver->current = sample;
		place_frames(resolver, sample);
	}
}

// The kernel misses some changes, such as code that is mapped writable.
static bool lacked_table(const struct count_key *key, const struct image *image)
{
	return (key->flags & SAMPLE_WANTS_TABLE) ||
	       (key->generation && key->generation != image->space->version);
}

void resolver_take(struct resolver *resolver, const struct raw_sample *raw)
{
	struct pending_sample *sample = &resolver->scratch;
	struct sighting sighting = sighting_of(&raw->key, &raw->value);

	sighting.mount_namespace = raw->record ? raw->record->mount_namespace : 0;
	struct image *image = raw->key.end == END_NO_USER_STACK
				      ? NULL
				      : processes_find(resolver->parts.processes, &sighting);
	bool wants_table = image && raw->record && lacked_table(&raw->key, image) &&
			   process_table_take_turn(image, raw->record);

	sample->image = image;
	if (wants_table) {
		process_table_open_files(resolver->parts.processes, image, raw->key.owner.tid);
		runtime_set_meet(resolver->parts.runtimes, image);
	}
	begin(resolver, sample, raw);
	if (image)
		advance(resolver, sample);
	else
		emit(resolver, sample);
	if (wants_table)
		process_table_install(sampler_tables(resolver->parts.sampler), image, raw->record);
}

struct resolver *resolver_create(const struct resolver_parts *parts)
{
	struct resolver *resolver = NEW(struct resolver);
	bool kernel_walks = sampler_plan(parts->sampler)->unwind_mode == UNWIND_AUTO;

	resolver->parts = *parts;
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
	free(resolver);
}

uint64_t resolver_oldest_ns(const struct resolver *resolver)
{
	uint64_t oldest_ns = NO_DEADLINE;

	for (struct list_link *link = resolver->waiting.first; link; link = link->next)
		oldest_ns = MIN(oldest_ns,
				LIST_ITEM(link, struct pending_sample, link)->value.first_ns);
	return oldest_ns;
}

void resolver_abandon(struct resolver *resolver)
{
	resolver->abandoned = true;
	page_requests_drop_waiters(&resolver->pages);
	while (resolver->waiting.first)
		advance(resolver, LIST_ITEM(resolver->waiting.first, struct pending_sample, link));
}
