// Where Perl keeps its frames, on 64-bit Linux. A test compares this with the headers of each Perl
// that is installed: tests/fixtures/runtimes/perl/layout.c names the C fields.
#pragma once

#define PERL_FIRST_MINOR 32
#define PERL_LAST_MINOR 44

#define PERL_INTERPRETER_STATEMENT(minor) ((minor) < 34 ? 224 : 208)
#define PERL_INTERPRETER_STACK(minor) (PERL_INTERPRETER_STATEMENT(minor) + 16)

// Perl starts a stack of contexts for each callback of some kinds, such as a sort's.
#define PERL_STACK_CONTEXTS 8
#define PERL_STACK_OUTER 16
#define PERL_STACK_TOP 32
#define PERL_STACK_TOP_CALL 40

#define PERL_CONTEXT_BYTES 104
#define PERL_CONTEXT_TYPE 0
#define PERL_CONTEXT_CALLERS_STATEMENT 16
#define PERL_CONTEXT_RETURN 48
#define PERL_CONTEXT_OUTER_CALL 56
#define PERL_CONTEXT_REQUIRED 64
#define PERL_CONTEXT_SUB 72
#define PERL_CONTEXT_KIND(type) ((type)&0xf)
#define PERL_CALLS_SUB 9
#define PERL_CALLS_FORMAT 10
#define PERL_CALLS_EVAL 11
#define PERL_EVAL_IS_BLOCK 0x40
#define PERL_SUB_IS_REPEATED 0x80 // for a block of code in a pattern
#define PERL_EVAL_IS_TRY 0x80

#define PERL_STATEMENT_FUNCTION 16 // 0 in the one that stands for what is being compiled
#define PERL_STATEMENT_LINE 36
#define PERL_STATEMENT_FILE                                                                        \
	48 // a C string, or without threads a glob whose name has two bytes more

// A value's head has its body, its flags and one word of contents.
#define PERL_VALUE_FLAGS 12
#define PERL_VALUE_CONTENTS 16
#define PERL_TYPE(flags) ((__u8)(flags))
#define PERL_HASH 12
#define PERL_SUB 13
#define PERL_FORMAT 14
#define PERL_HASH_HAS_EXTRA 0x02000000

#define PERL_SUB_PACKAGE 32
#define PERL_SUB_ROOT 48
#define PERL_SUB_GLOB 56 // or its name
#define PERL_SUB_FILE 64
#define PERL_SUB_SEQUENCE 88
#define PERL_SUB_FLAGS 92
#define PERL_SUB_IS_ANONYMOUS 0x80
#define PERL_SUB_OWNS_GLOB 0x400
#define PERL_SUB_HAS_NAME 0x8000
#define PERL_SUB_IS_LEXICAL 0x10000

#define PERL_GLOB_NAME 32
#define PERL_GLOB_PACKAGE 40

// A package is a hash with extra fields. They are in its body from 5.36, and before after its
// buckets.
#define PERL_HASH_LAST_BUCKET 24
#define PERL_HASH_EXTRA 32
#define PERL_FIRST_WITH_EXTRA_IN_BODY 36
#define PERL_EXTRA_NAME 0
#define PERL_EXTRA_NAME_COUNT 28 // unless it is 0, the name is the first of an array

// A name has its hash, its length, its bytes, a terminator and its flags.
#define PERL_NAME_BYTES 8
#define PERL_NAME_IS_UTF8 1

enum perl_variant {
	PERL_IN_SUB,
	PERL_IN_MAIN,
	PERL_IN_EVAL,
	PERL_IN_REQUIRE,
};
