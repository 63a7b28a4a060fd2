#include "agent/assembler.h"

#include "agent/complaint.h"
#include "agent/excerpt.h"
#include "agent/exposition.h"
#include "agent/sum.h"
#include "format/html.h"
#include "format/pprof.h"
#include "os/job_thread.h"

struct order {
	struct list_link link;
	bool is_page;
	struct query query;
	struct sum sum;
};

struct assembler {
	struct assembler_options options;
	struct job_thread *thread;

	// The rest is for that thread.
	struct sum_room window_room;
	struct sum_room scrapes_room;
	struct sum window;
	struct list orders;
	struct window_queue recent;
	struct complaint shedding;
	_Atomic uint64_t windows;
};

struct task {
	struct job job;
	void (*run)(struct task *task);
	struct assembler *assembler;
	struct profile *slice;
	bool ends_window;
	struct order *order;
	struct request *request;
};

static void task_free(struct job *job)
{
	free(job);
}

static void task_run(struct job *job)
{
	struct task *task = (struct task *)job;

	heavy_work_begin(task->assembler->options.heavy_work);
	task->run(task);
	heavy_work_end(task->assembler->options.heavy_work);
}

static void submit(struct assembler *assembler, void (*run)(struct task *), struct task task)
{
	task.run = run;
	task.job = (struct job){ .run = task_run, .finish = task_free };
	task.assembler = assembler;
	job_thread_submit(assembler->thread, mem_copy(&task, sizeof(task)));
}

static void forget_old_windows(struct assembler *assembler)
{
	struct window_queue *recent = &assembler->recent;

	while (recent->count &&
	       LIST_ITEM(recent->files.first, struct window_file, link)->closed_ns +
			       PAGE_SECONDS * NS_PER_SEC <
		       monotonic_ns())
		free(window_queue_pop(recent));
}

static void end_window(struct assembler *assembler)
{
	const struct profile *profile = assembler->window.merger.sum;
	AUTO_BUFFER struct buffer bytes = { 0 };
	struct error err = { 0 };

	if (pprof_write(profile, &bytes, &err)) {
		log_warning("a window is lost: %s", err.message);
	} else {
		struct window_file *file = mem_alloc(1, sizeof(*file) + bytes.count);

		file->time_ns = profile->time_ns;
		file->duration_ns = profile->duration_ns;
		file->closed_ns = monotonic_ns();
		file->size = bytes.count;
		memcpy(file->bytes, bytes.items, bytes.count);
		assembler->options.deliver(assembler->options.context, file);
		window_queue_push(&assembler->recent, file);
	}
	assembler->windows++;
	sum_free(&assembler->window);
	forget_old_windows(assembler);
}

static uint64_t shed_samples(const struct assembler *assembler)
{
	return assembler->window_room.shed_samples + assembler->scrapes_room.shed_samples;
}

static void add_slice(struct task *task)
{
	struct assembler *assembler = task->assembler;
	const struct label_pairs *labels = assembler->options.labels;
	uint64_t shed_before = shed_samples(assembler);
	struct profile *slice = task->slice;

	if (labels->count) {
		slice = excerpt_make(slice, NULL, 0, &(struct excerpt_style){ .added = labels });
		profile_destroy(task->slice);
	}
	sum_add(&assembler->window, slice, NULL, labels);
	for (struct list_link *link = assembler->orders.first; link; link = link->next) {
		struct order *order = LIST_ITEM(link, struct order, link);

		if (!order->is_page)
			sum_add(&order->sum, slice, &order->query.filter, labels);
	}
	profile_destroy(slice);
	if (shed_samples(assembler) != shed_before && complaint_is_due(&assembler->shedding))
		log_warning(
			"a window or a scrape has more stacks than fit, so the rest are cut to "
			"their leaves or counted as [lost]. Raise --max-memory, or shorten it.");
	if (task->ends_window)
		end_window(assembler);
}

// From the newest back, for as long as they fit.
static void add_recent(struct assembler *assembler, struct sum *sum, const struct query *query)
{
	uint64_t span_ns = (query->seconds ?: PAGE_SECONDS) * NS_PER_SEC;
	const struct label_pairs *labels = assembler->options.labels;

	if (assembler->window.merger.sum)
		sum_add(sum, assembler->window.merger.sum, &query->filter, labels);
	for (struct list_link *link = assembler->recent.files.last; link && !sum_is_full(sum);
	     link = link->previous) {
		const struct window_file *file = LIST_ITEM(link, struct window_file, link);
		AUTO_DESTROY(profile) struct profile *profile = NULL;

		if (sum->merger.sum && file->closed_ns + span_ns < monotonic_ns())
			break;
		if (!pprof_read(file->bytes, file->size, &profile, NULL))
			sum_add(sum, profile, &query->filter, labels);
	}
}

static int write_page(struct assembler *assembler, const struct query *query, struct buffer *out,
		      struct error *err)
{
	struct sum_room room = { .max_bytes = assembler->options.scrapes_bytes };
	AUTO(sum_free) struct sum sum = { .room = &room };

	add_recent(assembler, &sum, query);
	if (!sum.merger.sum)
		return error_say(err, -ENODATA, "there is no profile yet");
	return html_write(
		&(struct presentation){ .sides[SIDE_AFTER] = { .profile = sum.merger.sum,
							       .name = assembler->options.title } },
		out, err);
}

static void open_order(struct task *task)
{
	list_append(&task->assembler->orders, &task->order->link);
}

static void answer(struct assembler *assembler, const struct order *order, struct request *request)
{
	AUTO_BUFFER struct buffer body = { 0 };
	struct error err = { 0 };

	if (order->is_page ? write_page(assembler, &order->query, &body, &err)
			   : pprof_write(order->sum.merger.sum, &body, &err))
		request_refuse(request, REPLY_UNAVAILABLE, err.message);
	else
		request_answer(request, REPLY_OK, &body);
}

static void close_order(struct task *task)
{
	AUTO_FREE struct order *order = task->order;

	if (task->request)
		answer(task->assembler, order, task->request);
	list_remove(&task->assembler->orders, &order->link);
	sum_free(&order->sum);
	query_free(&order->query);
}

int assembler_create(const struct assembler_options *options, struct assembler **out,
		     struct error *err)
{
	AUTO_FREE struct assembler *assembler = NEW(struct assembler);

	assembler->options = *options;
	assembler->window_room.max_bytes = options->window_bytes;
	assembler->scrapes_room.max_bytes = options->scrapes_bytes;
	assembler->window.room = &assembler->window_room;
	assembler->recent.max_bytes = options->recent_bytes;
	int ret = job_thread_create(&assembler->thread, err);

	if (!ret)
		*out = TAKE(assembler);
	return ret;
}

void assembler_destroy(struct assembler *assembler)
{
	if (!assembler)
		return;
	job_thread_destroy(assembler->thread);
	sum_free(&assembler->window);
	window_queue_free(&assembler->recent);
	free(assembler);
}

int assembler_fd(const struct assembler *assembler)
{
	return job_thread_fd(assembler->thread);
}

void assembler_collect(struct assembler *assembler)
{
	job_thread_collect(assembler->thread);
}

size_t assembler_pending(const struct assembler *assembler)
{
	return job_thread_pending(assembler->thread);
}

void assembler_add(struct assembler *assembler, struct profile *slice, bool ends_window)
{
	submit(assembler, add_slice, (struct task){ .slice = slice, .ends_window = ends_window });
}

struct order *assembler_open(struct assembler *assembler, struct request *request)
{
	struct order *order = NEW(struct order);

	order->is_page = request->kind == REQUEST_PAGE;
	order->query = request->query;
	order->sum.room = &assembler->scrapes_room;
	request->query = (struct query){ 0 };
	submit(assembler, open_order, (struct task){ .order = order });
	return order;
}

void assembler_close(struct assembler *assembler, struct order *order, struct request *request)
{
	submit(assembler, close_order, (struct task){ .order = order, .request = request });
}

void assembler_expose(const struct assembler *assembler, struct buffer *out)
{
	static const char shed[] = "samples_shed_total";

	expose(out, "windows_total", "Windows that have ended.", assembler->windows);
	expose_heading(out, shed, "Samples that lost their stacks when slices were added up.");
	expose_labelled(out, shed, "from", "window", assembler->window_room.shed_samples);
	expose_labelled(out, shed, "from", "scrape", assembler->scrapes_room.shed_samples);
}
