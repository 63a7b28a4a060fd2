#include "sampler/interpreters.h"

#include <bpf/bpf.h>

#include "sampler/skeleton.h"

bool interpreters_add_python(struct interpreters *interpreters, __u64 key,
			     const struct python_process *process)
{
	int fd = bpf_map__fd(interpreters->bpf->maps.python_processes);

	if (bpf_map_update_elem(fd, &key, process, BPF_NOEXIST))
		return !bpf_map_update_elem(fd, &key, process, BPF_EXIST);
	interpreters->bpf->bss->python_process_count++;
	return true;
}

void interpreters_remove_python(struct interpreters *interpreters, __u64 key)
{
	if (!bpf_map_delete_elem(bpf_map__fd(interpreters->bpf->maps.python_processes), &key))
		interpreters->bpf->bss->python_process_count--;
}

void interpreters_resend_python_code(struct interpreters *interpreters)
{
	interpreters->bpf->bss->python_code_epoch++;
}
