#include "source/alloc/allocators.h"

#include <bpf/libbpf.h>

#include "base/numbers.h"
#include "proc/memory_map.h"
#include "proc/procfs.h"

#define FREEING "probe_free"
#define JUMP_BYTES 16
#define OF_JEMALLOC "sdallocx"

static const struct function {
	const char *name;
	const char *program;	// null for operator new
	bool is_only_jemallocs; // elsewhere it calls another of these
} functions[] = {
	{ "free", FREEING, false },
	{ OF_JEMALLOC, FREEING, false },
	{ "_ZdlPv", FREEING, true },
	{ "_ZdaPv", FREEING, true },
	{ "_ZdlPvm", FREEING, true },
	{ "_ZdaPvm", FREEING, true },
	{ "malloc", "probe_malloc", false },
	{ "_Znwm", NULL, true },
	{ "_Znam", NULL, true },
	{ "calloc", "probe_calloc", false },
	{ "realloc", "probe_realloc", false },
	{ "memalign", "probe_memalign", false },
	{ "aligned_alloc", "probe_memalign", false },
	{ "posix_memalign", "probe_posix_memalign", false },
};

static bool has_site(const struct probed_file *file, const char *name)
{
	VEC_FOREACH(site, &file->sites) {
		if (!strcmp(site->name, name))
			return true;
	}
	return false;
}

// What frees comes first, and a return before its entry, so that nothing is seen only in part.
static int probe_function(const struct allocator_probing *probing, const struct probed_file *file,
			  const struct function *function, struct error *err)
{
	const struct bpf_program *entry =
		function->program
			? bpf_object__find_program_by_name(probing->object, function->program)
			: probing->new_entered;
	int pid = (int)probing->pid;
	int ret = 0;

	VEC_FOREACH(site, &file->sites) {
		// One operator that only jumps to the other would count twice.
		if (strcmp(site->name, function->name) != 0 ||
		    (!function->program && site->bytes <= JUMP_BYTES))
			continue;
		if (!ret && function->program && strcmp(function->program, FREEING) != 0)
			ret = probe_attach(probing->links, probing->returned, file, site, pid, true,
					   err);
		ret = ret ?: probe_attach(probing->links, entry, file, site, pid, false, err);
	}
	return ret;
}

static int probe_file(const struct allocator_probing *probing, struct probed_file *file,
		      struct error *err)
{
	const char *names[ARRAY_LEN(functions) + 1] = { 0 };
	int ret = 0;

	for (size_t i = 0; i < ARRAY_LEN(functions); i++)
		names[i] = functions[i].name;
	if (probed_file_find(file, SITES_EXPORTED, names, NULL) || !has_site(file, "malloc"))
		return 0;
	for (size_t i = 0; i < ARRAY_LEN(functions) && !ret; i++) {
		if (!functions[i].is_only_jemallocs || has_site(file, OF_JEMALLOC))
			ret = probe_function(probing, file, &functions[i], err);
	}
	return ret;
}

int allocators_probe(const struct allocator_probing *probing, struct error *err)
{
	const struct probe_links *links = probing->links;
	uint32_t pid = probing->pid;
	AUTO(region_list_free) struct region_list list = { 0 };
	AUTO(hashmap_free) struct hashmap inodes = { 0 };
	uint32_t tid = procfs_find_live_thread(pid) ?: pid;
	size_t links_before = links->each.count;
	int ret = memory_map_list(tid, WHOLE_MEMORY_MAP(16 * MIB), &list);

	if (ret)
		return error_set(err, ret, "list the files of process %u", pid);
	VEC_FOREACH(region, &list.regions) {
		AUTO(probed_file_free) struct probed_file file = { 0 };
		int fd = !region->inode || hashmap_put(&inodes, region->inode, region)
				 ? -1
				 : memory_map_locate(tid, region->start, region->end);

		if (fd < 0)
			continue;
		probed_file_adopt(&file, region->path, fd);
		if ((ret = probe_file(probing, &file, err)))
			return ret;
	}
	if (links->each.count > links_before)
		return 0;
	error_say(err, -ENOENT, "no file of process %u has a function called malloc", pid);
	return error_remedy(err, -ENOENT, "-e memory works with any allocator.");
}
