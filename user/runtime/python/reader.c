#include "runtime/python/reader.h"

#include "runtime/python/walk.h"

struct outside_walk {
	struct python_walk walk;
	struct process_memory *memory;
};

STEP_INLINE long python_read(struct python_walk *walk, void *to, __u32 size, __u64 address)
{
	return !process_memory_read_kept(((struct outside_walk *)walk)->memory, address, to, size);
}

STEP_INLINE __u64 python_hash_part(struct python_walk *walk, __u8 part)
{
	python_start_hash(walk, part, walk->part_addrs[part]);
	while (!python_hash_step(walk))
		continue;
	return walk->hash;
}

static void read_part(struct python_walk *walk, enum python_part part, struct python_codes *codes)
{
	__u64 address = python_open_part(walk, part, walk->part_addrs[part]);
	struct python_piece *piece = &walk->piece;
	uint8_t bytes[PYTHON_PIECE_BYTES];

	while (address &&
	       !python_read(walk, bytes, python_piece_bytes(piece), address + piece->offset)) {
		python_codes_add(codes, piece, bytes);
		piece->offset += PYTHON_PIECE_BYTES;
		if (piece->offset >= piece->part_bytes)
			break;
	}
}

size_t python_read_thread(const struct python_thread *thread, struct python_codes *codes,
			  __u64 frames[MAX_INTERPRETED_FRAMES])
{
	struct outside_walk outside = {
		.walk = { .process = *thread->process,
			  .exec_id = thread->exec_id,
			  .thread_pointer = thread->thread_pointer },
		.memory = thread->memory,
	};
	struct python_walk *walk = &outside.walk;
	size_t count = 0;

	python_start_search(walk);
	for (int i = 0; i < PYTHON_MAX_THREADS && !python_search_step(walk); i++)
		continue;
	for (int i = 0; walk->frame_addr && count < MAX_INTERPRETED_FRAMES; i++) {
		__u64 frame = python_frame_step(walk);
		__u64 code_id = python_frame_code_id(frame);

		if (frame == PYTHON_BAD_FRAME || i == PYTHON_MAX_STEPS)
			return 0;
		if (frame)
			frames[count++] = frame;
		if (!code_id || python_codes_have(codes, code_id))
			continue;
		for (enum python_part part = 0; part < PYTHON_PART_COUNT; part++)
			read_part(walk, part, codes);
	}
	return count;
}
