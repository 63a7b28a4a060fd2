#include "agent/kept_windows.h"

#include <fcntl.h>
#include <sys/stat.h>

#include "base/clock.h"
#include "base/numbers.h"
#include "format/load_summary.h"
#include "format/pprof.h"

#define MIN_CELL_MS 1000

static struct window_name name_of(const struct window_file *file)
{
	return (struct window_name){ file->time_ns / (int64_t)NS_PER_MS,
				     file->duration_ns / (int64_t)NS_PER_MS, 0 };
}

static const struct window_file *find_in_memory(const struct kept_windows *kept,
						const struct window_name *name)
{
	for (struct list_link *link = kept->in_memory.files.first; link; link = link->next) {
		const struct window_file *file = LIST_ITEM(link, struct window_file, link);

		if (name_of(file).start_ms == name->start_ms)
			return file;
	}
	return NULL;
}

int kept_windows_list(struct kept_windows *kept, const char *folder, struct error *err)
{
	struct stored_windows *all = &kept->all;
	size_t count = 0;

	// A folder that cannot be read is for the store to report. The page says what it has.
	if (folder)
		stored_windows_list(folder, all, NULL);
	VEC_FOREACH(name, &all->names) {
		if (!find_in_memory(kept, name))
			all->names.items[count++] = *name;
	}
	all->names.count = count;
	for (struct list_link *link = kept->in_memory.files.first; link; link = link->next)
		VEC_PUSH(&all->names, name_of(LIST_ITEM(link, struct window_file, link)));
	stored_windows_sort(all);
	return all->names.count ? 0 : error_say(err, -ENODATA, "there is no profile yet");
}

void kept_windows_free(struct kept_windows *kept)
{
	window_queue_free(&kept->in_memory);
	stored_windows_free(&kept->all);
}

int kept_window_load(const struct kept_windows *kept, const struct window_name *name,
		     struct profile **out, struct error *err)
{
	const struct window_file *file = find_in_memory(kept, name);

	return file ? pprof_read(file->bytes, file->size, out, err)
		    : stored_window_load(&kept->all, name, out, err);
}

size_t kept_window_bytes(const struct kept_windows *kept, const struct window_name *name)
{
	const struct window_file *file = find_in_memory(kept, name);
	AUTO_FREE char *path = file ? NULL : stored_window_path(&kept->all, name);
	struct stat status;

	if (file)
		return file->size;
	return stat(path, &status) ? 0 : (size_t)status.st_size;
}

static bool read_summary(const struct kept_windows *kept, const struct window_name *name,
			 struct load_summary *out)
{
	const struct window_file *file = find_in_memory(kept, name);
	uint8_t bytes[LOAD_SUMMARY_REACH];

	if (file)
		return load_summary_read(file->bytes, file->size, out);
	AUTO_FREE char *path = stored_window_path(&kept->all, name);
	AUTO_CLOSE int fd = open(path, O_RDONLY | O_CLOEXEC | O_NONBLOCK | O_NOFOLLOW | O_NOCTTY);
	ssize_t size = fd < 0 ? -1 : read(fd, bytes, sizeof(bytes));

	return size > 0 && load_summary_read(bytes, (size_t)size, out);
}

void kept_windows_survey(const struct kept_windows *kept, struct page_store *out)
{
	struct time_range covered = kept->all.covered;
	int64_t length_ms = MAX(covered.until_ms - covered.since_ms, 1);
	double known[OVERVIEW_CELLS] = { 0 };

	out->since_ms = covered.since_ms;
	out->until_ms = covered.since_ms + length_ms;
	out->cell_ms = MAX((length_ms - 1) / OVERVIEW_CELLS + 1, MIN_CELL_MS);
	out->cell_count = (size_t)((length_ms - 1) / out->cell_ms + 1);
	const struct cells sums = { out->since_ms, out->cell_ms, out->cell_count, out->means };
	const struct cells times = { out->since_ms, out->cell_ms, out->cell_count, known };

	VEC_FOREACH(name, &kept->all.names) {
		struct load_summary summary;

		if (!read_summary(kept, name, &summary))
			continue;
		cells_add(&times, name->start_ms, name->duration_ms, (double)name->duration_ms);
		for (int64_t i = 0; i < summary.count; i++) {
			int64_t from_ms = i * summary.cell_ms;
			int64_t part_ms =
				CLAMP(name->duration_ms - from_ms, 1, (int64_t)summary.cell_ms);
			size_t cell = MIN(
				(size_t)((name->start_ms + from_ms + part_ms / 2 - out->since_ms) /
					 out->cell_ms),
				out->cell_count - 1);

			cells_add(&sums, name->start_ms + from_ms, part_ms, summary.weights[i]);
			out->peaks[cell] =
				MAX(out->peaks[cell], (double)summary.weights[i] / summary.cell_ms);
		}
	}
	for (size_t i = 0; i < out->cell_count; i++) {
		out->means[i] = known[i] > 0 ? out->means[i] / MAX(known[i], MIN_CELL_MS) : -1;
		out->peaks[i] = MAX(out->peaks[i], out->means[i]);
	}
}
