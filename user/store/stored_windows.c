#include "store/stored_windows.h"

#include <sys/stat.h>

#include "base/log.h"
#include "base/numbers.h"
#include "format/load.h"
#include "profile/time_cut.h"

void stored_windows_free(struct stored_windows *windows)
{
	VEC_FREE(&windows->names);
}

static int compare_starts(const void *a, const void *b)
{
	return COMPARE(((const struct window_name *)a)->start_ms,
		       ((const struct window_name *)b)->start_ms);
}

void stored_windows_sort(struct stored_windows *windows)
{
	struct time_range *covered = &windows->covered;

	*covered = (struct time_range){ INT64_MAX, INT64_MIN };
	VEC_SORT(&windows->names, compare_starts);
	VEC_FOREACH(name, &windows->names) {
		covered->since_ms = MIN(covered->since_ms, name->start_ms);
		covered->until_ms = MAX(covered->until_ms, name->start_ms + name->duration_ms);
	}
}

int stored_windows_list(const char *path, struct stored_windows *out, struct error *err)
{
	AUTO_CLOSEDIR DIR *dir = opendir(path);

	out->path = path;
	if (!dir)
		return error_remedy(err, error_set(err, -errno, "cannot read %s", path),
				    "Run sonde as a user who may, such as root.");
	for (const struct dirent *entry; (entry = readdir(dir));) {
		struct window_name name;

		if (window_name_parse(entry->d_name, STORED_SUFFIX, &name))
			VEC_PUSH(&out->names, name);
	}
	stored_windows_sort(out);
	if (out->names.count)
		return 0;
	error_say(err, -ENODATA, "%s is a folder with no windows of `sonde agent`", path);
	return error_remedy(err, -ENODATA, "Name the agent's --dir, or the files themselves.");
}

char *stored_window_path(const struct stored_windows *windows, const struct window_name *name)
{
	return mem_printf("%s/%s", windows->path, window_name_format(name, STORED_SUFFIX).text);
}

int stored_window_load(const struct stored_windows *windows, const struct window_name *name,
		       struct profile **out, struct error *err)
{
	AUTO_FREE char *path = stored_window_path(windows, name);
	struct stat status;

	if (!stat(path, &status) && !S_ISREG(status.st_mode))
		return error_say(err, -EINVAL, "%s is not a regular file", path);
	return profile_load(path, out, err);
}

void window_cut(struct profile *window, struct time_range range)
{
	const struct timeline *timeline = &window->timeline;

	if (!timeline_exists(timeline))
		profile_ensure_timeline(window);
	else if (time_range_meets(range, timeline->start_ms, timeline->end_ms - timeline->start_ms))
		profile_cut(window, range.since_ms, range.until_ms);
}

static int add_window(const struct stored_windows *windows, const struct window_name *name,
		      struct time_range range, struct merger *merger, struct error *err)
{
	AUTO_DESTROY(profile) struct profile *profile = NULL;
	int ret = stored_window_load(windows, name, &profile, err);

	if (!profile)
		return ret;
	window_cut(profile, range);
	ret = merger_add(merger, profile, err);
	return ret ? error_wrap(err, ret, "cannot add %s/%s to the windows before it",
				windows->path, window_name_format(name, STORED_SUFFIX).text)
		   : 0;
}

int stored_windows_add(const struct stored_windows *windows, struct time_range range,
		       struct merger *merger, size_t *count, struct error *err)
{
	size_t before = *count;
	bool has_any = false;

	VEC_FOREACH(name, &windows->names) {
		if (!time_range_meets(range, name->start_ms, name->duration_ms))
			continue;
		has_any = true;
		*err = (struct error){ 0 };
		int ret = add_window(windows, name, range, merger, err);

		if (ret == -EACCES)
			return ret;
		// The agent may have deleted it since the listing.
		if (ret && ret != -ENOENT)
			log_warning("%s; it is left out", err->message);
		*count += !ret;
	}
	if (*count > before)
		return 0;
	if (has_any) {
		error_say(err, -ENODATA, "%s has no readable window from that time", windows->path);
		return error_remedy(err, -ENODATA, "Choose a longer time.");
	}
	error_say(err, -ENODATA, "%s has no window from that time", windows->path);
	return error_remedy(err, -ENODATA, "Its first begins at %s, and its last ends at %s.",
			    time_text_of(windows->covered.since_ms).text,
			    time_text_of(windows->covered.until_ms).text);
}
