// Sending a sample through the ring, after the pages of its stack if the walk is unfinished.
#pragma once

#include "bpf/task.h"

struct {
	__uint(type, BPF_MAP_TYPE_RINGBUF);
	__uint(max_entries, 4096);
} ring SEC(".maps");

// OpenBLAS factorizes in nested frames of half a megabyte each, and touches little of them.
#define MAX_TRIED_PAGES 1024
// The verifier follows each turn of a loop, so two nested ones cost it far less than one.
#define PAGES_PER_RUN 32

enum {
	PAGE_SENT,
	PAGE_ABSENT,
	PAGE_NO_ROOM,
	PAGE_ONE_TOO_MANY,
};

// For a record that can wait for the next drain.
static __always_inline __u64 wake_if_filling(__u64 used_bytes)
{
	return used_bytes > config.ring_bytes / 8 ? BPF_RB_FORCE_WAKEUP : BPF_RB_NO_WAKEUP;
}

// Adds a page to the record's copy.
__noinline int send_stack_page(__u64 address)
{
	struct workspace *space = array_at(&workspaces, 0);

	if (!space || space->walk.sent_pages >= MAX_STACK_PAGES)
		return PAGE_ONE_TOO_MANY;
	space->record.copied.bytes += STACK_PAGE_BYTES;
	// The last quarter of the ring is kept for the records that finish a sample.
	if (bpf_ringbuf_query(&ring, BPF_RB_AVAIL_DATA) > config.ring_bytes / 4 * 3)
		return PAGE_NO_ROOM;
	__u64 probe;

	// A page that is absent would take its room in the ring all the same.
	if (read_user_word(&probe, address))
		return PAGE_ABSENT;
	struct stack_page_record *page = bpf_ringbuf_reserve(&ring, sizeof(*page), 0);

	if (!page)
		return PAGE_NO_ROOM;
	if (bpf_probe_read_user(page->bytes, STACK_PAGE_BYTES, (void *)address)) {
		bpf_ringbuf_discard(page, BPF_RB_NO_WAKEUP);
		return PAGE_ABSENT;
	}
	page->header = make_header(RECORD_STACK_PAGE, space->record.header.time_ns);
	page->address = address;
	space->walk.sent_pages++;
	bpf_ringbuf_submit(page, BPF_RB_NO_WAKEUP);
	return PAGE_SENT;
}

// Absent pages are skipped: a large frame may never have been touched.
__noinline int send_run_of_pages(__u64 address, __u64 end)
{
	for (int i = 0; i < PAGES_PER_RUN && address < end; i++) {
		int result = send_stack_page(address);

		if (result >= PAGE_NO_ROOM)
			return result;
		address += STACK_PAGE_BYTES;
	}
	return PAGE_SENT;
}

// Returns 0 if all fitted.
__noinline int send_stack_pages(__u64 address, __u64 end)
{
	for (int i = 0; i < MAX_TRIED_PAGES / PAGES_PER_RUN && address < end; i++) {
		int result = send_run_of_pages(address, end);

		if (result >= PAGE_NO_ROOM)
			return result == PAGE_NO_ROOM;
		address += (__u64)PAGES_PER_RUN * STACK_PAGE_BYTES;
	}
	return 0;
}

// Without room for them, the copy's walk ends at the first.
__noinline int send_probed_returns(void)
{
	struct workspace *space = array_at(&workspaces, 0);

	if (!space || !space->walk.probed.trampoline)
		return 0;
	struct stack_page_record *page = bpf_ringbuf_reserve(&ring, sizeof(*page), 0);

	if (!page)
		return 0;
	page->header = make_header(RECORD_STACK_PAGE, space->record.header.time_ns);
	page->address = PROBED_RETURNS_PAGE;
	bpf_probe_read_kernel(page->bytes, sizeof(space->walk.probed), &space->walk.probed);
	bpf_ringbuf_submit(page, BPF_RB_NO_WAKEUP);
	return 0;
}

// Without room for them, the sample keeps its native frames.
static __always_inline void send_interpreted_frames(struct workspace *space)
{
	struct interpreted_record *record = &space->interpreted;
	__u64 size =
		offsetof(struct interpreted_record, frames) + record->frame_count * sizeof(__u64);

	record->header = make_header(RECORD_INTERPRETED, space->record.header.time_ns);
	OPAQUE(size);
	if (record->frame_count && size <= sizeof(*record))
		bpf_ringbuf_output(&ring, record, size, BPF_RB_NO_WAKEUP);
}

// Has the kernel walk a stack into the record's frames, from `first`. Returns how many it found.
static __always_inline __u32 fetch_trace(void *ctx, struct sample_record *record, __u64 first,
					 __u64 flags)
{
	OPAQUE(first);
	if (first > MAX_USER_FRAMES)
		return 0;
	int bytes = (int)bpf_get_stack(ctx, &record->frames[first],
				       config.trace_depth * sizeof(__u64), flags);

	return bytes > 0 ? (__u32)bytes / sizeof(__u64) : 0;
}

static __always_inline bool send_sample(void *ctx, struct workspace *space, bool in_kernel)
{
	struct sample_record *record = &space->record;

	if (record->key.flags & SAMPLE_UNFINISHED) {
		__u64 sp = record->registers.values[REGISTER_SP];
		__u64 top = stack_top(sp, record->key.owner.start_stack, space->thread_pointer);

		record->copied.start = first_stack_page(sp);
		record->copied.bytes = 0;
		space->walk.sent_pages = 0;
		if (send_stack_pages(first_stack_page(sp), top))
			record->key.flags |= SAMPLE_COPY_CUT;
		else
			send_probed_returns();
	}
	send_interpreted_frames(space);
	if (record->key.flags & SAMPLE_FRAME_POINTERS)
		record->user_frame_count = fetch_trace(ctx, record, 0, BPF_F_USER_STACK);
	record->kernel_frame_count =
		in_kernel ? fetch_trace(ctx, record, record->user_frame_count, 0) : 0;
	record->mount_namespace = mount_namespace_of((void *)bpf_get_current_task());
	record->header = make_header(RECORD_SAMPLE, record->header.time_ns);

	__u64 size = offsetof(struct sample_record, frames) +
		     ((__u64)record->user_frame_count + record->kernel_frame_count) * sizeof(__u64);

	// The record of a stack that is complete can wait.
	__u64 wake = record->key.flags & (SAMPLE_UNFINISHED | SAMPLE_WANTS_TABLE |
					  SAMPLE_OVERFLOWED | SAMPLE_HAS_NEW_CODE)
			     ? BPF_RB_FORCE_WAKEUP
			     : wake_if_filling(bpf_ringbuf_query(&ring, BPF_RB_AVAIL_DATA));

	OPAQUE(size);
	return size <= sizeof(*record) && !bpf_ringbuf_output(&ring, record, size, wake);
}

// A cgroup can be gone before user space has asked for its path, and a target's may be made anew.
SEC("raw_tracepoint/cgroup_mkdir")
int report_cgroup(struct bpf_raw_tracepoint_args *ctx)
{
	struct cgroup *cgroup = (struct cgroup *)ctx->args[0];
	struct cgroup_record *record = bpf_ringbuf_reserve(&ring, sizeof(*record), 0);

	if (!record) {
		struct shared_state *state = array_at(&shared_state, 0);

		if (state)
			__sync_fetch_and_add(&state->cgroups_unreported, 1);
		return 0;
	}
	record->header = make_header(RECORD_CGROUP, bpf_ktime_get_ns());
	record->id = BPF_CORE_READ(cgroup, kn, id);
	record->hierarchy_id = BPF_CORE_READ(cgroup, root, hierarchy_id);
	// The kernel cuts a path that would be longer.
	if (bpf_probe_read_kernel_str(record->path, sizeof(record->path), (void *)ctx->args[1]) >=
	    CGROUP_PATH_BYTES)
		record->path[0] = '\0';
	bpf_ringbuf_submit(record, BPF_RB_FORCE_WAKEUP);
	return 0;
}
