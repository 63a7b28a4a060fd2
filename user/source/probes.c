#include "source/probes.h"

#include <bpf/libbpf.h>
#include <fcntl.h>
#include <sys/stat.h>

#include "base/numbers.h"
#include "proc/census.h"
#include "proc/memory_map.h"
#include "sampler/host.h"

#define WORKER_BYTES (256 * MIB)
#define WORKER_NS (30 * NS_PER_SEC)
#define MAX_REPLY_BYTES (4 * MIB)
// Removing a probe takes the kernel some tens of milliseconds.
#define MAX_SITES_OF_A_NAME 64

int probed_file_open(struct probed_file *file, const char *path, struct error *err)
{
	int fd = open(path, O_PATH | O_CLOEXEC);

	if (fd < 0)
		return error_remedy(
			err, error_set(err, -errno, "open %s", path),
			"Give the path of a program or a library. One in a container is "
			"under /proc/PID/root.");
	probed_file_adopt(file, path, fd);
	return 0;
}

void probed_file_adopt(struct probed_file *file, const char *path, int fd)
{
	*file = (struct probed_file){ mem_strdup(path), .fd = fd };
}

void probed_file_free(struct probed_file *file)
{
	if (file->path)
		close(file->fd);
	VEC_FOREACH(site, &file->sites)
		free(site->name);
	VEC_FREE(&file->sites);
	free(TAKE(file->question));
	free(TAKE(file->path));
}

int probed_file_find(struct probed_file *file, enum site_kind kind, const char *const *names,
		     struct error *err)
{
	struct worker *worker = worker_create(&(struct worker_options){
		.role = PROBE_WORKER_ROLE, .memory_limit = WORKER_BYTES });
	AUTO_BUFFER struct buffer request = { 0 };
	AUTO_BUFFER struct buffer reply = { 0 };

	buffer_put_u32(&request, kind);
	for (; *names; names++)
		buffer_put_string(&request, *names);
	int ret =
		worker_call(worker,
			    &(struct worker_request){
				    &(struct binary){ 1, file->fd, -1, file->path }, request.items,
				    request.count, WORKER_NS, .max_reply_size = MAX_REPLY_BYTES },
			    &reply, err);
	struct cursor cursor = cursor_over(reply.items, ret ? 0 : reply.count);

	worker_destroy(worker);
	free(file->question);
	file->question = mem_strdup(cursor_string(&cursor));
	while (cursor.left && !cursor.failed) {
		struct probe_site site = { .name = mem_strdup(cursor_string(&cursor)) };

		site.file_offset = CURSOR_READ(&cursor, uint64_t);
		site.bytes = CURSOR_READ(&cursor, uint64_t);
		site.semaphore_offset = CURSOR_READ(&cursor, uint64_t);
		VEC_PUSH(&file->sites, site);
	}
	if (!ret && cursor.failed)
		ret = error_set(err, -EBADMSG, "read the worker's reply");
	return ret ? error_wrap(err, ret, "%s", file->path) : 0;
}

int probed_file_require(struct probed_file *file, enum site_kind kind, const char *name,
			struct error *err)
{
	int ret = probed_file_find(file, kind, (const char *const[]){ name, NULL }, err);

	if (!ret && file->sites.count > MAX_SITES_OF_A_NAME) {
		error_say(err, -E2BIG, "%s has %zu places called '%s', and sonde probes at most %d",
			  file->path, file->sites.count, name, MAX_SITES_OF_A_NAME);
		return error_remedy(err, -E2BIG, "Name one function by its symbol.");
	}
	if (ret || file->sites.count)
		return ret;
	error_say(err, -ENOENT, "%s has no %s '%s'", file->path,
		  kind == SITES_STATIC ? "static probe" : "function", name);
	if (kind == SITES_STATIC)
		return error_remedy(err, -ENOENT, "%s`sonde events %s` lists them.", file->question,
				    file->path);
	return error_remedy(err, -ENOENT, "%sA stripped file has only those that it exports.",
			    file->question);
}

static bool has_mapped(uint32_t pid, const struct stat *status)
{
	AUTO(region_list_free) struct region_list list = { 0 };

	memory_map_list(pid, WHOLE_MEMORY_MAP(16 * MIB), &list);
	// An overlay's file has another device in that list.
	VEC_FOREACH(region, &list.regions) {
		if (region->inode == status->st_ino)
			return true;
	}
	return false;
}

uint32_t probed_file_find_user(const struct probed_file *file, const uint32_t *pids, size_t count)
{
	AUTO_VEC struct census census = { 0 };
	struct stat status;

	if (fstat(file->fd, &status))
		return 0;
	census_take(&census);
	VEC_FOREACH(process, &census) {
		uint32_t pid = process->pid;
		bool is_other = true;

		for (size_t i = 0; i < count; i++)
			is_other &= pids[i] != pid;
		if (is_other && has_mapped(pid, &status))
			return pid;
	}
	return 0;
}

int probe_attach(struct probe_links *links, const struct bpf_program *program,
		 const struct probed_file *file, const struct probe_site *site, int pid,
		 bool at_return, struct error *err)
{
	LIBBPF_OPTS(bpf_uprobe_opts, options, .ref_ctr_offset = site->semaphore_offset,
		    .retprobe = at_return);
	AUTO_FREE char *path = mem_printf("/proc/self/fd/%d", file->fd);

	// libbpf would otherwise make a probe that outlives sonde.
	if (access("/sys/bus/event_source/devices/uprobe", F_OK)) {
		error_say(err, -ENOTSUP, "this kernel has no uprobes");
		return error_remedy(err, -ENOTSUP, "They need CONFIG_UPROBE_EVENTS=y, and /sys.");
	}
	struct bpf_link *link =
		bpf_program__attach_uprobe_opts(program, pid, path, site->file_offset, &options);

	if (link) {
		VEC_PUSH(&links->each, link);
		return 0;
	}
	int ret = error_set(err, -errno, "set a probe on %s in %s", site->name, file->path);

	if (ret == -EACCES && !host_explain_lockdown(err))
		error_remedy(err, ret, "Probes need CAP_SYS_ADMIN. Run sonde with sudo.");
	return ret;
}

void probe_links_free(struct probe_links *links)
{
	while (links->each.count)
		bpf_link__destroy(links->each.items[--links->each.count]);
	VEC_FREE(&links->each);
}
