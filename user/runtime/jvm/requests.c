#include "runtime/jvm/requests.h"

#include "base/log.h"
#include "base/scope.h"

// A JVM that is starting has run generated code for some milliseconds before it can be read.
#define MAX_FAILED_ATTACHES 100
// Past this many for one JVM, its new code has no names for now.
#define MAX_OPEN_REQUESTS 4096
// Tables are dropped only after a drain, and until then may take this many times their share.
#define MAX_OVERSHOOT 3

struct request {
	struct job job;
	struct jvms *jvms;
	struct jvm *jvm;
	uint64_t id;
	enum jvm_request_kind kind;
	struct buffer message; // the request, and then the reply
	VEC(struct jvm_wanted) wanted;
	uint64_t sampled_ns; // of a walk

	// The thread sets these.
	int ret;
	bool has_attached;
	bool is_refused;
	uint32_t unloads;
	struct error err;
};

static int attach(struct request *request)
{
	struct jvm *jvm = request->jvm;
	int ret = jvm_client_attach(&request->jvms->client, &jvm->address, &jvm->vm,
				    &request->unloads, &request->err);

	jvm->has_vm = request->has_attached = !ret;
	if (ret == -ENOTSUP || ret == -EACCES)
		jvm->failed_attaches = MAX_FAILED_ATTACHES;
	else if (ret && ret != -ESRCH)
		jvm->failed_attaches++;
	return ret;
}

static void run(struct job *base)
{
	struct request *request = (struct request *)base;
	struct jvm *jvm = request->jvm;

	// A JVM that stalls or kills the worker must not hold up the others again and again.
	backoff_is_due(&jvm->stalls, monotonic_ns());
	if (jvm->stalls.retry_ns)
		return;
	if (!jvm->has_vm && jvm->failed_attaches < MAX_FAILED_ATTACHES)
		request->ret = attach(request);
	request->is_refused = !jvm->has_vm && jvm->failed_attaches >= MAX_FAILED_ATTACHES;
	if (jvm->has_vm && request->kind != JVM_ATTACH) {
		const struct jvm_request header = { .kind = request->kind,
						    .vm = jvm->vm,
						    .process_addr = jvm->address.process_addr };

		memcpy(request->message.items, &header, sizeof(header));
		request->ret = jvm_client_call(&request->jvms->client, &jvm->address,
					       &request->message, &request->unloads, &request->err);
	}
	if (request->ret == -ETIMEDOUT || request->ret == -EPIPE || request->ret == -EMSGSIZE)
		backoff_fail(&jvm->stalls, monotonic_ns());
}

static void warn_once(struct request *request, const char *consequence)
{
	struct pool *warnings = &request->jvms->warnings;
	uint32_t given = pool_count(warnings);

	if (*request->err.message && pool_add_string(warnings, request->err.message) == given)
		log_warning("the JVM of process %u %s: %s", request->jvm->address.pid, consequence,
			    request->err.message);
}

static void update_jvm(struct request *request)
{
	struct runtime_tally *tally = &request->jvms->host->tallies[RUNTIME_jvm];
	struct jvm *jvm = request->jvm;

	if (request->has_attached) {
		jvm->state = JVM_READY;
		jvm->unloads = request->unloads;
		runtime_tally_add_version(tally, jvm->vm.version);
		tally->advice[MISSING_INLINING] =
			"were in compiled Java where the JVM does not know the inlined calls or "
			"the "
			"line. Their time goes to the enclosing method. " JVM_FLAG_ADVICE;
	}
	if (request->is_refused) {
		jvm->state = JVM_REFUSED;
		warn_once(request, "keeps its native frames alone");
	} else if (request->ret && request->ret != -ESRCH && request->ret != -EAGAIN) {
		warn_once(request, "lacks Java frames or names for now");
	}
	if (!request->ret && request->unloads != jvm->unloads) {
		jvm->unloads = request->unloads;
		jvm->unloads_since_ns = monotonic_ns();
	}
}

// The worker has read the code some time after the sample. If classes may have been unloaded in
// between, only code that was already known at the sample is sure to be the same.
static void drop_doubtful_frames(const struct request *request, struct runtime_walk *walk)
{
	const struct jvm *jvm = request->jvm;

	for (uint32_t i = 0; i < walk->frame_count && jvm->unloads_since_ns > request->sampled_ns;
	     i++) {
		__u64 frame = walk->frames[i];

		if (jvm_code_key(frame) && jvm_frame_type(frame) != JVM_STUB &&
		    jvm_codes_known_since(&request->jvms->codes, jvm->address.exec_id, frame) >
			    request->sampled_ns)
			walk->frames[i] = jvm_frame(JVM_UNKNOWN, 0);
	}
}

// False if the reply is damaged.
static bool read_walk(const struct buffer *reply, struct runtime_walk *walk)
{
	struct cursor cursor = cursor_over(reply->items, reply->count);

	cursor_read(&cursor, walk, offsetof(struct runtime_walk, frames));
	walk->native.pc_is_return = true;
	walk->native.guessed = false;
	walk->native.ahead.bytes = 0;
	if (walk->frame_count > MAX_USER_FRAMES || walk->result > END_COUNT ||
	    walk->result < END_DEPTH_LIMIT)
		return false;
	cursor_read(&cursor, walk->frames, walk->frame_count * sizeof(*walk->frames));
	for (uint32_t i = 0; i < walk->frame_count; i++) {
		if (frame_runtime(walk->frames[i]) != RUNTIME_jvm)
			return false;
	}
	return !cursor.failed;
}

static void finish_walk(struct request *request)
{
	const struct runtime_host *host = request->jvms->host;
	struct runtime_walk walk;

	// The native walk goes on by itself through the code of a JVM that has been refused.
	if (request->is_refused) {
		host->answered(host->context, request->id, NULL);
		return;
	}
	if (request->ret || !read_walk(&request->message, &walk)) {
		walk.frame_count = 0;
		// What a JVM generates before its interpreter has no Java above it.
		walk.result = request->ret == -EAGAIN  ? END_NO_UNWIND_INFO
			      : request->ret == -ESRCH ? END_PROCESS_ENDED
						       : END_NO_SCRIPT_FRAMES;
	}
	drop_doubtful_frames(request, &walk);
	host->answered(host->context, request->id, &walk);
}

static bool has_room(const struct jvms *jvms)
{
	return jvms->codes.bytes <= MAX_OVERSHOOT * jvms->host->max_bytes;
}

static void finish_tables(struct request *request)
{
	const struct runtime_host *host = request->jvms->host;
	struct cursor cursor = cursor_over(request->message.items, request->message.count);
	bool is_sound = !request->ret && has_room(request->jvms);

	VEC_FOREACH(wanted, &request->wanted) {
		hashmap_remove(&request->jvm->awaited, jvm_code_key(wanted->frame));
		is_sound = is_sound &&
			   jvm_codes_add(&request->jvms->codes, request->jvm->address.exec_id,
					 wanted->frame, &cursor);
	}
	host->answered(host->context, request->id, NULL);
}

static void finish(struct job *base)
{
	AUTO_FREE struct request *request = (struct request *)base;

	update_jvm(request);
	if (request->kind == JVM_WALK)
		finish_walk(request);
	if (request->kind == JVM_DESCRIBE)
		finish_tables(request);
	request->jvm->open_requests--;
	VEC_FREE(&request->message);
	VEC_FREE(&request->wanted);
}

// The thread fills in the message's header.
static struct request *request_create(struct jvms *jvms, struct jvm *jvm,
				      enum jvm_request_kind kind)
{
	struct request *request = NEW(struct request);

	*request = (struct request){ .job = { .run = run, .finish = finish },
				     .jvms = jvms,
				     .jvm = jvm,
				     .id = ++jvms->host->last_request,
				     .kind = kind,
				     .ret = -ECANCELED };
	VEC_GROW(&request->message, sizeof(struct jvm_request));
	jvm->open_requests++;
	return request;
}

static uint64_t submit(struct request *request)
{
	uint64_t id = request->id;

	job_thread_submit(request->jvms->host->thread, &request->job);
	return id;
}

void jvm_request_attach(struct jvms *jvms, struct jvm *jvm)
{
	submit(request_create(jvms, jvm, JVM_ATTACH));
}

uint64_t jvm_request_walk(struct jvms *jvms, struct jvm *jvm, const struct sample *sample,
			  const struct native_walk *from)
{
	struct request *request = request_create(jvms, jvm, JVM_WALK);
	const struct runtime_walk walk = { .native = *from,
					   .copy_was_cut = !!(sample->flags & SAMPLE_COPY_CUT) };

	request->sampled_ns = sample->first_ns;
	buffer_put(&request->message, &walk, offsetof(struct runtime_walk, frames));
	buffer_put(&request->message, sample->stack_pages,
		   sample->stack_page_count * sizeof(*sample->stack_pages));
	return submit(request);
}

uint64_t jvm_request_tables(struct jvms *jvms, struct jvm *jvm, struct frames frames)
{
	struct request *request = NULL;
	uint64_t last_id = 0;

	if (!has_room(jvms) || jvm->open_requests >= MAX_OPEN_REQUESTS)
		return 0;
	for (size_t i = 0; i < frames.count; i++) {
		__u64 frame = frames.items[i];
		uint64_t key = frame_runtime(frame) == RUNTIME_jvm ? jvm_code_key(frame) : 0;

		if (!key ||
		    jvm_codes_known_since(&jvms->codes, jvm->address.exec_id, frame) != NO_DEADLINE)
			continue;
		if (!hashmap_get(&jvm->awaited, key)) {
			request = request ?: request_create(jvms, jvm, JVM_DESCRIBE);
			VEC_PUSH(&request->wanted,
				 { frame, i ? jvm_frame_value(frames.items[i - 1]) : 0 });
			hashmap_put(&jvm->awaited, key, (void *)(uintptr_t)request->id);
		}
		last_id = MAX(last_id, (uintptr_t)hashmap_get(&jvm->awaited, key));
	}
	if (!request)
		return last_id;
	buffer_put(&request->message, request->wanted.items,
		   request->wanted.count * sizeof(*request->wanted.items));
	return submit(request);
}
