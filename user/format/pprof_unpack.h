// The bytes of a pprof file to its messages, or to the reason why they are not one.
#pragma once

#include "base/buffer.h"
#include "base/error.h"
#include "format/arena.h"
#include "profile.pb-c.h"

// Whether the bytes begin as text does, which no pprof profile can.
bool pprof_looks_like_text(const uint8_t *bytes, size_t size);

// As messages, all samples together would take eight bytes a frame. So they are left in the file,
// and unpacked one at a time.
struct pprof_file {
	Pprof__Profile *message; // its string table starts with ""; nothing else is checked
	struct arena arena;	 // set its limit first
	struct buffer inflated;
	struct cursor plain;
	struct cursor rest; // after the last sample that was unpacked
	struct arena of_sample;
};

// `bytes` must outlive the file, which is to be freed whatever the result.
int pprof_unpack(const void *bytes, size_t size, struct pprof_file *file, struct error *err);
// The sample lasts until the next call, and is null after the last.
int pprof_unpack_sample(struct pprof_file *file, const Pprof__Sample **out, struct error *err);
void pprof_file_free(struct pprof_file *file);
