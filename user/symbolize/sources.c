#include "symbolize/sources.h"

#include "base/numbers.h"
#include "elf/section.h"
#include "symbolize/debuginfod.h"
#include "worker/channel.h"

#define MAX_MINI_DEBUG_BYTES (256 * MIB)

static bool has_dwarf(const struct elf_file *file)
{
	// An object file's DWARF is right only once a linker has filled it in.
	return section_exists(file, ".debug_info") && !section_exists(file, ".rela.debug_info");
}

static bool has_symbols(const struct elf_file *file)
{
	return has_dwarf(file) || section_exists(file, ".symtab");
}

static void prepare_search(struct sources *sources, const struct served_request *request)
{
	sources->search = (struct debug_search){
		.binary_path = request->binary_path,
		.debug_dirs = request->debug_dirs,
		.debug_dir_count = request->debug_dir_count,
		.open = worker_open_debug_file,
	};
}

static int explain_open_failure(int code, struct error *err)
{
	switch (code) {
	case -ENOEXEC:
		return error_say(err, code, "not an ELF file");
	case -EINVAL:
		return error_say(err, code, "not a regular file");
	case -ENOENT:
		error_say(err, code, "the file is gone");
		return error_remedy(err, code,
				    "Put a copy in a folder, and give that to "
				    "`sonde symbolize --debug-dir`.");
	case -ETIMEDOUT:
		// As -ETIMEDOUT it would pass for the worker having stalled.
		return error_say(err, -EIO, "its filesystem does not answer");
	default:
		return error_set(err, code, "the file cannot be read");
	}
}

int sources_open(struct sources *sources, const struct served_request *request, struct error *err)
{
	int fd = worker_open(FOLDER_BINARY, "");

	prepare_search(sources, request);
	return fd < 0 ? explain_open_failure(fd, err) : elf_file_create(fd, &sources->binary, err);
}

// On failure, adds to the message in `err` what the servers said, if there are any.
static bool download(const char *kind, const char *build_id, struct debug_file *out,
		     struct error *err)
{
	AUTO_FREE char *path = mem_printf("%s%s", kind, build_id);
	AUTO_DESTROY(elf_file) struct elf_file *file = NULL;
	int fd = *build_id ? worker_open(FOLDER_SERVERS, path) : -ENOSYS;

	if (fd >= 0 && !elf_file_create(fd, &file, NULL) &&
	    !strcmp(elf_file_build_id(file), build_id)) {
		out->elf = TAKE(file);
		snprintf(out->path, sizeof(out->path), "a file from debuginfod");
		return true;
	}
	if (fd != -ENOSYS && err) {
		AUTO_FREE char *before = mem_strdup(err->message);
		const char *answer = fd == -ENOENT ? "it has none" : "it sent another file";

		if (fd == -DOWNLOAD_NO_CACHE)
			answer = "its cache folder cannot be written";
		else if (fd < 0 && fd != -ENOENT && fd != -ENOEXEC)
			answer = strerror(-fd);
		error_say(err, fd, "%s; debuginfod: %s", before, answer);
	}
	return false;
}

static void adopt_as_binary(struct sources *sources, const struct debug_file *found)
{
	sources->binary = found->elf;
	memcpy(sources->binary_found_at, found->path, sizeof(found->path));
}

int sources_open_recorded(struct sources *sources, const struct served_request *request,
			  const char *build_id, struct error *err)
{
	struct error own = { 0 };
	int ret = sources_open(sources, request, &own);

	if (!ret && !strcmp(elf_file_build_id(sources->binary), build_id))
		return 0;
	if (!ret)
		ret = error_say(&own, -ESTALE, "build ID mismatch: the file here is another build");
	elf_file_destroy(TAKE(sources->binary));

	AUTO_FREE char *debug_path = mem_printf("%s.debug", request->binary_path);
	const char *paths[] = { request->binary_path, debug_path };
	struct debug_file found = { 0 };

	if (!debug_file_find_by_id(build_id, paths, ARRAY_LEN(paths), &sources->search, &found,
				   err) ||
	    download(DOWNLOAD_BINARY, build_id, &found, NULL) ||
	    download(DOWNLOAD_DEBUG_FILE, build_id, &found, err)) {
		adopt_as_binary(sources, &found);
		return 0;
	}
	error_wrap(err, ret, "%s", own.message);
	return error_remedy(err, ret,
			    "Put that build, or its debug file, in a folder given by --debug-dir.");
}

int sources_open_vmlinux(struct sources *sources, const struct served_request *request,
			 const char *build_id, struct error *err)
{
	const char *release = request->binary_path;
	AUTO_FREE char *debian = mem_printf("/usr/lib/debug/boot/vmlinux-%s", release);
	AUTO_FREE char *fedora = mem_printf("/usr/lib/debug/lib/modules/%s/vmlinux", release);
	AUTO_FREE char *in_boot = mem_printf("/boot/vmlinux-%s", release);
	AUTO_FREE char *as_built = mem_printf("/lib/modules/%s/build/vmlinux", release);
	const char *paths[] = { debian, fedora, in_boot, as_built };
	struct debug_file found = { 0 };

	prepare_search(sources, request);
	sources->search.is_useful = has_dwarf;
	if (!*build_id)
		return error_say(err, -ENOENT, "the kernel has no build ID");
	int ret = debug_file_find_by_id(build_id, paths, ARRAY_LEN(paths), &sources->search, &found,
					err);

	if (ret)
		return error_remedy(err, ret, "Install the kernel's debug package.");
	adopt_as_binary(sources, &found);
	return 0;
}

static void open_mini_debug_info(struct sources *sources)
{
	AUTO_BUFFER struct buffer image = { 0 };
	struct error err = { 0 };

	if (!section_exists(sources->binary, ".gnu_debugdata"))
		return;
	if (section_unpack_xz(sources->binary, ".gnu_debugdata", MAX_MINI_DEBUG_BYTES, &image,
			      &err) ||
	    elf_file_create_in_memory(TAKE(image.items), image.count, &sources->mini, &err))
		error_wrap(&sources->why_no_debug, 0, ".gnu_debugdata: %s", err.message);
}

static bool search_for_debug_file(struct sources *sources)
{
	struct debug_search search = sources->search;

	// A file of symbols alone must not hide a later one with DWARF.
	search.is_useful = has_dwarf;
	if (!debug_file_find(sources->binary, &search, &sources->debug, &sources->why_no_debug) ||
	    download(DOWNLOAD_DEBUG_FILE, elf_file_build_id(sources->binary), &sources->debug,
		     &sources->why_no_debug))
		return true;
	search.is_useful = has_symbols;
	return !has_symbols(sources->binary) &&
	       !debug_file_find(sources->binary, &search, &sources->debug, NULL);
}

void sources_find_debug(struct sources *sources)
{
	if (has_dwarf(sources->binary) || (!sources->skip_search && search_for_debug_file(sources)))
		return;
	sources->searched_in_vain = !sources->skip_search;
	if (!has_symbols(sources->binary))
		open_mini_debug_info(sources);
}

int sources_find_shared(const struct sources *sources, struct debug_file *out, struct error *err)
{
	const struct elf_file *owner = sources_dwarf_file(sources);
	const char *path = sources->debug.elf ? sources->debug.path : sources->binary_found_at;
	char build_id[BUILD_ID_TEXT_SIZE];
	int ret = debug_file_find_shared(owner, *path ? path : sources->search.binary_path,
					 &sources->search, out, err);

	if (ret != -ENOENT)
		return ret;
	debug_file_shared_build_id(owner, build_id);
	return download(DOWNLOAD_DEBUG_FILE, build_id, out, err) ? 0 : ret;
}

void sources_close(struct sources *sources)
{
	elf_file_destroy(sources->binary);
	elf_file_destroy(sources->debug.elf);
	elf_file_destroy(sources->mini);
}

const struct elf_file *sources_dwarf_file(const struct sources *sources)
{
	const struct elf_file *file = sources->debug.elf ? sources->debug.elf : sources->binary;

	return has_dwarf(file) ? file : NULL;
}
