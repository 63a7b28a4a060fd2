// Viewers count records and ignore their periods, so each tick of a timer gets a record of its own.
#include <ctype.h>
#include <inttypes.h>
#include <math.h>

#include "base/log.h"
#include "base/text.h"
#include "format/perf_script.h"
#include "format/print.h"
#include "format/read_limits.h"
#include "profile/labels.h"
#include "profile/sample_types.h"

// About, without its name and event.
#define HEADING_BYTES 64
// The kernel's limit on a thread's name.
#define COMM_BYTES 15

struct record {
	int64_t time_ms;
	uint32_t sample;
	int64_t period;
};

// What has been given out of one sample.
struct progress {
	double weight;
	double weight_done;
	int64_t records;
	int64_t records_done;
	size_t spans;
};

struct writer {
	const struct profile *profile;
	size_t index;  // of the sample type
	size_t counts; // of the type that counts its ticks, or SIZE_MAX
	char *event;
	struct progress *samples;
	VEC(struct record) records;
	char **frames; // the lines of each location, once it is used
};

static void writer_free(struct writer *writer)
{
	for (size_t i = 0; i < writer->profile->locations.count; i++)
		free(writer->frames[i]);
	free((void *)writer->frames);
	free(writer->event);
	free(writer->samples);
	VEC_FREE(&writer->records);
}

static char *printable(const struct profile *profile, uint32_t string, const char *otherwise)
{
	return text_printable(string ? profile_string(profile, string) : otherwise);
}

static void replace(char *text, const char *characters)
{
	while ((text = strpbrk(text, characters)))
		*text = '_';
}

// Readers cut an offset from a name's end, so "app+0x40" needs one more.
static const char *frames_of(struct writer *writer, uint32_t index)
{
	if (writer->frames[index])
		return writer->frames[index];
	const struct profile *profile = writer->profile;
	struct profile_location location = profile->locations.items[index];
	struct profile_mapping mapping = location.mapping == NO_MAPPING
						 ? (struct profile_mapping){ 0 }
						 : profile->mappings.items[location.mapping];
	AUTO_FREE char *module = printable(profile, mapping.path, "[unknown]");
	uint64_t address = location.address >> 63
				   ? location.address
				   : location.address - mapping.start + mapping.file_offset;
	struct buffer text = { 0 };
	size_t count;
	const struct profile_line *lines = profile_lines(profile, index, &count);

	// Viewers skip a frame whose module has a space.
	replace(module, " ()");
	for (size_t i = 0; i < MAX(count, 1); i++) {
		struct profile_function function =
			count ? *profile_function(profile, lines[i].function)
			      : (struct profile_function){ 0 };
		AUTO_FREE char *name =
			printable(profile, function.name ?: function.system_name, "[unknown]");

		print_format(&text, "\t%16" PRIx64 " %s%s (%s)\n", address, name,
			     strstr(name, "+0x") ? "+0x0" : "", i + 1 < count ? "inlined" : module);
	}
	return writer->frames[index] = print_finish(&text);
}

static int64_t value_of(const struct writer *writer, uint32_t sample)
{
	return profile_values(writer->profile, sample)[writer->index];
}

static int count_records(struct writer *writer, struct error *err)
{
	const struct profile *profile = writer->profile;
	double bytes = 0;

	VEC_FOREACH(span, &profile->timeline.spans) {
		writer->samples[span->sample].weight += (double)span->weight;
		writer->samples[span->sample].spans++;
	}
	for (uint32_t i = 0; i < profile_sample_count(profile); i++) {
		struct progress *sample = &writer->samples[i];
		int64_t wanted = writer->counts == SIZE_MAX
					 ? (int64_t)sample->spans
					 : profile_values(profile, i)[writer->counts];
		size_t size = HEADING_BYTES + strlen(writer->event);
		size_t depth;
		AUTO_FREE uint32_t *stack =
			profile_stack(profile, profile_sample(profile, i)->stack, &depth);

		if (value_of(writer, i) < 0) {
			error_say(err, -EDOM,
				  "the text of `perf script` cannot hold negative values");
			return error_remedy(err, -EDOM, "Choose pprof or json.");
		}
		sample->records = MIN(MAX(wanted, 1), value_of(writer, i));
		while (sample->records && depth--)
			size += strlen(frames_of(writer, stack[depth]));
		bytes += (double)sample->records * (double)size;
	}
	if (bytes <= MAX_FILE_SIZE)
		return 0;
	error_say(err, -EFBIG,
		  "the text of `perf script` would take %.0f MiB, and the limit is %zu",
		  bytes / MIB, MAX_FILE_SIZE / MIB);
	return error_remedy(err, -EFBIG, "Take a part with --since, --until, --label or --focus.");
}

// The span gets its part of the sample's records, and those get equal parts of its value.
static void add_records(struct writer *writer, struct span span)
{
	struct progress *sample = &writer->samples[span.sample];
	int64_t value = value_of(writer, span.sample);
	int64_t first = sample->records_done;

	sample->weight_done += (double)span.weight;
	int64_t end =
		--sample->spans
			? llround((double)sample->records * sample->weight_done / sample->weight)
			: sample->records;

	for (int64_t i = first; i < end; i++)
		VEC_PUSH(&writer->records,
			 { span.start_ms + (i - first) * span.length_ms / (end - first),
			   span.sample, value / sample->records + (i < value % sample->records) });
	sample->records_done = end;
}

// Each span of values that no timer sampled is one record, with its part of the value.
static void add_weighed_record(struct writer *writer, struct span span)
{
	struct progress *sample = &writer->samples[span.sample];
	int64_t value = value_of(writer, span.sample);
	int64_t before =
		MIN(llround((double)value * (sample->weight_done / sample->weight)), value);

	sample->weight_done += (double)span.weight;
	int64_t after =
		--sample->spans
			? MIN(llround((double)value * (sample->weight_done / sample->weight)),
			      value)
			: value;

	if (after > before)
		VEC_PUSH(&writer->records, { span.start_ms, span.sample, after - before });
}

static int compare_records(const void *left, const void *right)
{
	const struct record *a = left;
	const struct record *b = right;

	return COMPARE(a->time_ms, b->time_ms) ?: COMPARE(a->sample, b->sample) ?: COMPARE(a->period, b->period);
}

static void list_records(struct writer *writer)
{
	const struct profile *profile = writer->profile;

	VEC_FOREACH(span, &profile->timeline.spans)
		(writer->counts == SIZE_MAX ? add_weighed_record : add_records)(writer, *span);
	if (timeline_exists(&profile->timeline)) {
		VEC_SORT(&writer->records, compare_records);
		return;
	}
	log_warning(
		"the profile does not say when each sample was taken, so the times that viewers "
		"need are made up: a sample each millisecond, from 0");
	for (uint32_t i = 0; i < profile_sample_count(profile); i++) {
		writer->samples[i].spans = 1;
		add_records(writer, (struct span){ (int64_t)writer->records.count,
						   (uint32_t)writer->samples[i].records, i, 1 });
	}
}

static int64_t id_of(const struct profile *profile, uint32_t set, const char *key)
{
	size_t count;
	const struct profile_label *labels = profile_labels(profile, set, &count);

	for (size_t i = 0; i < count; i++) {
		if (labels[i].is_number && !strcmp(profile_string(profile, labels[i].key), key))
			return CLAMP(labels[i].number, 0, INT32_MAX);
	}
	return -1;
}

// Viewers tell threads apart by their ids. Without those, a process is one thread.
static void print_task(const struct profile *profile, uint32_t labels, struct buffer *out)
{
	int64_t pid = id_of(profile, labels, "pid");
	int64_t tid = id_of(profile, labels, "tid");
	const char *name = tid >= 0 ? label_text(profile, labels, "thread") : "";

	name = *name ? name : label_text(profile, labels, LABEL_PROCESS);
	name += strspn(name, " #");
	AUTO_FREE char *shown = text_printable(*name ? name : "[unknown]");

	text_shorten(shown, 2 * COMM_BYTES);
	// A word that ends with a colon may pass for the time.
	for (char *colon = strchr(shown, ':'); colon; colon = strchr(colon + 1, ':')) {
		if (colon > shown && isdigit((unsigned char)colon[-1]) &&
		    (!colon[1] || colon[1] == ' '))
			*colon = '_';
	}
	if (pid < 0)
		print_format(out, "%s %5" PRId64, shown, MAX(tid, 0));
	else
		print_format(out, "%s %5" PRId64 "/%-5" PRId64, shown, pid, tid < 0 ? pid : tid);
}

static void print_record(struct writer *writer, const struct record *record, size_t microseconds,
			 struct buffer *out)
{
	const struct profile_sample *sample = profile_sample(writer->profile, record->sample);
	size_t depth;
	AUTO_FREE uint32_t *stack = profile_stack(writer->profile, sample->stack, &depth);

	print_task(writer->profile, sample->labels, out);
	print_format(out, " %5" PRId64 ".%03d%03zu: ", record->time_ms / 1000,
		     (int)(record->time_ms % 1000), microseconds);
	if (writer->counts != writer->index)
		print_format(out, "%10" PRId64 " ", record->period);
	print_format(out, "%s: \n", writer->event);
	for (size_t i = 0; i < depth; i++)
		print_text(out, frames_of(writer, stack[i]));
	print_text(out, "\n");
}

// Some viewers weigh a record by the time to the next, so those of one millisecond are spread over
// it.
static void print_records(struct writer *writer, struct buffer *out)
{
	const struct record *records = writer->records.items;

	for (size_t first = 0, end = 0; first < writer->records.count; first = end) {
		while (end < writer->records.count &&
		       records[end].time_ms == records[first].time_ms)
			end++;
		for (size_t i = first; i < end; i++)
			print_record(writer, &records[i], 1000 * (i - first) / (end - first), out);
	}
}

int perf_script_write(const struct presentation *shown, struct buffer *out, struct error *err)
{
	const struct profile *profile = shown->sides[SIDE_AFTER].profile;
	AUTO(writer_free)
	struct writer writer = {
		profile,
		.samples = mem_alloc(profile_sample_count(profile), sizeof(struct progress)),
		.frames = (char **)mem_alloc(profile->locations.count, sizeof(char *))
	};
	int64_t sum;
	int ret = sample_type_choose(profile, shown->sample_type, &writer.index, err)
			  ?: sample_type_magnitude(profile, writer.index, &sum, err);

	if (ret)
		return ret;
	struct profile_value_type type = profile->sample_types.items[writer.index];
	bool is_cpu = !strcmp(profile_string(profile, type.type), "cpu") &&
		      !strcmp(profile_string(profile, type.unit), "nanoseconds");

	writer.event = is_cpu ? mem_strdup("cpu-clock") : printable(profile, type.type, "events");
	replace(writer.event, " .");
	if (!(sample_type_ticks(profile, writer.index) > 0) ||
	    sample_type_choose(profile, "samples", &writer.counts, NULL))
		writer.counts = SIZE_MAX;
	if ((ret = count_records(&writer, err)))
		return ret;
	list_records(&writer);
	print_records(&writer, out);
	return 0;
}
