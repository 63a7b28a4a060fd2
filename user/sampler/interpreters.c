#include "sampler/interpreters.h"

#include <bpf/bpf.h>

#include "sampler/skeleton.h"

bool interpreters_add_python(struct interpreters *interpreters, __u32 pid,
			     const struct python_process *process)
{
	int fd = bpf_map__fd(interpreters->bpf->maps.python_processes);

	if (bpf_map_update_elem(fd, &pid, process, BPF_NOEXIST))
		return !bpf_map_update_elem(fd, &pid, process, BPF_EXIST);
	interpreters->bpf->bss->python_process_count++;
	return true;
}

void interpreters_remove_python(struct interpreters *interpreters, __u32 pid, __u64 incarnation)
{
	int fd = bpf_map__fd(interpreters->bpf->maps.python_processes);
	struct python_process known;

	if (!bpf_map_lookup_elem(fd, &pid, &known) && known.incarnation == incarnation &&
	    !bpf_map_delete_elem(fd, &pid))
		interpreters->bpf->bss->python_process_count--;
}

void interpreters_resend_python_code(struct interpreters *interpreters)
{
	interpreters->bpf->bss->python_code_epoch++;
}
