#include "os/timed_call.h"

#include <string.h>
#include <sys/syscall.h>

#include "base/clock.h"
#include "base/list.h"
#include "base/memory.h"
#include "base/scope.h"
#include "os/small_file.h"
#include "os/thread.h"

#define MAX_STUCK_PER_KIND 256
#define MAX_EXTENSIONS 9

struct runner {
	struct list_link link; // while it is idle or stuck
	pthread_cond_t changed;
	struct timed_call *call;
	bool is_done;
	bool is_stuck;
	struct stall stall; // once it is stuck
	long tid;	    // 0 until it has started
};

static pthread_mutex_t lock = PTHREAD_MUTEX_INITIALIZER; // for all of this
static struct list idle;
static struct list stuck;

// A thread that was woken with the lock held would only go to sleep on that.
static void wake_other_side(struct runner *runner)
{
	pthread_mutex_unlock(&lock);
	pthread_cond_signal(&runner->changed);
	pthread_mutex_lock(&lock);
}

static void *serve(void *argument)
{
	struct runner *runner = argument;

	pthread_mutex_lock(&lock);
	runner->tid = syscall(SYS_gettid);
	while (!runner->is_stuck || !runner->is_done) {
		if (runner->is_done) {
			pthread_cond_wait(&runner->changed, &lock);
			continue;
		}
		pthread_mutex_unlock(&lock);
		runner->call->kind->run(runner->call);
		pthread_mutex_lock(&lock);
		runner->is_done = true;
		wake_other_side(runner);
	}
	list_remove(&stuck, &runner->link);
	pthread_mutex_unlock(&lock);
	runner->call->kind->discard(runner->call);
	pthread_cond_destroy(&runner->changed);
	free(runner);
	return NULL;
}

static int take_runner(struct runner **out)
{
	pthread_t thread;

	if (idle.last) {
		*out = LIST_ITEM(idle.last, struct runner, link);
		list_remove(&idle, idle.last);
		return 0;
	}
	AUTO_FREE struct runner *runner = NEW(struct runner);

	condition_init(&runner->changed);
	int ret = thread_start(&thread, serve, runner);

	if (ret)
		return ret;
	pthread_detach(thread);
	*out = TAKE(runner);
	return 0;
}

static bool is_hopeless(const struct timed_call *call)
{
	struct stall own = { 0 };
	unsigned of_kind = 0;
	unsigned of_owner = 0;
	unsigned at_obstacle = 0;

	for (struct list_link *link = stuck.first; link; link = link->next) {
		const struct runner *other = LIST_ITEM(link, struct runner, link);

		if (other->call->kind != call->kind)
			continue;
		if (!of_kind++)
			own = call->kind->blame(call);
		of_owner += other->stall.owner == own.owner;
		at_obstacle += other->stall.obstacle == own.obstacle;
	}
	return at_obstacle >= call->kind->max_stuck || of_owner >= MAX_STUCK_PER_OWNER ||
	       of_kind >= MAX_STUCK_PER_KIND;
}

static bool is_runnable(long tid)
{
	char path[64];
	char text[64];

	snprintf(path, sizeof(path), "/proc/self/task/%ld/stat", tid);
	return !tid || (!small_file_read(path, text, sizeof(text)) && strstr(text, ") R "));
}

static void wait_until_done(struct runner *runner, uint64_t timeout_ns)
{
	for (int extensions = 0; extensions <= MAX_EXTENSIONS; extensions++) {
		struct timespec deadline = ns_timespec(monotonic_ns() + timeout_ns);

		while (!runner->is_done &&
		       !pthread_cond_timedwait(&runner->changed, &lock, &deadline))
			continue;
		if (runner->is_done)
			return;
		long tid = runner->tid;

		// With the lock held, a thread that has finished would seem blocked.
		pthread_mutex_unlock(&lock);
		bool deserves_more = is_runnable(tid);

		pthread_mutex_lock(&lock);
		if (!deserves_more)
			return;
	}
}

int timed_call_run(struct timed_call *call, uint64_t timeout_ns)
{
	struct runner *runner = NULL;

	pthread_mutex_lock(&lock);
	int ret = is_hopeless(call) ? -ETIMEDOUT : take_runner(&runner);

	if (!runner) {
		pthread_mutex_unlock(&lock);
		call->kind->discard(call);
		return ret;
	}
	runner->call = call;
	runner->is_done = false;
	wake_other_side(runner);
	wait_until_done(runner, timeout_ns);
	runner->is_stuck = !runner->is_done;
	if (runner->is_stuck)
		runner->stall = call->kind->blame(call);
	list_append(runner->is_stuck ? &stuck : &idle, &runner->link);
	ret = runner->is_stuck ? -ETIMEDOUT : 0;
	pthread_mutex_unlock(&lock);
	return ret;
}
