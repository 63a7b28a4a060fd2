#include "cli/agent_arguments.h"

#include <zlib.h>

#include "agent/push_parts.h"
#include "agent/push_url.h"
#include "base/clock.h"
#include "base/text.h"
#include "capture/budget.h"
#include "cli/command_line.h"

#define DEFAULT_HZ 19
#define DEFAULT_DIR "/var/lib/sonde"
#define MIN_INTERVAL_NS (100 * NS_PER_MS)
#define MAX_INTERVAL_NS (3600 * NS_PER_SEC)
#define MIN_DISK (4 * KIB)
#define MAX_LABEL_BYTES 500

enum {
	OPTION_INTERVAL = FIRST_COMMAND_OPTION,
	OPTION_MAX_MEMORY,
	OPTION_FIXED_LABEL,
	OPTION_DIR,
	OPTION_MAX_DISK,
	OPTION_LISTEN,
	OPTION_TOKEN_FILE,
	OPTION_PUSH,
	OPTION_PUSH_HEADERS,
	OPTION_PUSH_CA,
	OPTION_PUSH_TIMEOUT,
	OPTION_SPOOL,
	OPTION_MAX_SPOOL,
};

static const struct option long_options[] = {
	CAPTURE_LONG_OPTIONS,
	{ "interval", required_argument, NULL, OPTION_INTERVAL },
	{ "max-memory", required_argument, NULL, OPTION_MAX_MEMORY },
	{ "label", required_argument, NULL, OPTION_FIXED_LABEL },
	{ "dir", required_argument, NULL, OPTION_DIR },
	{ "max-disk", required_argument, NULL, OPTION_MAX_DISK },
	{ "listen", required_argument, NULL, OPTION_LISTEN },
	{ "token-file", required_argument, NULL, OPTION_TOKEN_FILE },
	{ "push", required_argument, NULL, OPTION_PUSH },
	{ "push-headers", required_argument, NULL, OPTION_PUSH_HEADERS },
	{ "push-ca", required_argument, NULL, OPTION_PUSH_CA },
	{ "push-timeout", required_argument, NULL, OPTION_PUSH_TIMEOUT },
	{ "spool", required_argument, NULL, OPTION_SPOOL },
	{ "max-spool", required_argument, NULL, OPTION_MAX_SPOOL },
	{ "help", no_argument, NULL, 'h' },
	{ 0 },
};

static const char help[] =
	"usage: sonde agent [OPTION]...\n"
	"\n"
	"Samples all the time, and stores, serves or pushes a profile of each interval. With none\n"
	"of --dir, --listen and --push it stores them in " DEFAULT_DIR ". An option can also be a\n"
	"variable, such as SONDE_MAX_DISK=2G.\n"
	"\n"
	"Store, for `sonde report DIR --since 15m`:\n"
	"      --dir DIR             write each window here, as pprof\n"
	"      --max-disk SIZE       delete the oldest beyond this; 1G by default\n"
	"\n"
	"Serve /debug/pprof/profile, /metrics, /healthz and a flame graph:\n"
	"      --listen ADDR:PORT    a port alone is on loopback\n"
	"      --token-file FILE     ask clients for the bearer token that is in this file\n"
	"\n"
	"Push to Pyroscope:\n"
	"      --push URL            the server, such as http://localhost:4040\n"
	"      --push-headers FILE   lines of `Name: value`, for credentials and the tenant\n"
	"      --push-ca FILE        trust these certificates instead of the system's\n"
	"      --push-timeout TIME   for one request; 15s by default\n"
	"      --spool DIR           where unsent windows wait; by default under --dir, or else\n"
	"                            under " DEFAULT_DIR "\n"
	"      --max-spool SIZE      drop the oldest of them beyond this; 256M by default\n"
	"\n"
	"Targets, by default every process:\n";

static const char options_help[] =
	"\n"
	"Options:\n"
	"  -F, --frequency HZ        samples a second on each CPU; 19 by default\n"
	"      --interval TIME       the length of a window; 10s by default\n"
	"      --max-memory SIZE     shed detail rather than take more; by default 128M, and\n"
	"                            more above 1024 samples a second\n"
	"      --label KEY=VALUE     put this on every sample and series; may be repeated\n";

static char *keep(struct agent_arguments *arguments, char *text)
{
	VEC_PUSH(&arguments->texts, text);
	return text;
}

static bool is_label_name(const char *key)
{
	static const char allowed[] =
		"abcdefghijklmnopqrstuvwxyzABCDEFGHIJKLMNOPQRSTUVWXYZ_0123456789";

	return *key && !key[strspn(key, allowed)] && !strchr("0123456789", *key) &&
	       !text_starts_with(key, "__");
}

static int take_label(struct agent_arguments *arguments, const char *text, struct error *err)
{
	struct label_pairs *labels = &arguments->options.labels;
	char *value = keep(arguments, mem_strdup(text));
	const char *key = strsep(&value, "=");

	if (!value || !*value || !is_label_name(key) || !text_is_utf8(value) ||
	    strlen(text) > MAX_LABEL_BYTES) {
		error_say(err, -EINVAL, "--label takes KEY=VALUE, such as region=eu, not '%.80s'",
			  text);
		return error_remedy(
			err, -EINVAL,
			"A key has letters, digits and _, and starts with no digit and no "
			"__. Both together may have %d bytes of UTF-8.",
			MAX_LABEL_BYTES);
	}
	if (label_is_own(key) || label_pairs_have(labels, key)) {
		error_say(err, -EINVAL, "samples already have the label '%s'", key);
		return error_remedy(err, -EINVAL, "Choose another key.");
	}
	if (labels->count == PUSH_MAX_FIXED_LABELS)
		return error_say(err, -EINVAL, "--label can be given at most %d times",
				 PUSH_MAX_FIXED_LABELS);
	VEC_PUSH(labels, { key, value });
	return 0;
}

static int take_size(const char *option, const char *value, uint64_t least, uint64_t *bytes,
		     struct error *err)
{
	int ret = parse_size(option, value, bytes, err);

	if (ret || *bytes >= least)
		return ret;
	return error_say(err, -EINVAL, "%s takes at least %zu%s, not '%s'", option,
			 (size_t)least / (least < MIB ? KIB : MIB), least < MIB ? "K" : "M", value);
}

static int take_interval(const char *value, uint64_t *ns, struct error *err)
{
	int ret = parse_time("--interval", value, ns, err);

	if (!ret && (*ns < MIN_INTERVAL_NS || *ns > MAX_INTERVAL_NS))
		return error_say(err, -EINVAL, "--interval takes from 100ms to 1h, not '%s'",
				 value);
	return ret;
}

static int take_path(const char *option, const char *value, const char **path, struct error *err)
{
	*path = value;
	return *value ? 0 : error_say(err, -EINVAL, "%s needs a value", option);
}

static int take_option(void *context, int option, const char *value, struct error *err)
{
	struct agent_arguments *arguments = context;
	struct agent_options *options = &arguments->options;
	struct pusher_options *pusher = &options->pusher;
	uint64_t bytes = 0;
	char *url = NULL;
	int ret;

	switch (option) {
	case OPTION_INTERVAL:
		return take_interval(value, &options->interval_ns, err);
	case OPTION_MAX_MEMORY:
		ret = take_size("--max-memory", value, MIN_MEMORY_BUDGET, &bytes, err);
		arguments->capture.options.memory_budget_bytes = bytes;
		return ret;
	case OPTION_FIXED_LABEL:
		return take_label(arguments, value, err);
	case OPTION_DIR:
		return take_path("--dir", value, &options->store.path, err);
	case OPTION_MAX_DISK:
		return take_size("--max-disk", value, MIN_DISK, &options->store.max_bytes, err);
	case OPTION_LISTEN:
		return listen_address_parse(value, &options->server.address, err);
	case OPTION_TOKEN_FILE:
		return take_path("--token-file", value, &options->server.token_path, err);
	case OPTION_PUSH:
		ret = push_url_parse(value, &url, err);
		pusher->url = keep(arguments, url);
		return ret;
	case OPTION_PUSH_HEADERS:
		return take_path("--push-headers", value, &pusher->headers_path, err);
	case OPTION_PUSH_CA:
		return take_path("--push-ca", value, &pusher->ca_path, err);
	case OPTION_PUSH_TIMEOUT:
		return parse_time("--push-timeout", value, &pusher->timeout_ns, err);
	case OPTION_SPOOL:
		return take_path("--spool", value, &pusher->spool.path, err);
	case OPTION_MAX_SPOOL:
		return take_size("--max-spool", value, MIN_DISK, &pusher->spool.max_bytes, err);
	default:
		return capture_arguments_take(&arguments->capture, option, value, err);
	}
}

static int take_given_option(void *context, int option, const char *value, struct error *err)
{
	VEC_PUSH(&((struct agent_arguments *)context)->given, option);
	return take_option(context, option, value, err);
}

static bool is_target(int option)
{
	return option == 'a' || option == 'p' || option == OPTION_CGROUP ||
	       option == OPTION_CONTAINER || option == OPTION_POD;
}

static bool was_given(const struct agent_arguments *arguments, int option)
{
	VEC_FOREACH(given, &arguments->given) {
		if (*given == option)
			return true;
	}
	return false;
}

// The command line wins, and a target on it replaces all those of the environment.
static bool is_left_to_environment(void *context, int option)
{
	VEC_FOREACH(given, &((struct agent_arguments *)context)->given) {
		if (*given == option || (is_target(*given) && is_target(option)))
			return false;
	}
	return option != 'h';
}

static bool is_list(int option)
{
	return is_target(option) || option == OPTION_FIXED_LABEL || option == OPTION_DEBUG_DIR ||
	       option == OPTION_MAP_SIZE;
}

// As with every output, what is written under sudo belongs to the user who ran it.
static void choose_owner(struct shelf_place *place, bool is_users)
{
	const char *user = getenv("SUDO_UID");
	const char *group = getenv("SUDO_GID");
	uint64_t ids[2];

	place->owner = SHELF_NO_OWNER;
	if (!is_users || geteuid() || !user || !group ||
	    parse_number("", user, 0, UINT32_MAX, &ids[0], NULL) ||
	    parse_number("", group, 0, UINT32_MAX, &ids[1], NULL))
		return;
	place->owner = (uid_t)ids[0];
	place->group = (gid_t)ids[1];
}

static void choose_folders(struct agent_arguments *arguments)
{
	struct agent_options *options = &arguments->options;
	struct pusher_options *pusher = &options->pusher;
	const char *dir = options->store.path;
	// systemd's, for a unit with StateDirectory=.
	const char *state = getenv("STATE_DIRECTORY") ?: "";
	const char *home =
		*state ? keep(arguments, mem_printf("%.*s", (int)strcspn(state, ":"), state))
		       : DEFAULT_DIR;

	choose_owner(&options->store, dir);
	choose_owner(&pusher->spool, dir || pusher->spool.path);
	if (!dir && !pusher->url && options->server.address.any.sa_family == AF_UNSPEC)
		options->store.path = home;
	if (!pusher->url || pusher->spool.path)
		return;
	// Nobody chose that folder, so what one server did not get must not go to the next.
	pusher->spool.path =
		keep(arguments,
		     dir ? mem_printf("%s/spool", dir)
			 : mem_printf("%s/spool-%08lx", home,
				      crc32_z(0, (const Bytef *)pusher->url, strlen(pusher->url))));
}

static size_t default_budget(const struct sampler_options *sampler)
{
	uint64_t cpus = cpu_set_count(&sampler->cpus) ?: (uint64_t)sysconf(_SC_NPROCESSORS_ONLN);

	return budget_default(cpus * sampler->frequency_hz);
}

// An option that would do nothing points to one that was forgotten.
static int check_companions(const struct agent_arguments *arguments, struct error *err)
{
	const struct agent_options *options = &arguments->options;
	const struct pusher_options *pusher = &options->pusher;
	bool listens = options->server.address.any.sa_family != AF_UNSPEC;
	bool uses_tls = pusher->url && text_starts_with(pusher->url, "https:");
	const struct {
		bool is_alone;
		const char *text;
	} cases[] = {
		{ options->server.token_path && !listens, "--token-file goes with --listen" },
		{ pusher->headers_path && !pusher->url, "--push-headers goes with --push" },
		{ pusher->ca_path && !uses_tls, "--push-ca goes with --push and an https URL" },
		{ pusher->spool.path && !pusher->url, "--spool goes with --push" },
		{ was_given(arguments, OPTION_MAX_SPOOL) && !pusher->url,
		  "--max-spool goes with --push" },
		{ was_given(arguments, OPTION_MAX_DISK) && !options->store.path,
		  "--max-disk goes with --dir" },
	};

	for (size_t i = 0; i < ARRAY_LEN(cases); i++) {
		if (cases[i].is_alone)
			return error_say(err, -EINVAL, "%s", cases[i].text);
	}
	return 0;
}

static int finish(struct agent_arguments *arguments, struct error *err)
{
	struct capture_options *capture = &arguments->capture.options;
	struct agent_options *options = &arguments->options;
	int ret = capture_arguments_finish(&arguments->capture, DEFAULT_HZ, err);

	choose_folders(arguments);
	ret = ret ?: check_companions(arguments, err);
	capture->memory_budget_bytes =
		capture->memory_budget_bytes ?: default_budget(&capture->sampler);
	options->capture = capture;
	options->target = keep(arguments, capture_arguments_describe(&arguments->capture));
	return ret;
}

int agent_arguments_parse(struct agent_arguments *arguments, int argc, char **argv)
{
	static const struct command_line line = {
		":h" CAPTURE_SHORT_OPTIONS,
		long_options,
		{ help, target_help, options_help, sampling_help },
		take_given_option,
	};
	struct agent_options *options = &arguments->options;
	struct error err = { 0 };

	options->interval_ns = 10 * NS_PER_SEC;
	options->store.max_bytes = GIB;
	options->pusher.spool.max_bytes = 256 * MIB;
	options->pusher.timeout_ns = 15 * NS_PER_SEC;
	int status = command_line_read(&line, arguments, argc, argv);

	if (status != GO_ON)
		return status;
	arguments->environment = (struct environment_reader){ is_left_to_environment, is_list,
							      take_option, .context = arguments };
	if (refuse_command("agent", argv[optind], &err) ||
	    environment_read(&arguments->environment, long_options, &err) ||
	    finish(arguments, &err))
		return usage_error("agent", &err);
	return GO_ON;
}

void agent_arguments_free(struct agent_arguments *arguments)
{
	capture_arguments_free(&arguments->capture);
	environment_reader_free(&arguments->environment);
	VEC_FREE(&arguments->options.labels);
	VEC_FREE(&arguments->given);
	VEC_FOREACH(text, &arguments->texts)
		free(*text);
	VEC_FREE(&arguments->texts);
}
