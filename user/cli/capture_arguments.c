#include "cli/capture_arguments.h"

#include <sys/stat.h>

#include "base/numbers.h"
#include "sampler/host.h"

// clang-format off
const char target_help[] =
	"  -a, --all                 every process\n"
	"  -p, --pid PID[,PID]...    these processes, and children that they start\n"
	"      --children            with -p: the descendants that run already, too\n"
	"      --comm GLOB           processes with this name, now or later; may be repeated\n"
	"      --unit NAME           a systemd unit, across its restarts; may be repeated\n"
	"      --cgroup PATH         this cgroup and those below it; may be repeated\n"
	"      --container NAME      a container, by its name or the start of its id; may be repeated\n"
	"      --pod NAMESPACE/NAME  the containers of a Kubernetes pod; may be repeated\n"
	"  -C, --cpu LIST            only on these CPUs, such as 0,2-3\n";

const char sampling_help[] =
	"  -e, --event EVENT         cpu (the default), wall, off-cpu, memory, alloc, syscalls, faults\n"
	"                            or another that `sonde events` lists; may be repeated\n"
	"  -c, --period N            take one event, or for memory one byte, in N on average\n"
	"      --waker-stacks        put on each wait the stack of the task that ended it\n"
	"      --sample-type NAME    which of the events' values views show; by default the last\n"
	"      --unwind MODE         auto walks stacks in the kernel, by unwind tables; copy walks\n"
	"                            copies of them in user space; fp follows frame pointers\n"
	"      --user-only           leave out kernel frames\n"
	"      --threads             label samples with the thread's id\n"
	"      --native              show the interpreters' own frames too\n"
	"      --no-timeline         do not keep when each sample was taken\n"
	"      --debug-dir DIR       look for debug files here too; may be repeated\n"
	"      --host-root DIR       where the host's files are, for the names of containers\n"
	"      --btf FILE            the kernel's types, if it was built without them\n"
	"      --assume-usercopy-fix  read stacks on a kernel whose version says that it may freeze\n"
	"      --map-size NAME=SIZE  the size of a map or ring in the kernel; may be repeated\n"
	"  -v, --verbose             show details, such as the verifier's log\n";
// clang-format on

static int take_unwind(struct sampler_options *sampler, const char *value, struct error *err)
{
	for (enum unwind_mode mode = UNWIND_AUTO; mode <= UNWIND_FP; mode++) {
		if (!strcmp(value, unwind_mode_name(mode))) {
			sampler->unwind_mode = mode;
			return 0;
		}
	}
	return error_say(err, -EINVAL, "--unwind takes auto, copy or fp, not '%s'", value);
}

static int take_map_size(struct capture_options *options, const char *value, struct error *err)
{
	AUTO_FREE char *name = mem_strdup(value);
	char *size_text = strchr(name, '=');
	uint64_t size;

	if (!size_text)
		return error_say(err, -EINVAL, "--map-size takes NAME=SIZE, such as ring=8M");
	*size_text++ = '\0';
	int ret = parse_size("--map-size", size_text, &size, err);

	if (ret || strcmp(name, "events") != 0)
		return ret ? ret : map_sizes_set(&options->sampler.sizes, name, size, err);
	if (!size || size > GIB)
		return error_say(err, -EINVAL, "the size of 'events' must be from 1 to 1G");
	options->event_ring_bytes = size;
	return 0;
}

static int check_host_root(const char *value, struct error *err)
{
	struct stat status;

	if (stat(value, &status) || !S_ISDIR(status.st_mode))
		return error_say(err, -EINVAL, "--host-root takes a folder, and %s is none", value);
	return 0;
}

// The name of a cgroup may hold anything but a newline.
static int take_names(struct capture_arguments *arguments, struct text_list *list,
		      const char *option, const char *value, struct error *err)
{
	const struct selection_options *selection = &arguments->options.targets.selection;
	const char *separators = list == &selection->cgroups ? "\n" : "," WHITE_SPACE;
	size_t before = list->count;
	char *rest = mem_strdup(value);

	VEC_PUSH(&arguments->copies, rest);
	// An empty $(...) leaves the next option in the place of the value.
	if (*value == '-' && list != &selection->cgroups)
		return error_say(err, -EINVAL, "%s needs a value before %s", option, value);
	for (const char *name; (name = strsep(&rest, separators));) {
		if (!*name)
			continue;
		if (list == &selection->pods && !strchr(name, '/'))
			return error_say(err, -EINVAL,
					 "--pod takes NAMESPACE/NAME, such as default/%s", name);
		VEC_PUSH(list, name);
	}
	return list->count > before ? 0 : error_say(err, -EINVAL, "%s needs a value", option);
}

int capture_arguments_take(struct capture_arguments *arguments, int option, const char *value,
			   struct error *err)
{
	struct sampler_options *sampler = &arguments->options.sampler;
	struct selection_options *selection = &arguments->options.targets.selection;
	uint64_t number = 0;
	int ret = 0;

	switch (option) {
	case 'a':
		arguments->all = true;
		return 0;
	case 'p':
		return parse_pids("-p", value, &arguments->pids, err);
	case OPTION_CHILDREN:
		arguments->options.targets.takes_children = true;
		return 0;
	case OPTION_COMM:
		VEC_PUSH(&arguments->names, value);
		arguments->options.targets.names = &arguments->patterns;
		return *value ? name_patterns_add(&arguments->patterns, value, err)
			      : error_say(err, -EINVAL, "--comm needs a value");
	case OPTION_UNIT:
		return take_names(arguments, &selection->units, "--unit", value, err);
	case OPTION_CGROUP:
		return take_names(arguments, &selection->cgroups, "--cgroup", value, err);
	case OPTION_CONTAINER:
		return take_names(arguments, &selection->containers, "--container", value, err);
	case OPTION_POD:
		return take_names(arguments, &selection->pods, "--pod", value, err);
	case OPTION_HOST_ROOT:
		arguments->options.host_root = value;
		return check_host_root(value, err);
	case 'C':
		ret = cpu_set_parse(&sampler->cpus, value, err);
		return ret ? error_wrap(err, -EINVAL, "-C") : 0;
	case 'F':
		ret = parse_number("-F", value, 1, UINT32_MAX, &number, err);
		sampler->frequency_hz = (uint32_t)number;
		return ret;
	case 'e':
		return event_list_add(&arguments->options.events, value, err);
	case 'c':
		ret = parse_size("-c", value, &number, err);
		arguments->options.event_options.period = (uint32_t)number;
		return ret || (number && number <= MAX_EVENT_PERIOD)
			       ? ret
			       : error_say(err, -EINVAL, "-c takes a number from 1 to %u, not '%s'",
					   MAX_EVENT_PERIOD, value);
	case OPTION_WAKER_STACKS:
		arguments->options.event_options.takes_waker_stacks = true;
		return 0;
	case OPTION_DEFAULT_TYPE:
		arguments->sample_type = value;
		return 0;
	case OPTION_UNWIND:
		return take_unwind(sampler, value, err);
	case OPTION_USER_ONLY:
		sampler->user_only = true;
		return 0;
	case OPTION_THREADS:
		sampler->keep_threads = true;
		return 0;
	case OPTION_NATIVE:
		arguments->options.keeps_native = true;
		return 0;
	case OPTION_NO_TIMELINE:
		sampler->no_timeline = true;
		return 0;
	case OPTION_BTF:
		sampler->btf_path = value;
		return 0;
	case OPTION_ASSUME_USERCOPY_FIX:
		sampler->assume_usercopy_fix = true;
		return 0;
	case OPTION_MAP_SIZE:
		return take_map_size(&arguments->options, value, err);
	default:
		return naming_arguments_take(&arguments->naming, option, value, err);
	}
}

static bool has_waits(const struct event_list *events)
{
	VEC_FOREACH(source, &events->sources) {
		if (source->ops->is_shared && !source->ops->samples_cpu_time)
			return true;
	}
	return false;
}

static int finish_events(struct capture_arguments *arguments, struct error *err)
{
	const struct event_options *options = &arguments->options.event_options;
	struct event_list *events = &arguments->options.events;
	const struct event *preloading = event_list_find_preloading(events);

	if (!events->events.count)
		event_list_add(events, DEFAULT_EVENT, NULL);
	if (options->period && !event_list_find_timed(events, false)) {
		error_say(err, -EINVAL, "-c does not apply to -e %s, which a timer samples",
			  events->events.items[0].name);
		return error_remedy(err, -EINVAL, "-F sets its rate.");
	}
	if (options->takes_waker_stacks && !has_waits(events))
		return error_say(err, -EINVAL, "--waker-stacks goes with -e wall or -e off-cpu");
	if (preloading && (!arguments->is_brief || arguments->all ||
			   capture_arguments_have_open_target(arguments))) {
		error_say(err, -EINVAL,
			  "-e %s takes a command, or -p for a limited time, and only in `sonde "
			  "record`",
			  preloading->name);
		return error_remedy(err, -EINVAL,
				    "-e memory works with every target, for as long as you like.");
	}
	return arguments->sample_type ? event_list_choose_type(events, arguments->sample_type, err)
				      : 0;
}

int capture_arguments_finish(struct capture_arguments *arguments, uint32_t default_hz,
			     struct error *err)
{
	struct capture_options *options = &arguments->options;

	if (arguments->all &&
	    (arguments->pids.count || capture_arguments_have_open_target(arguments)))
		return error_say(err, -EINVAL,
				 "-a takes every process, so it cannot go with another target");
	if (options->targets.takes_children && !arguments->pids.count)
		return error_say(err, -EINVAL, "--children goes with -p");
	if (!options->sampler.frequency_hz)
		options->sampler.frequency_hz = MIN(default_hz, host_highest_sound_rate());
	options->targets.pids = arguments->pids.items;
	options->targets.pid_count = arguments->pids.count;
	options->debug_dirs = arguments->naming.debug_dirs.items;
	options->debug_dir_count = arguments->naming.debug_dirs.count;
	return finish_events(arguments, err);
}

int refuse_command(const char *command, const char *operand, struct error *err)
{
	if (!operand)
		return 0;
	error_say(err, -EINVAL, "%s runs no command, and was given '%s'", command, operand);
	return error_remedy(err, -EINVAL, "Start it yourself, and name it with -p.");
}

bool capture_arguments_have_target(const struct capture_arguments *arguments)
{
	return arguments->all || arguments->pids.count ||
	       capture_arguments_have_open_target(arguments);
}

bool capture_arguments_have_open_target(const struct capture_arguments *arguments)
{
	return arguments->names.count || selection_count(&arguments->options.targets.selection);
}

char *capture_arguments_describe(const struct capture_arguments *arguments)
{
	const struct selection_options *selection = &arguments->options.targets.selection;
	size_t count = arguments->pids.count + arguments->names.count + selection_count(selection);

	if (count != 1)
		return count ? mem_printf("%zu targets", count) : mem_strdup("all processes");
	if (arguments->names.count)
		return mem_printf("processes called %s", arguments->names.items[0]);
	if (selection->units.count)
		return mem_printf("unit %s", selection->units.items[0]);
	if (selection->cgroups.count)
		return mem_printf("cgroup %s", selection->cgroups.items[0]);
	if (selection->containers.count)
		return mem_printf("container %s", selection->containers.items[0]);
	if (selection->pods.count)
		return mem_printf("pod %s", selection->pods.items[0]);
	return mem_printf("process %u%s", arguments->pids.items[0],
			  arguments->options.targets.takes_children ? " and its descendants" : "");
}

void capture_arguments_free(struct capture_arguments *arguments)
{
	struct selection_options *selection = &arguments->options.targets.selection;

	VEC_FREE(&selection->cgroups);
	VEC_FREE(&selection->containers);
	VEC_FREE(&selection->pods);
	VEC_FREE(&selection->units);
	VEC_FREE(&arguments->names);
	VEC_FREE(&arguments->pids);
	event_list_free(&arguments->options.events);
	VEC_FOREACH(copy, &arguments->copies)
		free(*copy);
	VEC_FREE(&arguments->copies);
	naming_arguments_free(&arguments->naming);
}
