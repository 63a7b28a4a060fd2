#include "sampler/steppers.h"

#include <bpf/bpf.h>

#include "base/log.h"
#include "base/memory.h"
#include "base/scope.h"
#include "base/text.h"
#include "os/thread.h"

// The map that stands for this one already, or NULL. The two loads list their maps alike.
static const struct bpf_map *find_earlier(const struct steppers *steppers, size_t source,
					  const struct bpf_map *map, const struct bpf_map *in_base)
{
	if (!text_starts_with(bpf_map__name(map), STEPPER_MAP_PREFIX))
		return in_base;
	return source && bpf_map__type(map) != BPF_MAP_TYPE_PERCPU_ARRAY
		       ? bpf_object__find_map_by_name(steppers->objects[0], bpf_map__name(map))
		       : NULL;
}

static int hand_over(const struct bpf_object *object, const struct bpf_program *program)
{
	const char *name = bpf_program__name(program);
	AUTO_FREE char *successor =
		mem_printf("next_%.*s", (int)(strlen(name) - strlen(STEPPER_PROGRAM_SUFFIX)), name);

	return bpf_map_update_elem(bpf_object__find_map_fd_by_name(object, successor),
				   &(__u32){ 0 }, &(int){ bpf_program__fd(program) }, BPF_ANY);
}

static int load_again(struct steppers *steppers, size_t source)
{
	const struct bpf_object_skeleton *base = steppers->base->skeletons[source];
	struct bpf_object *object = steppers->objects[source] =
		bpf_object__open_mem(base->data, base->data_sz, steppers->open_options);
	const struct bpf_map *in_base = NULL;
	struct bpf_program *program;
	struct bpf_map *map;
	int ret = 0;

	if (!object)
		return -errno;
	bpf_object__for_each_map(map, object) {
		in_base = bpf_object__next_map(*base->obj, in_base);
		const struct bpf_map *earlier = find_earlier(steppers, source, map, in_base);

		if (earlier)
			ret = ret ?: bpf_map__reuse_fd(map, bpf_map__fd(earlier));
	}
	bpf_object__for_each_program(program, object)
		load_choose_program(program, text_ends_with(bpf_program__name(program),
							    STEPPER_PROGRAM_SUFFIX));
	ret = ret ?: bpf_object__load(object);
	bpf_object__for_each_program(program, object) {
		if (!ret && bpf_program__autoload(program))
			ret = hand_over(object, program);
	}
	bpf_object__for_each_map(map, object) {
		if (!ret && !find_earlier(steppers, source, map, map))
			ret = load_add_map_bytes(map, &steppers->map_bytes, NULL);
	}
	return ret;
}

static void *load_all(void *context)
{
	struct steppers *steppers = context;

	for (size_t source = 0; source < steppers->base->count && !steppers->ret; source++)
		steppers->ret = load_again(steppers, source);
	mem_give_back();
	steppers->has_ended = true;
	return NULL;
}

static void warn_of_failure(int code)
{
	log_warning("cannot load the BPF programs that step through generated code (%s), so such "
		    "stacks are copied. That gives the same stacks at a higher cost",
		    strerror(-code));
}

bool steppers_load(struct steppers *steppers)
{
	if (!steppers->has_started) {
		int ret = thread_start(&steppers->thread, load_all, steppers);

		steppers->has_started = true;
		steppers->is_joined = ret;
		if (ret)
			warn_of_failure(steppers->ret = ret);
	}
	if (steppers->has_ended && !steppers->is_joined) {
		pthread_join(steppers->thread, NULL);
		steppers->is_joined = true;
		if (steppers->ret)
			warn_of_failure(steppers->ret);
	}
	return steppers->is_joined && !steppers->ret;
}

void steppers_free(struct steppers *steppers)
{
	if (steppers->has_started && !steppers->is_joined)
		pthread_join(steppers->thread, NULL);
	for (size_t source = 0; source < MAX_SOURCES; source++)
		bpf_object__close(steppers->objects[source]);
}

struct bpf_map *steppers_find_map(const struct steppers *steppers, const char *name)
{
	return steppers->is_joined && !steppers->ret
		       ? bpf_object__find_map_by_name(steppers->objects[0], name)
		       : NULL;
}
