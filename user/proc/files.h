// The files that sampled processes have mapped, held open while samples may still need them.
// Past the limit on open files one is only noted, and is found again whenever it is needed.
#pragma once

#include <stdbool.h>

#include "base/list.h"
#include "base/vec.h"
#include "os/file_identity.h"
#include "proc/locate.h"
#include "proc/modules.h"

#define VDSO_PATH "[vdso]"

// Where some of a file was first seen mapped.
struct file_range {
	uint64_t start;
	uint64_t end;
	uint64_t file_offset;
};

enum file_format {
	FORMAT_UNKNOWN,
	FORMAT_ELF,
	FORMAT_OTHER,
};

// Read the first fields directly.
struct mapped_file {
	// Equal for equal contents. There is one struct for each root and path under which they are
	// mapped.
	uint32_t module_id;
	int error; // 0, or the -errno for which it could not be found
	struct root *root;
	char *path;
	VEC(struct file_range) ranges;
	enum file_format format; // as far as mapped_file_format() has found
	// For an ELF file inside another file. Its offsets count from its own start.
	struct mapped_file *outer;
	uint64_t elf_start;

	struct files *owner;
	int fd; // O_PATH; negative if it is not held
	// Where one that is not held may still be mapped.
	uint32_t tid;
	struct file_range place;
	struct file_identity identity;
	uint64_t key;
	uint64_t region_key; // for files_open_known()
	bool keeps_nothing_busy;
	bool lingers;
	bool was_glanced_at;
	unsigned users;
	struct mapped_file *twin; // the next with the same module id
	struct list_link idle;	  // while it has no users
};

struct files;

// `max_module_id` is where ids run out and start again.
struct files *files_create(uint32_t max_module_id);
// Every file has been released.
void files_destroy(struct files *files);

// The set for root_open(). It lives here because files are the last to hold roots.
struct hashmap *files_roots(struct files *files);
struct modules *files_modules(struct files *files);

// A file that cannot be found gets an id all the same. The caller releases it.
// With `search->is_cursory` it gives NULL for one instead, as it does if sonde lacked the means to
// look.
struct mapped_file *files_open(struct files *files, const struct file_search *search);
// The same without a look at the process, if a process of that mount namespace has mapped that very
// file before, and it is still held and unchanged. Otherwise NULL.
struct mapped_file *files_open_known(struct files *files, const struct code_region *region,
				     uint64_t mount_namespace);
// Any with that id, or NULL.
struct mapped_file *files_find(const struct files *files, uint32_t module_id);

struct mapped_file *mapped_file_hold(struct mapped_file *file);
// Accepts NULL.
void mapped_file_release(struct mapped_file *file);
// The ELF file that begins at `elf_start` on the disk, of which that range is mapped. It may be
// `file` itself. The caller releases it.
struct mapped_file *mapped_file_open_member(struct mapped_file *file, uint64_t elf_start,
					    struct file_range range);
// Looks at its first bytes, once. The format stays unknown if they do not come in time.
enum file_format mapped_file_format(struct mapped_file *file, uint64_t timeout_ns);
// For any thread. A descriptor of the caller's own, or -errno. It is O_PATH unless the ELF file
// lies inside another file, and then has that as its position.
int mapped_file_open(const struct mapped_file *file);
// `fd` is from mapped_file_open(). False once the contents have been written to.
bool mapped_file_is_intact(const struct mapped_file *file, int fd);
// Whether it is held open and intact, so that its inode's number still stands for those contents.
bool mapped_file_is_held_intact(const struct mapped_file *file);

// Closes the files that have no users, but for a few that keep no mount busy. `closing` is told
// before each goes, and whether it is the last of its module. It may hold the file to put that off.
// Only a thorough call looks again at those that it has let linger.
void files_close_idle(struct files *files, bool is_thorough,
		      void (*closing)(void *context, struct mapped_file *file, bool is_last),
		      void *context);
