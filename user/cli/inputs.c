#include "cli/inputs.h"

#include <sys/stat.h>

#include "base/clock.h"
#include "base/log.h"
#include "base/numbers.h"
#include "format/load.h"
#include "format/quantity.h"
#include "profile/checkouts.h"
#include "profile/fractions.h"
#include "profile/gate.h"
#include "profile/labels.h"
#include "profile/time_cut.h"
#include "store/stored_windows.h"

struct sum {
	const struct inputs *inputs;
	struct merger merger;
	size_t count;
	int64_t origin_ms;
	struct time_range range;   // once the origin is known
	struct time_range covered; // by the files
};

static void sum_free(struct sum *sum)
{
	merger_free(&sum->merger);
}

bool input_is_folder(const char *path)
{
	struct stat status;

	return strcmp(path, "-") != 0 && !stat(path, &status) && S_ISDIR(status.st_mode);
}

static bool has_range(const struct inputs *inputs)
{
	return inputs->since.value || inputs->until.value;
}

static int parse_range(const struct inputs *inputs, int64_t origin_ms, struct time_range *range,
		       struct error *err)
{
	return time_range_parse(
		inputs->since, inputs->until,
		(struct time_origins){ (int64_t)(clock_ns(CLOCK_REALTIME) / NS_PER_MS), origin_ms },
		range, err);
}

int inputs_check(const struct inputs *inputs, struct error *err)
{
	return parse_range(inputs, 0, &(struct time_range){ 0 }, err);
}

static int take_origin(struct sum *sum, int64_t start_ms, struct error *err)
{
	if (sum->origin_ms)
		return 0;
	sum->origin_ms = start_ms;
	return parse_range(sum->inputs, start_ms, &sum->range, err);
}

static const char *name_of(const char *path)
{
	return strcmp(path, "-") ? path : "standard input";
}

static void cut(struct profile *profile, struct time_range range, const char *path)
{
	const struct timeline *timeline = &profile->timeline;
	int64_t whole_ms = timeline->end_ms - timeline->start_ms;

	profile_cut(profile, range.since_ms, range.until_ms);
	int64_t part_ms = timeline->end_ms - timeline->start_ms;

	if (part_ms < whole_ms && timeline->resolution_ms > MAX(part_ms / 10, 1))
		log_warning("the times in %s may be off by %s, so what lies in that range is an "
			    "estimate",
			    name_of(path),
			    quantity_of(timeline->resolution_ms, "milliseconds").text);
}

static int add_file(struct sum *sum, const char *path, struct error *err)
{
	AUTO_DESTROY(profile) struct profile *profile = NULL;
	int ret = profile_load_any(path, &profile, err);

	if (ret)
		return ret;
	bool has_times = timeline_exists(&profile->timeline);
	const struct timeline *timeline = &profile->timeline;

	if (profile_ensure_timeline(profile)) {
		if ((ret = take_origin(sum, timeline->start_ms, err)))
			return ret;
		sum->covered.since_ms = MIN(sum->covered.since_ms, timeline->start_ms);
		sum->covered.until_ms = MAX(sum->covered.until_ms, timeline->end_ms);
		if (!time_range_meets(sum->range, timeline->start_ms,
				      timeline->end_ms - timeline->start_ms))
			return 0;
		if (has_times)
			cut(profile, sum->range, path);
		else if (sum->inputs->count == 1 && (sum->range.since_ms > timeline->start_ms ||
						     sum->range.until_ms < timeline->end_ms))
			log_warning(
				"%s does not say when each sample was taken, so all of it is used",
				name_of(path));
	} else if (has_range(sum->inputs)) {
		log_warning("%s does not say when it was recorded; it is left out", name_of(path));
		return 0;
	}
	sum->count++;
	if (sum->merger.sum)
		fractions_match(sum->merger.sum, profile);
	ret = merger_add(&sum->merger, profile, err);
	return ret ? error_wrap(err, ret, "cannot add %s to the files before it", name_of(path))
		   : 0;
}

static int add_folder(struct sum *sum, const char *path, struct error *err)
{
	AUTO(stored_windows_free) struct stored_windows windows = { 0 };
	int ret = stored_windows_list(path, &windows, err);

	ret = ret ?: take_origin(sum, windows.covered.since_ms, err);
	ret = ret ?: stored_windows_add(&windows, sum->range, &sum->merger, &sum->count, err);
	// Of several hosts' folders, some may have nothing from that time.
	if (ret == -ENODATA && sum->inputs->count > 1) {
		log_warning("%s", err->message);
		*err = (struct error){ 0 };
		return 0;
	}
	return ret;
}

static int explain_nothing(const struct sum *sum, struct error *err)
{
	error_say(err, -ENODATA, "no profile is from that time");
	if (sum->covered.since_ms == INT64_MAX)
		return error_remedy(err, -ENODATA,
				    "Without --since and --until a report gives its time.");
	return error_remedy(err, -ENODATA, "The files begin at %s, and end at %s.",
			    time_text_of(sum->covered.since_ms).text,
			    time_text_of(sum->covered.until_ms).text);
}

static int add_up(const struct inputs *inputs, struct loaded *out, struct error *err)
{
	AUTO(sum_free)
	struct sum sum = { inputs,
			   { .known.keeps_only_functions = inputs->needs_only_functions,
			     .max_spans = inputs->needs_only_functions ? 0 : DEFAULT_MAX_SPANS },
			   .covered = { INT64_MAX, INT64_MIN } };
	bool has_folder = false;
	int ret = 0;

	out->name = name_of(inputs->paths[0]);
	if (inputs->count == 1 && !has_range(inputs) && !input_is_folder(inputs->paths[0])) {
		ret = profile_load_any(inputs->paths[0], &out->profile, err);
		out->origin_ms = ret ? 0 : out->profile->timeline.start_ms;
		return ret;
	}
	for (size_t i = 0; i < inputs->count && !ret; i++) {
		bool is_folder = input_is_folder(inputs->paths[i]);

		ret = (is_folder ? add_folder : add_file)(&sum, inputs->paths[i], err);
		has_folder |= is_folder;
	}
	if (ret || !sum.count)
		return ret ?: explain_nothing(&sum, err);
	snprintf(out->title, sizeof(out->title), "%zu %s%s", sum.count,
		 has_folder ? "window" : "file", sum.count == 1 ? "" : "s");
	if (has_folder || inputs->count > 1)
		out->name = out->title;
	out->origin_ms = sum.origin_ms;
	out->profile = TAKE(sum.merger.sum);
	return 0;
}

struct numbering {
	struct profile *profile;
	char number[24];
};

static bool number_sample(void *context, uint32_t index __attribute__((unused)),
			  struct profile_sample *sample)
{
	struct numbering *run = context;

	sample->labels = labels_with(run->profile, sample->labels, LABEL_RUN, run->number);
	return true;
}

static int add_run(struct inputs inputs, size_t index, struct merger *merger, struct error *err)
{
	struct loaded run = { 0 };

	inputs.paths += index;
	inputs.count = 1;
	int ret = add_up(&inputs, &run, err);
	AUTO_DESTROY(profile) struct profile *profile = run.profile;
	struct numbering numbering = { .profile = profile };

	if (ret)
		return ret == -ENODATA ? error_wrap(err, ret, "%s", name_of(*inputs.paths)) : ret;
	snprintf(numbering.number, sizeof(numbering.number), "%zu", index);
	profile_change_samples(profile, number_sample, &numbering);
	if (merger->sum) {
		fractions_match(merger->sum, profile);
		checkouts_match(profile, merger->sum);
	}
	ret = merger_add(merger, profile, err);
	return ret ? error_wrap(err, ret, "cannot compare %s with the runs before it",
				name_of(*inputs.paths))
		   : 0;
}

int inputs_load(const struct inputs *inputs, struct loaded *out, struct error *err)
{
	AUTO(merger_free) struct merger merger = { 0 };
	int ret = 0;

	if (!inputs->are_runs)
		return add_up(inputs, out, err);
	for (size_t i = 0; i < inputs->count && !ret; i++)
		ret = add_run(*inputs, i, &merger, err);
	snprintf(out->title, sizeof(out->title), "%zu runs", inputs->count);
	out->name = inputs->count == 1 ? name_of(inputs->paths[0]) : out->title;
	out->profile = TAKE(merger.sum);
	return ret;
}
