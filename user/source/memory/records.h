// What the kernel says of memory that becomes resident, besides source/block_records.h.
#pragma once

#include "source/block_records.h"

// A sample's detail.
enum page_kind {
	PAGES_ANONYMOUS,
	PAGES_FILE,
	PAGES_SHARED, // of tmpfs, or shared without a file
	PAGES_HUGETLB,
	PAGE_KIND_COUNT
};

// A process is about to exit. The note of this record and of a sample is how many bytes the kernel
// counts as resident in the process; for a sample, before its own, or 0 if that is not known.
#define PROCESS_EXITING FIRST_CHANGE_OF_SOURCE
