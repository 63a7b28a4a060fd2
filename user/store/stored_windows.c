#include "store/stored_windows.h"

#include <sys/stat.h>

#include "base/log.h"
#include "base/numbers.h"
#include "format/load.h"
#include "store/window_name.h"

struct listing {
	VEC(struct window_name) wanted;
	struct time_range covered; // by all windows in the folder
};

static void listing_free(struct listing *listing)
{
	VEC_FREE(&listing->wanted);
}

static int compare_starts(const void *a, const void *b)
{
	return COMPARE(((const struct window_name *)a)->start_ms,
		       ((const struct window_name *)b)->start_ms);
}

static int list_windows(const char *path, struct time_range range, struct listing *listing,
			struct error *err)
{
	AUTO_CLOSEDIR DIR *dir = opendir(path);
	struct time_range *covered = &listing->covered;

	if (!dir)
		return error_remedy(err, error_set(err, -errno, "cannot read %s", path),
				    "Run sonde as a user who may, such as root.");
	*covered = (struct time_range){ INT64_MAX, INT64_MIN };
	for (const struct dirent *entry; (entry = readdir(dir));) {
		struct window_name name;

		if (!window_name_parse(entry->d_name, STORED_SUFFIX, &name))
			continue;
		covered->since_ms = MIN(covered->since_ms, name.start_ms);
		covered->until_ms = MAX(covered->until_ms, name.start_ms + name.duration_ms);
		if (time_range_meets(range, name.start_ms, name.duration_ms))
			VEC_PUSH(&listing->wanted, name);
	}
	VEC_SORT(&listing->wanted, compare_starts);
	if (listing->wanted.count)
		return 0;
	if (covered->since_ms == INT64_MAX) {
		error_say(err, -ENODATA, "%s is a folder with no windows of `sonde agent`", path);
		return error_remedy(err, -ENODATA,
				    "Name the agent's --dir, or the files themselves.");
	}
	error_say(err, -ENODATA, "%s has no window from that time", path);
	return error_remedy(err, -ENODATA, "Its first begins at %s, and its last ends at %s.",
			    time_text_of(covered->since_ms).text,
			    time_text_of(covered->until_ms).text);
}

static int add_window(const char *path, struct merger *merger, struct error *err)
{
	AUTO_DESTROY(profile) struct profile *profile = NULL;
	struct stat status;

	if (!stat(path, &status) && !S_ISREG(status.st_mode))
		return error_say(err, -EINVAL, "%s is not a regular file", path);
	int ret = profile_load(path, &profile, err);

	if (!ret && (ret = merger_add(merger, profile, err)))
		error_wrap(err, ret, "cannot add %s to the windows before it", path);
	return ret;
}

int stored_windows_add(const char *path, struct time_range range, struct merger *merger,
		       size_t *count, struct error *err)
{
	AUTO(listing_free) struct listing listing = { 0 };
	int ret = list_windows(path, range, &listing, err);
	size_t before = *count;

	if (ret)
		return ret;
	VEC_FOREACH(name, &listing.wanted) {
		AUTO_FREE char *file =
			mem_printf("%s/%s", path, window_name_format(name, STORED_SUFFIX).text);

		*err = (struct error){ 0 };
		ret = add_window(file, merger, err);
		if (ret == -EACCES)
			return ret;
		// The agent may have deleted it since the listing.
		if (ret && ret != -ENOENT)
			log_warning("%s; it is left out", err->message);
		*count += !ret;
	}
	if (*count > before)
		return 0;
	error_say(err, -ENODATA, "%s has no readable window from that time", path);
	return error_remedy(err, -ENODATA, "Choose a longer time.");
}
