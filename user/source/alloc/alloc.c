// Calls of the allocator: through the preloaded library, or by probes in a running process.
#include "base/log.h"
#include "source/alloc/allocators.h"
#include "source/alloc/preload.h"
#include "source/alloc/records.h"
#include "source/blocks.h"
#include "source/thinning.h"

#include "source/alloc/alloc.skel.h"

#define QUOTED(name) #name
#define NAME_OF(macro) QUOTED(macro)
// The library's own calls are among so many frames of the leaf.
#define MAX_LIBRARY_DEPTH 8
#define MAX_WARNINGS 8

struct alloc_source {
	const struct source_host *host;
	struct alloc_bpf *bpf;
	struct probe_links links;
	struct blocks blocks;
	bool has_unfollowed;
	struct hashmap
		unloaded; // the names of programs that have not loaded the library, by exec id
	struct pool own_allocators; // the names of those that do not call it
};

static int create(const struct source_host *host, const char *event __attribute__((unused)),
		  void **out, struct error *err)
{
	struct alloc_source *source = *out = NEW(struct alloc_source);
	bool is_preloaded = host->options.preloaded;

	source->host = source->blocks.host = host;
	struct alloc_bpf *bpf = source->bpf =
		alloc_bpf__open_opts(sampler_open_options(host->sampler));

	if (!bpf)
		return error_set(err, -errno, "open the embedded BPF program");
	// The library keeps to the share by itself. The kernel's limit is for a target that does
	// not.
	bpf->rodata->config.thinning =
		is_preloaded ? thinning_for(1, 1)
			     : thinning_for(host->options.period, USUAL_PERIOD_BYTES);
	sampler_skip_programs(bpf->skeleton, is_preloaded ? "probe_" : "note_");
	sampler_skip_programs(bpf->skeleton, is_preloaded ? "returned_" : "report_program");
	if (is_preloaded)
		bpf_map__set_max_entries(bpf->maps.sampled_blocks, 1);
	return sampler_load(host->sampler, bpf->skeleton, &bpf->rodata->config, err);
}

static void destroy(void *context)
{
	AUTO_FREE struct alloc_source *source = context;

	probe_links_free(&source->links);
	blocks_free(&source->blocks);
	HASHMAP_FOREACH(entry, &source->unloaded)
		free(entry->value);
	hashmap_free(&source->unloaded);
	pool_free(&source->own_allocators);
	alloc_bpf__destroy(source->bpf);
}

static struct bpf_program *find_program(const struct alloc_source *source, const char *name)
{
	return sampler_find_program(source->host->sampler, source->bpf->skeleton, name);
}

static int probe_library(struct alloc_source *source, struct error *err)
{
	AUTO(probed_file_free) struct probed_file file = { 0 };
	int ret =
		probed_file_open(&file, source->host->options.preloaded, err)
			?: probed_file_require(&file, SITES_EXPORTED, NAME_OF(NOTE_FUNCTION), err);

	return ret
		       ?: probe_attach(&source->links, find_program(source, "note"), &file,
				       file.sites.items, EVERY_PROCESS, false, err);
}

static int start(void *context, uint64_t start_ns __attribute__((unused)), struct error *err)
{
	struct alloc_source *source = context;
	const struct event_options *options = &source->host->options;
	int ret = 0;

	if (options->preloaded)
		return probe_library(source, err);
	log_warning("-e alloc sets probes in a running process. While they last, each call of the "
		    "allocator takes some microseconds more, which can make a program many times "
		    "slower. -e memory costs far less");
	for (size_t i = 0; i < options->pid_count && !ret; i++)
		ret = allocators_probe(
			&(struct allocator_probing){ options->pids[i], source->bpf->obj,
						     find_program(source, "returned"),
						     find_program(source, "probe_new"),
						     &source->links },
			err);
	source->bpf->bss->is_running = true;
	return ret;
}

static int stop(void *context, uint64_t *stop_ns, struct error *err __attribute__((unused)))
{
	struct alloc_source *source = context;

	*stop_ns = *stop_ns ?: monotonic_ns();
	// Removing the probes takes a while, and in between only some calls would be seen.
	source->bpf->bss->is_running = false;
	probe_links_free(&source->links);
	return 0;
}

static void take_record(void *context, const struct record_header *header)
{
	const struct block_record *record = (const void *)header;
	struct alloc_source *source = context;

	if (record->change < FIRST_CHANGE_OF_SOURCE) {
		blocks_change(&source->blocks, record);
		return;
	}
	AUTO_FREE char *name = mem_printf("%.*s", TASK_NAME_BYTES, record->name);

	free(hashmap_remove(&source->unloaded, record->exec_id));
	if (record->change == PROGRAM_STARTED)
		hashmap_put(&source->unloaded, record->exec_id, TAKE(name));
	else if (!record->note && pool_count(&source->own_allocators) < MAX_WARNINGS)
		pool_add_string(&source->own_allocators, name);
}

static void take_arrival(void *source, const struct sample *sample)
{
	blocks_add(&((struct alloc_source *)source)->blocks, sample,
		   sample->record->of_source[BLOCK_NOTE]);
}

// The leaf becomes the caller of the allocator.
static void take_stack(void *context, const struct sample *given)
{
	struct alloc_source *source = context;
	const __u64 *frames = given->user.items;
	struct sample sample = *given;
	size_t dropped = given->detail == TAKEN_AT_ENTRY && given->user.count;

	for (size_t i = 0;
	     source->host->options.preloaded && i < MIN(given->user.count, MAX_LIBRARY_DEPTH);
	     i++) {
		if (frame_kind(frames[i]) == FRAME_FILE &&
		    frame_module_id(frames[i]) == frame_module_id(frames[0]))
			dropped = i + 1;
	}
	sample.user = (struct frames){ frames + dropped, given->user.count - dropped };
	source->has_unfollowed |= given->detail == TAKEN_AT_ENTRY;
	blocks_add_stack(&source->blocks, &sample);
}

static void flush(void *source, bool is_last __attribute__((unused)))
{
	blocks_flush(&((struct alloc_source *)source)->blocks);
}

static void remark(void *context, struct remarks *remarks)
{
	const struct alloc_source *source = context;
	AUTO(pool_free) struct pool said = { 0 };

	if (source->has_unfollowed)
		VEC_PUSH(&remarks->warnings,
			 mem_strdup("in a running process, blocks from jemalloc's operator new "
				    "cannot be followed "
				    "safely, so they all count as freed. Launch the command under "
				    "sonde to see which are not"));
	HASHMAP_FOREACH(entry, &source->unloaded) {
		uint32_t count = pool_count(&said);

		if (count < MAX_WARNINGS && pool_add_string(&said, entry->value) == count)
			VEC_PUSH(&remarks->warnings,
				 mem_printf(
					 "%s could not be preloaded with sonde's library, so its "
					 "allocations are missing. It is static, 32-bit or setuid, "
					 "or it was started without LD_PRELOAD. -e memory needs no "
					 "library",
					 (const char *)entry->value));
	}
	for (uint32_t i = 0; i < pool_count(&source->own_allocators); i++)
		VEC_PUSH(
			&remarks->warnings,
			mem_printf(
				"%s has a malloc of its own, which no preloaded library can see, "
				"so "
				"its allocations are missing. Start it yourself and use -p, or use "
				"-e memory",
				(const char *)pool_get(&source->own_allocators, i)));
}

const struct source_ops alloc_source = {
	.create = create,
	.destroy = destroy,
	.start = start,
	.stop = stop,
	.take_record = take_record,
	.take_arrival = take_arrival,
	.take_stack = take_stack,
	.flush = flush,
	.remark = remark,
};
