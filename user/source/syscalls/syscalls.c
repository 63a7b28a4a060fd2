// System calls, each with its name as the leaf frame.
#include <sys/syscall.h>

#include "source/source.h"
#include "source/syscalls/records.h"
#include "source/thinning.h"

#include "source/syscalls/syscalls.skel.h"

struct syscalls_source {
	const struct source_host *host;
	struct syscalls_bpf *bpf;
	struct pool other_names; // of calls that the C library's headers lack
};

static int create(const struct source_host *host, const char *event __attribute__((unused)),
		  void **out, struct error *err)
{
	struct syscalls_source *source = *out = NEW(struct syscalls_source);

	source->host = host;
	source->bpf = syscalls_bpf__open_opts(sampler_open_options(host->sampler));
	if (!source->bpf)
		return error_set(err, -errno, "open the embedded BPF program");
	source->bpf->rodata->config.thinning = thinning_for(host->options.period, 1);
	return sampler_load(host->sampler, source->bpf->skeleton, &source->bpf->rodata->config,
			    err);
}

static void destroy(void *context)
{
	AUTO_FREE struct syscalls_source *source = context;

	syscalls_bpf__destroy(source->bpf);
	pool_free(&source->other_names);
}

static const char *name_call(struct syscalls_source *source, uint32_t detail)
{
	static const char *const names[] = {
#include <syscall_names.h>
	};
	uint32_t number = detail & ~CALL_IS_32_BIT;

	if (detail < ARRAY_LEN(names) && names[detail])
		return names[detail];
	if (number == CALL_INVALID)
		return "[invalid system call]";
	AUTO_FREE char *name =
		mem_printf("[%ssystem call %u]", number == detail ? "" : "32-bit ", number);

	return pool_get(&source->other_names, pool_add_string(&source->other_names, name));
}

static void take_stack(void *context, const struct sample *given)
{
	struct syscalls_source *source = context;
	__u64 leaf = marker_frame(name_call(source, given->detail));
	struct sample sample = *given;

	sample.above = (struct frames){ &leaf, 1 };
	source->host->count(source->host->context, &sample);
}

const struct source_ops syscalls_source = {
	.create = create,
	.destroy = destroy,
	.take_stack = take_stack,
};
