// Where CRuby keeps what names its frames, on 64-bit Linux. Ruby installs no headers that have most
// of this: the names in the comments are those of its sources.
#pragma once

#include "runtime/script/tls.h"

// Where a class keeps its name, and a singleton class its object.
enum ruby_classes {
	RUBY_IN_TABLE,	// among its instance variables, in an st_table
	RUBY_IN_SHAPE,	// among its instance variables, whose names its shape has
	RUBY_IN_FIELDS, // of rb_classext_t
};

// Its addresses count from the file's load bias.
struct ruby_layout {
	struct tls_place tls;	// which has ruby_current_ec
	__u32 symbols_addr;	// ruby_global_symbols, or 0
	__u32 code_end;		// of the interpreter's own file
	__u16 last_operator_id; // tLAST_OP_ID
	__u16 attached_id;	// id__attached__
	__u16 singleton_flag;
	__u8 frame_bytes; // rb_control_frame_t
	__u8 thread_context;
	__u8 body_lines; // insns_info
	__u8 classes;	 // enum ruby_classes
	__u8 class_attached;
	// An embedded string has its length in its flags, and a first line is a Fixnum.
	__u8 is_before_3_2;
};

// rb_execution_context_t
#define RUBY_CONTEXT_STACK 0
#define RUBY_CONTEXT_STACK_WORDS 8
#define RUBY_CONTEXT_FRAME 16
#define RUBY_CONTEXT_THREAD 48
#define RUBY_THREAD_VM 32

// rb_control_frame_t, whose last word is where generated code returns to
#define RUBY_FRAME_PC 0
#define RUBY_FRAME_CODE 16
#define RUBY_FRAME_ENVIRONMENT 32

// An environment's pointer is at its flags. Before them are a method and the environment around it.
#define RUBY_ENVIRONMENT_BEFORE 16
#define RUBY_ENVIRONMENT_TAGS 3ULL
#define RUBY_IS_OUTERMOST 0x2 // VM_ENV_FLAG_LOCAL
#define RUBY_IS_ENTRY 0x20    // VM_FRAME_FLAG_FINISH
#define RUBY_KIND(flags) ((flags)&0x7fff0001)
#define RUBY_METHOD 0x11110001
#define RUBY_BLOCK 0x22220001
#define RUBY_CLASS_BODY 0x33330001
#define RUBY_TOP 0x44440001
#define RUBY_C_METHOD 0x55550001
#define RUBY_C_BLOCK 0x66660001
#define RUBY_EVAL 0x77770001
#define RUBY_RESCUE 0x78880001
#define RUBY_DUMMY 0x79990001

// Each object starts with its flags.
#define RUBY_TYPE(flags) ((flags)&0x1f)
#define RUBY_CLASS 0x02
#define RUBY_MODULE 0x03
#define RUBY_STRING 0x05
#define RUBY_ARRAY 0x07
#define RUBY_INTERNAL_TYPE(flags) ((flags)&0xf01f)
#define RUBY_SPECIAL_VARIABLES 0x201a // imemo_svar
#define RUBY_METHOD_ENTRY 0x601a
#define RUBY_INSTRUCTIONS 0x701a
#define RUBY_SPECIAL_VARIABLES_METHOD 8
#define RUBY_STRING_IS_APART 0x2000
#define RUBY_ARRAY_IS_EMBEDDED 0x2000

// rb_callable_method_entry_t and rb_method_definition_t
#define RUBY_ENTRY_DEFINITION 16
#define RUBY_ENTRY_OWNER 32
#define RUBY_DEFINITION_CODE 8
#define RUBY_DEFINITION_NAME 32
#define RUBY_DEFINITION_SERIAL 40

// rb_iseq_t and its body
#define RUBY_CODE_BODY 16
#define RUBY_BODY_WORDS 4
#define RUBY_BODY_INSTRUCTIONS 8
#define RUBY_BODY_PATH 64
#define RUBY_BODY_LABEL 80
#define RUBY_BODY_FIRST_LINE 88
#define RUBY_LINES_COUNT 16
#define RUBY_LINES_INDEX 24
#define RUBY_LINE_ENTRY_BYTES 12

// succ_index_table, which gives the number of line entries up to an instruction. The first ones
// have seven bits each, and the others a bit in a block.
#define RUBY_DIRECT_POSITIONS 54
#define RUBY_DIRECT_BYTES 48
#define RUBY_BLOCK_POSITIONS 512
#define RUBY_BLOCK_BYTES 80

// The names of ids are in an array of arrays, each beside its symbol.
#define RUBY_SYMBOLS_NAMES 16
#define RUBY_IDS_PER_ARRAY 512
#define RUBY_ID_SCOPE_BITS 4

#define RUBY_CLASS_PATH 152
// In 3.1: the class's extension, that one's st_table, and its entries of a hash, a key and a value.
#define RUBY_CLASS_EXTENSION 24
#define RUBY_EXTENSION_TABLE 8
#define RUBY_TABLE_ENTRIES_START 32
#define RUBY_TABLE_ENTRY_BYTES 24
// In 3.2: the values, and the shape's id in the top of the flags.
#define RUBY_CLASS_VALUES 32
#define RUBY_SHAPE_BYTES 32
#define RUBY_SHAPE_NAME 8
#define RUBY_SHAPE_NEXT_INDEX 16
#define RUBY_SHAPE_PARENT 28
#ifdef SONDE_X86_64
#define RUBY_VM_SHAPES 376
#else
#define RUBY_VM_SHAPES 392
#endif

// The variants of code.
enum {
	RUBY_OF_INSTANCE,
	RUBY_OF_SINGLETON,
};
