// What sampling needs from the host. Each check's error names the remedy.
#pragma once

#include <stdbool.h>
#include <stdint.h>

#include "base/error.h"

#define KERNEL_BTF "/sys/kernel/btf/vmlinux"

bool host_has_capability(unsigned capability);
int host_check_privileges(struct error *err);
// `btf_path` is the user's file, or null for the kernel's own.
int host_check_btf(const char *btf_path, struct error *err);
// The highest at which the kernel holds back no samples.
uint32_t host_highest_sound_rate(void);
int host_check_rate(uint32_t frequency_hz, struct error *err);
// That /proc is there, and has the ids of our own pid namespace.
int host_check_proc(struct error *err);
// Needs the privileges.
int host_check_bpf(struct error *err);

// Adds the remedy, and is true, if the kernel is locked down against profilers.
bool host_explain_lockdown(struct error *err);
// Adds the remedy to a refusal that may be for want of privileges.
int host_explain_refusal(struct error *err, int code);
// The same for a map or a program, which may also be refused for want of locked memory.
int host_explain_bpf_refusal(struct error *err, int code);

// These need the privileges too.
bool host_has_bpf_loop(void);
bool host_has_task_pt_regs(void);
// In programs that also call functions of their own. arm64 has had those since Linux 6.0.
bool host_has_tail_calls(void);

// How many frames perf's callchain has at most.
int host_trace_depth(uint32_t *depth, struct error *err);
// sonde's own.
int host_pid_namespace(uint32_t *inode, struct error *err);
