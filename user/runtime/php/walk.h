// The steps of reading PHP's frames (see runtime/script/walk.h).
#pragma once

#include "runtime/php/layout.h"
#include "runtime/script/walk.h"

#define PHP_MAX_DELEGATIONS 128

// Most callers are in the same file and class as their callee.
struct php_hashed {
	__u64 address;
	__u64 hash;
};

struct php_walk {
	// The interpreter keeps these in registers, and saves the second only when it must. They
	// are whatever the sample found there, or 0.
	__u64 frame_register;
	__u64 instruction_register;

	__u64 frame_addr;
	__u64 last_frame_addr;
	// The generators between the one that was resumed and the one that runs, by `yield from`,
	// are not in the chain of frames.
	__u64 resumed_addr; // 0 unless the walk is among those
	__u64 generator_addr;
	__u64 resumer_addr;
	// Of the last frame.
	__u64 name_addr;
	struct php_hashed class;
	struct php_hashed file;
};

SCRIPT_TYPES(php);

SCRIPT_FUNCTION(php_begin)
{
	php_own(walk)->frame_addr =
		script_word_at(walk, walk->process.base_addr + php_layout(walk)->current_frame);
	return php_own(walk)->frame_addr && walk->is_main_thread;
}

// Sets `unhashed` to the bytes of the string at that address, if any. Returns its hash, or 0.
SCRIPT_FUNCTION(php_open_string)
{
	__u64 header[2];

	walk->unhashed = (struct script_span){ 0 };
	if (!argument || script_read(walk, header, sizeof(header), argument + PHP_STRING_HASH))
		return 0;
	walk->unhashed = script_span(argument + PHP_STRING_BYTES, header[1], SCRIPT_MAX_TEXT_BYTES);
	return header[0];
}

// All of a request's code is freed at its end, and the next one's gets the same addresses. So code
// is told by its names, most of which PHP has hashed itself.
STEP_INLINE __u64 php_hash_string(struct script_walk *walk, __u64 string_addr)
{
	return string_addr ? php_open_string(walk, string_addr) ?: script_hash(walk, 0) : 0;
}

STEP_INLINE __u64 php_class_name(struct script_walk *walk, __u64 class_addr)
{
	return class_addr ? script_word_at(walk, class_addr + PHP_CLASS_NAME) : 0;
}

// Returns whether the generator delegates to the one with the last frame, or else moves on.
SCRIPT_FUNCTION(php_try_generator)
{
	const struct php_layout *layout = php_layout(walk);
	struct php_walk *own = php_own(walk);
	__u64 delegate_addr =
		script_word_at(walk, own->generator_addr + layout->generator_delegate);

	if (!delegate_addr)
		return SCRIPT_FAILED;
	if (script_word_at(walk, delegate_addr + layout->generator_frame) == own->last_frame_addr)
		return SCRIPT_DONE;
	own->generator_addr = delegate_addr;
	return SCRIPT_ON;
}

SCRIPT_REPEAT(php_try_generators, PHP_MAX_DELEGATIONS, php_try_generator)

// With the function in the block. 0 if the instruction is none of its own, as while an exception is
// on its way.
STEP_INLINE __u32 php_find_line(struct script_walk *walk, __u64 instruction_addr)
{
	const struct php_layout *layout = php_layout(walk);
	const struct php_walk *own = php_own(walk);
	__u64 start = script_field(walk, layout->function_instructions);
	__u64 bytes =
		(__u32)script_field(walk, layout->function_count) * (__u64)PHP_INSTRUCTION_BYTES;
	__u64 live = own->instruction_register - start;

	if (own->frame_register == own->last_frame_addr && live < bytes &&
	    !(live % PHP_INSTRUCTION_BYTES))
		instruction_addr = own->instruction_register;
	return instruction_addr - start < bytes
		       ? (__u32)script_word_at(walk, instruction_addr + PHP_INSTRUCTION_LINE)
		       : 0;
}

// For code that is no function, by its caller.
SCRIPT_FUNCTION(php_find_variant)
{
	if (!argument)
		return PHP_MAIN;
	script_read_block(walk, script_word_at(walk, argument + PHP_FRAME_INSTRUCTION),
			  PHP_INSTRUCTION_BYTES);
	__u64 variant = (__u16)script_field(walk, PHP_INSTRUCTION_DETAIL);
	__u64 function_addr = script_word_at(walk, argument + PHP_FRAME_FUNCTION);

	// An internal function, such as an autoloader, has no instructions.
	return (__u8)script_word_at(walk, function_addr) != PHP_INTERNAL &&
			       (__u8)script_field(walk, PHP_INSTRUCTION_OPCODE) ==
				       PHP_INCLUDE_OR_EVAL
		       ? variant
		       : PHP_BY_INCLUDE;
}

STEP_INLINE __u64 php_hash_names(struct script_walk *walk, __u64 class_addr, __u64 file_addr)
{
	struct php_walk *own = php_own(walk);

	if (class_addr != own->class.address)
		own->class = (struct php_hashed){
			class_addr, php_hash_string(walk, php_class_name(walk, class_addr))
		};
	if (file_addr != own->file.address)
		own->file = (struct php_hashed){ file_addr, php_hash_string(walk, file_addr) };
	return mix(mix_pair(php_hash_string(walk, own->name_addr), own->class.hash),
		   own->file.hash);
}

// The argument is the frame's instruction, and the function is in the block.
SCRIPT_FUNCTION(php_make_frame)
{
	const struct php_layout *layout = php_layout(walk);
	struct php_walk *own = php_own(walk);
	struct script_header *code = &walk->piece.code;
	__u64 class_addr = own->name_addr ? script_field(walk, PHP_FUNCTION_CLASS) : 0;
	__u64 file_addr = 0;
	__u32 line = 0;

	code->first_line = code->variant = 0;
	if ((__u8)script_field(walk, PHP_FUNCTION_TYPE) != PHP_INTERNAL) {
		file_addr = script_field(walk, layout->function_file);
		code->first_line = (__u32)script_field(walk, layout->function_file + sizeof(__u64));
		line = php_find_line(walk, argument);
		if (!own->name_addr)
			code->variant = (__u16)php_find_variant(walk, own->frame_addr);
	}
	return script_make_line_frame(walk, RUNTIME_php,
				      mix(php_hash_names(walk, class_addr, file_addr),
					  (__u64)code->variant << 32 | code->first_line),
				      line);
}

// Reads the next frame into the block, and moves on. Returns whether it could.
STEP_INLINE bool php_read_frame(struct script_walk *walk)
{
	struct php_walk *own = php_own(walk);

	if (own->resumed_addr) {
		own->generator_addr = own->resumed_addr;
		if (php_try_generators(walk, 0) != SCRIPT_DONE)
			return false;
		own->frame_addr = script_word_at(walk, own->generator_addr +
							       php_layout(walk)->generator_frame);
	}
	if (script_read_block(walk, own->frame_addr, PHP_FRAME_CALLER + 8))
		return false;
	if (script_field(walk, PHP_FRAME_FUNCTION))
		own->last_frame_addr = own->frame_addr;
	own->frame_addr =
		own->resumed_addr ? own->resumer_addr : script_field(walk, PHP_FRAME_CALLER);
	if (own->generator_addr == own->resumed_addr)
		own->resumed_addr = 0;
	return true;
}

SCRIPT_FUNCTION(php_step)
{
	struct php_walk *own = php_own(walk);
	bool delegates = own->resumed_addr != 0;
	__u64 frame_addr = own->frame_addr;

	if (!own->frame_addr && !delegates)
		return SCRIPT_DONE;
	if (!php_read_frame(walk))
		return SCRIPT_FAILED;
	__u64 instruction_addr = script_field(walk, PHP_FRAME_INSTRUCTION);
	__u64 function_addr = script_field(walk, PHP_FRAME_FUNCTION);
	__u64 flags = script_field(walk, PHP_FRAME_FLAGS);

	// A placeholder. One that is part of a generator stands for those that it delegates to.
	if (!function_addr) {
		__u64 object_addr = script_field(walk, PHP_FRAME_OBJECT);

		own->resumed_addr =
			frame_addr - object_addr < PHP_GENERATOR_MAX_BYTES ? object_addr : 0;
		own->resumer_addr = own->frame_addr;
		return SCRIPT_ON;
	}
	// An internal function is smaller, and may be the last thing in its memory.
	if (script_read_block(walk, function_addr, php_layout(walk)->function_file + 16) &&
	    script_read_block(walk, function_addr, PHP_FUNCTION_CLASS + 8))
		return SCRIPT_FAILED;
	__u8 type = (__u8)script_field(walk, PHP_FUNCTION_TYPE);

	own->name_addr = script_field(walk, PHP_FUNCTION_NAME);
	if (type != PHP_INTERNAL && type != PHP_USER && type != PHP_EVAL)
		return SCRIPT_FAILED;
	// The bottom of a fiber, whose native stack ends there too.
	if (type == PHP_INTERNAL && !own->name_addr)
		return SCRIPT_DONE;
	return php_make_frame(walk, instruction_addr) |
	       (type != PHP_INTERNAL && !delegates && (flags & PHP_IS_ENTRY) ? SCRIPT_IS_ENTRY : 0);
}

SCRIPT_FUNCTION(php_describe)
{
	struct php_walk *own = php_own(walk);

	php_open_string(walk, own->name_addr);
	walk->parts[SCRIPT_NAME] = walk->unhashed;
	php_open_string(walk, php_class_name(walk, own->class.address));
	walk->parts[SCRIPT_OWNER] = walk->unhashed;
	php_open_string(walk, own->file.address);
	walk->parts[SCRIPT_FILE] = walk->unhashed;
	// A fork may not have touched the shared page with the file's name. Its id is then another.
	return (own->name_addr || walk->parts[SCRIPT_FILE].address) &&
	       !own->name_addr == !walk->parts[SCRIPT_NAME].address &&
	       !own->class.address == !walk->parts[SCRIPT_OWNER].address;
}

DEFINE_SCRIPT_WALK(php)
