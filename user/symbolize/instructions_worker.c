// The worker's side of instructions_read().
#include "elf/decompress.h"
#include "symbolize/disassembler.h"

static int serve(void *context __attribute__((unused)), struct served_request *request,
		 struct buffer *reply, struct error *err)
{
	const char *build_id = cursor_string(&request->body);
	size_t count = request->body.left / sizeof(struct code_point);
	AUTO_FREE struct code_point *points = mem_alloc(count, sizeof(*points));
	AUTO(sources_close) struct sources sources = { 0 };

	cursor_read(&request->body, points, count * sizeof(*points));
	int ret = sources_open_recorded(&sources, request, build_id, err);

	// A debug file would not do here.
	if (ret)
		return error_remedy(err, ret, "Put that build in a folder given by --debug-dir.");
	sources_find_debug(&sources);
	return disassembler_run(&sources, points, count, reply, err);
}

void instructions_worker_main(int argc, char **argv)
{
	decompress_load_libraries();
	disassembler_load_library();
	worker_serve(argc, argv, serve, NULL);
}
