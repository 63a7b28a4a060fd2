// Where PHP keeps its frames, on 64-bit Linux. A test compares this with the headers of each PHP
// that is installed: tests/fixtures/runtimes/php/layout.c names the C fields.
#pragma once

#include <linux/types.h>

// Its addresses count from executor_globals.
struct php_layout {
	__u32 api;
	__u8 major;
	__u8 minor;
	__u16 current_frame;
	__u8 function_count; // of its instructions
	__u8 function_instructions;
	__u8 function_file; // which its first line follows
	__u8 generator_frame;
	__u8 generator_delegate;
};

#ifndef __bpf__
static const struct php_layout php_layouts[] = {
	{ 20190902, 7, 4, 488, 60, 64, 136, 64, 160 },
	{ 20200930, 8, 0, 488, 68, 72, 144, 56, 152 },
	{ 20210902, 8, 1, 488, 68, 72, 144, 56, 152 },
	{ 20220829, 8, 2, 488, 80, 88, 152, 56, 152 },
	{ 20230831, 8, 3, 488, 76, 80, 144, 56, 152 },
	{ 20240924, 8, 4, 488, 96, 104, 168, 56, 152 },
	{ 20250925, 8, 5, 512, 96, 104, 168, 56, 152 },
};
#endif

#define PHP_FRAME_INSTRUCTION 0
#define PHP_FRAME_FUNCTION 24
#define PHP_FRAME_OBJECT 32
#define PHP_FRAME_FLAGS 40
#define PHP_FRAME_CALLER 48
#define PHP_IS_ENTRY (1 << 17)

#define PHP_GENERATOR_MAX_BYTES 296

#define PHP_FUNCTION_TYPE 0
#define PHP_FUNCTION_NAME 8
#define PHP_FUNCTION_CLASS 16
#define PHP_INTERNAL 1
#define PHP_USER 2
#define PHP_EVAL 4
#define PHP_CLASS_NAME 8

#define PHP_INSTRUCTION_BYTES 32
#define PHP_INSTRUCTION_DETAIL 20
#define PHP_INSTRUCTION_LINE 24
#define PHP_INSTRUCTION_OPCODE 28
#define PHP_INCLUDE_OR_EVAL 73

#define PHP_STRING_HASH 8 // which its length follows
#define PHP_STRING_BYTES 24

// The variant of a file's or a string's code is the detail of the instruction that ran it.
enum php_variant {
	PHP_MAIN = 0,
	PHP_BY_EVAL = 1,
	PHP_BY_INCLUDE = 2,
	PHP_BY_INCLUDE_ONCE = 4,
	PHP_BY_REQUIRE = 8,
	PHP_BY_REQUIRE_ONCE = 16,
};
