// Samples are gathered first, since the sample types depend on all of the events.
#include <inttypes.h>

#include "base/log.h"
#include "base/text.h"
#include "format/folded_count.h"
#include "format/perf_line.h"
#include "format/perf_script.h"
#include "format/print.h"
#include "format/read_limits.h"
#include "profile/labels.h"

#define QUOTED_CHARACTERS 60
// Perf's own warnings may come first. They are refused, but as part of this format.
#define LINES_TO_RECOGNIZE 20
// Later than this, a clock counts from 1970 and not from boot.
#define MIN_DATE_MS 1000000000000LL
#define MAX_SUM ((int64_t)1 << 62)
#define KERNEL_HALF(address) ((address) >> 63)

struct event {
	bool has_period;
	int64_t count;
	int64_t sum;
};

struct record {
	uint32_t stack;
	uint32_t event;
	uint32_t comm;
	int64_t pid;
	int64_t tid;
	int64_t time_ms;
	int64_t period;
};

struct frame {
	struct perf_frame text;
	struct piece file;
	uint32_t line;
};

struct reader {
	struct profile *profile;
	struct lines lines;
	struct pool event_names;
	VEC(struct event) events;
	VEC(struct record) records;
	struct pool modules;   // numbered as the profile's mappings
	struct pool locations; // and as its locations
	int64_t lost;
	bool has_empty_headings; // as with -F ip,sym

	// The sample that is being read.
	bool in_sample;
	struct perf_heading heading;
	struct frame own; // from the heading, which counts if no frames follow
	bool has_own;
	VEC(struct frame) frames;
};

static void reader_free(struct reader *reader)
{
	profile_destroy(reader->profile);
	pool_free(&reader->event_names);
	VEC_FREE(&reader->events);
	VEC_FREE(&reader->records);
	pool_free(&reader->modules);
	pool_free(&reader->locations);
	VEC_FREE(&reader->frames);
}

static char *copy_of(struct piece piece)
{
	return mem_printf("%.*s", (int)length_of(piece), piece.start ?: "");
}

static uint32_t add_string(struct profile *profile, struct piece piece)
{
	AUTO_FREE char *text = copy_of(piece);

	return profile_add_string(profile, text);
}

// Perf names the kernel's code by the file that had its symbols.
static char *module_path(const struct perf_frame *frame)
{
	AUTO_FREE char *path = copy_of(frame->module);
	const char *name = text_basename(path);
	const char *extension = strstr(name, ".ko");

	if (text_starts_with(name, "vmlinux") ||
	    (KERNEL_HALF(frame->address) && strstr(path, "/.debug/")))
		return mem_strdup(KERNEL_MAPPING);
	if (extension && (!extension[3] || extension[3] == '.') && text_starts_with(path, "/"))
		return mem_printf("[%.*s]", (int)(extension - name), name);
	return TAKE(path);
}

static uint32_t find_mapping(struct reader *reader, const struct perf_frame *frame)
{
	if (!length_of(frame->module))
		return NO_MAPPING;
	AUTO_FREE char *path = module_path(frame);
	uint32_t mapping = pool_add_string(&reader->modules, path);

	if (mapping == reader->profile->mappings.count)
		profile_add_mapping(reader->profile,
				    &(struct profile_mapping){
					    .limit = UINT64_MAX,
					    .path = profile_add_string(reader->profile, path),
					    .has_functions = true });
	return mapping;
}

// `frames` have one address, and all but the last are inlined.
static uint32_t find_location(struct reader *reader, const struct frame *frames, size_t count)
{
	struct profile *profile = reader->profile;
	uint32_t mapping = find_mapping(reader, &frames[count - 1].text);
	AUTO_VEC VEC(struct profile_line) lines = { 0 };
	AUTO_BUFFER struct buffer key = { 0 };

	for (const struct frame *frame = frames; frame < frames + count; frame++) {
		uint32_t name = add_string(profile, frame->text.symbol);
		struct profile_function function = { name, name,
						     .filename = add_string(profile, frame->file) };

		if (name)
			VEC_PUSH(&lines, { profile_add_function(profile, &function), frame->line });
	}
	buffer_put_u64(&key, frames->text.address);
	buffer_put_u32(&key, mapping);
	buffer_put(&key, lines.items, lines.count * sizeof(*lines.items));
	uint32_t location = pool_add(&reader->locations, key.items, key.count);

	if (location == profile->locations.count)
		profile_set_lines(profile,
				  profile_add_location(profile, mapping, frames->text.address),
				  lines.items, lines.count);
	return location;
}

static uint32_t take_stack(struct reader *reader)
{
	AUTO_VEC VEC(uint32_t) stack = { 0 };

	if (!reader->frames.count && reader->has_own)
		VEC_PUSH(&reader->frames, reader->own);
	const struct frame *frames = reader->frames.items;

	for (size_t first = 0, last = 0; first < reader->frames.count; first = ++last) {
		while (last + 1 < reader->frames.count && frames[last].text.is_inlined &&
		       frames[last + 1].text.address == frames[first].text.address)
			last++;
		VEC_PUSH(&stack, find_location(reader, frames + first, last + 1 - first));
	}
	return profile_add_stack(reader->profile, stack.items, stack.count);
}

static int end_sample(struct reader *reader, struct error *err)
{
	const struct perf_heading *heading = &reader->heading;

	if (!reader->in_sample)
		return 0;
	reader->in_sample = false;
	if (piece_starts_with(heading->event, "PERF_RECORD_")) {
		if (piece_starts_with(heading->event, "PERF_RECORD_LOST") && reader->lost < MAX_SUM)
			reader->lost += MAX(perf_parse_number(last_word(trim(heading->rest))), 0);
		return 0;
	}
	uint32_t index =
		pool_add(&reader->event_names, heading->event.start, length_of(heading->event));

	if (index + 1 >= MAX_SAMPLE_TYPES)
		return error_say(err, -EFBIG, "it has more events than the limit of %d",
				 MAX_SAMPLE_TYPES - 1);
	if (index == reader->events.count)
		VEC_PUSH(&reader->events, { .has_period = heading->period >= 0 });
	struct event *event = &reader->events.items[index];
	int64_t period = heading->period >= 0 ? heading->period : 1;

	if (event->has_period != (heading->period >= 0)) {
		error_say(err, -EBADMSG,
			  "by its line %zu, some samples of one event have a period and some have "
			  "none",
			  reader->lines.number);
		return error_remedy(err, -EBADMSG,
				    "Give the output of each `perf script` as a file of its own.");
	}
	event->count++;
	if ((event->sum += period) >= MAX_SUM)
		return error_say(err, -EBADMSG,
				 "by its line %zu, the periods add up to more than 2^62",
				 reader->lines.number);
	VEC_PUSH(&reader->records,
		 { take_stack(reader), index, add_string(reader->profile, heading->comm),
		   heading->pid, heading->tid, heading->time_ms, period });
	return 0;
}

static int begin_sample(struct reader *reader, const struct perf_heading *heading,
			struct error *err)
{
	int ret = end_sample(reader, err);

	reader->in_sample = true;
	reader->heading = *heading;
	reader->frames.count = 0;
	reader->own = (struct frame){ 0 };
	reader->has_own = perf_parse_own_frame(heading->rest, &reader->own.text);
	return ret;
}

// With perf's own padding, which no line of folded stacks has.
static bool has_frame_next(struct lines lines)
{
	struct piece line;
	struct perf_frame frame;

	return lines_take(&lines, &line) && piece_starts_with(line, "\t") &&
	       first_word(line).end - line.start == 17 && perf_parse_frame(line, &frame);
}

static int add_frame(struct reader *reader, const struct perf_frame *frame, struct error *err)
{
	VEC_PUSH(&reader->frames, { .text = *frame });
	if (reader->frames.count > MAX_STACK_DEPTH)
		return error_say(err, -EFBIG,
				 "its line %zu has more frames before it than the limit of %d",
				 reader->lines.number, MAX_STACK_DEPTH);
	return 0;
}

static bool is_source_line(struct piece line)
{
	return piece_starts_with(line, "  ") && !piece_starts_with(line, "   ");
}

static void add_source(struct reader *reader, struct piece line)
{
	struct frame *frame = reader->frames.count ? VEC_LAST(&reader->frames) : &reader->own;
	bool is_inlined;

	perf_parse_source(line, &frame->file, &frame->line, &is_inlined);
	frame->text.is_inlined |= is_inlined;
}

// What -F +insn, +iregs, +srccode and the like print after a stack, and --show-round-events.
static bool is_of_no_use(struct piece line)
{
	return perf_find_extra_field(line) == line.start || *line.start == '|' ||
	       piece_equals(line, "PERF_RECORD_FINISHED_ROUND");
}

static int refuse(const struct reader *reader, struct piece line, const char *cause,
		  struct error *err)
{
	line = trim(line);
	error_say(err, -EBADMSG, "it is the text of `perf script`, but its line %zu %s: '%.*s%s'",
		  reader->lines.number, cause, (int)MIN(length_of(line), QUOTED_CHARACTERS),
		  line.start, length_of(line) > QUOTED_CHARACTERS ? "..." : "");
	return error_remedy(
		err, -EBADMSG,
		"Give the whole output of plain `perf script`, without its standard error.");
}

static int read_line(struct reader *reader, struct piece line, struct error *err)
{
	struct perf_heading heading;
	struct perf_frame frame;

	if (memchr(line.start, 0, length_of(line)))
		return refuse(reader, line, "has a zero byte", err);
	if (!length_of(trim(line))) {
		reader->has_empty_headings |=
			reader->lines.number == 1 && has_frame_next(reader->lines);
		perf_parse_heading(trim(line), &heading);
		return reader->has_empty_headings && has_frame_next(reader->lines)
			       ? begin_sample(reader, &heading, err)
			       : end_sample(reader, err);
	}
	bool is_frame = perf_parse_frame(line, &frame);

	if (is_frame && *line.start == '\t')
		return reader->in_sample
			       ? add_frame(reader, &frame, err)
			       : refuse(reader, line, "is a frame that follows no heading", err);
	// A thread's name may start with the mark of a comment.
	if (piece_equals(first_word(line), "#"))
		return 0;
	if (perf_parse_heading(line, &heading))
		return begin_sample(reader, &heading, err);
	if (*line.start == '#' || is_of_no_use(line))
		return 0;
	if (reader->in_sample && is_source_line(line) && (!is_frame || !length_of(frame.symbol))) {
		add_source(reader, line);
		return 0;
	}
	if (reader->in_sample && is_frame &&
	    length_of(frame.symbol) + length_of(frame.module) + piece_ends_with(trim(line), ")"))
		return add_frame(reader, &frame, err);
	if (has_frame_next(reader->lines))
		return begin_sample(reader, &heading, err);
	return refuse(reader, line, "is no heading and no frame", err);
}

// Perf ends a stack with an empty line. An editor may drop that, but not a frame's module.
static int check_ending(const struct reader *reader, struct piece line, struct error *err)
{
	if (!reader->in_sample || !reader->frames.count || line.end != reader->lines.left.end ||
	    !pool_count(&reader->modules) || piece_ends_with(trim(line), ")") ||
	    is_source_line(line))
		return 0;
	return refuse(reader, line, "is cut short", err);
}

static bool has_type(const struct profile *profile, uint32_t name)
{
	VEC_FOREACH(type, &profile->sample_types) {
		if (type->type == name)
			return true;
	}
	return false;
}

// "cycles:ppp" gives "cycles", and a clock "cpu", unless another event has taken that name.
static struct profile_value_type type_of(struct reader *reader, uint32_t index)
{
	struct profile *profile = reader->profile;
	const char *full = pool_get(&reader->event_names, index);
	struct piece name = { full, full + strlen(full) };
	const char *colon = strrchr(full, ':');

	if (colon && has_only((struct piece){ colon + 1, name.end }, "ukhIGHpPSDWeb"))
		name.end = colon;
	bool is_clock =
		reader->events.items[index].has_period &&
		(piece_starts_with(name, "cpu-clock") || piece_starts_with(name, "task-clock"));
	uint32_t type = is_clock	  ? profile_add_string(profile, "cpu")
			: length_of(name) ? add_string(profile, name)
					  : profile_add_string(profile, "events");

	if (has_type(profile, type))
		type = profile_add_string(profile, full);
	while (has_type(profile, type)) {
		AUTO_FREE char *other = mem_printf("%s'", profile_string(profile, type));

		type = profile_add_string(profile, other);
	}
	return (struct profile_value_type){
		type, profile_add_string(profile, is_clock ? "nanoseconds" : "count")
	};
}

static void set_types(struct reader *reader)
{
	struct profile *profile = reader->profile;
	const struct event *first = reader->events.items;
	AUTO_BUFFER struct buffer others = { 0 };

	VEC_PUSH(&profile->sample_types,
		 { profile_add_string(profile, "samples"), profile_add_string(profile, "count") });
	for (uint32_t i = 0;
	     (reader->events.count > 1 || first->has_period) && i < reader->events.count; i++) {
		struct profile_value_type type = type_of(reader, i);

		VEC_PUSH(&profile->sample_types, type);
		if (i)
			print_format(&others, "%s%s", i > 1 ? ", " : "",
				     profile_string(profile, type.type));
	}
	profile->period_type = profile->sample_types.items[profile->sample_types.count > 1];
	profile->period = first->sum / first->count;
	if (!others.count)
		return;
	profile->default_sample_type = profile->period_type.type;
	log_warning(
		"perf recorded several events. The first is %s; --sample-type picks another: %.*s",
		profile_string(profile, profile->default_sample_type), (int)others.count,
		others.items);
}

static uint32_t labels_of(struct reader *reader, const struct record *record)
{
	struct profile *profile = reader->profile;
	struct profile_label labels[5];
	size_t count = 0;

	// Perf has one name, which is the thread's.
	for (int i = 0; record->comm && i < 2; i++)
		labels[count++] =
			(struct profile_label){ profile_add_string(profile,
								   i ? "thread" : LABEL_PROCESS),
						.text = record->comm };
	for (int i = 0; i < 2; i++) {
		int64_t id = i ? record->tid : record->pid;

		if (id >= 0)
			labels[count++] =
				(struct profile_label){ profile_add_string(profile,
									   i ? "tid" : "pid"),
							.number = id, .is_number = true };
	}
	if (reader->events.count > 1)
		labels[count++] = (struct profile_label){
			profile_add_string(profile, "event"),
			.text = profile->sample_types.items[record->event + 1].type
		};
	return profile_add_labels(profile, labels, count);
}

static void set_times(struct reader *reader)
{
	struct profile *profile = reader->profile;
	struct timeline timeline = { .start_ms = INT64_MAX, .resolution_ms = 1 };

	VEC_FOREACH(record, &reader->records) {
		if (record->time_ms < 0)
			return;
		timeline.start_ms = MIN(timeline.start_ms, record->time_ms);
		timeline.end_ms = MAX(timeline.end_ms, record->time_ms + 1);
	}
	profile->timeline = timeline;
	profile->duration_ns = (timeline.end_ms - timeline.start_ms) * 1000000;
	profile->time_ns = timeline.start_ms >= MIN_DATE_MS ? timeline.start_ms * 1000000 : 0;
}

static void add_samples(struct reader *reader)
{
	struct profile *profile = reader->profile;
	int64_t values[MAX_SAMPLE_TYPES + 1] = { 1 };

	VEC_FOREACH(record, &reader->records) {
		values[record->event + 1] = record->period;
		uint32_t sample = profile_add_sample(
			profile,
			(struct profile_sample){ record->stack, labels_of(reader, record) },
			values);

		values[record->event + 1] = 0;
		if (timeline_exists(&profile->timeline))
			timeline_add(&profile->timeline,
				     (struct span){ record->time_ms, 1, sample,
						    (uint64_t)MAX(record->period, 1) });
	}
	timeline_fit(&profile->timeline, DEFAULT_MAX_SPANS, profile_sample_count(profile));
}

static struct lines lines_in(const void *bytes, size_t size)
{
	return lines_of((struct piece){ bytes, (const char *)bytes + size });
}

int perf_script_read(const void *bytes, size_t size, struct profile **out, struct error *err)
{
	AUTO(reader_free)
	struct reader reader = { profile_create(), .lines = lines_in(bytes, size) };
	struct piece line;
	int ret = 0;

	while (!ret && lines_take(&reader.lines, &line))
		ret = read_line(&reader, line, err) ?: check_ending(&reader, line, err);
	if ((ret = ret ?: end_sample(&reader, err)))
		return ret;
	if (!reader.records.count) {
		error_say(err, -EBADMSG, "it is the text of `perf script`, but has no samples");
		return error_remedy(err, -EBADMSG, "Record for longer, or at a higher rate.");
	}
	if (reader.lost)
		log_warning("perf lost %" PRId64 " records, which are in no total", reader.lost);
	set_types(&reader);
	set_times(&reader);
	add_samples(&reader);
	*out = TAKE(reader.profile);
	return 0;
}

bool perf_script_looks_like(const void *bytes, size_t size)
{
	struct lines lines = lines_in(bytes, size);
	struct piece line;

	for (int seen = 0; seen < LINES_TO_RECOGNIZE && lines_take(&lines, &line);) {
		struct piece word = last_word(line = trim(line));
		struct perf_heading heading;
		struct folded_count count;

		if (!length_of(line) || *line.start == '#')
			continue;
		seen++;
		bool is_heading = perf_parse_heading(line, &heading);
		bool may_be_folded = folded_count_parse(word.start, word.end, &count);

		if (has_frame_next(lines) ||
		    (is_heading && (!may_be_folded || (heading.time_ms >= 0 && heading.tid >= 0 &&
						       length_of(heading.event)))))
			return true;
	}
	return false;
}
