// sonde addr2line: names addresses in one binary.
#include <ctype.h>
#include <fcntl.h>
#include <poll.h>

#include "base/log.h"
#include "base/numbers.h"
#include "base/scope.h"
#include "base/text.h"
#include "cli/addr2line_output.h"
#include "cli/command.h"
#include "cli/command_line.h"
#include "cli/naming_arguments.h"
#include "symbolize/symbolizer.h"

// Bounds the memory that endless input can take.
#define MAX_BATCH_ADDRESSES 1000000
#define MAX_WORD_LENGTH 64
#define BYTE_ORDER_MARK "\xef\xbb\xbf"
// A file is read once for a batch, so it pays to wait a little for a slow writer.
#define INPUT_PAUSE_MS 20

static const char usage[] =
	"usage: sonde addr2line -e BINARY [OPTION]... [ADDRESS]...\n"
	"\n"
	"Prints the function, file and line of each address, inlined calls first. Addresses are\n"
	"hexadecimal, as nm and objdump show them. With none, they are read from standard input.\n"
	"\n"
	"  -e, --exe BINARY     the program, library or debug file\n"
	"      --json           one JSON object for each address\n"
	"      --debug-dir DIR  look for debug files here too; may be repeated\n"
	"  -v, --verbose        say where the names came from\n";

enum {
	OPTION_JSON = FIRST_OPTION_AFTER_NAMING,
};

struct request {
	const char *path;
	bool json;
	struct naming_arguments naming;
	struct binary binary;
	struct symbolizer *symbolizer;
	VEC(uint64_t) waiting;
	bool explained;
};

static void request_free(struct request *request)
{
	symbolizer_destroy(request->symbolizer);
	close_fd(&request->binary.fd);
	close_fd(&request->binary.root_fd);
	free((void *)request->binary.path);
	naming_arguments_free(&request->naming);
	VEC_FREE(&request->waiting);
}

static int answer_waiting(struct request *request, struct error *err)
{
	AUTO(names_free) struct names names = { 0 };

	symbolizer_name_elf_addrs(request->symbolizer, &request->binary, request->waiting.items,
				  request->waiting.count, &names);
	if (names.unreadable) {
		error_say(err, -ENOEXEC, "%s: %s", request->path, names.origin);
		return error_remedy(err, -ENOEXEC,
				    "-e takes a program, a shared library or a debug file.");
	}
	bool all_named = print_frames(request->waiting.items, &names, request->json);

	if (fflush(stdout) || ferror(stdout))
		return error_set(err, errno ? -errno : -EIO, "write to standard output");
	if (!all_named && !request->explained && *names.remedy && !names.warned) {
		log_warning("%s: %s. %s", request->path, names.origin, names.remedy);
		request->explained = true;
	} else if (request->waiting.count) {
		log_debug("%s: %s", request->path, names.origin);
	}
	request->waiting.count = 0;
	return 0;
}

static int add_address(struct request *request, const char *word, struct error *err)
{
	char *end;

	errno = 0;
	uint64_t elf_addr = strtoull(word, &end, 16);

	if (!isxdigit((unsigned char)word[0]) || *end || errno) {
		error_say(err, -EINVAL, "'%s' is not an address", word);
		return error_remedy(err, -EINVAL,
				    "Give up to 16 hexadecimal digits, such as 0x11a9.");
	}
	VEC_PUSH(&request->waiting, elf_addr);
	return 0;
}

struct word {
	char text[MAX_WORD_LENGTH + 1];
	size_t length;
};

static int add_character(struct request *request, struct word *word, char character,
			 struct error *err)
{
	if (!isspace((unsigned char)character)) {
		if (word->length < MAX_WORD_LENGTH) {
			word->text[word->length++] = (char)(character ? character : '?');
			return 0;
		}
		// Its start alone could pass for an address.
		memset(word->text + MAX_WORD_LENGTH - 3, '.', 3);
	}
	word->text[word->length] = '\0';
	word->length = 0;
	const char *text = word->text;

	if (text_starts_with(text, BYTE_ORDER_MARK))
		text += strlen(BYTE_ORDER_MARK);
	int ret = *text ? add_address(request, text, err) : 0;

	if (ret)
		answer_waiting(request, NULL);
	return ret;
}

// Answers whenever the input pauses, so that it can be typed or driven by another program.
static int answer_input(struct request *request, struct error *err)
{
	struct pollfd input = { .fd = STDIN_FILENO, .events = POLLIN };
	struct word word = { 0 };
	char block[64 * KIB];
	ssize_t got = 0;
	int ret = 0;

	while (!ret && (got = read(STDIN_FILENO, block, sizeof(block))) > 0) {
		for (ssize_t i = 0; i < got && !ret; i++)
			ret = add_character(request, &word, block[i], err);
		if (!ret && request->waiting.count &&
		    (request->waiting.count >= MAX_BATCH_ADDRESSES ||
		     !poll(&input, 1, INPUT_PAUSE_MS)))
			ret = answer_waiting(request, err);
	}
	if (got < 0)
		return error_set(err, -errno, "read standard input");
	ret = ret ? ret : add_character(request, &word, '\n', err);
	return ret ? ret : answer_waiting(request, err);
}

static int start(struct request *request, struct error *err)
{
	struct binary *binary = &request->binary;

	binary->fd = open(request->path, O_PATH | O_CLOEXEC);
	if (binary->fd < 0)
		return error_set(err, -errno, "open %s", request->path);
	binary->root_fd = open("/", O_PATH | O_CLOEXEC);
	binary->path = realpath(request->path, NULL) ?: mem_strdup(request->path);
	request->symbolizer = symbolizer_create(&(struct symbolizer_options){
		.debug_dirs = request->naming.debug_dirs.items,
		.debug_dir_count = request->naming.debug_dirs.count,
		.files_only = true,
	});
	return 0;
}

static int take_option(void *context, int option, const char *value, struct error *err)
{
	struct request *request = context;

	if (option == 'e')
		request->path = value;
	else if (option == OPTION_JSON)
		request->json = true;
	else
		return naming_arguments_take(&request->naming, option, value, err);
	return 0;
}

static int run(int argc, char **argv)
{
	static const struct option options[] = {
		{ "exe", required_argument, NULL, 'e' },
		{ "json", no_argument, NULL, OPTION_JSON },
		NAMING_LONG_OPTIONS,
		{ "help", no_argument, NULL, 'h' },
		{ 0 },
	};
	static const struct command_line line = {
		":e:h" NAMING_SHORT_OPTIONS, options, { usage }, take_option
	};
	AUTO(request_free) struct request request = { .binary = { .fd = -1, .root_fd = -1 } };
	struct error err = { 0 };
	int status = command_line_read(&line, &request, argc, argv);

	if (status != GO_ON)
		return status;
	if (!request.path) {
		error_say(&err, -EINVAL, "-e BINARY is missing");
		return usage_error(argv[0], &err);
	}
	for (int i = optind; i < argc; i++) {
		if (add_address(&request, argv[i], &err))
			return usage_error(argv[0], &err);
	}
	if (start(&request, &err) ||
	    (optind < argc ? answer_waiting(&request, &err) : answer_input(&request, &err)))
		return failure(&err);
	return EXIT_SUCCESS;
}

const struct command addr2line_command = {
	.name = "addr2line",
	.summary = "name addresses in a binary",
	.run = run,
};
