// The decompressed sections of this process, kept after their use so that the next batch of the
// same file need not inflate them again. It holds no file open.
#pragma once

#include <stddef.h>

#include "os/file_identity.h"

struct section_key {
	struct file_identity file;
	uint64_t file_offset;
	uint64_t is_xz; // such a section may be compressed in the usual way too
};

// Sections that are not in use make way once all together take more than this, which starts as 0.
// Also drops those that have not been used for some minutes.
void section_cache_trim(size_t max_bytes);

// Holds the section's bytes and gives their size, or returns NULL.
const uint8_t *section_cache_find(const struct section_key *key, size_t *size);
// Room for a section, which is held. NULL if there is no memory.
uint8_t *section_cache_reserve(size_t size);
// The bytes have been filled in, and may be found from now on.
void section_cache_publish(const uint8_t *bytes, const struct section_key *key);
void section_cache_release(const uint8_t *bytes);
