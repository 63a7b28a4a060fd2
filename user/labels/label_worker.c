// The worker's side of examine(). A request with a body is a process's context, and any other a
// file.
#include "elf/elf_file.h"
#include "labels/examine.h"
#include "worker/channel.h"
#include "worker/serve.h"

#include "process_context.pb-c.h"

char *service_of_context(const void *bytes, size_t size)
{
	Published__Context *context = published__context__unpack(NULL, size, bytes);
	const Published__Resource *resource = context ? context->resource : NULL;
	ProtobufCBinaryData name = { 0 };

	for (size_t i = 0; resource && i < resource->n_attributes; i++) {
		const Published__Attribute *attribute = resource->attributes[i];

		if (attribute->value && !strcmp(attribute->key, "service.name"))
			name = attribute->value->text;
	}
	char *service = mem_printf("%.*s", (int)name.len, name.len ? (const char *)name.data : "");

	published__context__free_unpacked(context, NULL);
	return service;
}

static int serve(void *context __attribute__((unused)), struct served_request *request,
		 struct buffer *reply, struct error *err)
{
	AUTO_DESTROY(elf_file) struct elf_file *file = NULL;

	if (request->body.left) {
		AUTO_FREE char *service =
			service_of_context(request->body.next, request->body.left);

		buffer_put(reply, service, strnlen(service, MAX_SERVICE_BYTES - 1));
		return 0;
	}
	int fd = worker_open(FOLDER_BINARY, "");
	struct label_facts facts = fd < 0 || elf_file_create(fd, &file, err)
					   ? (struct label_facts){ 0 }
					   : label_facts_of(file);

	buffer_put(reply, &facts, sizeof(facts));
	return error_is_shortage(fd) ? error_set(err, fd, "open it") : 0;
}

void label_worker_main(int argc, char **argv)
{
	worker_serve(argc, argv, serve, NULL);
}
