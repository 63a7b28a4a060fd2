#include "runtime/vm/vms.h"

#include "base/clock.h"
#include "base/scope.h"
#include "runtime/vm/requests.h"

// Once no process is left, their tables go after so many drains.
#define MAX_IDLE_DRAINS 5

void *vms_create(struct runtime_host *host, const struct vm_kind *kind)
{
	struct vms *vms = NEW(struct vms);

	vms->host = host;
	vms->kind = kind;
	vm_client_init(&vms->client, kind);
	return vms;
}

void vms_destroy(void *context)
{
	AUTO_FREE struct vms *vms = context;

	HASHMAP_FOREACH(entry, &vms->by_exec_id)
		vm_destroy(vms, entry->value);
	hashmap_free(&vms->by_exec_id);
	hashmap_free(&vms->other_files);
	vm_codes_free(&vms->codes);
	vm_client_free(&vms->client);
}

static struct vm *find_vm(const struct vms *vms, const struct process *process)
{
	return hashmap_get(&vms->by_exec_id, process->exec_id);
}

// The largest mapping of a file that may have the runtime, or NULL.
static const struct mapping *find_library(const struct vms *vms, const struct process *process)
{
	bool has_generated_code = false;
	const struct mapping *best = NULL;

	VEC_FOREACH(item, &process->code.space->current)
		has_generated_code |= mapping_is_generated(*item);
	VEC_FOREACH(item, &process->code.space->current) {
		const struct mapping *mapping = *item;
		const struct mapped_file *file = mapping->source ? mapping->source->file : NULL;
		uint64_t bytes = mapping->end - mapping->start;

		if (file && mapping_has_binary(mapping) &&
		    (!best || bytes > best->end - best->start) &&
		    vms->kind->may_be_in(file, has_generated_code) &&
		    !hashmap_get(&vms->other_files, vm_file_key(file)))
			best = mapping;
	}
	return best;
}

void vms_on_new_code(void *context, const struct process *process)
{
	struct vms *vms = context;

	// Under --unwind fp the kernel may not read a process's memory.
	if (!vms->host->families.sampler || find_vm(vms, process))
		return;
	const struct mapping *mapping = find_library(vms, process);

	if (!mapping)
		return;
	struct vm *vm = NEW(struct vm);

	vm->address = (struct vm_address){ process->pid, process->exec_id,
					   mapped_file_hold(mapping->source->file), mapping->start,
					   mapping_file_offset(mapping, mapping->start) };
	hashmap_put(&vms->by_exec_id, process->exec_id, vm);
	vm_request_attach(vms, vm);
}

// Until the programs that step have been loaded, the kernel copies each stack that needs them.
static void tell_kernel(struct vms *vms, struct vm *vm)
{
	struct sampler *sampler = vms->host->families.sampler;

	if (vm->state != VM_READY || !vm->is_chosen || vm->is_in_kernel ||
	    !sampler_load_late(sampler, LATE_STEPPERS))
		return;
	struct stepped_process entry = vm->facts.process;

	entry.runtime = vms->kind->runtime;
	vm->is_in_kernel = !sampler_set(sampler, "stepper_processes", &vm->address.exec_id, &entry);
}

enum stepping vms_stepping(void *context, const struct process *process)
{
	const struct vms *vms = context;
	const struct vm *vm = find_vm(vms, process);

	if (!vm || vm->state == VM_REFUSED)
		return STEPS_NOTHING;
	return vms->kind->steps_ruleless ? STEPS_RULELESS : STEPS_OWN_CODE;
}

bool vms_steps_code(void *context, const struct process *process, uint64_t process_addr)
{
	const struct vm *vm = find_vm(context, process);

	if (vm->state == VM_READY)
		return process_addr - vm->facts.process.code_start < vm->facts.process.code_bytes;
	const struct mapping *mapping =
		address_space_overlap(process->code.space, process_addr, process_addr + 1);

	return mapping && !mapping->source;
}

uint64_t vms_step(void *context, const struct process *process, const struct sample *sample,
		  const struct native_walk *from)
{
	struct vms *vms = context;
	struct vm *vm = find_vm(vms, process);

	vm->is_chosen = true;
	tell_kernel(vms, vm);
	return vm_request_walk(vms, vm, process, sample, from);
}

uint64_t vms_prepare(void *context, const struct process *process, struct frames frames)
{
	struct vms *vms = context;
	struct vm *vm = find_vm(vms, process);

	vm->is_chosen = true;
	return vm->state == VM_READY ? vm_request_tables(vms, vm, frames) : 0;
}

// Code that has only a fixed name here may have a better one from another runtime.
static __u64 resolve_mark(const struct vms *vms, const struct process *process, __u64 frame)
{
	const struct runtime_host *host = vms->host;
	__u64 address = vm_low_bits(frame, VM_ADDRESS_BITS);

	return address && host->names_generated_code(host, process) ? address : frame - address;
}

void vms_rewrite(void *context, const struct process *process, struct sample *sample, __u64 *frames)
{
	struct vms *vms = context;
	enum runtime_index runtime = vms->kind->runtime;
	bool lacks[MISSING_COUNT] = { [MISSING_FRAMES] = sample->end == END_NO_SCRIPT_FRAMES ||
							 sample->end == END_PROCESS_ENDED };
	struct vm_site site = { 0 };
	size_t kept = 0;

	if (!find_vm(vms, process))
		return;
	if (vms->kind->rewrite)
		vms->kind->rewrite(vms->host, sample, frames, lacks);
	bool has_any = lacks[MISSING_FRAMES];

	for (size_t i = 0; i < sample->user.count; i++) {
		__u64 frame = frames[i];

		site = vm_next_site(site, frame, runtime);
		has_any |= frame_runtime(frame) == runtime;
		if (vm_frame_is(frame, runtime, VM_ADDRESS))
			continue;
		if (vm_frame_is(frame, runtime, VM_MARK)) {
			frame = resolve_mark(vms, process, frame);
		} else if (frame_runtime(frame) == runtime) {
			frame = vm_codes_resolve(&vms->codes, process->exec_id, site,
						 &lacks[MISSING_INLINING]);
			lacks[MISSING_NAMES] |= vm_frame_type(frame) == VM_UNKNOWN;
		}
		frames[kept++] = frame;
	}
	sample->user.count = kept;
	if (has_any)
		runtime_tally_add(&vms->host->tallies[runtime], sample, lacks);
}

const struct runtime_module *vms_name_frame(void *context, __u64 frame, struct names *names,
					    uint64_t *address)
{
	const struct vms *vms = context;
	const struct vm_kind *kind = vms->kind;
	size_t mark = vm_low_bits(frame, VM_VALUE_BITS) >> VM_ADDRESS_BITS;

	*address = frame & FRAME_VALUE_MASK;
	if (vm_frame_type(frame) == VM_MARK && mark < kind->mark_count) {
		names_add_address(names, &(struct source_frame){ kind->marks[mark], "", "", 0, 0 },
				  1);
	} else if (!vm_codes_name(&vms->codes, frame, names)) {
		names_add_unnamed(names, kind->unnamed.path, 0);
		return &kind->unnamed;
	}
	return &kind->named;
}

bool vms_has_final_name(void *context, __u64 frame)
{
	return hashmap_get(&((struct vms *)context)->codes.by_scope, frame) != NULL;
}

// Returns whether it can be forgotten.
static bool review_process(void *context, uint64_t exec_id, void *value)
{
	struct vms *vms = context;
	struct vm *vm = value;

	if (vm->open_requests || runtime_find_process(vms->host, vm->address.pid, exec_id)) {
		tell_kernel(vms, vm);
		return false;
	}
	vm_destroy(vms, vm);
	return true;
}

bool vms_tidy(void *context)
{
	struct vms *vms = context;

	hashmap_remove_if(&vms->by_exec_id, review_process, vms);
	vm_codes_trim(&vms->codes, vms->host->max_bytes,
		      vms->by_exec_id.count ? UINT32_MAX : MAX_IDLE_DRAINS);
	// No job is using the client then.
	if (!vms->by_exec_id.count && !vms->codes.bytes) {
		vm_client_close(&vms->client);
		worker_stop(vms->client.worker);
	}
	return vms->codes.bytes != 0;
}

struct worker_usage vms_usage(void *context)
{
	return worker_usage(((struct vms *)context)->client.worker);
}

char *vms_survey(const struct vm_kind *kind, uint32_t tid, struct mapped_file *file,
		 const struct code_region *region)
{
	const struct vm_address address = { tid, 1, file, region->start, region->file_offset };
	AUTO(vm_client_free) struct vm_client client;
	struct error err = { 0 };
	struct vm_facts facts;

	vm_client_init(&client, kind);
	if (!kind->may_be_in(file, true))
		return NULL;
	int ret = vm_client_attach(&client, &address, &facts, &(uint32_t){ 0 }, &err);

	if (ret == -ENOEXEC)
		return NULL;
	return ret ? mem_printf("a %s whose %s frames cannot be read: %s", kind->title,
				kind->language, err.message)
		   : kind->survey(&facts);
}
