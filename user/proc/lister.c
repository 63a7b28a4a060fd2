#include "proc/lister.h"

#include <errno.h>

#include "base/numbers.h"
#include "os/job_thread.h"

// After a quiet time, this many seconds' worth of lines may be read at once.
#define BURST_NS (10 * NS_PER_SEC)

struct lister {
	struct job job;
	struct lister_options options;
	struct job_thread *thread;
	VEC(struct process *) waiting;
	struct process *current;
	struct listing *listing; // of that, for the thread
	uint64_t busy_until_ns;	 // if the lines so far had been read at the limit
	bool is_hurried;
	bool is_stopping;
};

static void start_next(struct lister *lister)
{
	size_t next = 0;

	if (lister->current || !lister->waiting.count || lister->is_stopping ||
	    (!lister->is_hurried && lister->busy_until_ns > monotonic_ns() + BURST_NS))
		return;
	// A process that is listed again and again does not keep a new one waiting.
	for (size_t i = 1; i < lister->waiting.count; i++) {
		if (lister->waiting.items[i]->code.verified_ns <
		    lister->waiting.items[next]->code.verified_ns)
			next = i;
	}
	lister->current = lister->waiting.items[next];
	lister->waiting.items[next] = lister->waiting.items[--lister->waiting.count];
	lister->listing = lister->current->code.listing;
	// The reading will show whatever has happened until now.
	lister->listing->remapped.count = 0;
	lister->listing->result = -ECANCELED;
	lister->current->code.listed_ns = monotonic_ns();
	job_thread_submit(lister->thread, &lister->job);
}

static void run(struct job *job)
{
	struct lister *lister = (struct lister *)job;

	listing_read(lister->listing, WHOLE_MEMORY_MAP(lister->options.max_list_bytes));
}

static void finish(struct job *job)
{
	struct lister *lister = (struct lister *)job;

	lister->busy_until_ns =
		MAX(lister->busy_until_ns, monotonic_ns()) +
		lister->listing->line_count * NS_PER_SEC / lister->options.lines_per_second;
	lister->options.listed(lister->options.context, lister->current);
	lister->current = NULL;
}

int lister_create(const struct lister_options *options, struct lister **out, struct error *err)
{
	struct job_thread *thread;
	int ret = job_thread_create(&thread, err);

	if (ret)
		return ret;
	*out = NEW(struct lister);
	**out = (struct lister){ .job = { .run = run, .finish = finish },
				 .options = *options,
				 .thread = thread };
	return 0;
}

void lister_destroy(struct lister *lister)
{
	if (!lister)
		return;
	lister->is_stopping = true;
	job_thread_destroy(lister->thread);
	while (lister->waiting.count) {
		struct process *process = lister->waiting.items[--lister->waiting.count];

		process->code.listing->result = -ECANCELED;
		lister->options.listed(lister->options.context, process);
	}
	VEC_FREE(&lister->waiting);
	free(lister);
}

void lister_submit(struct lister *lister, struct process *process)
{
	VEC_PUSH(&lister->waiting, process);
	start_next(lister);
}

void lister_hurry(struct lister *lister)
{
	lister->is_hurried = true;
	start_next(lister);
}

int lister_fd(const struct lister *lister)
{
	return job_thread_fd(lister->thread);
}

void lister_collect(struct lister *lister)
{
	if (lister->current)
		job_thread_collect(lister->thread);
	start_next(lister);
}
