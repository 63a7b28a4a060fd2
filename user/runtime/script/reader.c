#include "runtime/script/reader.h"

#include "runtime/script/walk.h"

struct outside_walk {
	struct script_walk walk;
	const struct script_reader *reader;
	__u64 *frames;
	size_t frame_count;
};

long script_read(struct script_walk *walk, void *to, __u32 size, __u64 address)
{
	const struct script_reader *reader = ((struct outside_walk *)walk)->reader;

	if (reader->read(reader->context, address, to, size))
		return 0;
	// As in the kernel.
	memset(to, 0, size);
	return -1;
}

long script_read_string(struct script_walk *walk, __u64 address)
{
	char *text = (char *)walk->block;
	size_t length = 0;

	for (; length < SCRIPT_HASH_STEP_BYTES; length++) {
		if (script_read(walk, text + length, 1, address + length))
			return -1;
		if (!text[length])
			break;
	}
	return (long)length;
}

__u64 script_add_frame(struct script_walk *walk, __u64 frame)
{
	struct outside_walk *outside = (struct outside_walk *)walk;
	__u64 code_id = script_frame_code_id(frame);

	if (outside->frame_count == MAX_INTERPRETED_FRAMES)
		return SCRIPT_DONE;
	outside->frames[outside->frame_count++] = frame;
	return !code_id ||
			       !runtime_has_room(outside->reader->host,
						 outside->reader->codes->recent_bytes) ||
			       script_codes_have_recent(outside->reader->codes, code_id)
		       ? SCRIPT_ON
		       : SCRIPT_HAS_NEW_CODE;
}

void script_send_code(struct script_walk *walk)
{
	struct script_piece *piece = &walk->piece;
	uint8_t bytes[SCRIPT_PIECE_BYTES];

	for (enum script_part part = 0; part < SCRIPT_PART_COUNT; part++) {
		for (bool has_more = script_open_part(walk, part); has_more;
		     has_more = script_next_piece(piece)) {
			if (script_read(walk, bytes, script_piece_bytes(piece),
					walk->parts[part].address + piece->offset))
				return;
			script_codes_add(((struct outside_walk *)walk)->reader->codes, piece,
					 bytes);
		}
	}
}

size_t script_read_thread(const struct script_reader *reader, __u64 frames[MAX_INTERPRETED_FRAMES])
{
	struct outside_walk outside = {
		.walk = { .process = *reader->process,
			  .exec_id = reader->exec_id,
			  .thread_pointer = reader->thread_pointer,
			  .is_main_thread = reader->is_main_thread },
		.reader = reader,
	};

	outside.frames = frames;
	return reader->kind->walk(&outside.walk) ? outside.frame_count : 0;
}
