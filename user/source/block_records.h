// What the kernel says of blocks of memory, for the sources that follow them until they are freed.
// Their samples all come through the ring, in order with these records.
#pragma once

#include "include/sample.h"

// A sample's `of_source`.
enum block_word {
	BLOCK_START,
	BLOCK_BYTES,
	BLOCK_NOTE, // up to the source
};

enum block_change {
	BLOCKS_FREED,
	BLOCKS_MOVED, // to `note`
	FIRST_CHANGE_OF_SOURCE,
};

struct block_record {
	struct record_header header;
	__u64 exec_id;
	__u32 pid;
	__u32 change; // enum block_change
	__u64 start;
	__u64 bytes;
	__u64 note;
	char name[TASK_NAME_BYTES];
};
