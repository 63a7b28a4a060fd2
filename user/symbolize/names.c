#include "symbolize/names.h"

#include <inttypes.h>

#include "base/scope.h"
#include "base/text.h"

void names_free(struct names *names)
{
	VEC_FREE(&names->addresses);
	VEC_FREE(&names->frames);
	VEC_FREE(&names->kernel_modules);
	pool_free(&names->strings);
	*names = (struct names){ 0 };
}

const char *names_keep(struct names *names, const char *text)
{
	return pool_get(&names->strings, pool_add_string(&names->strings, text));
}

void names_add_address(struct names *names, const struct source_frame *frames, uint32_t count)
{
	VEC_PUSH(&names->addresses, { .first_frame = (uint32_t)names->frames.count,
				      .frame_count = count,
				      .named = true });
	for (uint32_t i = 0; i < count; i++)
		VEC_PUSH(&names->frames, { names_keep(names, frames[i].name),
					   names_keep(names, frames[i].system_name),
					   names_keep(names, frames[i].file), frames[i].line,
					   frames[i].start_line });
}

void names_add_unnamed(struct names *names, const char *path, uint64_t start)
{
	AUTO_FREE char *text = mem_printf("%s+0x%" PRIx64, text_basename(path), start);
	const char *name = names_keep(names, text);

	VEC_PUSH(&names->addresses,
		 { .first_frame = (uint32_t)names->frames.count, .frame_count = 1 });
	VEC_PUSH(&names->frames, { .name = name, .system_name = name, .file = "" });
}
