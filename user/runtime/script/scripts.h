// The operations of a runtime (see runtime/runtime.h) that is an interpreter, whose frames the
// kernel reads beside the native stack.
#pragma once

#include "runtime/script/probe.h"
#include "symbolize/names.h"

void *scripts_create(struct runtime_host *host, const struct script_kind *kind);
void scripts_destroy(void *context);
void scripts_on_new_code(void *context, const struct process *process);
void scripts_rewrite(void *context, const struct process *process, struct sample *sample,
		     __u64 *frames);
const struct runtime_module *scripts_name_frame(void *context, __u64 frame, struct names *names,
						uint64_t *address);
bool scripts_tidy(void *context);
struct generated_rule scripts_generated_rule(void *context, const struct process *process);
bool scripts_has_final_name(void *context, __u64 frame);
void scripts_take_record(void *context, const struct record_header *header);
size_t scripts_read_frames(void *context, const struct stopped_thread *thread, __u64 *frames);
char *scripts_survey(const struct script_kind *kind, const struct mapped_file *file);

// Adds a frame to `names`, unless its code is not known.
bool scripts_name(const struct script_kind *kind, const struct script_codes *codes, __u64 frame,
		  struct names *names);

// Defines NAME_runtime, from NAME_kind and the symbol that its file exports.
#define DEFINE_SCRIPT_RUNTIME(name, symbol)                                                        \
	static void *create(struct runtime_host *host)                                             \
	{                                                                                          \
		return scripts_create(host, &name##_kind);                                         \
	}                                                                                          \
	static char *survey(uint32_t tid __attribute__((unused)), struct mapped_file *file,        \
			    const struct code_region *region __attribute__((unused)))              \
	{                                                                                          \
		return scripts_survey(&name##_kind, file);                                         \
	}                                                                                          \
	static void worker_main(int argc, char **argv)                                             \
	{                                                                                          \
		script_worker_main(&name##_kind, argc, argv);                                      \
	}                                                                                          \
	const struct runtime_ops name##_runtime = {                                                \
		.create = create,                                                                  \
		.destroy = scripts_destroy,                                                        \
		.on_new_code = scripts_on_new_code,                                                \
		.rewrite = scripts_rewrite,                                                        \
		.name_frame = scripts_name_frame,                                                  \
		.tidy = scripts_tidy,                                                              \
		.export = (symbol),                                                                \
		.generated_rule = scripts_generated_rule,                                          \
		.has_final_name = scripts_has_final_name,                                          \
		.take_record = scripts_take_record,                                                \
		.read_frames = scripts_read_frames,                                                \
		.survey = survey,                                                                  \
		.worker_main = worker_main,                                                        \
	}
