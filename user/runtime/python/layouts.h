// The layout of each version of CPython whose frames sonde reads, on 64-bit Linux. A test compares
// each with the headers of that version: tests/fixtures/runtimes/layout.c names the C fields.
#pragma once

#include <stddef.h>

#include "runtime/python/records.h"

#define PYTHON_VERSIONS "3.10 to 3.13"

static const struct python_layout python_layouts[] = {
	{
		.minor = 10,
		.runtime_interpreters = 32,
		.interpreter_next = 0,
		.interpreter_threads = 8,
		.thread_next = 8,
		.thread_id = 176,
		.thread_frame = 24,
		.cframe_frame = NO_FIELD,
		.frame_bytes = 100,
		.frame_caller = 24,
		.frame_code = 32,
		.frame_position = 96,
		.frame_is_entry = NO_FIELD,
		.frame_owner = NO_FIELD,
		.code_bytes = 128,
		.code_type_bytes = 176,
		.code_qualified_name = 112,
		.code_file = 104,
		.code_lines = 120,
		.code_first_line = 40,
		.code_first_traceable = NO_FIELD,
		.code_version = NO_FIELD,
		.ascii_characters = 48,
		.other_characters = 72,
	},
	{
		.minor = 11,
		.runtime_interpreters = 40,
		.interpreter_next = 0,
		.interpreter_threads = 16,
		.thread_next = 8,
		.thread_id = 152,
		.thread_frame = 56,
		.cframe_frame = 8,
		.frame_bytes = 70,
		.frame_caller = 48,
		.frame_code = 32,
		.frame_position = 56,
		.frame_is_entry = 68,
		.frame_owner = 69,
		.code_bytes = 184,
		.code_type_bytes = 184,
		.code_qualified_name = 128,
		.code_file = 112,
		.code_lines = 136,
		.code_first_line = 72,
		.code_first_traceable = 168,
		.code_version = NO_FIELD,
		.ascii_characters = 48,
		.other_characters = 72,
	},
	{
		.minor = 12,
		.runtime_interpreters = 40,
		.interpreter_next = 0,
		.interpreter_threads = 72,
		.thread_next = 8,
		.thread_id = 136,
		.thread_frame = 56,
		.cframe_frame = 0,
		.frame_bytes = 71,
		.frame_caller = 8,
		.frame_code = 0,
		.frame_position = 56,
		.frame_is_entry = NO_FIELD,
		.frame_owner = 70,
		.code_bytes = 192,
		.code_type_bytes = 192,
		.code_qualified_name = 128,
		.code_file = 112,
		.code_lines = 136,
		.code_first_line = 68,
		.code_first_traceable = 176,
		.code_version = 92,
		.ascii_characters = 40,
		.other_characters = 56,
	},
	{
		.minor = 13,
		.runtime_interpreters = 632,
		.interpreter_next = 7264,
		.interpreter_threads = 7344,
		.thread_next = 8,
		.thread_id = 152,
		.thread_frame = 72,
		.cframe_frame = NO_FIELD,
		.frame_bytes = 71,
		.frame_caller = 8,
		.frame_code = 0,
		.frame_position = 56,
		.frame_is_entry = NO_FIELD,
		.frame_owner = 70,
		.code_bytes = 200,
		.code_type_bytes = 200,
		.code_qualified_name = 128,
		.code_file = 112,
		.code_lines = 136,
		.code_first_line = 68,
		.code_first_traceable = 184,
		.code_version = 92,
		.ascii_characters = 40,
		.other_characters = 56,
	},
};

// NULL for an unknown version.
static inline const struct python_layout *python_layout_of(unsigned minor)
{
	for (size_t i = 0; i < sizeof(python_layouts) / sizeof(*python_layouts); i++) {
		if (python_layouts[i].minor == minor)
			return &python_layouts[i];
	}
	return NULL;
}
