// HotSpot: stepping through a JVM's code, and naming it.
//
// A worker reads the JVM's tables, and then the kernel steps through its frames. Samples that the
// kernel has left unfinished are stepped by the worker. Either way a sample waits until the worker
// has made a table of names for each piece of code in it.
#include "base/clock.h"
#include "base/scope.h"
#include "runtime/jvm/requests.h"

// Once no JVM is left, their tables go after so many drains.
#define MAX_IDLE_DRAINS 5

static void *create(struct runtime_host *host)
{
	struct jvms *jvms = NEW(struct jvms);

	jvms->host = host;
	jvm_client_init(&jvms->client);
	return jvms;
}

static void jvm_destroy(struct jvms *jvms, struct jvm *jvm)
{
	if (jvm->is_in_kernel)
		sampler_set(jvms->host->families.sampler, "stepper_processes",
			    &jvm->address.exec_id, NULL);
	mapped_file_release(jvm->address.library);
	hashmap_free(&jvm->awaited);
	free(jvm);
}

static void destroy(void *context)
{
	AUTO_FREE struct jvms *jvms = context;

	HASHMAP_FOREACH(entry, &jvms->by_exec_id)
		jvm_destroy(jvms, entry->value);
	hashmap_free(&jvms->by_exec_id);
	jvm_codes_free(&jvms->codes);
	jvm_client_free(&jvms->client);
	pool_free(&jvms->warnings);
}

static struct jvm *find_jvm(const struct jvms *jvms, const struct process *process)
{
	return hashmap_get(&jvms->by_exec_id, process->exec_id);
}

static void on_new_code(void *context, const struct process *process)
{
	struct jvms *jvms = context;

	// Under --unwind fp the kernel may not read a process's memory.
	if (!jvms->host->families.sampler || find_jvm(jvms, process))
		return;
	VEC_FOREACH(item, &process->code.space->current) {
		const struct mapping *mapping = *item;
		struct mapped_file *file = mapping->source ? mapping->source->file : NULL;

		if (!file || !jvm_is_library(file))
			continue;
		struct jvm *jvm = NEW(struct jvm);

		jvm->address = (struct jvm_address){ process->pid, process->exec_id,
						     mapped_file_hold(file), mapping->start,
						     mapping_file_offset(mapping, mapping->start) };
		hashmap_put(&jvms->by_exec_id, process->exec_id, jvm);
		jvm_request_attach(jvms, jvm);
		return;
	}
}

// Until the programs that step have been loaded, the kernel copies each stack that meets Java.
static void tell_kernel(struct jvms *jvms, struct jvm *jvm)
{
	struct sampler *sampler = jvms->host->families.sampler;

	if (jvm->state != JVM_READY || jvm->is_in_kernel || !sampler_load_steppers(sampler))
		return;
	const struct jvm_layout *layout = &jvm->vm.layout;
	struct stepped_process entry = {
		RUNTIME_jvm, layout->code_start, layout->code_bytes, { 0 }
	};

	memcpy(entry.data, layout, sizeof(*layout));
	jvm->is_in_kernel =
		!sampler_set(sampler, "stepper_processes", &jvm->address.exec_id, &entry);
}

static bool steps_process(void *jvms, const struct process *process)
{
	const struct jvm *jvm = find_jvm(jvms, process);

	return jvm && jvm->state != JVM_REFUSED;
}

static bool steps_code(void *jvms, const struct process *process, uint64_t process_addr)
{
	const struct jvm *jvm = find_jvm(jvms, process);

	if (jvm->state == JVM_READY)
		return jvm_is_code(&jvm->vm.layout, process_addr);
	const struct mapping *mapping =
		address_space_overlap(process->code.space, process_addr, process_addr + 1);

	return jvm->state == JVM_STARTING && mapping && !mapping->source;
}

static uint64_t step(void *context, const struct process *process, const struct sample *sample,
		     const struct native_walk *from)
{
	struct jvms *jvms = context;
	struct jvm *jvm = find_jvm(jvms, process);

	tell_kernel(jvms, jvm);
	return jvm_request_walk(jvms, jvm, sample, from);
}

static uint64_t prepare(void *context, const struct process *process, struct frames frames)
{
	struct jvms *jvms = context;
	struct jvm *jvm = find_jvm(jvms, process);

	return jvm->state == JVM_READY ? jvm_request_tables(jvms, jvm, frames) : 0;
}

static void rewrite(void *context, const struct process *process, struct sample *sample,
		    __u64 *frames)
{
	struct jvms *jvms = context;
	struct runtime_tally *tally = &jvms->host->tallies[RUNTIME_jvm];
	bool lacks[MISSING_COUNT] = { [MISSING_FRAMES] = sample->end == END_NO_SCRIPT_FRAMES ||
							 sample->end == END_PROCESS_ENDED };
	bool has_java = false;
	size_t kept = 0;

	if (!find_jvm(jvms, process))
		return;
	for (size_t i = 0; i < sample->user.count; i++) {
		__u64 frame = frames[i];

		has_java |= frame_runtime(frame) == RUNTIME_jvm;
		if (frame_runtime(frame) == RUNTIME_jvm && jvm_frame_type(frame) == JVM_METHOD)
			continue;
		if (frame == jvm_frame(JVM_UNMOUNTED, 0)) {
			lacks[MISSING_OLDER_FRAMES] = true;
			sample->end = sample->end ?: END_UNMOUNTED_FRAMES;
		} else if (frame_runtime(frame) == RUNTIME_jvm) {
			frame = jvm_codes_resolve(&jvms->codes, process->exec_id, frame,
						  &lacks[MISSING_INLINING]);
			lacks[MISSING_NAMES] |= jvm_frame_type(frame) == JVM_UNKNOWN;
		}
		frames[kept++] = frame;
	}
	sample->user.count = kept;
	if (has_java || lacks[MISSING_FRAMES])
		runtime_tally_add(tally, sample, lacks);
}

static const struct runtime_module *name_frame(void *context, __u64 frame, struct names *names,
					       uint64_t *address)
{
	static const struct runtime_module named = { "[jvm]", "the JVM's own tables", "" };
	static const struct runtime_module unnamed = {
		"[jvm]",
		"the JVM had ended or freed the code before it could be read, or there was no room "
		"for its names",
		""
	};
	static const struct source_frame unmounted = { "[unmounted frames]", "", "", 0, 0 };
	struct jvms *jvms = context;

	*address = frame & FRAME_VALUE_MASK;
	if (jvm_frame_type(frame) == JVM_UNMOUNTED) {
		names_add_address(names, &unmounted, 1);
	} else if (!jvm_codes_name(&jvms->codes, frame, names)) {
		names_add_unnamed(names, unnamed.path, 0);
		return &unnamed;
	}
	return &named;
}

static bool has_final_name(void *jvms, __u64 frame)
{
	return hashmap_get(&((struct jvms *)jvms)->codes.by_scope, frame) != NULL;
}

// Returns whether the process is gone.
static bool review_process(void *context, uint64_t exec_id, void *value)
{
	struct jvms *jvms = context;
	struct jvm *jvm = value;

	if (jvm->open_requests || runtime_find_process(jvms->host, jvm->address.pid, exec_id)) {
		tell_kernel(jvms, jvm);
		return false;
	}
	jvm_destroy(jvms, jvm);
	return true;
}

static bool tidy(void *context)
{
	struct jvms *jvms = context;

	hashmap_remove_if(&jvms->by_exec_id, review_process, jvms);
	jvm_codes_trim(&jvms->codes, jvms->host->max_bytes,
		       jvms->by_exec_id.count ? UINT32_MAX : MAX_IDLE_DRAINS);
	// No job is using the client then.
	if (!jvms->by_exec_id.count && !jvms->codes.bytes) {
		jvm_client_close(&jvms->client);
		worker_stop(jvms->client.worker);
	}
	return jvms->codes.bytes != 0;
}

static struct worker_usage usage(void *jvms)
{
	return worker_usage(((struct jvms *)jvms)->client.worker);
}

static char *survey(uint32_t tid, struct mapped_file *file, const struct code_region *region)
{
	const struct jvm_address address = { tid, 1, file, region->start, region->file_offset };
	AUTO(jvm_client_free) struct jvm_client client;
	struct error err = { 0 };
	struct jvm_vm vm;

	jvm_client_init(&client);
	if (!jvm_is_library(file))
		return NULL;
	if (jvm_client_attach(&client, &address, &vm, &(uint32_t){ 0 }, &err))
		return mem_printf("a JVM whose Java frames cannot be read: %s", err.message);
	return mem_printf(
		"HotSpot %s, whose Java frames are read from its tables. %s", vm.version,
		vm.has_debug_non_safepoints
			? "DebugNonSafepoints is on."
			: "It knows inlined calls and lines only at safepoints. " JVM_FLAG_ADVICE);
}

const struct runtime_ops jvm_runtime = {
	.create = create,
	.destroy = destroy,
	.on_new_code = on_new_code,
	.rewrite = rewrite,
	.name_frame = name_frame,
	.tidy = tidy,
	.has_final_name = has_final_name,
	.steps_process = steps_process,
	.steps_code = steps_code,
	.step = step,
	.prepare = prepare,
	.usage = usage,
	.survey = survey,
	.worker_main = jvm_worker_main,
};
