// Lines are put together by hand: printf() and a JSON object for each frame would take longer than
// finding the names.
#include "cli/addr2line_output.h"

#include <json-c/json.h>

#include "base/buffer.h"
#include "base/hashmap.h"
#include "base/numbers.h"
#include "base/scope.h"
#include "base/text.h"

#define FLUSH_BYTES (64 * KIB)

struct printer {
	bool as_json;
	struct buffer out;
	struct hashmap escaped; // by the address of the string, since equal ones are shared
};

static inline void put_text(struct printer *printer, const char *text)
{
	buffer_put(&printer->out, text, strlen(text));
}

static inline void put_number(struct printer *printer, uint64_t number, unsigned base)
{
	char digits[20];
	size_t first = sizeof(digits);

	do {
		digits[--first] = "0123456789abcdef"[number % base];
		number /= base;
	} while (number);
	buffer_put(&printer->out, digits + first, sizeof(digits) - first);
}

static bool is_plain(const char *text)
{
	while (*text >= ' ' && *text <= '~' && *text != '"' && *text != '\\')
		text++;
	return !*text;
}

// Without the quotes.
static char *escape_for_json(const char *text)
{
	AUTO_FREE char *valid = text_to_utf8(text);
	struct json_object *string = json_object_new_string(valid);
	const char *quoted = json_object_to_json_string_ext(string, JSON_C_TO_STRING_NOSLASHESCAPE);
	char *escaped = mem_printf("%.*s", (int)strlen(quoted) - 2, quoted + 1);

	json_object_put(string);
	return escaped;
}

static void put_escaped(struct printer *printer, const char *text)
{
	char *escaped = hashmap_get(&printer->escaped, (uintptr_t)text);

	if (!escaped) {
		if (is_plain(text))
			escaped = (char *)text;
		else
			escaped = printer->as_json ? escape_for_json(text) : text_printable(text);
		hashmap_put(&printer->escaped, (uintptr_t)text, escaped);
	}
	put_text(printer, escaped);
}

static void put_json(struct printer *printer, uint64_t elf_addr, const struct source_frame *frames,
		     uint32_t count)
{
	put_text(printer, "{\"address\":\"0x");
	put_number(printer, elf_addr, 16);
	put_text(printer, "\",\"frames\":[");
	for (uint32_t i = 0; i < count; i++) {
		put_text(printer, "{\"function\":\"");
		put_escaped(printer, frames[i].name);
		put_text(printer, "\",\"linkage_name\":\"");
		put_escaped(printer, frames[i].system_name);
		put_text(printer, "\",\"file\":\"");
		put_escaped(printer, frames[i].file);
		put_text(printer, "\",\"line\":");
		put_number(printer, frames[i].line, 10);
		put_text(printer, ",\"start_line\":");
		put_number(printer, frames[i].start_line, 10);
		put_text(printer, i + 1 < count ? "}," : "}");
	}
	put_text(printer, "]}\n");
}

static void put_lines(struct printer *printer, uint64_t elf_addr, const struct source_frame *frames,
		      uint32_t count)
{
	put_text(printer, "0x");
	put_number(printer, elf_addr, 16);
	for (uint32_t i = 0; i < count; i++) {
		put_text(printer, i ? "  inlined in " : ": ");
		put_escaped(printer, frames[i].name);
		if (*frames[i].file) {
			put_text(printer, " at ");
			put_escaped(printer, frames[i].file);
			put_text(printer, ":");
			put_number(printer, frames[i].line, 10);
		}
		put_text(printer, "\n");
	}
}

bool print_frames(const uint64_t *elf_addrs, const struct names *names, bool as_json)
{
	struct printer printer = { .as_json = as_json };
	bool all_named = true;

	for (size_t i = 0; i < names->addresses.count; i++) {
		const struct address_names *address = &names->addresses.items[i];

		(as_json ? put_json : put_lines)(&printer, elf_addrs[i],
						 &names->frames.items[address->first_frame],
						 address->frame_count);
		all_named &= address->named;
		if (printer.out.count >= FLUSH_BYTES || i + 1 == names->addresses.count) {
			fwrite(printer.out.items, 1, printer.out.count, stdout);
			printer.out.count = 0;
		}
	}
	HASHMAP_FOREACH(entry, &printer.escaped) {
		if ((uintptr_t)entry->value != entry->key)
			free(entry->value);
	}
	hashmap_free(&printer.escaped);
	VEC_FREE(&printer.out);
	return all_named;
}
