// The kernel's side of a walk of an interpreter's frames (see runtime/script/walk.h).
#pragma once

#include "bpf/arch.h"
#include "bpf/send.h"
#include "runtime/script/walk.h"

DEFINE_MAP(script_walks, BPF_MAP_TYPE_PERCPU_ARRAY, __u32, struct script_walk, 1, 0);

// What a thread's last walk has kept. Threads share slots without a lock, hence the hash.
struct script_thread {
	__u64 kept[2];
	__u64 hash;
};

#define SCRIPT_THREAD_SLOTS 2048
DEFINE_MAP(script_threads, BPF_MAP_TYPE_ARRAY, __u32, struct script_thread, SCRIPT_THREAD_SLOTS, 0);

#define SCRIPT_SENT_BUCKETS 8192
#define SCRIPT_SENT_WAYS 4

// The ids of the code that has been sent, each under its epoch.
struct script_sent {
	__u64 tags[SCRIPT_SENT_WAYS];
};

DEFINE_MAP(script_sent, BPF_MAP_TYPE_ARRAY, __u32, struct script_sent, SCRIPT_SENT_BUCKETS, 0);

STEP_INLINE struct script_walk *script_current_walk(void)
{
	return array_at(&script_walks, 0);
}

STEP_INLINE long script_read(struct script_walk *walk __attribute__((unused)), void *to, __u32 size,
			     __u64 address)
{
	return bpf_probe_read_user(to, size, (const void *)address);
}

STEP_INLINE long script_read_string(struct script_walk *walk, __u64 address)
{
	return bpf_probe_read_user_str(walk->block, SCRIPT_HASH_STEP_BYTES + 1,
				       (const void *)address) -
	       1;
}

// Returns the bucket of the last frame's code, or null.
static __always_inline struct script_sent *find_sent(const struct script_walk *walk, __u64 *tag)
{
	const struct shared_state *state = array_at(&shared_state, 0);

	*tag = walk->piece.code.code_id | (__u64)(state ? state->names_epoch : 0) << SCRIPT_ID_BITS;
	return array_at(&script_sent, *tag % SCRIPT_SENT_BUCKETS);
}

SCRIPT_FUNCTION(add_script_frame)
{
	struct workspace *space = array_at(&workspaces, 0);
	__u64 depth = space ? space->interpreted.frame_count : MAX_INTERPRETED_FRAMES;
	__u64 tag;

	OPAQUE(depth);
	if (!space || depth >= MAX_INTERPRETED_FRAMES)
		return SCRIPT_DONE;
	space->interpreted.frames[depth] = argument;
	space->interpreted.frame_count = depth + 1;
	const struct script_sent *sent = find_sent(walk, &tag);

	return !script_frame_code_id(argument) || !sent || sent->tags[0] == tag ||
			       sent->tags[1] == tag || sent->tags[2] == tag || sent->tags[3] == tag
		       ? SCRIPT_ON
		       : SCRIPT_HAS_NEW_CODE;
}

STEP_INLINE __u64 script_add_frame(struct script_walk *walk, __u64 frame)
{
	return add_script_frame(walk, frame);
}

// The argument is the part's address.
SCRIPT_FUNCTION(send_script_piece)
{
	const struct workspace *space = array_at(&workspaces, 0);
	__u64 used = bpf_ringbuf_query(&ring, BPF_RB_AVAIL_DATA);

	if (!space || used > config.ring_bytes / 4 * 3)
		return SCRIPT_FAILED;
	struct script_piece_record *record = bpf_ringbuf_reserve(&ring, sizeof(*record), 0);

	if (!record)
		return SCRIPT_FAILED;
	__u64 bytes = script_piece_bytes(&walk->piece);

	record->header = make_header(RECORD_FIRST_RUNTIME + space->runtime.runtime,
				     space->record.header.time_ns);
	record->piece = walk->piece;
	OPAQUE(bytes);
	if (bytes > SCRIPT_PIECE_BYTES ||
	    script_read(walk, record->bytes, bytes, argument + walk->piece.offset)) {
		bpf_ringbuf_discard(record, BPF_RB_NO_WAKEUP);
		return SCRIPT_FAILED;
	}
	bpf_ringbuf_submit(record, wake_if_filling(used));
	return script_next_piece(&walk->piece) ? SCRIPT_ON : SCRIPT_DONE;
}

SCRIPT_REPEAT(send_script_pieces, SCRIPT_MAX_TABLE_BYTES / SCRIPT_PIECE_BYTES, send_script_piece)

SCRIPT_FUNCTION(send_script_code)
{
	__u64 tag;
	struct script_sent *sent = find_sent(walk, &tag);

	SCRIPT_LOOP(__u64 part = 0; part < SCRIPT_PART_COUNT; part++)
	{
		if (script_open_part(walk, part) &&
		    send_script_pieces(walk, script_part(walk, part)->address) != SCRIPT_DONE)
			return 0;
	}
	if (sent)
		sent->tags[mix(bpf_ktime_get_ns(), tag) % SCRIPT_SENT_WAYS] = tag;
	return 0;
}

STEP_INLINE void script_send_code(struct script_walk *walk)
{
	send_script_code(walk, 0);
}

static __always_inline struct script_thread *find_script_thread(const struct workspace *space)
{
	return array_at(&script_threads, space->record.key.owner.tid % SCRIPT_THREAD_SLOTS);
}

static __always_inline __u64 hash_kept(const struct script_walk *walk)
{
	return mix(mix(mix(walk->exec_id, walk->thread_pointer), walk->kept[0]), walk->kept[1]);
}

SCRIPT_FUNCTION(begin_script_walk)
{
	const struct workspace *space = array_at(&workspaces, 0);
	const struct script_thread *thread = space ? find_script_thread(space) : NULL;

	if (!thread)
		return 0;
	__builtin_memcpy(&walk->process, space->runtime.data, sizeof(walk->process));
	__builtin_memset(walk->own, 0, sizeof(walk->own));
	__builtin_memcpy(walk->kept, thread->kept, sizeof(walk->kept));
	walk->exec_id = space->record.key.owner.exec_id;
	walk->is_main_thread = space->record.key.owner.tid == space->record.key.owner.pid;
	walk->thread_pointer = thread_pointer((struct task_struct *)bpf_get_current_task());
	if (hash_kept(walk) != thread->hash)
		walk->kept[0] = walk->kept[1] = 0;
	return 0;
}

// The argument is whether the frames hold together. If not, the sample gets none.
SCRIPT_FUNCTION(end_script_walk)
{
	struct workspace *space = array_at(&workspaces, 0);
	struct script_thread *thread = space ? find_script_thread(space) : NULL;

	if (!thread)
		return 0;
	if (!argument)
		space->interpreted.frame_count = walk->kept[0] = walk->kept[1] = 0;
	*thread = (struct script_thread){ { walk->kept[0], walk->kept[1] }, hash_kept(walk) };
	return 0;
}

// Defines NAME_take_frames(), for an interpreter whose walk needs nothing more.
#define DEFINE_SCRIPT_READER(name)                                                                 \
	static __always_inline void name##_take_frames(struct workspace *space                     \
						       __attribute__((unused)))                    \
	{                                                                                          \
		begin_script_walk(NULL, 0);                                                        \
		end_script_walk(NULL, name##_walk(NULL));                                          \
	}
