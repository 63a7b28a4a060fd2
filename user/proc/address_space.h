// The code that a process has mapped, now and in the recent past. The kernel does not report
// unmapping, so a mapping lasts until another takes its place, or /proc shows that it is gone.
#pragma once

#include "proc/files.h"

// What one mmap() mapped. The pieces of that mapping share it, in all processes that inherit them.
struct mapping_source {
	struct code_region region;
	uint64_t mapped_ns;
	struct mapped_file *file; // null until it has been opened
	uint64_t elf_start;	  // that of the file
	uint32_t tried_pid;	  // the last process through which that was tried
	unsigned users;
};

enum mapping_kind {
	MAPPING_UNSETTLED, // it is taken for its file's code, or without a file for generated code
	MAPPING_OF_ELF,
	MAPPING_COPY,	   // memory without an ELF file, whose bytes are those of its source
	MAPPING_GENERATED, // if it has a source, that is not an ELF file
};

struct mapping {
	uint64_t start;
	uint64_t end;
	struct mapping_source *source;	 // null for anonymous memory
	struct mapping_source *original; // a binary that it may be a copy of, or null
	uint64_t from_ns;
	uint64_t until_ns;
	// The versions of the address space that have it, as a half-open range.
	uint32_t from_version;
	uint32_t until_version;
	uint32_t index;	  // in the list of those that are current
	uint8_t kind;	  // enum mapping_kind
	bool may_change;  // as its region says
	bool was_sampled; // for the user to set
};

// Read the first fields directly.
struct address_space {
	VEC(struct mapping *) current; // in no order
	VEC(struct mapping) replaced;  // by the time of their replacement
	uint32_t version;	       // from 1
	uint64_t changed_ns;

	void *tree; // of the current ones, by address
	unsigned users;
};

struct address_space *address_space_create(void);
struct address_space *address_space_hold(struct address_space *space);
void address_space_release(struct address_space *space);

// These four replace `*space` with a copy before they change one that has other users. They return
// whether they changed it.
bool address_space_map(struct address_space **space, const struct code_region *region,
		       uint64_t time_ns);
// For a region that /proc listed at `listed_ns`, and that may have been mapped unseen at any time
// from `since_ns`. What it replaces is unknown between the two.
bool address_space_reconcile(struct address_space **space, const struct code_region *region,
			     uint64_t since_ns, uint64_t listed_ns);
// Ends each mapping that `keeps` is false for, at that time.
bool address_space_keep_if(struct address_space **space,
			   bool (*keeps)(const void *context, const struct mapping *mapping),
			   const void *context, uint64_t time_ns);
// Ends, whole, the mappings that a new region replaces a part of, and does not record the region.
bool address_space_displace(struct address_space **space, const struct code_region *region,
			    uint64_t time_ns);

// A part of a mapping that has been found to be that code of a file.
struct found_code {
	uint64_t start;
	uint64_t end;
	uint64_t file_offset;
	struct mapped_file *file;
};

// Says what the remains of `mapping` have held from the start, for all users of the space. The
// parts in `found` are in order and get `kind`. A copy counts only if the mapping is still there.
void address_space_settle(struct address_space *space, const struct mapping *mapping,
			  const struct found_code *found, size_t count, enum mapping_kind kind,
			  enum mapping_kind kind_of_rest);

// Any current mapping in [start, end), or NULL.
struct mapping *address_space_overlap(const struct address_space *space, uint64_t start,
				      uint64_t end);
struct mapping *address_space_find(const struct address_space *space, uint64_t process_addr,
				   uint64_t time_ns);
// Forgets the mappings that were replaced before that time.
void address_space_forget(struct address_space *space, uint64_t before_ns);

// Whether no file is behind it.
bool code_region_is_anonymous(const struct code_region *region);

// Whether it is memory of the kind that programs move their code to: for huge pages, that may be a
// deleted file.
bool code_region_may_be_copy(const struct code_region *region);

static inline bool mapping_has_binary(const struct mapping *mapping)
{
	return mapping->source && mapping->kind != MAPPING_GENERATED;
}

// Code without a binary, but for the vsyscall page, which is the kernel's.
static inline bool mapping_is_generated(const struct mapping *mapping)
{
	return !mapping_has_binary(mapping) && (int64_t)mapping->start >= 0;
}

static inline bool mapping_is_part_of(const struct mapping *part, const struct mapping *whole)
{
	return part->from_version == whole->from_version && part->from_ns == whole->from_ns &&
	       part->start >= whole->start && part->end <= whole->end;
}

static inline uint64_t source_file_offset(const struct mapping_source *source,
					  uint64_t process_addr)
{
	return process_addr - source->region.start + source->region.file_offset - source->elf_start;
}

static inline uint64_t mapping_file_offset(const struct mapping *mapping, uint64_t process_addr)
{
	return source_file_offset(mapping->source, process_addr);
}
