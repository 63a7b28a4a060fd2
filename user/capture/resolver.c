#include "capture/resolver.h"

#include "base/clock.h"
#include "base/numbers.h"
#include "base/scope.h"
#include "capture/module_binary.h"
#include "capture/process_table.h"
#include "capture/runtime_steps.h"
#include "capture/waiting_room.h"

struct resolver {
	struct resolver_parts parts;
	struct waiting_room room;
	struct hashmap fetches; // by the key of the page
	bool abandoned;
	struct pending_sample arriving;
	// During a call of advance().
	struct pending_sample *current;
	struct stepper stepper; // of its process
	bool awaits_listing;
	uint64_t awaited_search; // the request of the finder, or 0
	size_t frames_before_miss;
};

// A page of rules that is on its way.
struct page_fetch {
	struct resolver *resolver;
	uint32_t module_id;
	struct mapped_file *file; // null if the module is no longer open
};

static void take_new_code(struct resolver *resolver, const struct process *process)
{
	runtimes_on_new_code(resolver->parts.runtimes, process);
	resolver->stepper = runtimes_find_stepper(resolver->parts.runtimes, process);
}

// Opens the mapping's file. Returns a request of the finder's if its code is still in doubt.
static uint64_t prepare_mapping(struct resolver *resolver, struct mapping *mapping)
{
	struct process *process = resolver->current->process;
	uint32_t tid = resolver->current->sample.owner.tid;
	uint32_t version = process->code.space->version;
	uint32_t opened = process->files.opened;

	process->code.sampled_mappings += !mapping->was_sampled;
	mapping->was_sampled = true;
	processes_open_file(resolver->parts.processes, process, tid, mapping, false);
	uint64_t request = resolver->abandoned ? 0
					       : code_finder_settle(resolver->parts.finder, process,
								    tid, mapping);

	// There was no time to open it with the others, and it may hold a runtime.
	if ((process->files.opened != opened || process->code.space->version != version) &&
	    !process->code.is_sparse)
		take_new_code(resolver, process);
	return request;
}

static struct mapping *find_code(struct resolver *resolver, __u64 process_addr, bool is_certain)
{
	const struct pending_sample *pending = resolver->current;
	struct code_search search = { process_addr, pending->sample.first_ns,
				      pending->sample.owner.tid, is_certain, false };
	struct mapping *mapping =
		processes_find_code(resolver->parts.processes, pending->process, &search);

	resolver->awaits_listing = search.may_wait;
	resolver->frames_before_miss = pending->walk.frame_count;
	resolver->awaited_search = mapping ? prepare_mapping(resolver, mapping) : 0;
	return resolver->awaited_search ? NULL : mapping;
}

static __u64 frame_in(struct resolver *resolver, struct mapping *mapping, __u64 process_addr,
		      enum stack_end *why)
{
	struct pending_sample *pending = resolver->current;

	if (!mapping) {
		if (resolver->awaited_search ||
		    !process_code_is_known_at(&pending->process->code, pending->sample.first_ns))
			*why = END_UNKNOWN_MAPPING;
		return 0;
	}
	prepare_mapping(resolver, mapping);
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

static bool is_stepped(void *context, __u64 process_addr)
{
	const struct resolver *resolver = context;
	const struct stepper *stepper = &resolver->stepper;

	return stepper->stepping == STEPS_OWN_CODE &&
	       stepper->ops->steps_code(stepper->runtime, resolver->current->process, process_addr);
}

// The page of rules with that key if it is at hand, in which case the kernel gets it too.
static const struct rule_page *find_page(struct resolver *resolver, __u64 key)
{
	const struct rule_page *page = rule_store_find(resolver->parts.rules, key);
	AUTO_VEC VEC(struct rule) rules = { 0 };

	if (!page || resolver->parts.plan->unwind_mode != UNWIND_AUTO ||
	    tables_have_page(resolver->parts.tables, key))
		return page;
	VEC_FOREACH(rule, &page->rules)
		VEC_PUSH(&rules, frame_rule_shorten(*rule));
	tables_install_page(resolver->parts.tables, key, page->rows, page->row_count, rules.items,
			    rules.count);
	return page;
}

static const struct frame_rule *find_rule(void *context, __u64 frame)
{
	struct resolver *resolver = context;
	const struct rule_page *page = find_page(resolver, frame_page(frame));

	resolver->current->missing_frame = frame;
	if (page && page->marker)
		runtimes_on_export(resolver->parts.runtimes, resolver->current->process,
				   frame_module_id(frame), page->marker - 1);
	return page ? rule_page_find(page, frame % RULE_PAGE_BYTES) : NULL;
}

// Whether the frame at that depth is only an address, which is then in `*address`. A process can
// set its pc to anything, such as the frame of a runtime that it does not have.
static bool is_address(const struct resolver *resolver, const struct pending_sample *pending,
		       size_t depth, __u64 *address)
{
	bool by_frame_pointers = pending->sample.flags & SAMPLE_FRAME_POINTERS;

	*address = pending->walk.frames[depth] - (by_frame_pointers && depth);
	return by_frame_pointers ||
	       (frame_kind(*address) != FRAME_FILE &&
		!(resolver->stepper.ops && frame_runtime(*address) == resolver->stepper.index));
}

// False if a listing or a search that is on its way may have the mapping of one of the addresses.
static bool has_mappings(struct resolver *resolver, const struct pending_sample *pending)
{
	__u64 address;

	for (size_t depth = 0; depth < pending->walk.frame_count; depth++) {
		if (is_address(resolver, pending, depth, &address) &&
		    !find_code(resolver, address, false))
			return !resolver->awaits_listing && !resolver->awaited_search;
	}
	return true;
}

// Turns each frame that is only an address into (file, offset), and cuts the stack where there is
// no code. perf's callchain follows whatever is in the frame pointer, and so often ends in junk.
static void translate_addresses(struct resolver *resolver, struct pending_sample *pending)
{
	bool by_frame_pointers = pending->sample.flags & SAMPLE_FRAME_POINTERS;
	struct stack_walk *walk = &pending->walk;
	__u64 address;

	if (pending->is_translated)
		return;
	pending->is_translated = true;
	for (size_t depth = 0; depth < walk->frame_count; depth++) {
		enum stack_end why = by_frame_pointers ? END_FRAME_POINTERS : END_UNKNOWN_MAPPING;

		if (!is_address(resolver, pending, depth, &address))
			continue;
		walk->frames[depth] = frame_in(resolver,
					       process_code_find(&pending->process->code, address,
								 pending->sample.first_ns),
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
// Returns false if that frame's rules are not at hand.
static bool check_outermost_frame(struct resolver *resolver, struct pending_sample *pending)
{
	struct stack_walk *walk = &pending->walk;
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

// Without the time of each event, the part after a change is told by proportion.
static uint64_t count_after(const struct sample *sample, uint64_t time_ns)
{
	if (time_ns <= sample->first_ns || sample->last_ns <= sample->first_ns)
		return sample->count;
	for (uint64_t i = 0; sample->times_ns && i < sample->count; i++) {
		if (sample->times_ns[i] >= time_ns)
			return sample->count - i;
	}
	double share =
		(double)(sample->last_ns - time_ns) / (double)(sample->last_ns - sample->first_ns);

	return MIN(1 + (uint64_t)(share * (double)(sample->count - 1)), sample->count);
}

// Takes the events from that time on out of the sample.
static struct sample split_at(struct sample *sample, uint64_t time_ns)
{
	struct sample later = *sample;

	later.count = count_after(sample, time_ns);
	later.weight = sample->weight / sample->count * later.count;
	later.first_ns = MAX(sample->first_ns, time_ns);
	sample->count -= later.count;
	sample->weight -= later.weight;
	sample->last_ns = later.first_ns;
	if (sample->times_ns && later.count) {
		later.times_ns += sample->count;
		later.first_ns = MAX(later.first_ns, later.times_ns[0]);
	}
	return later;
}

static void pass_on(struct resolver *resolver, const struct process *process, struct sample sample)
{
	struct runtimes *runtimes = resolver->parts.runtimes;

	while (sample.count) {
		uint64_t change_ns = sample.count > 1
					     ? runtimes_next_change_ns(runtimes, process, &sample)
					     : NO_DEADLINE;
		struct sample later = change_ns <= sample.last_ns ? split_at(&sample, change_ns)
								  : (struct sample){ 0 };

		if (sample.count && sample.user.count)
			runtimes_rewrite(runtimes, process, &sample);
		if (sample.count)
			resolver->parts.take_final(resolver->parts.context, &sample);
		sample = later;
	}
}

// Events that the kernel walked with a table that had gone stale become a sample of their own,
// which is cut at the replaced code.
static void split_off_stale(struct resolver *resolver, const struct process *process,
			    struct sample *sample)
{
	uint64_t stale_ns;
	size_t fresh_count = process_table_fresh_frames(process, sample, &stale_ns);

	if (stale_ns == NO_DEADLINE)
		return;
	struct sample stale = split_at(sample, stale_ns);

	stale.user.count = fresh_count;
	stale.end = END_STALE_MAPPING;
	pass_on(resolver, process, stale);
}

// NULL if the sample cannot wait.
static struct pending_sample *keep(struct resolver *resolver, struct pending_sample *pending,
				   uint32_t cause, uint64_t awaited)
{
	pending->awaited = awaited;
	return resolver->abandoned ? NULL : waiting_room_enter(&resolver->room, pending, cause);
}

// Returns whether the sample now waits for its runtime to read what it needs.
static bool await_preparation(struct resolver *resolver, struct pending_sample *pending)
{
	const struct stepper *stepper = &resolver->stepper;
	const struct frames frames = { pending->walk.frames, pending->walk.frame_count };

	if (pending->is_walked || !stepper->ops || resolver->abandoned)
		return false;
	uint64_t request = stepper->ops->prepare(stepper->runtime, pending->process, frames);

	pending->is_walked = true;
	return request && keep(resolver, pending, CAUSE_RUNTIME(pending->process->pid), request);
}

static void finish(struct resolver *resolver, struct pending_sample *pending)
{
	struct stack_walk *walk = &pending->walk;
	struct sample sample = pending->sample;

	if (await_preparation(resolver, pending))
		return;
	// A frame that points at itself is found out only at its second visit.
	if (walk->end == END_NO_PROGRESS && walk->frame_count > 1 &&
	    walk->frames[walk->frame_count - 1] == walk->frames[walk->frame_count - 2])
		walk->frame_count--;
	translate_addresses(resolver, pending);
	// The runtimes learn of a sparse process's code only as samples find it.
	if (pending->process->code.is_sparse)
		runtimes_on_new_code(resolver->parts.runtimes, pending->process);
	sample.user = (struct frames){ walk->frames, walk->frame_count };
	sample.end = walk->end;
	if (sample.generation)
		split_off_stale(resolver, pending->process, &sample);
	pass_on(resolver, pending->process, sample);
	if (pending->is_waiting)
		waiting_room_leave(&resolver->room, pending);
}

static void advance(struct resolver *resolver, struct pending_sample *pending);

// Goes on with the samples that wait for that.
static void resume(struct resolver *resolver, uint64_t awaited)
{
	for (struct list_link *link = resolver->room.samples.first, *next; link; link = next) {
		struct pending_sample *pending = LIST_ITEM(link, struct pending_sample, link);

		next = link->next;
		if (pending->awaited == awaited)
			advance(resolver, pending);
	}
}

static struct binary open_file(void *context)
{
	const struct page_fetch *fetch = context;

	return module_binary_open(fetch->module_id, fetch->file);
}

static bool is_intact(void *fetch, int fd)
{
	return mapped_file_is_intact(((const struct page_fetch *)fetch)->file, fd);
}

static void on_page_arrived(void *context, __u64 page)
{
	AUTO_FREE struct page_fetch *fetch = context;

	hashmap_remove(&fetch->resolver->fetches, page);
	find_page(fetch->resolver, page);
	resume(fetch->resolver, page);
	mapped_file_release(fetch->file);
}

static void request_page(struct resolver *resolver, __u64 frame)
{
	if (resolver->abandoned || hashmap_get(&resolver->fetches, frame_page(frame)))
		return;
	struct mapped_file *file = files_find(resolver->parts.files, frame_module_id(frame));
	struct page_fetch *fetch = NEW(struct page_fetch);

	*fetch = (struct page_fetch){ resolver, frame_module_id(frame),
				      file ? mapped_file_hold(file) : NULL };
	hashmap_put(&resolver->fetches, frame_page(frame), fetch);
	rule_store_request(resolver->parts.rules,
			   &(struct page_request){
				   .page = frame_page(frame),
				   .device = file ? file->identity.device : 0,
				   .open = open_file,
				   .is_intact = is_intact,
				   .arrived = on_page_arrived,
				   .context = fetch,
			   });
}

// Returns whether the sample now waits for a listing or a search. Otherwise it goes on as it is.
static bool await_mapping(struct resolver *resolver, struct pending_sample *pending)
{
	struct pending_sample *kept = NULL;

	if (resolver->awaited_search)
		kept = keep(resolver, pending, CAUSE_CODE_FINDER, resolver->awaited_search);
	else if (resolver->awaits_listing)
		kept = keep(resolver, pending, CAUSE_LISTING, (uintptr_t)pending->process);
	if (kept)
		kept->walk.frame_count = resolver->frames_before_miss;
	return kept != NULL;
}

// A sample that cannot wait ends at the frame whose rule is missing.
static void await_rules(struct resolver *resolver, struct pending_sample *pending)
{
	struct stack_walk *walk = &pending->walk;

	request_page(resolver, pending->missing_frame);
	if (keep(resolver, pending, frame_module_id(pending->missing_frame),
		 frame_page(pending->missing_frame)))
		return;
	if ((pending->sample.flags & SAMPLE_UNFINISHED) && walk->frame_count < MAX_USER_FRAMES)
		walk->frames[walk->frame_count++] = pending->missing_frame;
	walk->end = END_COPY_BUDGET;
	finish(resolver, pending);
}

static void await_step(struct resolver *resolver, struct pending_sample *pending)
{
	const struct stepper *stepper = &resolver->stepper;
	struct pending_sample *kept =
		keep(resolver, pending, CAUSE_RUNTIME(pending->process->pid), 0);

	if (kept) {
		kept->awaited = stepper->ops->step(stepper->runtime, kept->process, &kept->sample,
						   &kept->walk.native);
		return;
	}
	runtime_steps_give_up(&pending->walk, END_COPY_BUDGET);
	finish(resolver, pending);
}

// Takes a sample as far as it can go: to its end, or to the next thing that it must wait for.
static void advance(struct resolver *resolver, struct pending_sample *pending)
{
	const struct sample *sample = &pending->sample;
	bool has_rules;

	resolver->current = pending;
	resolver->stepper = runtimes_find_stepper(resolver->parts.runtimes, pending->process);
	resolver->awaits_listing = false;
	resolver->awaited_search = 0;
	if (pending->is_waiting && pending->cause == CAUSE_CODE_FINDER)
		take_new_code(resolver, pending->process);
	if (pending->is_walked) {
		has_rules = true;
	} else if (sample->flags & SAMPLE_UNFINISHED) {
		const struct stack_copy stack = { sample->stack_pages, sample->stack_page_count,
						  sample->flags & SAMPLE_COPY_CUT, sample->copied };

		pending->walk.native.generated =
			runtimes_generated_rule(resolver->parts.runtimes, pending->process);
		has_rules = stack_walk_finish(
			&pending->walk, &stack,
			(struct code_source){ find_frame, find_rule, resolver, is_stepped,
					      resolver->stepper.stepping == STEPS_RULELESS });
		if (has_rules && await_mapping(resolver, pending))
			return;
		if (!has_rules && pending->walk.is_for_runtime) {
			await_step(resolver, pending);
			return;
		}
	} else {
		if (!pending->is_translated && !has_mappings(resolver, pending) &&
		    await_mapping(resolver, pending))
			return;
		translate_addresses(resolver, pending);
		has_rules = check_outermost_frame(resolver, pending);
	}
	if (has_rules)
		finish(resolver, pending);
	else
		await_rules(resolver, pending);
}

static enum walker walker_of(const struct sample *sample)
{
	if (sample->flags & SAMPLE_UNFINISHED)
		return WALKER_USERSPACE;
	if (sample->end == END_COPY_BUDGET || sample->end == END_TIME_BUDGET ||
	    sample->end == END_UNSUPPORTED_ABI)
		return WALKER_NONE;
	return WALKER_KERNEL;
}

static void begin_walk(struct resolver *resolver, struct stack_walk *walk,
		       const struct sample *sample)
{
	walk->frame_count = MIN(sample->user.count, MAX_USER_FRAMES);
	memcpy(walk->frames, sample->user.items, walk->frame_count * sizeof(__u64));
	walk->end = sample->end;
	if (sample->flags & SAMPLE_UNFINISHED)
		stack_walk_start(walk, sample->record);
	if (sample->flags & SAMPLE_FRAME_POINTERS)
		walk->end = walk->frame_count >= resolver->parts.plan->trace_depth
				    ? END_DEPTH_LIMIT
				    : END_FRAME_POINTERS;
}

static struct process *find_process(struct resolver *resolver, const struct sample *sample)
{
	const struct sample_owner *owner = &sample->owner;

	return processes_find(
		resolver->parts.processes,
		&(struct sampled_task){
			.pid = owner->pid,
			.tid = owner->tid,
			.time_ns = sample->last_ns,
			.exec_id = owner->exec_id,
			.family = owner->family,
			.start_stack = owner->start_stack,
			.mount_namespace = sample->record ? sample->record->mount_namespace : 0,
		});
}

void resolver_take(struct resolver *resolver, const struct sample *sample)
{
	struct pending_sample *pending = &resolver->arriving;

	pending->sample = *sample;
	pending->sample.walker = walker_of(sample);
	if (sample->end == END_NO_USER_STACK) {
		resolver->parts.take_final(resolver->parts.context, &pending->sample);
		return;
	}
	struct process *process = pending->process = find_process(resolver, sample);
	bool needs_table = process_table_is_due(process, sample);

	if (needs_table) {
		process_table_open_files(resolver->parts.processes, process, sample->owner.tid,
					 sample->is_unhurried);
		runtimes_on_new_code(resolver->parts.runtimes, process);
	}
	pending->is_translated = pending->is_walked = false;
	begin_walk(resolver, &pending->walk, sample);
	advance(resolver, pending);
	if (needs_table)
		process_table_install(resolver->parts.tables, process, sample->record,
				      resolver->stepper.ops != NULL);
}

struct resolver *resolver_create(const struct resolver_parts *parts)
{
	struct resolver *resolver = NEW(struct resolver);

	resolver->parts = *parts;
	resolver->room.max_bytes = parts->max_waiting_bytes;
	return resolver;
}

void resolver_destroy(struct resolver *resolver)
{
	if (!resolver)
		return;
	hashmap_free(&resolver->fetches);
	waiting_room_free(&resolver->room);
	free(resolver);
}

void resolver_take_listing(struct resolver *resolver, struct process *process)
{
	process_table_open_files(resolver->parts.processes, process,
				 process->files.live_tid ?: process->pid, false);
	runtimes_on_new_code(resolver->parts.runtimes, process);
	resume(resolver, (uintptr_t)process);
}

void resolver_take_answer(struct resolver *resolver, uint64_t request,
			  const struct runtime_walk *steps)
{
	for (struct list_link *link = resolver->room.samples.first; steps && link;
	     link = link->next) {
		struct pending_sample *pending = LIST_ITEM(link, struct pending_sample, link);

		if (pending->awaited == request) {
			if (!runtime_steps_add(&pending->walk, steps))
				pending->sample.flags &= ~SAMPLE_UNFINISHED;
			break;
		}
	}
	resume(resolver, request);
}

uint64_t resolver_oldest_ns(const struct resolver *resolver)
{
	return waiting_room_oldest_ns(&resolver->room);
}

void resolver_abandon(struct resolver *resolver)
{
	resolver->abandoned = true;
	while (resolver->room.samples.first)
		advance(resolver,
			LIST_ITEM(resolver->room.samples.first, struct pending_sample, link));
}
