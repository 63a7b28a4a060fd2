// Tells the kernel which processes run an interpreter (see include/python.h).
#pragma once

#include <stdbool.h>

#include "include/python.h"

struct sonde_bpf;

struct interpreters {
	struct sonde_bpf *bpf; // loaded
};

// `key` is a family or an exec id. False if there is no room.
bool interpreters_add_python(struct interpreters *interpreters, __u64 key,
			     const struct python_process *process);
void interpreters_remove_python(struct interpreters *interpreters, __u64 key);
// Has the kernel send each code object again, at its next sample.
void interpreters_resend_python_code(struct interpreters *interpreters);
