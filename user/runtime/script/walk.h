// What the walks of all interpreters' frames share. The kernel takes a walk at a sample
// (bpf/scripts.h), and user space for a thread that is still asleep when a capture ends (reader.c).
#pragma once

#include <stdbool.h>

#include "include/compiler.h"
#include "runtime/script/records.h"

#define SCRIPT_OWN_BYTES 128
#define SCRIPT_BLOCK_WORDS 32 // no struct is read further
#define SCRIPT_HASH_STEP_BYTES ((SCRIPT_BLOCK_WORDS - 1) * 8ULL)

// Of bytes in the process.
struct script_span {
	__u64 address; // 0 if there are none
	__u32 bytes;
	__u32 character_bytes; // see struct script_piece
};

struct script_walk {
	struct script_process process;
	__u64 exec_id;
	__u64 thread_pointer;
	// An interpreter that knows no threads has one chain of frames, which is that thread's.
	__u64 is_main_thread;
	__u64 kept[2]; // as the thread's last whole walk left them, or 0
	// Of the last frame's code.
	struct script_piece piece;
	struct script_span parts[SCRIPT_PART_COUNT];
	// What is left to hash, and the hash so far.
	struct script_span unhashed;
	__u64 hash;

	__u8 own[SCRIPT_OWN_BYTES];	 // a struct of that interpreter's, which starts as zeros
	__u64 block[SCRIPT_BLOCK_WORDS]; // the struct that was read last
};

// Defines NAME_layout() and NAME_own(), which give those parts of a walk as `struct NAME_layout`
// and `struct NAME_walk`.
#define SCRIPT_TYPES(name)                                                                         \
	STEP_INLINE const struct name##_layout *name##_layout(const struct script_walk *walk)      \
	{                                                                                          \
		return (const void *)walk->process.layout;                                         \
	}                                                                                          \
	STEP_INLINE struct name##_walk *name##_own(struct script_walk *walk)                       \
	{                                                                                          \
		return (void *)walk->own;                                                          \
	}                                                                                          \
	_Static_assert(sizeof(struct name##_layout) <= SCRIPT_LAYOUT_BYTES &&                      \
			       sizeof(struct name##_walk) <= SCRIPT_OWN_BYTES,                     \
		       "no room")

// What a step gives, besides a frame.
enum {
	SCRIPT_ON, // after a frame that the language's own stack traces leave out
	SCRIPT_DONE,
	SCRIPT_FAILED,
	SCRIPT_HAS_NEW_CODE,
};

// Begins the definition of `__u64 name(struct script_walk *walk, __u64 argument)`. In BPF it is
// global, so that the verifier checks it once. Linux 5.10 lets such a function take no pointer, so
// it finds the walk in a map. Calls nest at most 8 deep.
#ifdef __bpf__
#define SCRIPT_FUNCTION(name)                                                                      \
	STEP_INLINE __u64 name##_inline(struct script_walk * walk, __u64 argument);                \
	__attribute__((noinline)) __u64 name##_global(__u64 argument)                              \
	{                                                                                          \
		struct script_walk *walk = script_current_walk();                                  \
                                                                                                   \
		OPAQUE(argument); /* or the compiler may not pass it, which the verifier refuses   \
				   */                                                              \
		return walk ? name##_inline(walk, argument) : 0;                                   \
	}                                                                                          \
	STEP_INLINE __u64 name(struct script_walk *walk __attribute__((unused)), __u64 argument)   \
	{                                                                                          \
		return name##_global(argument);                                                    \
	}                                                                                          \
	STEP_INLINE __u64 name##_inline(struct script_walk * walk,                                 \
					__u64 argument __attribute__((unused)))
#define SCRIPT_HOOK STEP_INLINE
#define SCRIPT_LOOP _Pragma("nounroll") for
STEP_INLINE struct script_walk *script_current_walk(void);
#else
#define SCRIPT_FUNCTION(name)                                                                      \
	static inline __u64 name(struct script_walk *walk, __u64 argument __attribute__((unused)))
#define SCRIPT_HOOK
#define SCRIPT_LOOP for
#endif

// Takes `step` until it gives other than 0, and gives that. Nesting these keeps the verifier's work
// small without bpf_loop, which Linux 5.10 lacks.
#define SCRIPT_REPEAT(name, times, step)                                                           \
	SCRIPT_FUNCTION(name)                                                                      \
	{                                                                                          \
		SCRIPT_LOOP(int i = 0; i < (times); i++)                                           \
		{                                                                                  \
			__u64 result = step(walk, argument);                                       \
                                                                                                   \
			if (result)                                                                \
				return result;                                                     \
		}                                                                                  \
		return 0;                                                                          \
	}

// Returns 0 on success.
SCRIPT_HOOK long script_read(struct script_walk *walk, void *to, __u32 size, __u64 address);
// Reads a C string of up to SCRIPT_HASH_STEP_BYTES into the block. Returns how many bytes it has
// read besides a terminator, or less than 0.
SCRIPT_HOOK long script_read_string(struct script_walk *walk, __u64 address);
// Returns SCRIPT_ON, SCRIPT_HAS_NEW_CODE, or SCRIPT_DONE if there is no room for more.
SCRIPT_HOOK __u64 script_add_frame(struct script_walk *walk, __u64 frame);
// Hands over the parts of the last frame's code.
SCRIPT_HOOK void script_send_code(struct script_walk *walk);

// 0 if it cannot be read.
STEP_INLINE __u64 script_word_at(struct script_walk *walk, __u64 address)
{
	__u64 word = 0;

	return script_read(walk, &word, sizeof(word), address) ? 0 : word;
}

STEP_INLINE long script_read_block(struct script_walk *walk, __u64 address, __u32 size)
{
	return script_read(walk, walk->block, size % sizeof(walk->block), address);
}

// A field that is less than a word is in the low bits.
STEP_INLINE __u64 script_field(const struct script_walk *walk, __u32 offset)
{
	return walk->block[offset / 8 % SCRIPT_BLOCK_WORDS] >> (offset % 8 * 8);
}

STEP_INLINE struct script_span script_span(__u64 address, __u64 bytes, __u64 max_bytes)
{
	return (struct script_span){ address, (__u32)(bytes < max_bytes ? bytes : max_bytes), 0 };
}

STEP_INLINE struct script_span *script_part(struct script_walk *walk, __u64 part)
{
	OPAQUE(part);
	return part < SCRIPT_PART_COUNT ? &walk->parts[part] : &walk->unhashed;
}

// In place of a part: the bytes are only to be hashed.
#define SCRIPT_UNHASHED SCRIPT_PART_COUNT

STEP_INLINE void script_clear_block(struct script_walk *walk)
{
	__builtin_memset(walk->block, 0, sizeof(walk->block));
}

// Old verifiers refuse a loop that ends with the bytes. Four lanes, since a step takes six cycles.
SCRIPT_FUNCTION(script_hash_block)
{
	__u64 lanes[] = { argument, 1, 2, 3 };

#pragma GCC unroll 32
	for (int i = 0; i < SCRIPT_BLOCK_WORDS; i++)
		lanes[i % 4] = mix(lanes[i % 4], walk->block[i]);
	return mix(mix(mix(lanes[0], lanes[1]), lanes[2]), lanes[3]);
}

// Takes `unhashed`, which is no longer than a text.
SCRIPT_FUNCTION(script_hash)
{
	walk->hash = walk->unhashed.bytes;
	SCRIPT_LOOP(__u32 at = 0; at < SCRIPT_MAX_TEXT_BYTES; at += SCRIPT_HASH_STEP_BYTES)
	{
		__u64 left = walk->unhashed.bytes;

		OPAQUE(left);
		if (left <= at)
			break;
		left -= at;
		script_clear_block(walk);
		script_read_block(walk, walk->unhashed.address + at,
				  left < SCRIPT_HASH_STEP_BYTES ? left : SCRIPT_HASH_STEP_BYTES);
		walk->hash = script_hash_block(walk, walk->hash);
	}
	return walk->hash;
}

// `hash` tells the code from any other that its process has had.
STEP_INLINE __u64 script_make_frame(struct script_walk *walk, enum runtime_index runtime,
				    __u64 hash, __u32 position)
{
	walk->piece.code.code_id = mix(mix(hash, walk->exec_id), 0) >> (64 - SCRIPT_ID_BITS) ?: 1;
	return script_frame(runtime, walk->piece.code.code_id, position);
}

// For an interpreter whose positions are lines.
STEP_INLINE __u64 script_make_line_frame(struct script_walk *walk, enum runtime_index runtime,
					 __u64 hash, __u32 line)
{
	walk->piece.code.first_position = line & ~0xffffU;
	return script_make_frame(walk, runtime, mix(hash, line >> 16), line & 0xffff);
}

// Sets up `piece` for the start of a part. False if the code lacks that part.
STEP_INLINE bool script_open_part(struct script_walk *walk, __u64 part)
{
	const struct script_span *span = script_part(walk, part);

	walk->piece.part = (__u8)part;
	walk->piece.part_bytes = span->bytes;
	walk->piece.character_bytes = (__u8)span->character_bytes;
	walk->piece.offset = 0;
	return span->address != 0;
}

// Moves on to the part's next piece. False if there is none.
STEP_INLINE bool script_next_piece(struct script_piece *piece)
{
	__u32 offset = piece->offset + SCRIPT_PIECE_BYTES;

	piece->offset = (__u16)offset;
	return offset < piece->part_bytes;
}

SCRIPT_FUNCTION(script_list_parts)
{
	walk->piece.code.parts = 0;
	// Without a branch, which would double the verifier's work for each part.
#pragma GCC unroll 8
	for (int part = 0; part < SCRIPT_PART_COUNT; part++)
		walk->piece.code.parts |= -walk->parts[part].address >> 63 << part;
	return 0;
}

// Defines NAME_walk(), which returns whether the thread's frames hold together. It is made of three
// functions of that interpreter's:
//
// NAME_begin()     finds the thread's innermost frame, and returns whether there is one.
// NAME_step()      reads a frame and moves on to its caller. It gives the script frame, SCRIPT_ON,
//                  SCRIPT_DONE after the last, or SCRIPT_FAILED.
// NAME_describe()  fills in the parts of the last frame's code, and returns whether it could. A
//                  failure is tried again at the next sample of that code.
#define DEFINE_SCRIPT_WALK(name)                                                                   \
	SCRIPT_FUNCTION(name##_visit_frame)                                                        \
	{                                                                                          \
		__u64 result = name##_step(walk, 0);                                               \
                                                                                                   \
		if (result > SCRIPT_HAS_NEW_CODE)                                                  \
			result = script_add_frame(walk, result);                                   \
		if (result != SCRIPT_HAS_NEW_CODE)                                                 \
			return result;                                                             \
		__builtin_memset(walk->parts, 0, sizeof(walk->parts));                             \
		if (name##_describe(walk, 0)) {                                                    \
			script_list_parts(walk, 0);                                                \
			script_send_code(walk);                                                    \
		}                                                                                  \
		return SCRIPT_ON;                                                                  \
	}                                                                                          \
	SCRIPT_REPEAT(name##_visit_some_frames, 32, name##_visit_frame)                            \
	SCRIPT_REPEAT(name##_visit_frames, 2 * MAX_INTERPRETED_FRAMES / 32,                        \
		      name##_visit_some_frames)                                                    \
	STEP_INLINE bool name##_walk(struct script_walk *walk)                                     \
	{                                                                                          \
		return name##_begin(walk, 0) && name##_visit_frames(walk, 0) == SCRIPT_DONE;       \
	}
