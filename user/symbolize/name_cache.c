#include "symbolize/name_cache.h"

#include "base/scope.h"

void name_cache_init(struct name_cache *cache, size_t budget_bytes)
{
	*cache = (struct name_cache){ .budget_bytes = budget_bytes };
}

static void free_answers(struct cached_file *file)
{
	pool_free(&file->strings);
	VEC_FREE(&file->frames);
	VEC_FREE(&file->answers);
	hashmap_free(&file->positions);
}

static void destroy_file(struct cached_file *file)
{
	free_answers(file);
	free(file);
}

void cached_file_clear(struct cached_file *file)
{
	free_answers(file);
	*file = (struct cached_file){
		.id = file->id, .retry = file->retry, .bytes = file->bytes, .link = file->link
	};
	pool_add(&file->strings, "", 0);
}

static void evict(struct name_cache *cache, struct cached_file *file)
{
	list_remove(&cache->by_last_use, &file->link);
	hashmap_remove(&cache->files, file->id);
	cache->bytes -= file->bytes;
	destroy_file(file);
}

void name_cache_free(struct name_cache *cache)
{
	HASHMAP_FOREACH(entry, &cache->files)
		destroy_file(entry->value);
	hashmap_free(&cache->files);
}

struct cached_file *name_cache_use(struct name_cache *cache, uint64_t id)
{
	struct cached_file *file = hashmap_get(&cache->files, id);

	if (file) {
		list_remove(&cache->by_last_use, &file->link);
	} else {
		file = NEW(struct cached_file);
		file->id = id;
		cached_file_clear(file);
		hashmap_put(&cache->files, id, file);
	}
	list_append(&cache->by_last_use, &file->link);
	return file;
}

void name_cache_trim(struct name_cache *cache, struct cached_file *file)
{
	cache->bytes -= file->bytes;
	file->bytes = sizeof(*file) + pool_memory(&file->strings) +
		      file->frames.capacity * sizeof(*file->frames.items) +
		      file->answers.capacity * sizeof(*file->answers.items) +
		      file->positions.slot_count * sizeof(*file->positions.slots);
	cache->bytes += file->bytes;
	// One that could never fit must not push all the others out first.
	if (file->bytes > cache->budget_bytes)
		evict(cache, file);
	while (cache->bytes > cache->budget_bytes)
		evict(cache, LIST_ITEM(cache->by_last_use.first, struct cached_file, link));
}

void name_cache_forget(struct name_cache *cache, bool (*knows)(void *context, uint64_t id),
		       void *context)
{
	for (struct list_link *link = cache->by_last_use.first, *next; link; link = next) {
		struct cached_file *file = LIST_ITEM(link, struct cached_file, link);

		next = link->next;
		if (!knows(context, file->id))
			evict(cache, file);
	}
}

// The reply's own string numbers, as ids in the file's pool.
struct string_ids {
	uint32_t *ids;
	uint32_t count;
};

static uint32_t translate(struct string_ids strings, uint32_t number, struct cursor *reply)
{
	reply->failed |= number >= strings.count;
	return reply->failed ? 0 : strings.ids[number];
}

static void add_frames(struct cached_file *file, uint32_t count, struct string_ids strings,
		       struct cursor *reply)
{
	for (uint32_t i = 0; i < count && !reply->failed; i++) {
		struct pooled_frame frame = CURSOR_READ(reply, struct pooled_frame);

		frame.name = translate(strings, frame.name, reply);
		frame.system_name = translate(strings, frame.system_name, reply);
		frame.file = translate(strings, frame.file, reply);
		VEC_PUSH(&file->frames, frame);
	}
}

bool cached_file_add_reply(struct cached_file *file, const uint64_t *addresses, size_t count,
			   struct cursor reply)
{
	struct name_reply header = CURSOR_READ(&reply, struct name_reply);
	uint32_t first_frame = (uint32_t)file->frames.count;
	size_t first_answer = file->answers.count;

	if (header.string_count > reply.left)
		return false;
	AUTO_FREE uint32_t *ids = mem_alloc(header.string_count, sizeof(*ids));
	struct string_ids strings = { ids, header.string_count };

	for (uint32_t i = 0; i < strings.count; i++)
		ids[i] = pool_add_string(&file->strings, cursor_string(&reply));
	add_frames(file, header.frame_count, strings, &reply);
	for (size_t i = 0; i < count && !reply.failed; i++) {
		struct address_reply answer = CURSOR_READ(&reply, struct address_reply);

		reply.failed |=
			answer.frames.count > MAX_FRAMES_PER_ADDRESS ||
			(uint64_t)answer.frames.first + answer.frames.count > header.frame_count;
		answer.frames.first += first_frame;
		VEC_PUSH(&file->answers, answer);
	}
	uint32_t build_id = translate(strings, header.build_id, &reply);
	uint32_t origin = translate(strings, header.origin, &reply);
	uint32_t remedy = translate(strings, header.remedy, &reply);

	if (reply.failed || reply.left) {
		file->frames.count = first_frame;
		file->answers.count = first_answer;
		return false;
	}
	for (size_t i = 0; i < count; i++)
		hashmap_put(&file->positions, addresses[i], (void *)(first_answer + i + 1));
	file->answered = true;
	file->is_degraded = header.is_degraded;
	file->build_id = build_id;
	// Only the search could say why it found nothing.
	if (!file->searched_ns) {
		file->origin = origin;
		file->remedy = remedy;
	}
	if (header.found_no_debug_file)
		file->searched_ns = monotonic_ns();
	return true;
}

const struct address_reply *cached_file_find(const struct cached_file *file, uint64_t address)
{
	uintptr_t place = (uintptr_t)hashmap_get(&file->positions, address);

	return place ? &file->answers.items[place - 1] : NULL;
}
