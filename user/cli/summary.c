#include "cli/summary.h"

#include <inttypes.h>
#include <sys/ioctl.h>

#include "base/clock.h"
#include "base/log.h"
#include "base/numbers.h"
#include "base/text.h"
#include "cli/container_table.h"
#include "format/short_name.h"
#include "profile/tally.h"

#define HOTTEST_FUNCTIONS 10
#define EXPLAINED_MODULES 3
#define EXPLAINED_REASONS 3
// Smaller shares of the samples are left to --stats.
#define NOTABLE_PERCENT 1.0
#define HOT_PERCENT 5.0
#define SHARE_COLUMNS 17
// Of a sample's values.
#define TIME_VALUE 1

// Never rounds up to the whole.
static double share(uint64_t part, uint64_t whole)
{
	return part < whole ? MIN(percent(part, whole), 99.9) : percent(part, whole);
}

static void print_hottest(const struct profile *profile)
{
	AUTO(view_free) struct view view = { 0 };
	AUTO(tally_free) struct tally tally = { 0 };
	struct winsize terminal = { 0 };

	if (view_add(&view, SIDE_AFTER, profile, TIME_VALUE, NULL))
		return;
	tally_make(&tally, &view, BY_FUNCTION, NULL);
	tally_sort(&tally, false);
	ioctl(STDERR_FILENO, TIOCGWINSZ, &terminal);
	size_t columns = terminal.ws_col > 2 * SHARE_COLUMNS ? terminal.ws_col - SHARE_COLUMNS - 1U
							     : SIZE_MAX;

	log_note("%s", "");
	log_note("   self   total  function");
	for (size_t i = 0; i < MIN(tally.rows.count, HOTTEST_FUNCTIONS); i++) {
		const struct tally_row *row = &tally.rows.items[i];
		AUTO_FREE char *name = name_shorten(row->name, columns);

		if (row->self[SIDE_AFTER])
			log_note("%6.1f%% %6.1f%%  %s",
				 view_share(&view, SIDE_AFTER, row->self[SIDE_AFTER]),
				 view_share(&view, SIDE_AFTER, row->total[SIDE_AFTER]), name);
	}
}

static void explain_truncation(const struct sample_totals *totals)
{
	struct sample_totals left = *totals;

	for (int shown = 0; shown < EXPLAINED_REASONS; shown++) {
		enum stack_end most = END_DEPTH_LIMIT;

		for (enum stack_end end = most; end < END_COUNT; end++)
			most = left.ends[end] > left.ends[most] ? end : most;
		if (percent(left.ends[most], totals->samples) < NOTABLE_PERCENT)
			return;
		log_note("  %.1f%% truncated (%s): %s.", percent(left.ends[most], totals->samples),
			 stack_end_name(most), stack_end_meaning(most));
		left.ends[most] = 0;
	}
}

static int compare_unnamed(const void *a, const void *b)
{
	return COMPARE(((const struct module_summary *)b)->unnamed_ns,
		       ((const struct module_summary *)a)->unnamed_ns);
}

// Stacks can all be complete, and nearly all frames named, while those that matter are not.
static void warn_of_hot_unnamed(const struct capture_result *result,
				const struct source_ops *source)
{
	const struct module_summary *worst = result->modules.items;
	uint64_t unnamed_ns = 0;

	VEC_FOREACH(module, &result->modules) {
		unnamed_ns += module->unnamed_self_ns;
		worst = module->unnamed_self_ns > worst->unnamed_self_ns ? module : worst;
	}
	if (worst && percent(unnamed_ns, result->times.samples) >= HOT_PERCENT)
		log_note(
			"  But %.0f%% of %s no name for the innermost function, chiefly in %s. The "
			"reason is below.",
			percent(unnamed_ns, result->times.samples),
			source->samples_cpu_time ? "samples have" : "the time has",
			text_basename(profile_string(result->profile, worst->path)));
}

static void explain_missing_names(const struct capture_result *result,
				  const struct source_ops *source)
{
	const struct profile *profile = result->profile;
	AUTO_VEC VEC(struct module_summary) modules = { 0 };

	VEC_APPEND(&modules, result->modules.items, result->modules.count);
	VEC_SORT(&modules, compare_unnamed);
	for (size_t i = 0; i < MIN(modules.count, EXPLAINED_MODULES); i++) {
		const struct module_summary *module = &modules.items[i];
		double unnamed = percent(module->unnamed_ns, result->times.samples);

		if (unnamed < NOTABLE_PERCENT)
			return;
		if (!i)
			log_note("%s", "");
		log_note("%s has unnamed frames in %.0f%% of %s: %s.",
			 profile_string(profile, module->path), unnamed,
			 source->samples_cpu_time ? "samples" : "the time",
			 profile_string(profile, module->origin));
		if (module->remedy)
			log_note("  %s", profile_string(profile, module->remedy));
	}
}

static void advise_on_runtimes(const struct runtime_tally *tallies, uint64_t samples)
{
	for (const struct runtime_tally *tally = tallies; tally < tallies + RUNTIME_COUNT;
	     tally++) {
		for (enum missing what = 0; what < MISSING_COUNT; what++) {
			double lacking = percent(tally->missing[what], samples);

			if (!tally->advice[what] || lacking < NOTABLE_PERCENT)
				continue;
			log_note("%s", "");
			log_note("%.0f%% of samples %s", MIN(lacking, 100), tally->advice[what]);
		}
	}
}

void summary_print(const struct capture_result *result, const struct self_check *check,
		   const struct capture_costs *costs, const char *files)
{
	const struct source_ops *source = costs->source;
	const struct sample_totals *totals = &result->totals;
	uint64_t lost = totals_lost(totals);

	// Ticks all weigh the same, but one event may weigh a million times as much as another.
	const struct sample_totals *weighed = source->samples_cpu_time ? totals : &result->times;
	const char *one = source->noun;

	log_note("%s%s: %" PRIu64 " %s%s in %.2f s", files ? "Wrote " : "Recorded",
		 files ? files : "", totals->samples, one, totals->samples == 1 ? "" : "s",
		 (double)result->profile->duration_ns / NS_PER_SEC);
	if (totals->samples)
		log_note("%.1f%% of stacks complete, %.1f%% of frames named, %" PRIu64 " %s%s lost",
			 share(totals_complete(weighed), weighed->samples),
			 share(result->frames_named, result->frames), lost, one,
			 lost == 1 ? "" : "s");
	warn_of_hot_unnamed(result, source);
	explain_truncation(weighed);
	if (lost)
		log_note("  Samples are lost when the kernel's maps fill up before sonde gets to "
			 "run. Lower -F, or see --map-size.");
	if (source->summarize)
		source->summarize(result->profile);
	if (check->account)
		log_note("%s", check->account);
	if (totals->samples)
		print_hottest(result->profile);
	container_table_print(result->profile, source->weight_title);
	explain_missing_names(result, source);
	advise_on_runtimes(costs->runtimes, totals->samples);
	VEC_FOREACH(warning, &check->warnings)
		log_warning("%s", *warning);
}
