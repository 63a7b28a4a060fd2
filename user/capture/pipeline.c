#include "capture/pipeline.h"

#include "base/clock.h"
#include "base/scope.h"
#include "capture/sweep.h"

// Between looks at the other descriptors.
#define SAMPLES_PER_TURN 64

static void take_stack_of_wait(void *context, const struct stack_sample *sample)
{
	struct pipeline *pipeline = context;

	waits_add_stack(pipeline->waits, sample);
}

static void take_wait(void *context, const struct wait_record *record)
{
	struct pipeline *pipeline = context;

	pipeline->last_ring_ns = record->header.time_ns;
	waits_add(pipeline->waits, record);
}

static void take_raw(void *context, const struct raw_sample *sample)
{
	const struct sample_owner *owner = &sample->key.owner;
	struct pipeline *pipeline = context;

	if (sample->record) {
		pipeline->saw_overflow |= sample->key.flags & SAMPLE_OVERFLOWED;
		pipeline->last_ring_ns = sample->value.last_ns;
		// Its container may be gone by the time that the sample has its rules.
		cgroups_identify_task(pipeline->cgroups, owner->cgroup_v2_id, owner->cgroup_v1_id,
				      owner->pid);
	}
	resolver_take(pipeline->resolver, sample);
}

static void take_cgroup(void *context, const struct cgroup_record *record)
{
	struct pipeline *pipeline = context;

	pipeline->last_ring_ns = record->header.time_ns;
	cgroups_note_created(pipeline->cgroups, (uint32_t)record->hierarchy_id, record->id,
			     record->path);
	targets_consider_cgroup(pipeline->targets, (uint32_t)record->hierarchy_id, record->id);
}

static void take_python_piece(void *context, const struct python_piece_record *record)
{
	struct pipeline *pipeline = context;

	pipeline->last_ring_ns = record->header.time_ns;
	runtime_set_take_python_piece(pipeline->runtimes, record);
}

static struct sample_sink sink_of(struct pipeline *pipeline)
{
	return (struct sample_sink){ take_raw, pipeline, take_cgroup, take_python_piece,
				     take_wait };
}

static void drop_table(void *context, uint32_t pid)
{
	struct pipeline *pipeline = context;

	tables_remove_process(sampler_tables(pipeline->sampler), pid);
}

static void apply_event(void *processes, const struct process_event *event)
{
	processes_apply(processes, event);
}

static size_t read_events(void *context, uint64_t until_ns)
{
	struct pipeline *pipeline = context;

	return side_band_read(pipeline->side_band, until_ns, apply_event, pipeline->processes);
}

static void take_listing(void *context, struct process *process)
{
	struct pipeline *pipeline = context;

	if (pipeline->resolver)
		resolver_take_listing(pipeline->resolver, process);
}

int pipeline_create(struct pipeline *pipeline, const struct capture_options *options,
		    struct stack_sink sink, struct error *err)
{
	struct sampler_options sampling = options->sampler;

	pipeline->shares = budget_divide(options->memory_budget_bytes);
	pipeline->cgroups = cgroups_create(options->host_root);
	int ret = targets_create(&options->targets, pipeline->cgroups, &sampling,
				 &pipeline->targets, err);

	if (ret)
		return ret;
	pipeline->files = files_create(MAX_MODULE_ID);
	sampling.sizes.budget_bytes = pipeline->shares.map_bytes;
	sampling.has_cgroup_v1 = cgroups_labelling_v1(pipeline->cgroups) != NULL;
	const struct processes_options following = {
		.files = pipeline->files,
		.max_bytes = pipeline->shares.process_bytes,
		.follow_all = !targets_are_processes(pipeline->targets),
		.changed = drop_table,
		.read_events = read_events,
		.listed = take_listing,
		.context = pipeline,
	};
	const struct rule_store_options unwinding = { options->debug_dirs, options->debug_dir_count,
						      pipeline->shares.rule_cache_bytes,
						      pipeline->shares.rule_worker_bytes };
	const struct namer_options naming = {
		.symbolizer.debug_dirs = options->debug_dirs,
		.symbolizer.debug_dir_count = options->debug_dir_count,
		.symbolizer.cache_bytes = pipeline->shares.name_cache_bytes,
		.symbolizer.worker_bytes = pipeline->shares.name_worker_bytes,
		.symbolizer.files_only = sampling.user_only,
		.files = pipeline->files,
		.build_ids_only = options->no_symbolize,
	};

	ret = sampler_create(&sampling, &pipeline->sampler, err);
	if (ret || (ret = side_band_create(options->event_ring_bytes, &pipeline->side_band, err)) ||
	    (ret = processes_create(&following, &pipeline->processes, err)) ||
	    (ret = rule_store_create(&unwinding, &pipeline->rules, err)) ||
	    (ret = namer_create(&naming, &pipeline->namer, err)))
		return ret;
	const struct runtime_options interpreting = {
		.processes = pipeline->processes,
		.interpreters = sampler_interpreters(pipeline->sampler),
		.max_bytes = pipeline->shares.runtime_bytes,
		.keeps_native = options->keeps_native,
	};

	ret = runtime_set_create(&interpreting, &pipeline->runtimes, err);
	if (ret)
		return ret;
	if (sampling.off_cpu) {
		pipeline->waits = waits_create(sink, sampling.user_only);
		sink = (struct stack_sink){ take_stack_of_wait, pipeline };
	}
	pipeline->resolver = resolver_create(&(struct resolver_parts){
		.sampler = pipeline->sampler,
		.processes = pipeline->processes,
		.files = pipeline->files,
		.rules = pipeline->rules,
		.runtimes = pipeline->runtimes,
		.sink = sink,
		.max_waiting_bytes = pipeline->shares.waiting_bytes,
	});
	return targets_attach(pipeline->targets, pipeline->sampler, pipeline->processes, err);
}

void pipeline_free(struct pipeline *pipeline)
{
	if (pipeline->resolver)
		resolver_abandon(pipeline->resolver);
	rule_store_destroy(pipeline->rules);
	resolver_destroy(TAKE(pipeline->resolver));
	waits_destroy(pipeline->waits);
	namer_destroy(pipeline->namer);
	runtime_set_destroy(pipeline->runtimes);
	targets_destroy(pipeline->targets);
	processes_destroy(pipeline->processes);
	side_band_destroy(pipeline->side_band);
	files_destroy(pipeline->files);
	sampler_destroy(pipeline->sampler);
	cgroups_destroy(pipeline->cgroups);
}

size_t pipeline_read_ring(struct pipeline *pipeline)
{
	return sampler_read_ring(pipeline->sampler, SAMPLES_PER_TURN, sink_of(pipeline));
}

int pipeline_drain(struct pipeline *pipeline, uint64_t until_ns, struct error *err)
{
	int ret = sampler_drain(pipeline->sampler, sink_of(pipeline), err);

	// Samples enter the ring nearly in order, so a whole turn of later ones ends the older.
	while (pipeline_read_ring(pipeline) && pipeline->last_ring_ns <= until_ns)
		continue;
	pipeline->saw_overflow = false;
	return ret;
}

static void serve_during_sweep(void *context)
{
	struct pipeline *pipeline = context;

	pipeline_read_ring(pipeline);
	rule_store_collect(pipeline->rules);
	processes_collect(pipeline->processes);
	runtime_set_collect(pipeline->runtimes);
}

static struct sweep_parts parts_for_sweep(struct pipeline *pipeline)
{
	return (struct sweep_parts){ pipeline->sampler, pipeline->runtimes, sink_of(pipeline),
				     serve_during_sweep };
}

int pipeline_start(struct pipeline *pipeline, uint64_t start_ns, struct error *err)
{
	const struct sweep_parts parts = parts_for_sweep(pipeline);

	if (!pipeline->waits)
		return sampler_start(pipeline->sampler, err);
	sleepers_start(sampler_sleepers(pipeline->sampler), start_ns);
	return sweep_at_start(&parts, err);
}

int pipeline_stop(struct pipeline *pipeline, uint64_t *stop_ns, struct error *err)
{
	const struct sweep_parts parts = parts_for_sweep(pipeline);

	runtime_set_take_time(pipeline->runtimes);
	processes_hurry(pipeline->processes);
	if (!pipeline->waits) {
		*stop_ns = sampler_stop(pipeline->sampler);
		return 0;
	}
	*stop_ns = monotonic_ns();
	sleepers_stop(sampler_sleepers(pipeline->sampler), *stop_ns);
	waits_expect_repeats(pipeline->waits);
	while (pipeline_read_ring(pipeline))
		continue;
	int ret = sweep_at_end(&parts, err);

	sampler_stop(pipeline->sampler);
	return ret;
}
