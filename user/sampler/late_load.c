#include "sampler/late_load.h"

#include <bpf/bpf.h>

#include "base/log.h"
#include "base/memory.h"
#include "base/scope.h"
#include "base/text.h"
#include "os/thread.h"

static const struct {
	const char *suffix; // of the programs' names
	const char *job;
	const char *without;
} kinds[LATE_PROGRAMS_COUNT] = {
	[LATE_STEPPERS] = { "_and_step", "step through generated code",
			    "such stacks are copied. That gives the same stacks at a higher cost" },
	[LATE_READERS] = { "_and_read", "read interpreters' frames",
			   "those frames are missing. --unwind copy may still give them" },
};

bool late_load_has_program(const char *name)
{
	return text_ends_with(name, kinds[LATE_STEPPERS].suffix) ||
	       text_ends_with(name, kinds[LATE_READERS].suffix);
}

// The map that stands for this one already, or NULL. The two loads list their maps alike.
static const struct bpf_map *find_earlier(const struct late_load *load, size_t source,
					  const struct bpf_map *map, const struct bpf_map *in_base)
{
	if (!text_starts_with(bpf_map__name(map), STEPPER_MAP_PREFIX))
		return in_base;
	return source && bpf_map__type(map) != BPF_MAP_TYPE_PERCPU_ARRAY
		       ? bpf_object__find_map_by_name(load->objects[0], bpf_map__name(map))
		       : NULL;
}

// The name of a program without its suffix, between two others. The caller frees it.
static char *rename_program(enum late_programs programs, const struct bpf_program *program,
			    const char *prefix, const char *suffix)
{
	const char *name = bpf_program__name(program);

	return mem_printf("%s%.*s%s", prefix, (int)(strlen(name) - strlen(kinds[programs].suffix)),
			  name, suffix);
}

static bool is_needed(enum late_programs programs, const struct bpf_program *program,
		      const struct bpf_object *base)
{
	if (!text_ends_with(bpf_program__name(program), kinds[programs].suffix))
		return false;
	AUTO_FREE char *caller = rename_program(programs, program, "", "_and_walk");

	return bpf_program__autoload(bpf_object__find_program_by_name(base, caller));
}

static int hand_over(enum late_programs programs, const struct bpf_object *object,
		     const struct bpf_program *program)
{
	AUTO_FREE char *successor = rename_program(programs, program, "next_", "");

	return bpf_map_update_elem(bpf_object__find_map_fd_by_name(object, successor),
				   &(__u32){ programs }, &(int){ bpf_program__fd(program) },
				   BPF_ANY);
}

static int load_again(struct late_load *load, size_t source)
{
	const struct bpf_object_skeleton *base = load->base->skeletons[source];
	struct bpf_object *object = load->objects[source] =
		bpf_object__open_mem(base->data, base->data_sz, load->open_options);
	const struct bpf_map *in_base = NULL;
	struct bpf_program *program;
	struct bpf_map *map;
	int ret = 0;

	if (!object)
		return -errno;
	bpf_object__for_each_map(map, object) {
		in_base = bpf_object__next_map(*base->obj, in_base);
		const struct bpf_map *earlier = find_earlier(load, source, map, in_base);

		if (earlier != in_base && load->programs != LATE_STEPPERS)
			bpf_map__set_autocreate(map, false);
		else if (earlier)
			ret = ret ?: bpf_map__reuse_fd(map, bpf_map__fd(earlier));
	}
	bpf_object__for_each_program(program, object)
		load_choose_program(program, is_needed(load->programs, program, *base->obj));
	ret = ret ?: bpf_object__load(object);
	bpf_object__for_each_program(program, object) {
		if (!ret && bpf_program__autoload(program))
			ret = hand_over(load->programs, object, program);
	}
	bpf_object__for_each_map(map, object) {
		if (!ret && bpf_map__autocreate(map) && !find_earlier(load, source, map, map))
			ret = load_add_map_bytes(map, &load->map_bytes, NULL);
	}
	return ret;
}

static void *load_all(void *context)
{
	struct late_load *load = context;

	for (size_t source = 0; source < load->base->count && !load->ret; source++)
		load->ret = load_again(load, source);
	mem_give_back();
	load->has_ended = true;
	return NULL;
}

static void warn_of_failure(const struct late_load *load)
{
	log_warning("cannot load the BPF programs that %s (%s), so %s", kinds[load->programs].job,
		    strerror(-load->ret), kinds[load->programs].without);
}

bool late_load_start(struct late_load *load)
{
	if (!load->has_started) {
		int ret = thread_start(&load->thread, load_all, load);

		load->has_started = true;
		load->is_joined = ret;
		if (ret) {
			load->ret = ret;
			warn_of_failure(load);
		}
	}
	if (load->has_ended && !load->is_joined) {
		pthread_join(load->thread, NULL);
		load->is_joined = true;
		if (load->ret)
			warn_of_failure(load);
	}
	return load->is_joined && !load->ret;
}

void late_load_free(struct late_load *load)
{
	if (load->has_started && !load->is_joined)
		pthread_join(load->thread, NULL);
	for (size_t source = 0; source < MAX_SOURCES; source++)
		bpf_object__close(load->objects[source]);
}

struct bpf_map *late_load_find_map(const struct late_load *load, const char *name)
{
	return load->is_joined && !load->ret ? bpf_object__find_map_by_name(load->objects[0], name)
					     : NULL;
}
