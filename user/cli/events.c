// sonde events: lists what -e takes on this host.
#include "source/events.h"

#include "base/log.h"
#include "base/text.h"
#include "cli/command.h"
#include "cli/command_line.h"
#include "sampler/host.h"
#include "source/hits/counters.h"
#include "source/hits/tracepoints.h"
#include "source/probes.h"

static const char help[] =
	"usage: sonde events [WORD|PATH]\n"
	"\n"
	"Lists the events that -e takes on this host, or those whose names have that word. With\n"
	"the path of a program or a library, it lists the static probes in that file.\n";

struct listing {
	const char *word;
	size_t count;
};

static void print_event(struct listing *listing, const char *name, const char *meaning)
{
	AUTO_FREE char *shown = text_printable(name);

	if (!strstr(name, listing->word))
		return;
	listing->count++;
	printf("%-*s%s\n", *meaning ? 26 : 0, shown, meaning);
}

static void print_tracepoint(void *listing, const char *name)
{
	print_event(listing, name, "");
}

static int list_host(const char *word)
{
	struct listing listing = { .word = word };
	bool has_probes = !access("/sys/bus/event_source/devices/uprobe", F_OK);
	bool has_counters = false;
	struct error err = { 0 };

	for (const struct counter *counter = counters; counter->name; counter++)
		has_counters |= counter->meaning && !counter_check(counter->name, &err);
	for (const struct event_kind *kind = event_kinds; kind->name; kind++) {
		if (strstr(kind->name, ":PATH:") ? has_probes
						 : has_counters || strcmp(kind->name, "rNNNN") != 0)
			print_event(&listing, kind->name, kind->meaning);
	}
	for (const struct counter *counter = counters; counter->name; counter++) {
		if (counter->meaning && !counter_check(counter->name, NULL))
			print_event(&listing, counter->name, counter->meaning);
	}
	if (tracepoints_list(print_tracepoint, &listing, &err))
		log_warning("%s. %s", err.message, err.remedy);
	fflush(stdout);
	if (!has_counters && !*word && !host_check_privileges(NULL))
		log_note("This host has no hardware counters that can be sampled.");
	if (listing.count)
		return EXIT_SUCCESS;
	error_say(&err, -ENOENT, "no event of this host has '%s' in its name", word);
	error_remedy(&err, -ENOENT, "For a file, give a path with a slash.");
	return failure(&err);
}

static int list_file(const char *path)
{
	AUTO(probed_file_free) struct probed_file file = { 0 };
	AUTO(pool_free) struct pool names = { 0 };
	struct listing listing = { .word = "" };
	struct error err = { 0 };

	if (probed_file_open(&file, path, &err) ||
	    probed_file_find(&file, SITES_STATIC, (const char *const[]){ NULL }, &err))
		return failure(&err);
	VEC_FOREACH(site, &file.sites) {
		AUTO_FREE char *name = mem_printf("usdt:%s:%s", path, site->name);

		if (pool_add_string(&names, name) == listing.count)
			print_event(&listing, name, "");
	}
	if (!listing.count)
		log_note("%s has no static probes. uprobe:%s:SYMBOL takes any of its functions.",
			 path, path);
	return EXIT_SUCCESS;
}

static int run(int argc, char **argv)
{
	static const struct option options[] = { { "help", no_argument, NULL, 'h' }, { 0 } };
	static const struct command_line line = { ":h", options, { help }, NULL };
	int status = command_line_read(&line, NULL, argc, argv);
	struct error err = { 0 };

	if (status != GO_ON)
		return status;
	if (argc - optind > 1) {
		error_say(&err, -EINVAL, "events takes one word or path, not %d", argc - optind);
		return usage_error("events", &err);
	}
	const char *word = argv[optind] ?: "";

	return strchr(word, '/') ? list_file(word) : list_host(word);
}

const struct command events_command = {
	.name = "events",
	.summary = "list the events that can be sampled on this host",
	.run = run,
};
