// The steps of reading a thread's Python frames (see runtime/script/walk.h).
#pragma once

#include "runtime/python/records.h"

#define PYTHON_MAX_THREADS 1024
// A thread's id is its pthread_t, which lies at its thread pointer or just below.
#define PYTHON_THREAD_ID_REACH 4096

enum python_kept {
	PYTHON_THREAD,
	PYTHON_CODE_TYPE, // 0 until a frame has shown it
};

struct python_walk {
	// Where the search and the walk have got to.
	__u64 interpreter_addr;
	__u64 frame_addr;
	bool lacks_entry; // the last frame was not the outermost of its call
	// The objects that have the parts of the last frame's code.
	__u64 name_addr;
	__u64 file_addr;
	__u64 lines_addr;
	__u64 hashed_file_addr;
	__u64 file_hash;
};

SCRIPT_TYPES(python);

// Sets `frame_addr` if the thread state at that address is this thread's, and is running code.
SCRIPT_FUNCTION(python_try_thread)
{
	const struct python_layout *layout = python_layout(walk);
	struct python_walk *own = python_own(walk);

	// In every version the id comes after the frame.
	if (!argument || script_read_block(walk, argument, layout->thread_id + sizeof(__u64)) ||
	    walk->thread_pointer - script_field(walk, layout->thread_id) >= PYTHON_THREAD_ID_REACH)
		return 0;
	own->frame_addr = script_field(walk, layout->thread_frame);
	if (own->frame_addr && layout->cframe_frame != NO_FIELD)
		own->frame_addr = script_word_at(walk, own->frame_addr + layout->cframe_frame);
	return own->frame_addr != 0;
}

// Tries the next thread state of all the interpreters. Returns whether the search is over.
SCRIPT_FUNCTION(python_try_next_thread)
{
	const struct python_layout *layout = python_layout(walk);
	struct python_walk *own = python_own(walk);
	__u64 *thread_addr = &walk->kept[PYTHON_THREAD];

	if (*thread_addr) {
		*thread_addr = script_word_at(walk, *thread_addr + layout->thread_next);
	} else if (own->interpreter_addr) {
		*thread_addr =
			script_word_at(walk, own->interpreter_addr + layout->interpreter_threads);
		own->interpreter_addr =
			script_word_at(walk, own->interpreter_addr + layout->interpreter_next);
	} else {
		return 1;
	}
	return python_try_thread(walk, *thread_addr);
}

SCRIPT_REPEAT(python_try_some_threads, 32, python_try_next_thread)
SCRIPT_REPEAT(python_try_threads, PYTHON_MAX_THREADS / 32, python_try_some_threads)

SCRIPT_FUNCTION(python_begin)
{
	if (python_try_thread(walk, walk->kept[PYTHON_THREAD]))
		return 1;
	walk->kept[PYTHON_THREAD] = 0;
	python_own(walk)->interpreter_addr = script_word_at(
		walk, walk->process.base_addr + python_layout(walk)->runtime_interpreters);
	python_try_threads(walk, 0);
	return python_own(walk)->frame_addr != 0;
}

// A program that embeds Python may have the type at an address of its own, and a fork has not yet
// mapped the page with the type's name. So the type is told by the sizes of its objects.
STEP_INLINE int python_is_code_type(struct script_walk *walk, __u64 type_addr)
{
	const struct python_layout *layout = python_layout(walk);
	__u64 instruction_bytes = layout->frame_owner == NO_FIELD ? 0 : 2;
	__u64 sizes_addr = type_addr + PYTHON_TYPE_SIZES + layout->object_extra;

	if (type_addr != walk->kept[PYTHON_CODE_TYPE] &&
	    script_word_at(walk, sizes_addr) == layout->code_type_bytes &&
	    script_word_at(walk, sizes_addr + 8) == instruction_bytes)
		walk->kept[PYTHON_CODE_TYPE] = type_addr;
	return type_addr && type_addr == walk->kept[PYTHON_CODE_TYPE];
}

// Sets `unhashed` to the characters of the string at that address. Returns its hash.
SCRIPT_FUNCTION(python_open_string)
{
	const struct python_layout *layout = python_layout(walk);

	walk->unhashed = (struct script_span){ 0 };
	if (script_read_block(walk, argument + PYTHON_OBJECT_LENGTH + layout->object_extra, 20))
		return PYTHON_NO_HASH;
	__u32 state = (__u32)walk->block[2] >> layout->string_state_shift % 32;
	// A subclass of str keeps its characters elsewhere.
	__u64 length = state & PYTHON_STRING_IS_COMPACT ? walk->block[0] : 0;

	walk->unhashed =
		script_span(argument + (state & PYTHON_STRING_IS_ASCII ? layout->ascii_characters
								       : layout->other_characters),
			    length * PYTHON_STRING_WIDTH(state), SCRIPT_MAX_TEXT_BYTES);
	walk->unhashed.character_bytes = PYTHON_STRING_WIDTH(state);
	return walk->block[1];
}

STEP_INLINE struct script_span python_line_table(struct script_walk *walk, __u64 max_bytes)
{
	__u64 object_addr = python_own(walk)->lines_addr + python_layout(walk)->object_extra;

	return script_span(object_addr + PYTHON_BYTES_CONTENTS,
			   script_word_at(walk, object_addr + PYTHON_OBJECT_LENGTH), max_bytes);
}

// Python has hashed most names itself.
STEP_INLINE __u64 python_hash_string(struct script_walk *walk, __u64 string_addr)
{
	__u64 hash = python_open_string(walk, string_addr);

	return hash != PYTHON_NO_HASH ? hash : script_hash(walk, 0);
}

// Before 3.12 a code object has no number, so it is told from the one that had its address before
// by what it holds: its name, its file's, and the start of its line table.
STEP_INLINE __u64 python_hash_contents(struct script_walk *walk)
{
	struct python_walk *own = python_own(walk);

	if (own->file_addr != own->hashed_file_addr) {
		own->hashed_file_addr = own->file_addr;
		own->file_hash = python_hash_string(walk, own->file_addr);
	}
	__u64 hash = mix(own->file_hash, python_hash_string(walk, own->name_addr));

	walk->unhashed = python_line_table(walk, SCRIPT_HASH_STEP_BYTES);
	return mix(hash, script_hash(walk, 0));
}

// With the code object in the block. Its address alone will not do, since that is soon used again.
STEP_INLINE __u64 python_identify_code(struct script_walk *walk, __u64 code_addr)
{
	const struct python_layout *layout = python_layout(walk);
	struct python_walk *own = python_own(walk);

	own->name_addr = script_field(walk, layout->code_qualified_name);
	own->file_addr = script_field(walk, layout->code_file);
	own->lines_addr = script_field(walk, layout->code_lines);
	walk->piece.code.first_line = (__u32)script_field(walk, layout->code_first_line);
	__u64 hash = mix(mix_pair(code_addr, own->name_addr), walk->piece.code.first_line);

	return mix(hash, layout->code_version != NO_FIELD
				 ? (__u32)script_field(walk, layout->code_version)
				 : python_hash_contents(walk));
}

STEP_INLINE __u64 python_read_frame(struct script_walk *walk)
{
	const struct python_layout *layout = python_layout(walk);
	struct python_walk *own = python_own(walk);
	const __u64 mark = script_frame(RUNTIME_python, 0, 0) | SCRIPT_IS_ENTRY;

	if (script_read_block(walk, own->frame_addr, layout->frame_bytes))
		return SCRIPT_FAILED;
	__u64 code_addr = script_field(walk, layout->frame_code) & ~PYTHON_CODE_TAGS;
	__u32 copy = layout->code_copies ? (__u32)script_field(walk, layout->frame_copy) : 0;
	__s64 position = (__s64)script_field(walk, layout->frame_position);
	__u8 owner = (__u8)script_field(walk, layout->frame_owner);
	int has_owner = layout->frame_owner != NO_FIELD;
	int is_entry = layout->frame_is_entry != NO_FIELD
			       ? (__u8)script_field(walk, layout->frame_is_entry) != 0
			       : !has_owner;

	own->frame_addr = script_field(walk, layout->frame_caller);
	if (has_owner && owner == PYTHON_OWNED_BY_C_STACK)
		return own->frame_addr || layout->minor < PYTHON_FIRST_WITH_BASE_FRAME ? mark
										       : SCRIPT_ON;
	if (script_read_block(walk, code_addr, layout->code_bytes) ||
	    !python_is_code_type(walk,
				 script_field(walk, PYTHON_OBJECT_TYPE + layout->object_extra)))
		return SCRIPT_FAILED;
	__u64 instructions_addr = code_addr + layout->code_bytes;

	if (copy)
		instructions_addr =
			script_word_at(walk, script_field(walk, layout->code_copies) +
						     PYTHON_FIRST_COPY + copy * sizeof(__u64));
	// Only 3.10 counts in instructions, and not in bytes.
	position = has_owner ? (position - (__s64)instructions_addr) >> 1
			     : (__s32)position >> (layout->minor != 10);
	if (has_owner && owner != PYTHON_OWNED_BY_GENERATOR &&
	    position < (__s32)script_field(walk, layout->code_first_traceable))
		return is_entry ? mark : SCRIPT_ON;
	if (position < 0)
		position = 0;
	if (position >= SCRIPT_IN_EXTENSION)
		position = SCRIPT_POSITION_UNKNOWN;
	return script_make_frame(walk, RUNTIME_python, python_identify_code(walk, code_addr),
				 (__u32)position) |
	       (is_entry ? SCRIPT_IS_ENTRY : 0);
}

SCRIPT_FUNCTION(python_step)
{
	struct python_walk *own = python_own(walk);

	// The thread may be between two of the stores that link a new frame in.
	if (!own->frame_addr)
		return own->lacks_entry ? SCRIPT_FAILED : SCRIPT_DONE;
	__u64 frame = python_read_frame(walk);

	if (frame != SCRIPT_ON)
		own->lacks_entry = !(frame & SCRIPT_IS_ENTRY);
	return frame;
}

SCRIPT_FUNCTION(python_describe)
{
	python_open_string(walk, python_own(walk)->name_addr);
	walk->parts[SCRIPT_NAME] = walk->unhashed;
	python_open_string(walk, python_own(walk)->file_addr);
	walk->parts[SCRIPT_FILE] = walk->unhashed;
	walk->parts[SCRIPT_LINES] = python_line_table(walk, SCRIPT_MAX_TABLE_BYTES);
	walk->piece.code.variant = python_layout(walk)->minor;
	return walk->parts[SCRIPT_NAME].address && walk->parts[SCRIPT_FILE].address;
}

DEFINE_SCRIPT_WALK(python)
