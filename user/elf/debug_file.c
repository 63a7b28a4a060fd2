#include "elf/debug_file.h"

#include <stdarg.h>
#include <zlib.h>

#include "base/buffer.h"
#include "base/numbers.h"
#include "base/text.h"
#include "elf/section.h"

// One search in progress.
struct hunt {
	const struct debug_search *search;
	// Says why a candidate is not the file wanted, or returns NULL.
	const char *(*objection)(const struct hunt *hunt, const struct elf_file *candidate);
	const struct elf_file *binary;
	const char *build_id;
	uint32_t crc;
	bool (*accept)(const struct elf_file *candidate, void *context);
	void *context;
	char rejected[400];
	struct debug_file *out;
};

PRINTF_LIKE(3) static void append(char *text, size_t size, const char *format, ...)
{
	size_t used = strlen(text);
	va_list args;

	va_start(args, format);
	vsnprintf(text + used, size - used, format, args);
	va_end(args);
}

static void reject(struct hunt *hunt, const char *path, const char *reason)
{
	AUTO_FREE char *note = mem_printf("; %s: %s", path, reason);

	// Outside a container the target's root is the host's, so each file is seen twice.
	if (!strstr(hunt->rejected, note))
		append(hunt->rejected, sizeof(hunt->rejected), "%s", note);
}

static const char *describe_open_failure(int code)
{
	if (code == -EINVAL)
		return "not a regular file";
	if (code == -ETIMEDOUT)
		return "its filesystem does not answer";
	return code == -ENOEXEC ? "not an ELF file" : strerror(-code);
}

static bool is_same_file(const struct elf_file *a, const struct elf_file *b)
{
	size_t a_size;
	size_t b_size;
	const uint8_t *a_bytes = elf_file_bytes(a, &a_size);
	const uint8_t *b_bytes = elf_file_bytes(b, &b_size);

	// The first page holds the build ID and tells where the section headers are.
	return a_size == b_size && !memcmp(a_bytes, b_bytes, MIN(a_size, 4 * KIB));
}

static bool try_path(struct hunt *hunt, int debug_dir, const char *path)
{
	const struct debug_search *search = hunt->search;
	AUTO_DESTROY(elf_file) struct elf_file *candidate = NULL;
	int fd = search->open(debug_dir, path);
	struct error err;

	if (fd == -ENOENT || fd == -ENOTDIR)
		return false;
	AUTO_FREE char *shown = mem_printf(
		"%s%s", debug_dir == IN_TARGET_ROOT ? "" : search->debug_dirs[debug_dir], path);
	const char *objection = fd < 0 ? describe_open_failure(fd) : NULL;

	if (!objection && elf_file_create(fd, &candidate, &err))
		objection = err.message;
	if (!objection && hunt->binary && is_same_file(hunt->binary, candidate))
		return false;
	if (!objection)
		objection = hunt->objection(hunt, candidate);
	if (objection) {
		reject(hunt, shown, objection);
		return false;
	}
	snprintf(hunt->out->path, sizeof(hunt->out->path), "%s", shown);
	hunt->out->elf = TAKE(candidate);
	return true;
}

// `path` starts with a slash.
static bool try_debug_dirs(struct hunt *hunt, const char *path)
{
	const struct debug_search *search = hunt->search;

	for (size_t i = 0; i < search->debug_dir_count; i++) {
		AUTO_FREE char *whole = mem_printf("%s%s", search->debug_dirs[i], path);

		if (whole[0] == '/' && try_path(hunt, IN_TARGET_ROOT, whole))
			return true;
	}
	for (size_t i = 0; i < search->debug_dir_count; i++) {
		if (try_path(hunt, (int)i, path))
			return true;
	}
	return false;
}

static bool try_build_id(struct hunt *hunt)
{
	if (strlen(hunt->build_id) <= 2)
		return false;
	AUTO_FREE char *path =
		mem_printf("/.build-id/%.2s/%s.debug", hunt->build_id, hunt->build_id + 2);

	return try_debug_dirs(hunt, path);
}

// The file of that name directly inside a debug folder.
static bool try_bare_name(struct hunt *hunt, const char *path)
{
	AUTO_FREE char *bare = mem_printf("/%s", text_basename(path));

	return try_debug_dirs(hunt, bare);
}

static int folder_length(const char *path)
{
	return (int)(text_basename(path) - path);
}

static bool try_link(struct hunt *hunt, const char *name)
{
	const char *path = hunt->search->binary_path;
	AUTO_FREE char *beside = mem_printf("%.*s%s", folder_length(path), path, name);
	AUTO_FREE char *hidden = mem_printf("%.*s.debug/%s", folder_length(path), path, name);

	if (path[0] == '/' &&
	    (try_path(hunt, IN_TARGET_ROOT, beside) || try_path(hunt, IN_TARGET_ROOT, hidden) ||
	     try_debug_dirs(hunt, beside)))
		return true;
	return try_bare_name(hunt, name);
}

// Returns the name in .gnu_debuglink, or NULL.
static const char *read_link(const struct section *link, uint32_t *crc)
{
	struct cursor cursor = cursor_over(link->bytes, link->size);
	const char *name = cursor_string(&cursor);

	cursor_take(&cursor, 3 - strlen(name) % 4);
	*crc = CURSOR_READ(&cursor, uint32_t);
	return cursor.failed || !*name ? NULL : name;
}

static const char *build_id_objection(const struct hunt *hunt, const struct elf_file *candidate)
{
	return strcmp(hunt->build_id, elf_file_build_id(candidate)) ? "build ID mismatch" : NULL;
}

// Two programs can be given one build ID, but hardly the same extent of code too.
static bool has_other_code(const struct elf_file *binary, const struct elf_file *candidate)
{
	GElf_Shdr own;
	GElf_Shdr other;

	return elf_file_section_header(binary, ".text", &own) &&
	       elf_file_section_header(candidate, ".text", &other) &&
	       (own.sh_addr != other.sh_addr || own.sh_size != other.sh_size);
}

static const char *debug_file_objection(const struct hunt *hunt, const struct elf_file *candidate)
{
	size_t size;
	const uint8_t *bytes = elf_file_bytes(candidate, &size);

	if ((*hunt->build_id || !hunt->binary) && build_id_objection(hunt, candidate))
		return build_id_objection(hunt, candidate);
	if (!*hunt->build_id && hunt->binary && crc32_z(0, bytes, size) != hunt->crc)
		return "CRC mismatch";
	if (hunt->binary && has_other_code(hunt->binary, candidate))
		return "its code differs from the binary's";
	if (hunt->search->is_useful && !hunt->search->is_useful(candidate))
		return "no debug information in it";
	return NULL;
}

static int not_found(const struct hunt *hunt, const char *name, struct error *err)
{
	const struct debug_search *search = hunt->search;
	char places[300] = "";

	for (size_t i = 0; i < search->debug_dir_count; i++)
		append(places, sizeof(places), "%s%s", i ? ", " : "", search->debug_dirs[i]);
	if (!name && !*hunt->build_id)
		return error_say(err, -ENOENT, "no build ID or debug link to find a debug file by");
	if (!name)
		return error_say(err, -ENOENT, "no debug file with its build ID in %s%s", places,
				 hunt->rejected);
	return error_say(err, -ENOENT, "no debug file %s beside it or in %s%s", name, places,
			 hunt->rejected);
}

int debug_file_find(const struct elf_file *binary, const struct debug_search *search,
		    struct debug_file *out, struct error *err)
{
	AUTO(section_release) struct section link = { 0 };
	struct hunt hunt = {
		.search = search,
		.objection = debug_file_objection,
		.binary = binary,
		.build_id = elf_file_build_id(binary),
		.out = out,
	};

	section_load(binary, ".gnu_debuglink", &link, NULL);
	const char *name = read_link(&link, &hunt.crc);

	if (try_build_id(&hunt) || (name && try_link(&hunt, name)))
		return 0;
	return not_found(&hunt, name, err);
}

static bool try_named(struct hunt *hunt, const char *path)
{
	const struct debug_search *search = hunt->search;

	if (path[0] == '/' && try_path(hunt, IN_TARGET_ROOT, path))
		return true;
	// A tree such as /usr/lib/debug can be unpacked anywhere and given as a debug folder.
	for (size_t i = 0; i < search->debug_dir_count; i++) {
		const char *rest = text_path_within(path, search->debug_dirs[i]);

		if (rest && *rest && try_debug_dirs(hunt, rest))
			return true;
	}
	return try_bare_name(hunt, path);
}

// Returns the shared file's name, and sets `id` to what identifies it. DWARF 5 has both in
// .debug_sup, and there the shared file carries the same section instead of a build ID.
static const char *read_shared_link(const struct elf_file *file, struct section *link,
				    char id[BUILD_ID_TEXT_SIZE])
{
	bool is_standard = !section_load(file, ".debug_sup", link, NULL);

	if (!is_standard)
		section_load(file, ".gnu_debugaltlink", link, NULL);
	struct cursor cursor = cursor_over(link->bytes, link->size);

	cursor_take(&cursor, is_standard ? 3 : 0); // a version, and which of the two files this is
	const char *name = cursor_string(&cursor);

	if (is_standard)
		cursor_leb128(&cursor, false); // the size of the rest
	build_id_format(cursor.next, cursor.failed ? 0 : cursor.left, id);
	return name;
}

void debug_file_shared_build_id(const struct elf_file *owner, char build_id[BUILD_ID_TEXT_SIZE])
{
	AUTO(section_release) struct section link = { 0 };

	read_shared_link(owner, &link, build_id);
}

static const char *shared_file_objection(const struct hunt *hunt, const struct elf_file *candidate)
{
	AUTO(section_release) struct section link = { 0 };
	char checksum[BUILD_ID_TEXT_SIZE];
	bool is_shared = !*read_shared_link(candidate, &link, checksum);

	return is_shared && *checksum && !strcmp(checksum, hunt->build_id)
		       ? NULL
		       : build_id_objection(hunt, candidate);
}

int debug_file_find_shared(const struct elf_file *owner, const char *owner_path,
			   const struct debug_search *search, struct debug_file *out,
			   struct error *err)
{
	AUTO(section_release) struct section link = { 0 };
	char build_id[BUILD_ID_TEXT_SIZE];
	struct hunt hunt = {
		.search = search,
		.objection = shared_file_objection,
		.build_id = build_id,
		.out = out,
	};
	const char *name = read_shared_link(owner, &link, build_id);

	if (!*name)
		return -ENODATA;
	AUTO_FREE char *path = mem_printf("%.*s%s", name[0] == '/' ? 0 : folder_length(owner_path),
					  owner_path, name);

	if (try_build_id(&hunt) || try_named(&hunt, path))
		return 0;
	// A relative name starts where the file really is, which a .build-id link hides.
	const char *in_dwz_folder = strstr(name, "/.dwz/");

	if (in_dwz_folder && try_debug_dirs(&hunt, in_dwz_folder))
		return 0;
	return not_found(&hunt, name, err);
}

int debug_file_find_by_id(const char *build_id, const char *const *paths, size_t path_count,
			  const struct debug_search *search, struct debug_file *out,
			  struct error *err)
{
	struct hunt hunt = {
		.search = search,
		.objection = debug_file_objection,
		.build_id = build_id,
		.out = out,
	};

	for (size_t i = 0; i < path_count; i++) {
		if (try_named(&hunt, paths[i]) ||
		    (paths[i][0] == '/' && try_debug_dirs(&hunt, paths[i])))
			return 0;
	}
	return try_build_id(&hunt) ? 0 : not_found(&hunt, NULL, err);
}

static const char *callers_objection(const struct hunt *hunt, const struct elf_file *candidate)
{
	return hunt->accept(candidate, hunt->context) ? NULL : "from another build";
}

int debug_file_find_named(const char *path, const struct debug_search *search,
			  bool (*accept)(const struct elf_file *candidate, void *context),
			  void *context, struct debug_file *out)
{
	struct hunt hunt = {
		.search = search,
		.objection = callers_objection,
		.accept = accept,
		.context = context,
		.out = out,
	};

	if (try_named(&hunt, path))
		return 0;
	return hunt.rejected[0] ? -ESTALE : -ENOENT;
}
