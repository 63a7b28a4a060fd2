// The fields of kernel types that the BPF programs read. libbpf finds their real offsets at load.
#pragma once

#include <linux/types.h>

#define TASK_IS_EXITING 0x00000004
#define TASK_IS_IO_WORKER 0x00000010
#define TASK_IS_KERNEL_THREAD 0x00200000

// The bits of a task's state. With none, it wants to run.
#define STATE_UNINTERRUPTIBLE 0x2
#define STATE_STOPPED 0x4
#define STATE_TRACED 0x8
#define STATE_DEAD 0x80
#define STATE_ADDS_NO_LOAD 0x400

// Indexes of a process's counts of resident pages.
#define COUNT_OF_FILE_PAGES 0
#define COUNT_OF_ANONYMOUS_PAGES 1
#define COUNT_OF_SHARED_PAGES 3

enum cgroup_subsys_id {
	cpu_cgrp_id
};

#pragma clang attribute push(__attribute__((preserve_access_index)), apply_to = record)

struct ns_common {
	unsigned int inum;
};

struct pid_namespace {
	struct ns_common ns;
};

struct upid {
	int nr;
	struct pid_namespace *ns;
};

struct pid {
	unsigned int level;
	struct upid numbers[1];
};

struct xol_area {
	unsigned long vaddr;
};

struct uprobes_state {
	struct xol_area *xol_area;
};

struct return_instance {
	unsigned long stack;
	unsigned long orig_ret_vaddr;
	struct return_instance *next;
};

struct uprobe_task {
	unsigned long vaddr;
	unsigned long xol_vaddr;
	struct return_instance *return_instances;
};

struct mm_struct {
	unsigned long exec_vm;
	unsigned long start_stack;
	unsigned long start_brk;
	unsigned long brk;
	struct {
		long counter;
	} hugetlb_usage;
	struct file *exe_file;
	struct uprobes_state uprobes_state;
};

struct percpu_counter {
	__s64 count;
	__s32 *counters;
};

// Since Linux 6.2, and before.
struct mm_struct___new { // NOLINT: libbpf ignores what follows three underscores
	struct percpu_counter rss_stat[4];
};

struct mm_rss_stat {
	long unused;
};

struct mm_struct___old { // NOLINT
	struct mm_rss_stat rss_stat;
};

struct task_rss_stat {
	int count[4];
};

// Its values follow this field.
struct bpf_array {
	struct bpf_array_aux *aux;
};

struct super_block {
	unsigned long s_magic;
};

struct inode {
	unsigned short i_mode;
	struct super_block *i_sb;
};

struct file {
	struct inode *f_inode;
};

struct fdtable {
	unsigned int max_fds;
	struct file **fd;
};

struct files_struct {
	struct fdtable *fdt;
};

struct kernfs_node {
	__u64 id;
};

struct cgroup_subsys_state {
	struct cgroup *cgroup;
	struct cgroup_subsys_state *parent;
};

struct list_head {
	struct list_head *next;
};

struct cgroup_root {
	int hierarchy_id;
};

struct cgroup {
	struct cgroup_subsys_state self;
	struct kernfs_node *kn;
	struct cgroup_root *root;
};

struct cgrp_cset_link {
	struct cgroup *cgrp;
	struct list_head cgrp_link;
};

struct css_set {
	struct cgroup_subsys_state *subsys[1];
	struct cgroup *dfl_cgrp;
	struct list_head cgrp_links;
};

struct mnt_namespace {
	struct ns_common ns;
};

struct nsproxy {
	struct mnt_namespace *mnt_ns;
};

struct thread_struct {
	unsigned long fsbase; // x86-64
	unsigned long gsbase; // x86-64
	struct {
		unsigned long tp_value;
	} uw; // arm64
};

struct thread_info {
	__u32 cpu;
};

struct task_struct {
	struct thread_info thread_info;
	unsigned int __state; // NOLINT: the kernel's name for it
	int on_cpu;
	void *stack;
	unsigned int flags;
	struct mm_struct *mm;
	struct files_struct *files;
	unsigned long nvcsw;
	unsigned long nivcsw;
	unsigned int in_execve : 1;
	unsigned int in_iowait : 1;
	int pid;
	int tgid;
	struct task_struct *group_leader;
	struct pid *thread_pid;
	__u64 start_time;
	char comm[16];
	__u64 self_exec_id;
	struct nsproxy *nsproxy;
	struct css_set *cgroups;
	struct uprobe_task *utask;
	struct thread_struct thread;
};

// Before Linux 5.14, 5.16 and 6.2.
struct task_struct___old { // NOLINT: libbpf ignores what follows three underscores
	long state;
	unsigned int cpu;
	struct task_rss_stat rss_stat;
};

struct bpf_iter_meta {
	struct seq_file *seq;
};

struct bpf_iter__task { // NOLINT: the kernel's name for it
	struct bpf_iter_meta *meta;
	struct task_struct *task;
};

// Only its size is asked for.
struct pt_regs {
	unsigned long unused;
};

#pragma clang attribute pop
