// The kernel's own count of a process's resident pages, by which the size of a fault is known:
// one page, a huge page, or all that the kernel has mapped around it.
//
// For speed each count has a shared part and a local one. Since Linux 6.2 the local part is a
// CPU's, and before that a thread's. Now and then it is moved into the shared part.
#pragma once

#include "bpf/state.h"
#include "source/memory/records.h"

#define LOCAL_KINDS PAGES_HUGETLB

struct resident {
	__s64 shared[PAGE_KIND_COUNT];
	__s32 local[LOCAL_KINDS];
	__u32 switches; // of the thread
};

struct resident_space {
	__u64 cpu_offset; // what this CPU adds to the address of a per-CPU variable, or 0
	__u64 scratch;
};

DEFINE_MAP(resident_spaces, BPF_MAP_TYPE_PERCPU_ARRAY, __u32, struct resident_space, 1, 0);

// No helper gives the offset for a pointer that was read. But a per-CPU map has such a pointer, and
// a look-up gives its sum with the offset.
static __always_inline __u64 this_cpu_offset(void)
{
	struct resident_space *space = array_at(&resident_spaces, 0);
	__u64 pointer = 0;

	if (!space || space->cpu_offset)
		return space ? space->cpu_offset : 0;
	__u64 map = address_as_number(&resident_spaces, &space->scratch);

	bpf_probe_read_kernel(
		&pointer, sizeof(pointer),
		(void *)(map + bpf_core_field_offset(struct bpf_array, aux) + sizeof(void *)));
	space->cpu_offset = address_as_number(space, &space->scratch) - pointer;
	return space->cpu_offset;
}

static __always_inline bool has_local_parts_by_cpu(void)
{
	return !bpf_core_type_exists(struct mm_rss_stat);
}

static __always_inline void read_kind(struct resident *out, enum page_kind kind, __u64 index,
				      struct task_struct *task, struct mm_struct *mm)
{
	void *counts = (void *)mm + bpf_core_field_offset(struct mm_struct___new, rss_stat);

	out->local[kind] = 0;
	if (has_local_parts_by_cpu()) {
		struct percpu_counter *counter =
			counts + index * bpf_core_type_size(struct percpu_counter);

		out->shared[kind] = BPF_CORE_READ(counter, count);
		bpf_probe_read_kernel(&out->local[kind], sizeof(__s32),
				      (void *)BPF_CORE_READ(counter, counters) + this_cpu_offset());
		return;
	}
	counts = (void *)mm + bpf_core_field_offset(struct mm_struct___old, rss_stat);
	bpf_probe_read_kernel(&out->shared[kind], sizeof(__s64), counts + index * sizeof(__s64));
	if (bpf_core_field_exists(struct task_struct___old, rss_stat))
		bpf_probe_read_kernel(
			&out->local[kind], sizeof(__s32),
			(void *)task + index * sizeof(__s32) +
				bpf_core_field_offset(struct task_struct___old, rss_stat.count));
}

// Of the current task.
static __noinline void read_resident(struct resident *out)
{
	struct task_struct *task = (struct task_struct *)bpf_get_current_task();
	struct mm_struct *mm = BPF_CORE_READ(task, mm);

	read_kind(out, PAGES_ANONYMOUS, COUNT_OF_ANONYMOUS_PAGES, task, mm);
	read_kind(out, PAGES_FILE, COUNT_OF_FILE_PAGES, task, mm);
	read_kind(out, PAGES_SHARED, COUNT_OF_SHARED_PAGES, task, mm);
	out->shared[PAGES_HUGETLB] = bpf_core_field_exists(mm->hugetlb_usage)
					     ? BPF_CORE_READ(mm, hugetlb_usage.counter)
					     : 0;
	out->switches = BPF_CORE_READ(task, nvcsw) + BPF_CORE_READ(task, nivcsw);
}

static __always_inline __u64 resident_pages(const struct resident *counts)
{
	__s64 sum = counts->shared[PAGES_HUGETLB];

	for (int kind = 0; kind < LOCAL_KINDS; kind++)
		sum += counts->shared[kind] + counts->local[kind];
	return sum > 0 ? sum : 0;
}

struct growth {
	__u32 kind;
	__u32 pages;
};

// `huge_pages` is the number of pages in a transparent huge page. Other threads change the shared
// parts meanwhile, so those are used only where the local parts cannot tell.
static __always_inline struct growth find_growth(const struct resident *before,
						 const struct resident *after, bool is_major,
						 __u32 huge_pages)
{
	bool by_cpu = has_local_parts_by_cpu();
	bool has_waited = before->switches != after->switches;
	__s64 pages = after->shared[PAGES_HUGETLB] - before->shared[PAGES_HUGETLB];

	for (int kind = 0; kind < LOCAL_KINDS && by_cpu && !has_waited; kind++) {
		if (after->local[kind] && after->local[kind] > before->local[kind])
			return (struct growth){ kind, after->local[kind] - before->local[kind] };
	}
	if (pages > 0)
		return (struct growth){ PAGES_HUGETLB, pages };
	// The thread may be on another CPU now.
	if (by_cpu && has_waited) {
		pages = after->shared[PAGES_ANONYMOUS] - before->shared[PAGES_ANONYMOUS];
		return (struct growth){ is_major ? PAGES_FILE : PAGES_ANONYMOUS,
					!is_major && pages >= huge_pages * 3 / 4 ? huge_pages : 1 };
	}
	for (int kind = 0; kind < LOCAL_KINDS; kind++) {
		pages = after->shared[kind] + after->local[kind] - before->shared[kind] -
			before->local[kind];
		if (pages <= 0 || (by_cpu && after->local[kind]))
			continue;
		if (pages >= huge_pages * 3 / 4)
			pages = huge_pages;
		// Anonymous memory comes in powers of two.
		return (struct growth){ kind, kind == PAGES_ANONYMOUS && (pages & (pages - 1))
						      ? 1
						      : pages };
	}
	return (struct growth){ 0 };
}
