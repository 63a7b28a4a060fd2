#include "format/presentation.h"

#include <time.h>

#include "base/clock.h"
#include "base/numbers.h"
#include "base/text.h"
#include "format/print.h"
#include "format/quantity.h"
#include "profile/pairing.h"
#include "profile/sample_types.h"

int presentation_view(const struct presentation *shown, struct view *view, struct error *err)
{
	const struct profile *after = shown->sides[SIDE_AFTER].profile;
	size_t chosen;
	int ret = sample_type_choose(after, shown->sample_type, &chosen, err);

	view->compares = shown->sides[SIDE_BEFORE].profile;
	view->is_absolute = shown->is_absolute;
	for (enum side side = 0; !ret && side < SIDE_COUNT && shown->sides[side].profile; side++) {
		size_t index;

		if (!sample_type_find(shown->sides[side].profile, after, chosen, &index))
			return error_say(err, -EDOM, "the profiles measure different things");
		ret = view_add(view, side, shown->sides[side].profile, index, err);
		view->sides[side].whole = MAX(view->sides[side].whole, shown->sides[side].whole);
		if (shown->sides[side].thinned_to > 0)
			view->sides[side].ticks =
				MIN(view->sides[side].ticks,
				    (double)view->sides[side].kept / shown->sides[side].thinned_to);
		if (!ret && shown->sides[side].hidden)
			view_add_hidden(view, side, shown->sides[side].hidden, index);
	}
	int64_t after_ns = view->sides[SIDE_AFTER].duration_ns;

	view->has_uneven_ranges =
		shown->compares_ranges &&
		llabs(after_ns - view->sides[SIDE_BEFORE].duration_ns) > after_ns / 20;
	if (!ret && view->compares && view->has_many_processes)
		view_pair_processes(view);
	return ret;
}

char *presentation_title(const struct presentation *shown, const struct view *view, enum side side)
{
	if (shown->sides[side].name)
		return text_printable(shown->sides[side].name);
	if (view->has_many_processes)
		return mem_strdup("Several processes");
	return mem_strdup(view->sides[side].process ? view_text(view, view->sides[side].process)
						    : "Profile");
}

static void print_date(struct buffer *out, int64_t time_ns)
{
	time_t seconds = (time_t)(time_ns / (int64_t)NS_PER_SEC);
	struct tm parts;
	char date[64];

	if (time_ns > 0 && gmtime_r(&seconds, &parts) &&
	    strftime(date, sizeof(date), "%Y-%m-%d %H:%M UTC", &parts))
		print_format(out, ", %s", date);
}

static int64_t labelled_part(const struct view *view, enum side side, const char *key,
			     const char *value)
{
	int64_t sum = 0;

	VEC_FOREACH(stack, &view->stacks) {
		if (stack->side == side &&
		    !strcmp(view_text(view, view_label(view, stack->labels, key)), value))
			sum += stack->value;
	}
	return sum;
}

char *presentation_summary(const struct presentation *shown, const struct view *view,
			   enum side side)
{
	const struct view_side *sums = &view->sides[side];
	const char *unit = shown->is_raw ? "" : view_text(view, view->unit);
	const char *type = view_text(view, view->type);
	// The sample type of time off the CPU has the name of only one of its states.
	int64_t preempted =
		strcmp(type, "blocked") ? 0 : labelled_part(view, side, "state", "preempted");
	int64_t idle = strcmp(type, "wall") ? 0 : labelled_part(view, side, "idle", "true");
	struct buffer out = { 0 };

	print_format(&out, "%s %s", quantity_of(sums->kept, unit).text,
		     preempted ? "off the CPU" : type);
	if (preempted)
		print_format(&out, " (%s blocked, %s preempted)",
			     quantity_of(sums->kept - preempted, unit).text,
			     quantity_of(preempted, unit).text);
	if (idle)
		print_format(&out, " (%s idle, which --label idle= leaves out)",
			     quantity_of(idle, unit).text);
	if (shown->is_raw && strcmp(view_text(view, view->unit), "count") != 0)
		print_format(&out, " %s", view_text(view, view->unit));
	if (sums->ticks > 0 && strcmp(type, "samples") != 0)
		print_format(&out, " in %.0f samples", sums->ticks);
	if (sums->duration_ns > 0)
		print_format(&out, " over %s", quantity_of(sums->duration_ns, "nanoseconds").text);
	print_date(&out, sums->time_ns);
	if (shown->filter) {
		AUTO_FREE char *filter = text_printable(shown->filter);

		print_format(&out, ", with %s", filter);
	}
	if (sums->kept != sums->whole)
		print_format(&out, ": %.2f%% of %s", view_share(view, side, sums->kept),
			     quantity_of(sums->whole, unit).text);
	return print_finish(&out);
}
