#include "cli/stats.h"

#include <json-c/json.h>

#include "base/clock.h"

static void put_count(json_object *object, const char *key, uint64_t count)
{
	json_object_object_add(object, key, json_object_new_int64((int64_t)count));
}

static void put_seconds(json_object *object, const char *key, uint64_t ns)
{
	AUTO_FREE char *text = mem_printf("%.6f", (double)ns / NS_PER_SEC);

	json_object_object_add(object, key,
			       json_object_new_double_s((double)ns / NS_PER_SEC, text));
}

static void put_text(json_object *object, const char *key, const char *text)
{
	json_object_object_add(object, key, json_object_new_string(text));
}

static json_object *put_object(json_object *object, const char *key)
{
	json_object *child = json_object_new_object();

	json_object_object_add(object, key, child);
	return child;
}

static void put_totals(json_object *stats, const struct sample_totals *totals)
{
	put_count(stats, "samples", totals->samples);
	put_count(stats, "complete", totals_complete(totals));
	json_object *truncated = put_object(stats, "truncated");
	json_object *lost = put_object(stats, "lost");

	for (enum stack_end end = 0; end < END_COUNT; end++) {
		if (stack_end_name(end) && totals->ends[end])
			put_count(truncated, stack_end_name(end), totals->ends[end]);
	}
	for (enum lost_reason reason = 0; reason < LOST_REASON_COUNT; reason++) {
		if (totals->lost[reason])
			put_count(lost, lost_reason_name(reason), totals->lost[reason]);
	}
	put_count(stats, "walked_in_kernel", totals->walked_in_kernel);
	put_count(stats, "finished_in_userspace", totals->finished_in_userspace);
}

static void put_bpf_time(json_object *object, const struct checkpoint *point)
{
	put_count(object, "bpf_ns_per_sample", point->runs ? point->bpf_ns / point->runs : 0);
}

static void put_costs(json_object *stats, const struct capture_costs *costs)
{
	put_count(stats, "bpf_runs", costs->whole.runs);
	put_count(stats, "thinned", costs->whole.thinned);
	put_count(stats, "left_out_by_user_only", costs->left_out);
	put_bpf_time(stats, &costs->whole);
	put_count(stats, "bpf_map_bytes", costs->plan.map_bytes);
	put_seconds(stats, "cpu_seconds", costs->cpu_ns);
	put_count(stats, "peak_rss_bytes", costs->peak_rss_bytes);
	if (costs->check.is_final)
		put_seconds(stats, "target_cpu_seconds", costs->check.charged.cpu_ns);
	put_count(stats, "process_records_lost", costs->event_losses.records);
	put_count(stats, "process_record_gaps", costs->event_losses.gaps);
	json_object *half = put_object(stats, "second_half");

	put_count(half, "samples", costs->second_half.user_samples);
	put_count(half, "walked_in_kernel", costs->second_half.user_walked_in_kernel);
	put_bpf_time(half, &costs->second_half);
}

static void put_runtimes(json_object *runtimes, const struct runtime_tally *tallies)
{
	for (const struct runtime_tally *tally = tallies; tally < tallies + RUNTIME_COUNT;
	     tally++) {
		if (!tally->samples && !*tally->versions)
			continue;
		json_object *runtime = put_object(runtimes, tally->name);

		put_text(runtime, "version", tally->versions);
		put_count(runtime, "samples", tally->samples);
		json_object *missing = put_object(runtime, "missing");

		for (enum missing what = 0; what < MISSING_COUNT; what++) {
			if (tally->missing[what])
				put_count(missing, missing_name(what), tally->missing[what]);
		}
	}
}

static json_object *make_modules(const struct capture_result *result)
{
	const struct profile *profile = result->profile;
	json_object *modules = json_object_new_array();

	VEC_FOREACH(module, &result->modules) {
		json_object *entry = json_object_new_object();

		put_text(entry, "path", profile_string(profile, module->path));
		put_text(entry, "build_id", profile_string(profile, module->build_id));
		put_count(entry, "samples", module->samples);
		put_count(entry, "unnamed_samples", module->unnamed_samples);
		put_text(entry, "symbols", profile_string(profile, module->origin));
		put_text(entry, "remedy", profile_string(profile, module->remedy));
		json_object_array_add(modules, entry);
	}
	return modules;
}

int stats_write(struct output_file *file, const struct capture_result *result,
		const struct capture_costs *costs, struct error *err)
{
	json_object *stats = json_object_new_object();

	put_totals(stats, &result->totals);
	put_count(stats, "frames", result->frames);
	put_count(stats, "frames_named", result->frames_named);
	put_text(stats, "unwind", unwind_mode_name(costs->plan.unwind_mode));
	put_costs(stats, costs);
	put_runtimes(put_object(stats, "runtimes"), costs->runtimes);
	json_object_object_add(stats, "modules", make_modules(result));

	int style =
		JSON_C_TO_STRING_PRETTY | JSON_C_TO_STRING_SPACED | JSON_C_TO_STRING_NOSLASHESCAPE;
	AUTO_FREE char *text = mem_printf("%s\n", json_object_to_json_string_ext(stats, style));

	json_object_put(stats);
	return output_file_write(file, text, strlen(text), err);
}
