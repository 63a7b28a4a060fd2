// A thread's Python frames, and the names of their code (see runtime/python/records.h).
#pragma once

#include "bpf/arch.h"
#include "bpf/send.h"
#include "runtime/python/walk.h"

DEFINE_MAP(python_walks, BPF_MAP_TYPE_PERCPU_ARRAY, __u32, struct python_walk, 1, 0);

// What the last walk of a thread found. Threads may share a slot, so each use is checked.
struct python_last_walk {
	__u64 thread_addr;
	__u64 code_type_addr;
};

#define PYTHON_THREAD_SLOTS 4096
DEFINE_MAP(python_threads, BPF_MAP_TYPE_ARRAY, __u32, struct python_last_walk, PYTHON_THREAD_SLOTS,
	   0);

#define PYTHON_SENT_BUCKETS 8192
#define PYTHON_SENT_WAYS 4

// The ids of code objects that have been sent, each under its epoch.
struct python_sent {
	__u64 tags[PYTHON_SENT_WAYS];
};

DEFINE_MAP(python_sent, BPF_MAP_TYPE_ARRAY, __u32, struct python_sent, PYTHON_SENT_BUCKETS, 0);

STEP_INLINE long python_read(struct python_walk *walk __attribute__((unused)), void *to, __u32 size,
			     __u64 address)
{
	return bpf_probe_read_user(to, size, (const void *)address);
}

// Takes `step` until it gives other than 0. Nested global functions keep the verifier's work small
// without bpf_loop, which Linux 5.10 lacks.
#define DEFINE_REPEAT(name, times, step)                                                           \
	__noinline int name(void)                                                                  \
	{                                                                                          \
		_Pragma("nounroll") for (int i = 0; i < (times); i++)                              \
		{                                                                                  \
			int result = step();                                                       \
                                                                                                   \
			if (result)                                                                \
				return result;                                                     \
		}                                                                                  \
		return 0;                                                                          \
	}

enum {
	PYTHON_ON,
	PYTHON_DONE,
	PYTHON_FAILED,
	PYTHON_HAS_CODE
};

__noinline int start_python_hash(__u32 part, __u64 object_addr)
{
	struct python_walk *walk = array_at(&python_walks, 0);

	if (!walk)
		return 0;
	python_start_hash(walk, part, object_addr);
	return walk->unhashed_bytes != 0;
}

__noinline int hash_python_block(void)
{
	struct python_walk *walk = array_at(&python_walks, 0);

	return !walk || python_hash_step(walk);
}

DEFINE_REPEAT(hash_python_blocks, (int)PYTHON_MAX_HASH_STEPS, hash_python_block)

STEP_INLINE __u64 python_hash_part(struct python_walk *walk, __u8 part)
{
	if (start_python_hash(part, walk->part_addrs[part]))
		hash_python_blocks();
	return walk->hash;
}

// The part's address is in the block's first word.
__noinline int send_python_piece(void)
{
	struct python_walk *walk = array_at(&python_walks, 0);
	__u64 used = bpf_ringbuf_query(&ring, BPF_RB_AVAIL_DATA);

	if (!walk || used > config.ring_bytes / 4 * 3)
		return PYTHON_FAILED;
	struct python_piece_record *record = bpf_ringbuf_reserve(&ring, sizeof(*record), 0);

	if (!record)
		return PYTHON_FAILED;
	__u64 bytes = python_piece_bytes(&walk->piece);

	record->header = make_header(RECORD_FIRST_RUNTIME + RUNTIME_python, bpf_ktime_get_ns());
	record->piece = walk->piece;
	OPAQUE(bytes);
	if (bytes > PYTHON_PIECE_BYTES ||
	    python_read(walk, record->bytes, bytes, walk->block[0] + walk->piece.offset)) {
		bpf_ringbuf_discard(record, BPF_RB_NO_WAKEUP);
		return PYTHON_FAILED;
	}
	bpf_ringbuf_submit(record, wake_if_filling(used));
	walk->piece.offset += PYTHON_PIECE_BYTES;
	return walk->piece.offset < walk->piece.part_bytes ? PYTHON_ON : PYTHON_DONE;
}

DEFINE_REPEAT(send_some_python_pieces, 16, send_python_piece)
DEFINE_REPEAT(send_python_pieces, PYTHON_MAX_LINES_BYTES / PYTHON_PIECE_BYTES / 16,
	      send_some_python_pieces)

__noinline int open_python_part(__u32 part, __u64 object_addr)
{
	struct python_walk *walk = array_at(&python_walks, 0);

	if (!walk)
		return 0;
	walk->block[0] = python_open_part(walk, part, object_addr);
	return walk->block[0] != 0;
}

// A failure is tried again at the next sample of that code.
static __always_inline void send_python_code_once(struct python_walk *walk, __u64 now_ns)
{
	const struct shared_state *state = array_at(&shared_state, 0);

	if (!state)
		return;
	__u64 tag = walk->piece.code_id | (__u64)state->names_epoch << PYTHON_ID_BITS;
	struct python_sent *sent = array_at(&python_sent, tag % PYTHON_SENT_BUCKETS);

	if (!sent || sent->tags[0] == tag || sent->tags[1] == tag || sent->tags[2] == tag ||
	    sent->tags[3] == tag)
		return;
	for (__u32 part = 0; part < PYTHON_PART_COUNT; part++) {
		if (!open_python_part(part, walk->part_addrs[part]) ||
		    send_python_pieces() != PYTHON_DONE)
			return;
	}
	sent->tags[mix(now_ns, tag) % PYTHON_SENT_WAYS] = tag;
}

__noinline int add_python_frame(void)
{
	struct python_walk *walk = array_at(&python_walks, 0);
	struct workspace *space = array_at(&workspaces, 0);

	if (!walk || !space || !walk->frame_addr)
		return PYTHON_DONE;
	__u64 frame = python_frame_step(walk);
	__u64 depth = space->interpreted.frame_count;

	if (frame == PYTHON_BAD_FRAME || depth >= MAX_INTERPRETED_FRAMES)
		return PYTHON_FAILED;
	space->interpreted.frames[depth] = frame;
	space->interpreted.frame_count = depth + (frame != 0);
	return python_frame_code_id(frame) ? PYTHON_HAS_CODE : PYTHON_ON;
}

__noinline int visit_python_frame(void)
{
	struct python_walk *walk = array_at(&python_walks, 0);
	struct workspace *space = array_at(&workspaces, 0);
	int result = add_python_frame();

	if (result != PYTHON_HAS_CODE || !walk || !space)
		return result;
	send_python_code_once(walk, space->record.header.time_ns);
	return PYTHON_ON;
}

__noinline int try_next_python_thread(void)
{
	struct python_walk *walk = array_at(&python_walks, 0);

	return !walk || python_search_step(walk);
}

DEFINE_REPEAT(try_some_python_threads, 32, try_next_python_thread)
DEFINE_REPEAT(try_python_threads, PYTHON_MAX_THREADS / 32, try_some_python_threads)
DEFINE_REPEAT(visit_some_python_frames, 32, visit_python_frame)
DEFINE_REPEAT(visit_python_frames, PYTHON_MAX_STEPS / 32, visit_some_python_frames)

// Sets up the walk for the record's thread. Returns whether it has frames.
__noinline int find_python_thread(void)
{
	struct python_walk *walk = array_at(&python_walks, 0);
	struct workspace *space = array_at(&workspaces, 0);

	if (!walk || !space)
		return 0;
	const struct sample_owner *owner = &space->record.key.owner;
	struct python_last_walk *last = array_at(&python_threads, owner->tid % PYTHON_THREAD_SLOTS);

	if (!last)
		return 0;
	walk->exec_id = owner->exec_id;
	walk->thread_pointer = thread_pointer((struct task_struct *)bpf_get_current_task());
	walk->code_type_addr = last->code_type_addr;
	if (last->thread_addr && python_try_thread(walk, last->thread_addr))
		return 1;
	python_start_search(walk);
	try_python_threads();
	last->thread_addr = walk->frame_addr ? walk->thread_addr : 0;
	return walk->frame_addr != 0;
}

// A chain of frames that does not hold together gives no frames.
static __always_inline void python_take_frames(struct workspace *space,
					       const struct python_process *process)
{
	struct python_walk *walk = array_at(&python_walks, 0);

	if (!walk)
		return;
	walk->process = *process;
	if (!find_python_thread())
		return;
	bool holds = visit_python_frames() == PYTHON_DONE ||
		     space->interpreted.frame_count == MAX_INTERPRETED_FRAMES;
	struct python_last_walk *last =
		array_at(&python_threads, space->record.key.owner.tid % PYTHON_THREAD_SLOTS);

	if (!holds)
		space->interpreted.frame_count = 0;
	if (!last)
		return;
	last->code_type_addr = walk->code_type_addr;
	if (!holds)
		last->thread_addr = 0;
}
