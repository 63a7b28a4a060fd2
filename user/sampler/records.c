#include "sampler/records.h"

#include "base/vec.h"
#include "include/labels.h"

// What one source has sent from one CPU for its next sample. If the sample's own record finds no
// room, the kernel may send these a second time, and the second copy then replaces the first.
struct sample_parts {
	__u64 time_ns;
	VEC(struct stack_page_record) pages;
	VEC(__u64) interpreted_frames;
	VEC(__u64) label_words;
};

void record_reader_free(struct record_reader *reader)
{
	HASHMAP_FOREACH(entry, &reader->parts_by_cpu) {
		struct sample_parts *parts = entry->value;

		VEC_FREE(&parts->pages);
		VEC_FREE(&parts->interpreted_frames);
		VEC_FREE(&parts->label_words);
		free(parts);
	}
	hashmap_free(&reader->parts_by_cpu);
}

static struct sample_parts *parts_of(struct record_reader *reader,
				     const struct record_header *header)
{
	uint64_t key = (uint64_t)header->source << 32 | header->cpu;
	struct sample_parts *parts = hashmap_get(&reader->parts_by_cpu, key);

	if (!parts) {
		parts = NEW(struct sample_parts);
		hashmap_put(&reader->parts_by_cpu, key, parts);
	}
	// Parts with another time belong to an earlier sample, perhaps one whose own record found
	// no room.
	if (parts->time_ns != header->time_ns)
		parts->pages.count = parts->interpreted_frames.count = parts->label_words.count = 0;
	parts->time_ns = header->time_ns;
	return parts;
}

static void take_page(struct sample_parts *parts, const struct stack_page_record *page)
{
	if (parts->pages.count && page->address <= VEC_LAST(&parts->pages)->address)
		parts->pages.count = 0;
	VEC_APPEND(&parts->pages, page, 1);
}

static void take_interpreted(struct sample_parts *parts, const struct interpreted_record *record)
{
	parts->interpreted_frames.count = 0;
	VEC_APPEND(&parts->interpreted_frames, record->frames, record->frame_count);
}

static void take_labels(struct sample_parts *parts, const struct labels_record *record)
{
	parts->label_words.count = 0;
	VEC_APPEND(&parts->label_words, record->slots, record->count * CHUNK_FRAMES);
}

static void take_sample(struct record_reader *reader, const struct sample_record *record)
{
	const struct sample_parts *parts = parts_of(reader, &record->header);
	struct sample sample = sample_of_record(record);

	sample.interpreted =
		(struct frames){ parts->interpreted_frames.items, parts->interpreted_frames.count };
	sample.label_words = (struct frames){ parts->label_words.items, parts->label_words.count };
	sample.stack_pages = parts->pages.items;
	sample.stack_page_count = parts->pages.count;
	reader->sink.take(reader->sink.context, &sample);
}

bool record_reader_take(struct record_reader *reader, const struct record_header *header)
{
	const void *record = header;

	reader->last_ns = header->time_ns;
	switch (header->type) {
	case RECORD_STACK_PAGE:
		take_page(parts_of(reader, header), record);
		return false;
	case RECORD_INTERPRETED:
		take_interpreted(parts_of(reader, header), record);
		return false;
	case RECORD_LABELS:
		take_labels(parts_of(reader, header), record);
		return false;
	case RECORD_SAMPLE:
		take_sample(reader, record);
		return true;
	default:
		reader->sink.take_record(reader->sink.context, header);
		return true;
	}
}
