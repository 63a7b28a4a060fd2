// The worker's side of probed_file_find().
#include "base/nearest.h"
#include "elf/probe_sites.h"
#include "source/probes.h"
#include "symbolize/demangle.h"
#include "worker/channel.h"
#include "worker/serve.h"

struct search {
	enum site_kind kind;
	VEC(const char *) names;
	struct nearest nearest;
	struct hashmap found; // a set of offsets
	struct buffer sites;
	bool has_indirect;
};

static void search_free(struct search *search)
{
	VEC_FREE(&search->names);
	nearest_free(&search->nearest);
	hashmap_free(&search->found);
	VEC_FREE(&search->sites);
}

static void consider(void *context, const struct elf_probe_site *site)
{
	struct search *search = context;
	// A symbol may end in its version.
	AUTO_FREE char *name =
		site->provider ? mem_printf("%s:%s", site->provider, site->name)
			       : mem_printf("%.*s", (int)strcspn(site->name, "@"), site->name);
	// A function's cold part is jumped to, and not called.
	AUTO_FREE char *readable = search->kind == SITES_FUNCTION && !strstr(name, ".cold")
					   ? readable_name(name)
					   : mem_strdup(name);
	bool is_wanted = !search->names.count;

	VEC_FOREACH(wanted, &search->names)
		is_wanted |= !strcmp(*wanted, name) || !strcmp(*wanted, readable);
	if (!is_wanted && search->kind != SITES_EXPORTED)
		nearest_offer(&search->nearest, readable);
	search->has_indirect |= is_wanted && site->is_indirect;
	if (!is_wanted || site->is_indirect ||
	    hashmap_put(&search->found, site->file_offset, search))
		return;
	buffer_put_string(&search->sites, name);
	buffer_put_u64(&search->sites, site->file_offset);
	buffer_put_u64(&search->sites, site->bytes);
	buffer_put_u64(&search->sites, site->semaphore_offset);
}

static int serve(void *context __attribute__((unused)), struct served_request *request,
		 struct buffer *reply, struct error *err)
{
	AUTO(search_free) struct search search = { .kind = CURSOR_READ(&request->body, uint32_t) };
	AUTO_DESTROY(elf_file) struct elf_file *file = NULL;
	int fd = worker_open(FOLDER_BINARY, "");

	if (fd == -ENOEXEC || fd == -EINVAL)
		return error_say(err, fd, "it is no program or library");
	int ret = fd < 0 ? error_set(err, fd, "open it") : elf_file_create(fd, &file, err);

	if (ret)
		return ret;
	while (request->body.left && !request->body.failed)
		VEC_PUSH(&search.names, cursor_string(&request->body));
	search.nearest.wanted = search.names.count ? search.names.items[0] : "";
	(search.kind == SITES_STATIC ? probe_sites_of_notes
				     : probe_sites_of_functions)(file, consider, &search);
	if (search.has_indirect && search.kind == SITES_FUNCTION)
		return error_say(err, -ENOTSUP,
				 "'%s' stands for one of several functions, which each program "
				 "chooses as it starts. Probe that one, or a caller",
				 search.nearest.wanted);
	AUTO_FREE char *question = nearest_question(&search.nearest);

	buffer_put_string(reply, question);
	buffer_put(reply, search.sites.items, search.sites.count);
	return 0;
}

void probe_worker_main(int argc, char **argv)
{
	worker_serve(argc, argv, serve, NULL);
}
