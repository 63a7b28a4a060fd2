#include "cli/agent_arguments.h"

#include <zlib.h>

#include "base/clock.h"
#include "base/text.h"
#include "capture/budget.h"
#include "cli/command_line.h"

#define DEFAULT_HZ 19
#define DEFAULT_DIR "/var/lib/sonde"
#define MIN_INTERVAL_NS (100 * NS_PER_MS)
#define MAX_INTERVAL_NS (3600 * NS_PER_SEC)
#define DEFAULT_TIMEOUT_NS (15 * NS_PER_SEC)
#define MIN_DISK (4 * KIB)
#define MAX_LABEL_BYTES 500
// Servers limit the labels of a series, and sonde adds up to seven of its own.
#define MAX_LABELS 20

enum {
	OPTION_INTERVAL = FIRST_COMMAND_OPTION,
	OPTION_MAX_MEMORY,
	OPTION_FIXED_LABEL,
	OPTION_DIR,
	OPTION_MAX_DISK,
	OPTION_LISTEN,
	OPTION_TOKEN_FILE,
	FIRST_EXPORT_OPTION,
};

// Each exporter has these options.
enum {
	EXPORT_URL,
	EXPORT_HEADERS,
	EXPORT_CA,
	EXPORT_TIMEOUT,
	EXPORT_SPOOL,
	EXPORT_MAX_SPOOL,
	EXPORT_OPTION_COUNT,
};

#define EXPORT_OPTION(index, which) (FIRST_EXPORT_OPTION + (index)*EXPORT_OPTION_COUNT + (which))
// clang-format off
#define EXPORT_LONG_OPTIONS(name, option, spool) \
	{ option, required_argument, NULL, EXPORT_OPTION(EXPORTER_##name, EXPORT_URL) }, \
	{ option "-headers", required_argument, NULL, EXPORT_OPTION(EXPORTER_##name, EXPORT_HEADERS) }, \
	{ option "-ca", required_argument, NULL, EXPORT_OPTION(EXPORTER_##name, EXPORT_CA) }, \
	{ option "-timeout", required_argument, NULL, EXPORT_OPTION(EXPORTER_##name, EXPORT_TIMEOUT) }, \
	{ spool, required_argument, NULL, EXPORT_OPTION(EXPORTER_##name, EXPORT_SPOOL) }, \
	{ "max-" spool, required_argument, NULL, EXPORT_OPTION(EXPORTER_##name, EXPORT_MAX_SPOOL) },
#define EXPORT_DEFAULTS(name, url_option, spool_option) \
	{ &name##_exporter, spool_option, { .option = url_option }, .spool.max_bytes = 256 * MIB },
// clang-format on

static const struct option long_options[] = {
	CAPTURE_LONG_OPTIONS,
	{ "interval", required_argument, NULL, OPTION_INTERVAL },
	{ "max-memory", required_argument, NULL, OPTION_MAX_MEMORY },
	{ "label", required_argument, NULL, OPTION_FIXED_LABEL },
	{ "dir", required_argument, NULL, OPTION_DIR },
	{ "max-disk", required_argument, NULL, OPTION_MAX_DISK },
	{ "listen", required_argument, NULL, OPTION_LISTEN },
	{ "token-file", required_argument, NULL, OPTION_TOKEN_FILE },
	{ "help", no_argument, NULL, 'h' },
	EXPORTERS(EXPORT_LONG_OPTIONS){ 0 },
};

static const char help[] =
	"usage: sonde agent [OPTION]...\n"
	"\n"
	"Samples all the time, and stores, serves or pushes a profile of each interval. With none\n"
	"of --dir, --listen, --push and --otlp it stores them in " DEFAULT_DIR ". An option can\n"
	"also be a variable, such as SONDE_MAX_DISK=2G.\n"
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
	"Push to OpenTelemetry; the OTEL_EXPORTER_OTLP_* variables work too:\n"
	"      --otlp URL            an OTLP/HTTP receiver, such as http://localhost:4318\n"
	"      --otlp-headers FILE   as --push-headers\n"
	"      --otlp-ca FILE        as --push-ca\n"
	"      --otlp-timeout TIME   as --push-timeout\n"
	"      --otlp-spool DIR      as --spool\n"
	"      --max-otlp-spool SIZE\n"
	"                            as --max-spool\n"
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

// This list does not grow with sonde's labels, since a key that --label once took must keep
// working. Such a label replaces the sample's own.
static bool is_reserved_key(const char *key)
{
	AUTO_FREE char *word = mem_printf(" %s ", key);

	return strstr(
		" comm process thread pid tid cgroup container container_id image pod namespace "
		"truncated ",
		word);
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
	if (is_reserved_key(key) || label_pairs_have(labels, key)) {
		error_say(err, -EINVAL, "samples already have the label '%s'", key);
		return error_remedy(err, -EINVAL, "Choose another key.");
	}
	if (labels->count == MAX_LABELS)
		return error_say(err, -EINVAL, "--label can be given at most %d times", MAX_LABELS);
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

static int take_export_option(struct agent_arguments *arguments, int option, const char *value,
			      struct error *err)
{
	int number = option - FIRST_EXPORT_OPTION;
	struct exporter_options *exporter =
		&arguments->options.exporters[number / EXPORT_OPTION_COUNT];
	const struct option *known = long_options;
	char *url = NULL;
	int ret;

	while (known->val != option)
		known++;
	AUTO_FREE char *name = mem_printf("--%s", known->name);

	switch (number % EXPORT_OPTION_COUNT) {
	case EXPORT_URL:
		ret = http_url_parse(known->name, value, exporter->ops->url_path, &url, err);
		exporter->http.url = keep(arguments, url);
		return ret;
	case EXPORT_HEADERS:
		return take_path(name, value, &exporter->http.headers_path, err);
	case EXPORT_CA:
		return take_path(name, value, &exporter->http.ca_path, err);
	case EXPORT_TIMEOUT:
		return parse_time(name, value, &exporter->http.timeout_ns, err);
	case EXPORT_SPOOL:
		return take_path(name, value, &exporter->spool.path, err);
	default:
		return take_size(name, value, MIN_DISK, &exporter->spool.max_bytes, err);
	}
}

static int take_option(void *context, int option, const char *value, struct error *err)
{
	struct agent_arguments *arguments = context;
	struct agent_options *options = &arguments->options;
	uint64_t bytes = 0;
	int ret;

	if (option >= FIRST_EXPORT_OPTION)
		return take_export_option(arguments, option, value, err);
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
	return option == 'a' || option == 'p' || option == OPTION_CHILDREN ||
	       option == OPTION_COMM || option == OPTION_UNIT || option == OPTION_CGROUP ||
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

// The command line wins, and a target on it replaces all those of the environment. --children is
// no target by itself, so it replaces none.
static bool is_left_to_environment(void *context, int option)
{
	VEC_FOREACH(given, &((struct agent_arguments *)context)->given) {
		if (*given == option ||
		    (is_target(*given) && *given != OPTION_CHILDREN && is_target(option)))
			return false;
	}
	return option != 'h';
}

static bool is_list(int option)
{
	return is_target(option) || option == OPTION_FIXED_LABEL || option == OPTION_DEBUG_DIR ||
	       option == OPTION_MAP_SIZE || option == 'e';
}

// As with every output, what is written under sudo belongs to the user who ran it.
static void choose_owner(struct folder_options *folder, bool is_users)
{
	const char *user = getenv("SUDO_UID");
	const char *group = getenv("SUDO_GID");
	uint64_t ids[2];

	folder->owner = FOLDER_NO_OWNER;
	if (!is_users || geteuid() || !user || !group ||
	    parse_number("", user, 0, UINT32_MAX, &ids[0], NULL) ||
	    parse_number("", group, 0, UINT32_MAX, &ids[1], NULL))
		return;
	folder->owner = (uid_t)ids[0];
	folder->group = (gid_t)ids[1];
}

static void choose_folders(struct agent_arguments *arguments)
{
	struct agent_options *options = &arguments->options;
	const char *dir = options->store.path;
	bool has_output = dir || options->server.address.any.sa_family != AF_UNSPEC;
	// systemd sets this for a unit with StateDirectory=.
	const char *state = getenv("STATE_DIRECTORY") ?: "";
	const char *home =
		*state ? keep(arguments, mem_printf("%.*s", (int)strcspn(state, ":"), state))
		       : DEFAULT_DIR;

	choose_owner(&options->store, dir);
	for (size_t i = 0; i < EXPORTER_COUNT; i++) {
		struct folder_options *spool = &options->exporters[i].spool;
		const char *name = options->exporters[i].spool_option;
		const char *url = options->exporters[i].http.url;

		choose_owner(spool, dir || spool->path);
		// OpenTelemetry's variables may be meant for other programs, and do not stop the
		// store.
		has_output = has_output || (url && url != arguments->otel.url);
		if (!url || spool->path)
			continue;
		// The default folder depends on the URL, so one server's windows never go to
		// another.
		spool->path = keep(arguments,
				   dir ? mem_printf("%s/%s", dir, name)
				       : mem_printf("%s/%s-%08lx", home, name,
						    crc32_z(0, (const Bytef *)url, strlen(url))));
	}
	if (!has_output)
		options->store.path = home;
}

static size_t default_budget(const struct sampler_options *sampler)
{
	uint64_t cpus = cpu_set_count(&sampler->cpus) ?: (uint64_t)sysconf(_SC_NPROCESSORS_ONLN);

	return budget_default(cpus * sampler->frequency_hz);
}

static int check_export_companions(const struct agent_arguments *arguments, int index,
				   struct error *err)
{
	const struct exporter_options *exporter = &arguments->options.exporters[index];
	const struct http_client_options *http = &exporter->http;
	const char *name = http->option;
	const char *spool = exporter->spool_option;

	if (http->headers_path && !http->url)
		return error_say(err, -EINVAL, "--%s-headers goes with --%s", name, name);
	if (http->ca_path && !text_starts_with(http->url ?: "", "https:"))
		return error_say(err, -EINVAL, "--%s-ca goes with --%s and an https URL", name,
				 name);
	if (exporter->spool.path && !http->url)
		return error_say(err, -EINVAL, "--%s goes with --%s", spool, name);
	if (was_given(arguments, EXPORT_OPTION(index, EXPORT_MAX_SPOOL)) && !http->url)
		return error_say(err, -EINVAL, "--max-%s goes with --%s", spool, name);
	return 0;
}

// An option that would do nothing is refused, since the user has probably forgotten another.
static int check_companions(const struct agent_arguments *arguments, struct error *err)
{
	const struct agent_options *options = &arguments->options;
	int ret = 0;

	if (options->server.token_path && options->server.address.any.sa_family == AF_UNSPEC)
		return error_say(err, -EINVAL, "--token-file goes with --listen");
	if (was_given(arguments, OPTION_MAX_DISK) && !options->store.path)
		return error_say(err, -EINVAL, "--max-disk goes with --dir");
	for (int i = 0; !ret && i < EXPORTER_COUNT; i++)
		ret = check_export_companions(arguments, i, err);
	return ret;
}

static int finish(struct agent_arguments *arguments, struct error *err)
{
	struct capture_options *capture = &arguments->capture.options;
	struct agent_options *options = &arguments->options;
	int ret = capture_arguments_finish(&arguments->capture, DEFAULT_HZ, err);

	ret = ret ?: otel_variables_read(&arguments->otel, &options->exporters[EXPORTER_otlp], err);
	for (size_t i = 0; i < EXPORTER_COUNT; i++) {
		struct http_client_options *http = &options->exporters[i].http;

		http->timeout_ns = http->timeout_ns ?: DEFAULT_TIMEOUT_NS;
	}
	choose_folders(arguments);
	ret = ret ?: check_companions(arguments, err);
	capture->is_continuous = true;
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
	struct error err = { 0 };

	arguments->options = (struct agent_options){
		.interval_ns = 10 * NS_PER_SEC,
		.store.max_bytes = GIB,
		.exporters = { EXPORTERS(EXPORT_DEFAULTS) },
	};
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
	otel_variables_free(&arguments->otel);
	for (size_t i = 0; i < EXPORTER_COUNT; i++)
		VEC_FREE(&arguments->options.exporters[i].labels);
	VEC_FREE(&arguments->given);
	VEC_FOREACH(text, &arguments->texts)
		free(*text);
	VEC_FREE(&arguments->texts);
}
