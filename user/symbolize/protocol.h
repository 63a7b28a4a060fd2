// What the symbolizer and its worker say to each other.
//
// Request: struct name_request, the build ID wanted, then the addresses, ascending and distinct.
// Reply:   struct name_reply, its strings (the first is ""), its struct pooled_frame, then a
//          struct address_reply for each address.
#pragma once

#include "dwarf/frame_table.h"

enum address_kind {
	ADDRESS_FILE_OFFSET,
	ADDRESS_ELF,
	// From the kernel's _stext. The binary's path is the kernel's release.
	ADDRESS_KERNEL_TEXT,
};

struct name_request {
	uint32_t kind;
	uint16_t skip_dwarf;
	uint16_t skip_search; // for a debug file, since none was found a moment ago
	// Whether the binary came from a profile. It may then be missing, or another build.
	uint64_t is_recorded;
	// The mapping that the profile had, for when only a debug file can be found.
	uint64_t mapping_offset;
	uint64_t mapping_size;
	uint64_t address_count;
};

struct name_reply {
	uint32_t string_count;
	uint32_t frame_count;
	uint32_t build_id; // these three are strings
	uint32_t origin;
	uint32_t remedy;
	uint16_t is_degraded;
	uint16_t found_no_debug_file; // in a search that was made
};

struct address_reply {
	struct frame_span frames; // none if it has no name
	uint64_t function_start;  // then the START of MODULE+0xSTART
};
