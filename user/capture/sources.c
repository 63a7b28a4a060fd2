#include "capture/sources.h"

#include "source/thinning.h"

#define FOR_EACH_WITH(operation, source, sources)                                                  \
	VEC_FOREACH(source, &(sources)->each)                                                      \
		if (source->ops->operation)

int sources_create(struct sources *sources, const struct event_list *events, struct error *err)
{
	int ret = 0;

	for (size_t i = 0; i < events->sources.count && !ret; i++) {
		const struct event_source *wanted = &events->sources.items[i];

		VEC_PUSH(&sources->each, { wanted->ops, .event = wanted->event });
		ret = wanted->ops->create(&sources->host, wanted->event,
					  &sources->each.items[i].self, err);
	}
	return ret;
}

void sources_free(struct sources *sources)
{
	VEC_FOREACH(source, &sources->each)
		source->ops->destroy(source->self);
	VEC_FREE(&sources->each);
}

int sources_start(struct sources *sources, uint64_t start_ns, struct error *err)
{
	int ret = 0;

	FOR_EACH_WITH(start, source, sources)
		ret = ret ?: source->ops->start(source->self, start_ns, err);
	return ret;
}

int sources_stop(struct sources *sources, uint64_t *stop_ns, struct error *err)
{
	int ret = 0;

	FOR_EACH_WITH(stop, source, sources) {
		int stopped = source->ops->stop(source->self, stop_ns, ret ? NULL : err);

		ret = ret ?: stopped;
	}
	*stop_ns = *stop_ns ?: monotonic_ns();
	return ret;
}

void sources_cut(struct sources *sources, uint64_t end_ns)
{
	FOR_EACH_WITH(cut, source, sources)
		source->ops->cut(source->self, end_ns);
}

uint64_t sources_service(struct sources *sources)
{
	uint64_t next_ns = NO_DEADLINE;

	FOR_EACH_WITH(service, source, sources) {
		uint64_t due_ns = source->ops->service(source->self, monotonic_ns());

		next_ns = MIN(next_ns, due_ns);
	}
	return next_ns;
}

void sources_follow_cpus(struct sources *sources)
{
	FOR_EACH_WITH(follow_cpus, source, sources)
		source->ops->follow_cpus(source->self);
}

void sources_flush(struct sources *sources, bool is_last)
{
	FOR_EACH_WITH(flush, source, sources)
		source->ops->flush(source->self, is_last);
}

void sources_remark(const struct sources *sources, struct remarks *remarks)
{
	uint32_t time_ratio = thinning_for(sources->host.options.period, 1).time_ratio;

	VEC_FOREACH(source, &sources->each) {
		const struct sample_counters *counters = &source->counters;

		if (counters->thinned)
			VEC_PUSH(&remarks->notes,
				 mem_printf("-e %s was thinned, to keep its samples within %u%% of "
					    "each CPU's time: "
					    "%llu of %llu are scaled up to stand for others, so "
					    "values are estimates",
					    source->event, 100 / time_ratio, counters->thinned,
					    counters->passed));
		if (counters->records_lost)
			VEC_PUSH(&remarks->warnings,
				 mem_printf(
					 "%llu reports of memory being freed found no room, so "
					 "what is "
					 "in use may be too high. --map-size ring=256M makes more",
					 counters->records_lost));
		if (source->ops->remark)
			source->ops->remark(source->self, remarks);
	}
}

void sources_read_counters(struct sources *sources, struct windows *windows, uint64_t since_ns,
			   struct checkpoint *totals)
{
	for (uint32_t i = 0; i < sources->each.count; i++) {
		struct sample_counters *before = &sources->each.items[i].counters;
		struct sample_counters now = sampler_counters(sources->host.sampler, i);

		for (int reason = 0; reason < LOST_REASON_COUNT; reason++)
			windows_add_lost(
				windows, i, reason,
				(struct sample_value){
					now.lost[reason] - before->lost[reason],
					now.lost_events[reason] - before->lost_events[reason],
					now.lost_weight[reason] - before->lost_weight[reason] },
				since_ns);
		totals->runs += now.passed - before->passed;
		totals->thinned += now.thinned - before->thinned;
		totals->bpf_ns += now.busy_ns - before->busy_ns;
		*before = now;
	}
}
