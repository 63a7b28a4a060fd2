#include "cli/outputs.h"

#include <sys/ioctl.h>

#include "base/log.h"
#include "format/format.h"
#include "os/output_file.h"

struct output {
	char *path;
	struct output_file *file;
	const struct format *format;
};

struct outputs {
	VEC(struct output) list;
	bool reader_may_leave;
};

static int name_the_formats(struct error *err)
{
	AUTO_FREE char *formats = format_list();

	return error_remedy(err, -EINVAL, "Choose one by extension or with -f: %s.", formats);
}

static int choose_format(struct output *output, struct error *err)
{
	if (!output->format)
		output->format = format_by_extension(output->path);
	if (!output->format && output_file_is_stream(output->file))
		output->format = format_default();
	if (!output->format) {
		error_say(err, -EINVAL, "cannot tell the format of %s from its name", output->path);
		return name_the_formats(err);
	}
	if (output->format->is_binary && output_file_is_terminal(output->file)) {
		error_say(err, -EINVAL, "-o %s is a terminal, and %s is binary", output->path,
			  output->format->name);
		return error_remedy(err, -EINVAL, "Redirect it, name a file, or add -f folded.");
	}
	return 0;
}

static int add_output(struct outputs *outputs, const char *path, const struct format *format,
		      struct error *err)
{
	AUTO_DESTROY(output_file) struct output_file *file = NULL;
	int ret = output_file_create(path, &file, err);

	if (!ret)
		ret = outputs_check_distinct(outputs, file, path, err);
	if (ret)
		return ret;
	VEC_PUSH(&outputs->list, { mem_strdup(path), TAKE(file), format });
	return choose_format(VEC_LAST(&outputs->list), err);
}

int outputs_create(const char *const *paths, size_t count, const char *format, struct outputs **out,
		   struct error *err)
{
	AUTO_DESTROY(outputs) struct outputs *outputs = NEW(struct outputs);
	const struct format *chosen = format ? format_by_name(format) : NULL;

	if (format && !chosen) {
		error_say(err, -EINVAL, "there is no format '%s'", format);
		return name_the_formats(err);
	}
	for (size_t i = 0; i < count; i++) {
		int ret = add_output(outputs, paths[i], chosen, err);

		if (ret)
			return ret;
	}
	*out = TAKE(outputs);
	return 0;
}

void outputs_destroy(struct outputs *outputs)
{
	if (!outputs)
		return;
	VEC_FOREACH(output, &outputs->list) {
		output_file_destroy(output->file);
		free(output->path);
	}
	VEC_FREE(&outputs->list);
	free(outputs);
}

int outputs_check_distinct(const struct outputs *outputs, const struct output_file *file,
			   const char *path, struct error *err)
{
	VEC_FOREACH(output, &outputs->list) {
		if (output_file_same(output->file, file)) {
			error_say(err, -EINVAL, "the outputs %s and %s are the same file",
				  output->path, path);
			return error_remedy(err, -EINVAL, "Give each a file of its own.");
		}
	}
	return 0;
}

bool outputs_use_stdout(const struct outputs *outputs)
{
	VEC_FOREACH(output, &outputs->list) {
		if (output_file_is_stdout(output->file))
			return true;
	}
	return false;
}

bool outputs_show_only_functions(const struct outputs *outputs)
{
	VEC_FOREACH(output, &outputs->list) {
		if (!output->format->shows_only_functions)
			return false;
	}
	return true;
}

void outputs_let_reader_leave(struct outputs *outputs)
{
	outputs->reader_may_leave = true;
}

int outputs_check_comparison(const struct outputs *outputs, struct error *err)
{
	VEC_FOREACH(output, &outputs->list) {
		if (!output->format->can_compare) {
			error_say(err, -EINVAL, "-o %s is %s, which cannot show a comparison",
				  output->path, output->format->name);
			return error_remedy(err, -EINVAL,
					    "Choose txt, markdown, json, html, svg or folded.");
		}
	}
	return 0;
}

// 0 unless it is the terminal.
static size_t columns_of(const struct output_file *file)
{
	struct winsize terminal = { 0 };

	if (!output_file_is_stdout(file) || !output_file_is_terminal(file))
		return 0;
	ioctl(STDOUT_FILENO, TIOCGWINSZ, &terminal);
	return terminal.ws_col ? terminal.ws_col : 80;
}

static int write_output(const struct output *output, struct presentation shown, struct error *err)
{
	AUTO_BUFFER struct buffer bytes = { 0 };

	shown.columns = columns_of(output->file);
	int ret = output->format->write(&shown, &bytes, err);

	if (ret && output_file_is_stdout(output->file))
		return ret;
	if (ret)
		return error_wrap(err, ret, "cannot write %s", output->path);
	log_clear_status();
	return output_file_write(output->file, bytes.items, bytes.count, err);
}

int outputs_present(struct outputs *outputs, const struct presentation *shown)
{
	int status = 0;

	VEC_FOREACH(output, &outputs->list) {
		struct error err = { 0 };
		int ret = write_output(output, *shown, &err);

		if (ret && !(ret == -EPIPE && outputs->reader_may_leave)) {
			log_error(&err);
			status = ret;
		}
	}
	return status;
}

int outputs_write(struct outputs *outputs, const struct profile *profile)
{
	return outputs_present(outputs,
			       &(struct presentation){ .sides[SIDE_AFTER].profile = profile });
}
