// The operations of a runtime whose names a confined worker reads from its processes' memory.
//
// The worker finds out how a process is laid out, and then the kernel steps through its frames.
// Samples that the kernel has left unfinished are stepped by the worker. Either way a sample waits
// until the worker has made a table of names for each piece of code in it.
#pragma once

#include "runtime/vm/kind.h"

void *vms_create(struct runtime_host *host, const struct vm_kind *kind);
char *vms_survey(const struct vm_kind *kind, uint32_t tid, struct mapped_file *file,
		 const struct code_region *region);
// See runtime/runtime.h.
void vms_destroy(void *context);
void vms_on_new_code(void *context, const struct process *process);
void vms_rewrite(void *context, const struct process *process, struct sample *sample,
		 __u64 *frames);
const struct runtime_module *vms_name_frame(void *context, __u64 frame, struct names *names,
					    uint64_t *address);
bool vms_tidy(void *context);
bool vms_has_final_name(void *context, __u64 frame);
struct worker_usage vms_usage(void *context);
enum stepping vms_stepping(void *context, const struct process *process);
bool vms_steps_code(void *context, const struct process *process, uint64_t process_addr);
uint64_t vms_step(void *context, const struct process *process, const struct sample *sample,
		  const struct native_walk *from);
uint64_t vms_prepare(void *context, const struct process *process, struct frames frames);

// Defines NAME_runtime from NAME_kind.
#define DEFINE_VM_RUNTIME(name)                                                                    \
	static void *create(struct runtime_host *host)                                             \
	{                                                                                          \
		return vms_create(host, &name##_kind);                                             \
	}                                                                                          \
	static char *survey_file(uint32_t tid, struct mapped_file *file,                           \
				 const struct code_region *region)                                 \
	{                                                                                          \
		return vms_survey(&name##_kind, tid, file, region);                                \
	}                                                                                          \
	static void worker_main(int argc, char **argv)                                             \
	{                                                                                          \
		vm_worker_main(&name##_kind, argc, argv);                                          \
	}                                                                                          \
	const struct runtime_ops name##_runtime = {                                                \
		.create = create,                                                                  \
		.destroy = vms_destroy,                                                            \
		.on_new_code = vms_on_new_code,                                                    \
		.rewrite = vms_rewrite,                                                            \
		.name_frame = vms_name_frame,                                                      \
		.tidy = vms_tidy,                                                                  \
		.has_final_name = vms_has_final_name,                                              \
		.usage = vms_usage,                                                                \
		.survey = survey_file,                                                             \
		.worker_main = worker_main,                                                        \
		.stepping = vms_stepping,                                                          \
		.steps_code = vms_steps_code,                                                      \
		.step = vms_step,                                                                  \
		.prepare = vms_prepare,                                                            \
	}
