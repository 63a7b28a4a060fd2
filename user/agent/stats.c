#include "agent/stats.h"

#include <inttypes.h>

#include "base/numbers.h"
#include "format/metrics.h"

// A warning is logged when one reason truncates at least this many of a slice's stacks.
#define NOTABLE_PERCENT 10
#define NOTABLE_SAMPLES 20
#define MEMORY_CHECK_INTERVAL_NS (10 * NS_PER_SEC)

static void warn_of_truncation(struct agent_stats *stats, const struct sample_totals *totals)
{
	for (enum stack_end end = END_DEPTH_LIMIT; end < END_COUNT; end++) {
		if (end != END_MEMORY_BUDGET && totals->ends[end] >= NOTABLE_SAMPLES &&
		    percent(totals->ends[end], totals->samples) >= NOTABLE_PERCENT &&
		    log_limit_allows(&stats->truncating[end]))
			log_warning("%" PRIu64 " of %" PRIu64 " stacks are truncated (%s): %s.",
				    totals->ends[end], totals->samples, stack_end_name(end),
				    stack_end_meaning(end));
	}
}

static void warn(struct agent_stats *stats, const struct capture_result *result)
{
	const struct sample_totals *totals = &result->totals;
	uint64_t shed = totals->ends[END_MEMORY_BUDGET] + totals->lost[LOST_MEMORY_BUDGET];
	uint64_t lost = totals_lost(totals) - totals->lost[LOST_MEMORY_BUDGET];

	if (shed && log_limit_allows(&stats->shedding_stacks))
		log_warning("%" PRIu64 " of %" PRIu64 " samples lost their stacks: %s.", shed,
			    totals->samples, stack_end_meaning(END_MEMORY_BUDGET));
	if (lost && log_limit_allows(&stats->losing))
		log_warning("%" PRIu64 " of %" PRIu64 " samples found the kernel's maps full, and "
			    "count as [lost]. Lower -F, or raise --map-size.",
			    lost, totals->samples);
	if (result->names_shed && log_limit_allows(&stats->shedding_names))
		log_warning("some frames have addresses for names, since naming had fallen behind. "
			    "That is usual just after a large program has started.");
}

void stats_add(struct agent_stats *stats, const struct capture_result *result)
{
	stats->totals.samples += result->totals.samples;
	for (enum stack_end end = 0; end < END_COUNT; end++)
		stats->totals.ends[end] += result->totals.ends[end];
	for (enum lost_reason reason = 0; reason < LOST_REASON_COUNT; reason++)
		stats->totals.lost[reason] += result->totals.lost[reason];
	stats->totals.finished_in_userspace += result->totals.finished_in_userspace;
	stats->frames += result->frames;
	stats->frames_named += result->frames_named;
	stats->names_shed += result->names_shed;
	warn(stats, result);
	warn_of_truncation(stats, &result->totals);
}

void stats_check_memory(struct agent_stats *stats, const struct capture *capture,
			size_t budget_bytes)
{
	if (monotonic_ns() < stats->memory_check_ns)
		return;
	struct capture_costs costs = capture_costs(capture);
	uint64_t bytes = costs.rss_bytes + costs.plan.map_bytes;

	stats->memory_check_ns = monotonic_ns() + MEMORY_CHECK_INTERVAL_NS;
	if (bytes > budget_bytes && log_limit_allows(&stats->over_budget))
		log_warning("the agent holds %" PRIu64
			    " MiB, which is more than --max-memory %zuM. "
			    "The unwind tables of a very large program may need that for a moment. "
			    "If it lasts, please report it.",
			    bytes / MIB, budget_bytes / MIB);
}

static void write_sample_metrics(const struct agent_stats *stats, struct buffer *out)
{
	static const char truncated[] = "samples_truncated_total";
	static const char lost[] = "samples_lost_total";
	const struct sample_totals *totals = &stats->totals;

	metric(out, "samples_total", "Samples, with the truncated and the lost.", totals->samples);
	metric_heading(out, truncated, "Samples whose stack does not reach its root.");
	for (enum stack_end end = 0; end < END_COUNT; end++) {
		if (stack_end_name(end))
			metric_labelled(out, truncated, "reason", stack_end_name(end),
					totals->ends[end]);
	}
	metric_heading(out, lost, "Samples whose stack could not be kept.");
	for (enum lost_reason reason = 0; reason < LOST_REASON_COUNT; reason++)
		metric_labelled(out, lost, "reason", lost_reason_name(reason),
				totals->lost[reason]);
	metric(out, "samples_copied_total", "Samples whose walk was finished in user space.",
	       totals->finished_in_userspace);
	metric(out, "frames_total", "Frames, once for each sample.", stats->frames);
	metric(out, "frames_named_total", "Those that got a name.", stats->frames_named);
	metric(out, "names_shed_total", "Times that names were not waited for.", stats->names_shed);
}

static uint64_t count_open_files(void)
{
	AUTO_CLOSEDIR DIR *dir = opendir("/proc/self/fd");
	uint64_t count = 0;

	for (const struct dirent *entry; dir && (entry = readdir(dir));)
		count += entry->d_name[0] != '.';
	return count - (count > 0);
}

void stats_write_metrics(const struct agent_stats *stats, const struct capture *capture,
			 struct buffer *out)
{
	struct capture_costs costs = capture_costs(capture);

	write_sample_metrics(stats, out);
	metric(out, "samples_thinned_total",
	       "Samples of events that stand for more than was asked.", costs.whole.thinned);
	metric_seconds(out, "sampling_period_seconds", "The time that one sample stands for.",
		       costs.plan.period_ns);
	metric_seconds(out, "cpu_seconds_total", "CPU time of the agent and its workers.",
		       costs.cpu_ns);
	metric_seconds(out, "bpf_seconds_total", "CPU time of the BPF program, after its filter.",
		       costs.whole.bpf_ns);
	metric(out, "resident_memory_bytes", "Resident memory of the agent and its workers.",
	       costs.rss_bytes);
	metric(out, "peak_resident_memory_bytes", "The peaks of each of them, added up.",
	       costs.peak_rss_bytes);
	metric(out, "bpf_map_bytes", "The kernel's memory for BPF maps.", costs.plan.map_bytes);
	metric(out, "open_files", "Descriptors that the agent has open.", count_open_files());
}
