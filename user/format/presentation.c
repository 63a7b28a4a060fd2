#include "format/presentation.h"

#include <time.h>

#include "base/clock.h"
#include "base/numbers.h"
#include "base/text.h"
#include "format/print.h"
#include "format/quantity.h"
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
	}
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

char *presentation_summary(const struct presentation *shown, const struct view *view,
			   enum side side)
{
	const struct view_side *sums = &view->sides[side];
	const char *unit = shown->is_raw ? "" : view_text(view, view->unit);
	const char *type = view_text(view, view->type);
	struct buffer out = { 0 };

	print_format(&out, "%s %s", quantity_of(sums->kept, unit).text, type);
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
