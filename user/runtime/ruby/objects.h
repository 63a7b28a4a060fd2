// Reading Ruby's strings, arrays, ids and classes.
#pragma once

#include "runtime/ruby/layout.h"

#define RUBY_MAX_CLASS_VARIABLES 64

struct ruby_walk {
	__u64 thread_addr;
	__u64 frame_addr;
	__u64 end_addr;
	bool is_past_leaf;
	// Of the last frame.
	bool is_in_eval;
	__u64 code_addr;	// 0 for a method in C
	__u64 owner_addr;	// 0 outside a method
	__u64 method_code_addr; // its instructions, or its function in C
	__u64 name_id;
	// Where a search of a class's instance variables has got to.
	__u64 variable_addr;
	__u64 variables_end; // of a table's entries, or for a shape the values
	__u64 shapes_addr;
};

SCRIPT_TYPES(ruby);

// Sets `unhashed` to the bytes of the string at that address. Returns whether it is one.
SCRIPT_FUNCTION(ruby_open_string)
{
	walk->unhashed = (struct script_span){ 0 };
	if (script_read_block(walk, argument, 32) || RUBY_TYPE(walk->block[0]) != RUBY_STRING)
		return 0;
	if (walk->block[0] & RUBY_STRING_IS_APART)
		walk->unhashed = script_span(walk->block[3], walk->block[2], SCRIPT_MAX_TEXT_BYTES);
	else if (ruby_layout(walk)->is_before_3_2)
		walk->unhashed = script_span(argument + 16, walk->block[0] >> 14 & 0x1f,
					     SCRIPT_MAX_TEXT_BYTES);
	else
		walk->unhashed = script_span(argument + 24, walk->block[2], SCRIPT_MAX_TEXT_BYTES);
	return 1;
}

// 0 if there is no such item.
STEP_INLINE __u64 ruby_array_item(struct script_walk *walk, __u64 array_addr, __u64 index)
{
	if (script_read_block(walk, array_addr, 40) || RUBY_TYPE(walk->block[0]) != RUBY_ARRAY)
		return 0;
	bool is_embedded = walk->block[0] & RUBY_ARRAY_IS_EMBEDDED;
	__u64 length = is_embedded ? walk->block[0] >> 15 & 0x7f : walk->block[2];

	return index < length
		       ? script_word_at(walk, (is_embedded ? array_addr + 16 : walk->block[4]) +
						      index * sizeof(__u64))
		       : 0;
}

// The string that is the name of that id, or 0.
SCRIPT_FUNCTION(ruby_name_of_id)
{
	const struct ruby_layout *layout = ruby_layout(walk);
	__u64 serial =
		argument > layout->last_operator_id ? argument >> RUBY_ID_SCOPE_BITS : argument;
	__u64 names_addr = script_word_at(walk, walk->process.base_addr + layout->symbols_addr +
							RUBY_SYMBOLS_NAMES);

	names_addr = ruby_array_item(walk, names_addr, serial / RUBY_IDS_PER_ARRAY);
	return ruby_array_item(walk, names_addr, serial % RUBY_IDS_PER_ARRAY * 2);
}

// In place of an id: that of __classpath__, which differs from one build to the next.
#define RUBY_CLASS_PATH_ID 0
#define RUBY_NO_VARIABLE 1

STEP_INLINE bool ruby_id_is(struct script_walk *walk, __u64 id, __u64 wanted)
{
	const __u64 start = 0x707373616c635f5fULL; // "__classp"

	if (wanted != RUBY_CLASS_PATH_ID)
		return id == wanted;
	return ruby_open_string(walk, ruby_name_of_id(walk, id)) &&
	       walk->unhashed.bytes == sizeof("__classpath__") - 1 &&
	       script_word_at(walk, walk->unhashed.address) == start;
}

// Gives the next variable's value if it has that id, and RUBY_NO_VARIABLE after the last.
SCRIPT_FUNCTION(ruby_try_variable)
{
	struct ruby_walk *own = ruby_own(walk);
	__u64 value_addr = own->variable_addr + 16;

	if (own->variable_addr == own->variables_end ||
	    script_read_block(walk, own->variable_addr,
			      own->shapes_addr ? RUBY_SHAPE_BYTES : RUBY_TABLE_ENTRY_BYTES))
		return RUBY_NO_VARIABLE;
	own->variable_addr += RUBY_TABLE_ENTRY_BYTES;
	if (own->shapes_addr) {
		__u64 next_index = (__u32)script_field(walk, RUBY_SHAPE_NEXT_INDEX);

		if (!next_index)
			return RUBY_NO_VARIABLE;
		value_addr = own->variables_end + (next_index - 1) * sizeof(__u64);
		own->variable_addr =
			own->shapes_addr +
			(__u32)script_field(walk, RUBY_SHAPE_PARENT) * (__u64)RUBY_SHAPE_BYTES;
	}
	// A table's entry has its key there too.
	return ruby_id_is(walk, script_field(walk, RUBY_SHAPE_NAME), argument)
		       ? script_word_at(walk, value_addr)
		       : 0;
}

// The value of the instance variable with that id in `owner_addr`, or what is no object.
SCRIPT_FUNCTION(ruby_class_variable)
{
	struct ruby_walk *own = ruby_own(walk);

	if (ruby_layout(walk)->classes == RUBY_IN_SHAPE) {
		own->shapes_addr = script_word_at(
			walk,
			script_word_at(walk, own->thread_addr + RUBY_THREAD_VM) + RUBY_VM_SHAPES);
		own->variable_addr = own->shapes_addr + (script_word_at(walk, own->owner_addr) >>
							 32) * RUBY_SHAPE_BYTES;
		own->variables_end = script_word_at(walk, own->owner_addr + RUBY_CLASS_VALUES);
	} else {
		__u64 table_addr = script_word_at(
			walk, script_word_at(walk, own->owner_addr + RUBY_CLASS_EXTENSION) +
				      RUBY_EXTENSION_TABLE);

		// The first entry's index, the index past the last, and the entries.
		script_read_block(walk, table_addr + RUBY_TABLE_ENTRIES_START, 24);
		own->variable_addr = walk->block[2] + walk->block[0] * RUBY_TABLE_ENTRY_BYTES;
		own->variables_end = walk->block[2] + walk->block[1] * RUBY_TABLE_ENTRY_BYTES;
	}
	SCRIPT_LOOP(int i = 0; i < RUBY_MAX_CLASS_VARIABLES; i++)
	{
		__u64 value = ruby_try_variable(walk, argument);

		if (value)
			return value;
	}
	return 0;
}

// A class without a name, and an object with methods of its own, leave a method without an owner.
STEP_INLINE void ruby_describe_owner(struct script_walk *walk)
{
	const struct ruby_layout *layout = ruby_layout(walk);
	struct ruby_walk *own = ruby_own(walk);
	bool has_fields = layout->classes == RUBY_IN_FIELDS;
	__u64 flags = script_word_at(walk, own->owner_addr);

	walk->piece.code.variant = RUBY_OF_INSTANCE;
	if (RUBY_TYPE(flags) == RUBY_CLASS && (flags & layout->singleton_flag)) {
		walk->piece.code.variant = RUBY_OF_SINGLETON;
		own->owner_addr =
			has_fields ? script_word_at(walk, own->owner_addr + layout->class_attached)
				   : ruby_class_variable(walk, layout->attached_id);
		flags = script_word_at(walk, own->owner_addr);
	}
	if (RUBY_TYPE(flags) != RUBY_CLASS && RUBY_TYPE(flags) != RUBY_MODULE)
		return;
	ruby_open_string(walk, has_fields ? script_word_at(walk, own->owner_addr + RUBY_CLASS_PATH)
					  : ruby_class_variable(walk, RUBY_CLASS_PATH_ID));
	walk->parts[SCRIPT_OWNER] = walk->unhashed;
}
