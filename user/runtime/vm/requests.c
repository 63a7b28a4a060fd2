#include "runtime/vm/requests.h"

#include "base/scope.h"
#include "runtime/vm/vms.h"

// A runtime that is starting may have run generated code for some milliseconds before it can be
// read.
#define MAX_FAILED_ATTACHES 100
// Past this many for one process, its new code has no names for now.
#define MAX_OPEN_REQUESTS 4096
#define MAX_OTHER_FILES 1024
#define MAX_REGIONS 4096

struct request {
	struct job job;
	struct vms *vms;
	struct vm *vm;
	uint64_t id;
	enum vm_request_kind kind;
	struct buffer message; // the request, and then the reply
	VEC(struct vm_site) wanted;
	uint64_t sampled_ns; // of a walk

	// The thread sets these.
	int ret;
	bool has_attached;
	bool is_refused;
	uint32_t unloads;
	struct error err;
};

void vm_destroy(struct vms *vms, struct vm *vm)
{
	if (vm->is_in_kernel)
		sampler_set(vms->host->families.sampler, "stepper_processes", &vm->address.exec_id,
			    NULL);
	mapped_file_release(vm->address.library);
	hashmap_free(&vm->awaited);
	free(vm);
}

static int attach(struct request *request)
{
	struct vm *vm = request->vm;
	int ret = vm_client_attach(&request->vms->client, &vm->address, &vm->facts,
				   &request->unloads, &request->err);

	vm->has_facts = request->has_attached = !ret;
	vm->is_absent = ret == -ENOEXEC;
	if (ret == -ENOTSUP || ret == -EACCES || ret == -ENOEXEC)
		vm->failed_attaches = MAX_FAILED_ATTACHES;
	else if (ret && ret != -ESRCH && !error_is_shortage(ret))
		vm->failed_attaches++;
	return ret;
}

static void run(struct job *base)
{
	struct request *request = (struct request *)base;
	struct vm *vm = request->vm;

	// A process that stalls or kills the worker must not hold up the others again and again.
	backoff_is_due(&vm->stalls, monotonic_ns());
	if (vm->stalls.retry_ns)
		return;
	if (!vm->has_facts && vm->failed_attaches < MAX_FAILED_ATTACHES)
		request->ret = attach(request);
	request->is_refused = !vm->has_facts && vm->failed_attaches >= MAX_FAILED_ATTACHES;
	if (vm->has_facts && request->kind != VM_ATTACH) {
		const struct vm_request header = { .kind = request->kind,
						   .exec_id = vm->address.exec_id,
						   .facts = vm->facts,
						   .process_addr = vm->address.process_addr };

		memcpy(request->message.items, &header, sizeof(header));
		request->ret = vm_client_call(&request->vms->client, &vm->address,
					      &request->message, &request->unloads, &request->err);
	}
	if (request->ret == -ETIMEDOUT || request->ret == -EPIPE || request->ret == -EMSGSIZE)
		backoff_fail(&vm->stalls, monotonic_ns());
}

static void warn(const struct request *request, const char *consequence)
{
	AUTO_FREE char *subject = mem_printf("the %s of process %u %s", request->vms->kind->title,
					     request->vm->address.pid, consequence);

	if (*request->err.message)
		runtime_warn(request->vms->host, subject, request->err.message);
}

// Another of the process's files may have the runtime.
static void look_elsewhere(struct vms *vms, struct vm *vm)
{
	const struct process *process =
		runtime_find_process(vms->host, vm->address.pid, vm->address.exec_id);

	vm->state = VM_ABSENT;
	hashmap_remove(&vms->by_exec_id, vm->address.exec_id);
	if (vms->other_files.count == MAX_OTHER_FILES) {
		hashmap_free(&vms->other_files);
		return;
	}
	hashmap_put(&vms->other_files, vm_file_key(vm->address.library), vms);
	if (process && !vms->host->is_closing)
		vms_on_new_code(vms, process);
}

static void update_vm(struct request *request)
{
	const struct vm_kind *kind = request->vms->kind;
	struct runtime_tally *tally = &request->vms->host->tallies[kind->runtime];
	struct vm *vm = request->vm;

	if (request->has_attached) {
		vm->state = VM_READY;
		vm->unloads = request->unloads;
		runtime_tally_add_version(tally, vm->facts.version);
		memcpy(tally->advice, kind->advice, sizeof(tally->advice));
	}
	if (request->is_refused && vm->is_absent) {
		if (vm->state != VM_ABSENT)
			look_elsewhere(request->vms, vm);
	} else if (request->is_refused) {
		vm->state = VM_REFUSED;
		warn(request, "keeps its native frames alone");
	} else if (request->ret && request->ret != -ESRCH && request->ret != -EAGAIN) {
		warn(request, "lacks frames or names for now");
	}
	if (!request->ret && request->unloads != vm->unloads) {
		vm->unloads = request->unloads;
		vm->unloads_since_ns = monotonic_ns();
	}
}

// The worker has read the code some time after the sample. If code may have been replaced in
// between, only what was already known at the sample is sure to be the same.
static void drop_doubtful_frames(const struct request *request, struct runtime_walk *walk)
{
	const struct vm *vm = request->vm;
	enum runtime_index runtime = request->vms->kind->runtime;
	struct vm_site site = { 0 };

	for (uint32_t i = 0; i < walk->frame_count && vm->unloads_since_ns > request->sampled_ns;
	     i++) {
		site = vm_next_site(site, walk->frames[i], runtime);
		if (vm_code_key(site) && vm_frame_type(site.frame) != VM_STUB &&
		    vm_codes_known_since(&request->vms->codes, vm->address.exec_id, site) >
			    request->sampled_ns)
			walk->frames[i] = vm_frame(runtime, VM_UNKNOWN, 0);
	}
}

// False if the reply is damaged.
static bool read_walk(const struct request *request, struct runtime_walk *walk)
{
	struct cursor cursor = cursor_over(request->message.items, request->message.count);

	cursor_read(&cursor, walk, offsetof(struct runtime_walk, frames));
	walk->native.pc_is_return = true;
	walk->native.guessed = *(const uint8_t *)&walk->native.guessed != 0;
	walk->native.ahead.bytes = 0;
	walk->native.generated.tries = 0;
	if (walk->frame_count > MAX_USER_FRAMES || walk->result > END_COUNT ||
	    walk->result < END_DEPTH_LIMIT)
		return false;
	cursor_read(&cursor, walk->frames, walk->frame_count * sizeof(*walk->frames));
	for (uint32_t i = 0; i < walk->frame_count; i++) {
		if (frame_runtime(walk->frames[i]) != request->vms->kind->runtime &&
		    frame_kind(walk->frames[i]) != FRAME_ANONYMOUS)
			return false;
	}
	return !cursor.failed;
}

static void finish_walk(struct request *request)
{
	const struct runtime_host *host = request->vms->host;
	struct runtime_walk walk;

	// The native walk goes on by itself through a process that has been refused.
	if (request->is_refused) {
		host->answered(host->context, request->id, NULL);
		return;
	}
	if (request->ret || !read_walk(request, &walk)) {
		walk.frame_count = 0;
		// What a runtime generates before it can be read has no script above it.
		walk.result = request->ret == -EAGAIN  ? END_NO_UNWIND_INFO
			      : request->ret == -ESRCH ? END_PROCESS_ENDED
						       : END_NO_SCRIPT_FRAMES;
	}
	drop_doubtful_frames(request, &walk);
	host->answered(host->context, request->id, &walk);
}

static bool has_room(const struct vms *vms)
{
	return runtime_has_room(vms->host, vms->codes.bytes);
}

static void finish_tables(struct request *request)
{
	const struct runtime_host *host = request->vms->host;
	struct cursor cursor = cursor_over(request->message.items, request->message.count);
	bool is_sound = !request->ret && has_room(request->vms);

	VEC_FOREACH(wanted, &request->wanted) {
		hashmap_remove(&request->vm->awaited, vm_code_key(*wanted));
		is_sound = is_sound && vm_codes_add(&request->vms->codes,
						    request->vm->address.exec_id, *wanted, &cursor);
	}
	host->answered(host->context, request->id, NULL);
}

static void finish(struct job *base)
{
	AUTO_FREE struct request *request = (struct request *)base;

	update_vm(request);
	if (request->kind == VM_WALK)
		finish_walk(request);
	if (request->kind == VM_DESCRIBE)
		finish_tables(request);
	if (!--request->vm->open_requests && request->vm->state == VM_ABSENT)
		vm_destroy(request->vms, request->vm);
	VEC_FREE(&request->message);
	VEC_FREE(&request->wanted);
}

// The thread fills in the message's header.
static struct request *request_create(struct vms *vms, struct vm *vm, enum vm_request_kind kind)
{
	struct request *request = NEW(struct request);

	*request = (struct request){ .job = { .run = run, .finish = finish },
				     .vms = vms,
				     .vm = vm,
				     .id = ++vms->host->last_request,
				     .kind = kind,
				     .ret = -ECANCELED };
	VEC_GROW(&request->message, sizeof(struct vm_request));
	vm->open_requests++;
	return request;
}

static uint64_t submit(struct request *request)
{
	uint64_t id = request->id;

	job_thread_submit(request->vms->host->thread, &request->job);
	return id;
}

void vm_request_attach(struct vms *vms, struct vm *vm)
{
	submit(request_create(vms, vm, VM_ATTACH));
}

static void put_regions(const struct vms *vms, const struct vm *vm, const struct process *process,
			struct buffer *message)
{
	AUTO_VEC VEC(struct vm_region) regions = { 0 };

	VEC_FOREACH(item, &process->code.space->current) {
		const struct mapping *mapping = *item;
		const struct mapped_file *file = mapping->source ? mapping->source->file : NULL;

		if (!vms->kind->steps_ruleless || regions.count == MAX_REGIONS)
			break;
		if (!mapping->source || (file && file->module_id == vm->address.library->module_id))
			VEC_PUSH(&regions, { mapping->start, mapping->end, !file });
	}
	buffer_put_u64(message, regions.count);
	buffer_put(message, regions.items, regions.count * sizeof(*regions.items));
}

uint64_t vm_request_walk(struct vms *vms, struct vm *vm, const struct process *process,
			 const struct sample *sample, const struct native_walk *from)
{
	struct request *request = request_create(vms, vm, VM_WALK);
	const struct runtime_walk walk = { .native = *from,
					   .copied = sample->copied,
					   .copy_was_cut = !!(sample->flags & SAMPLE_COPY_CUT) };

	request->sampled_ns = sample->first_ns;
	buffer_put(&request->message, &walk, offsetof(struct runtime_walk, frames));
	put_regions(vms, vm, process, &request->message);
	buffer_put(&request->message, sample->stack_pages,
		   sample->stack_page_count * sizeof(*sample->stack_pages));
	return submit(request);
}

uint64_t vm_request_tables(struct vms *vms, struct vm *vm, struct frames frames)
{
	struct request *request = NULL;
	struct vm_site site = { 0 };
	uint64_t last_id = 0;

	if (!has_room(vms) || vm->open_requests >= MAX_OPEN_REQUESTS)
		return 0;
	for (size_t i = 0; i < frames.count; i++) {
		site = vm_next_site(site, frames.items[i], vms->kind->runtime);
		uint64_t key = vm_code_key(site);

		if (!key ||
		    vm_codes_known_since(&vms->codes, vm->address.exec_id, site) != NO_DEADLINE)
			continue;
		if (!hashmap_get(&vm->awaited, key)) {
			request = request ?: request_create(vms, vm, VM_DESCRIBE);
			VEC_PUSH(&request->wanted, site);
			hashmap_put(&vm->awaited, key, (void *)(uintptr_t)request->id);
		}
		last_id = MAX(last_id, (uintptr_t)hashmap_get(&vm->awaited, key));
	}
	if (!request)
		return last_id;
	buffer_put(&request->message, request->wanted.items,
		   request->wanted.count * sizeof(*request->wanted.items));
	return submit(request);
}
