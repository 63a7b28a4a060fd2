#include "cli/summary.h"

#include <inttypes.h>
#include <sys/ioctl.h>

#include "base/clock.h"
#include "base/log.h"
#include "base/numbers.h"
#include "base/text.h"
#include "cli/container_table.h"
#include "format/quantity.h"
#include "format/short_name.h"
#include "profile/tally.h"
#include "source/off_cpu/cause.h"

#define HOTTEST_FUNCTIONS 10
#define EXPLAINED_MODULES 3
#define EXPLAINED_REASONS 3
// Smaller shares of the samples are left to --stats.
#define NOTABLE_PERCENT 1.0
#define HOT_PERCENT 5.0
#define SHARE_COLUMNS 17

// Never rounds up to the whole.
static double share(uint64_t part, uint64_t whole)
{
	return part < whole ? MIN(percent(part, whole), 99.9) : percent(part, whole);
}

static void leave_out_idle(struct view *view)
{
	size_t kept = 0;

	VEC_FOREACH(stack, &view->stacks) {
		if (view_label(view, stack->labels, LABEL_IDLE))
			view->sides[SIDE_AFTER].whole -= stack->value;
		else
			view->stacks.items[kept++] = *stack;
	}
	view->stacks.count = kept;
}

static void cut_off_wakers(struct view *view)
{
	VEC_FOREACH(stack, &view->stacks) {
		AUTO_FREE uint32_t *path = view_frames(view, stack);

		for (uint32_t i = 1; i < stack->depth; i++) {
			if (!strcmp(view_text(view, view_frame(view, path[i])->name),
				    FRAME_WOKEN_BY))
				stack->depth = i;
		}
	}
}

// `is_plain` leaves out the line that says what is counted.
static void print_hottest(const struct profile *profile, size_t type, bool is_plain)
{
	AUTO(view_free) struct view view = { 0 };
	AUTO(tally_free) struct tally tally = { 0 };
	struct winsize terminal = { 0 };

	if (view_add(&view, SIDE_AFTER, profile, type, NULL))
		return;
	cut_off_wakers(&view);
	// A profile of nothing but idle threads is about those.
	VEC_FOREACH(stack, &view.stacks) {
		if (!view_label(&view, stack->labels, LABEL_IDLE)) {
			leave_out_idle(&view);
			break;
		}
	}
	tally_make(&tally, &view, BY_FUNCTION, NULL);
	tally_sort(&tally, false);
	ioctl(STDERR_FILENO, TIOCGWINSZ, &terminal);
	size_t columns = terminal.ws_col > 2 * SHARE_COLUMNS ? terminal.ws_col - SHARE_COLUMNS - 1U
							     : SIZE_MAX;

	log_note("%s", "");
	if (!is_plain)
		log_note(
			"%s: %s%s", view_text(&view, view.type),
			quantity_of(view.sides[SIDE_AFTER].whole, view_text(&view, view.unit)).text,
			view.sides[SIDE_AFTER].whole < view.sides[SIDE_AFTER].kept
				? ", without the idle time"
				: "");
	if (tally.rows.count)
		log_note("   self   total  function");
	for (size_t i = 0; i < MIN(tally.rows.count, HOTTEST_FUNCTIONS); i++) {
		const struct tally_row *row = &tally.rows.items[i];
		AUTO_FREE char *name = name_shorten(row->name, columns);

		if (view_share(&view, SIDE_AFTER, row->self[SIDE_AFTER]) > (is_plain ? 0 : 0.05))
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
static void warn_of_hot_unnamed(const struct capture_result *result, const char *whole)
{
	const struct module_summary *worst = result->modules.items;
	uint64_t unnamed_ns = 0;

	VEC_FOREACH(module, &result->modules) {
		unnamed_ns += module->unnamed_self_ns;
		worst = module->unnamed_self_ns > worst->unnamed_self_ns ? module : worst;
	}
	if (worst && percent(unnamed_ns, result->times.samples) >= HOT_PERCENT)
		log_note("  But %.0f%% of %s %s no name for the innermost function, chiefly in %s. "
			 "The "
			 "reason is below.",
			 percent(unnamed_ns, result->times.samples), whole,
			 strcmp(whole, "samples") ? "has" : "have",
			 text_basename(profile_string(result->profile, worst->path)));
}

static void explain_missing_names(const struct capture_result *result, const char *whole)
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
			 profile_string(profile, module->path), unnamed, whole,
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

static void print_events(const struct profile *profile, const struct event_list *events)
{
	VEC_FOREACH(event, &events->events) {
		size_t type = event->last_type;
		const struct sample_type *types = events->sample_types.items;

		if (event->kind->summarize)
			event->kind->summarize(profile, type);
		// Before what is in use comes all that there was.
		for (size_t i = type; types[type].measure == MEASURE_WEIGHT_IN_USE && i--;) {
			if (types[i].measure == MEASURE_WEIGHT) {
				print_hottest(profile, i, false);
				break;
			}
		}
		// Calls that wait would hide those that are many.
		if (type && types[type - 1].measure == MEASURE_EVENTS &&
		    types[type].measure == MEASURE_WEIGHT)
			print_hottest(profile, type - 1, false);
		print_hottest(profile, type, event_list_is_cpu_alone(events));
	}
}

void summary_print(const struct capture_result *result, const struct self_check *check,
		   const struct capture_costs *costs, const char *files)
{
	const struct event_list *events = costs->events;
	const struct event *last = VEC_LAST(&events->events);
	const struct sample_totals *totals = &result->totals;
	uint64_t lost = totals_lost(totals);
	bool is_alone = events->events.count == 1;
	bool is_ticks = event_list_is_cpu_alone(events);
	// Ticks all weigh the same, but one event may weigh a million times as much as another.
	const struct sample_totals *weighed = is_ticks || !is_alone ? totals : &result->times;
	const char *whole = is_ticks			       ? "samples"
			    : is_alone && last->kind->is_timed ? "the time"
							       : "the total";
	const char *one = is_alone && last->kind->noun ? last->kind->noun : "sample";

	log_note("%s%s: %" PRIu64 " %s%s in %.2f s", files ? "Wrote " : "Recorded",
		 files ? files : "", totals->samples, one, totals->samples == 1 ? "" : "s",
		 (double)result->profile->duration_ns / NS_PER_SEC);
	if (totals->samples)
		log_note("%.1f%% of stacks complete, %.1f%% of frames named, %" PRIu64 " %s%s lost",
			 share(totals_complete(weighed), weighed->samples),
			 share(result->frames_named, result->frames), lost, one,
			 lost == 1 ? "" : "s");
	warn_of_hot_unnamed(result, whole);
	explain_truncation(weighed);
	if (lost)
		log_note("  Samples are lost when the kernel's maps fill up before sonde gets to "
			 "run. %s, or see --map-size.",
			 event_list_find_timed(events, false) ? "Raise -c" : "Lower -F");
	VEC_FOREACH(note, &check->remarks.notes)
		log_note("%s", *note);
	if (totals->samples)
		print_events(result->profile, events);
	container_table_print(result->profile, last->last_type,
			      last->kind->weight_title ?: VEC_LAST(&events->sample_types)->type);
	explain_missing_names(result, whole);
	advise_on_runtimes(costs->runtimes, totals->samples);
	VEC_FOREACH(warning, &check->remarks.warnings)
		log_warning("%s", *warning);
}
