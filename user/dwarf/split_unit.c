// libdw would open these files itself, which a worker cannot. Instead it gets a view in which the
// split unit looks whole: its own sections, and the skeleton's from that unit's bases on.
#include "dwarf/split_unit.h"

#include <dwarf.h>

#include "base/buffer.h"
#include "base/text.h"

struct wanted {
	const struct split_source *source;
	Dwarf_Die *skeleton;
	uint64_t id;
	struct split_unit *out;
	struct error problem; // with a candidate's sections
};

static struct section slice(const struct section *whole, uint64_t offset, uint64_t size)
{
	if (offset >= whole->size)
		return (struct section){ 0 };
	size_t left = whole->size - offset;

	return (struct section){ .bytes = whole->bytes + offset,
				 .size = size < left ? size : left };
}

static bool open_view(const struct wanted *wanted, struct dwarf_sections sections)
{
	const struct section *shared = wanted->source->skeleton_sections->at;
	Dwarf_Die *skeleton = wanted->skeleton;
	uint64_t addr_base =
		die_number(skeleton, DW_AT_addr_base, die_number(skeleton, DW_AT_GNU_addr_base, 0));
	struct split_unit *out = wanted->out;
	uint8_t type;

	sections.at[DEBUG_ADDR] = slice(&shared[DEBUG_ADDR], addr_base, UINT64_MAX);
	sections.at[DEBUG_RANGES] = slice(
		&shared[DEBUG_RANGES], die_number(skeleton, DW_AT_GNU_ranges_base, 0), UINT64_MAX);
	if (!dwarf_view_open(&sections, &out->view, NULL)) {
		for (Dwarf_CU *unit = NULL; !dwarf_get_units(out->view.dwarf, unit, &unit, NULL,
							     &type, &out->die, NULL);) {
			uint64_t id;

			if (type == DW_UT_split_compile &&
			    !dwarf_cu_info(unit, NULL, NULL, NULL, NULL, &id, NULL, NULL) &&
			    id == wanted->id)
				return true;
		}
	}
	dwarf_view_close(&out->view);
	return false;
}

static bool accept_dwo(const struct elf_file *candidate, void *context)
{
	struct wanted *wanted = context;
	struct dwarf_sections *sections = &wanted->out->file_sections;

	if (!dwarf_sections_load(candidate, true, sections, &wanted->problem) &&
	    open_view(wanted, *sections))
		return true;
	dwarf_sections_release(sections);
	return false;
}

static bool accept_package(const struct elf_file *candidate, void *context)
{
	struct split_source *source = context;

	if (!dwarf_sections_load(candidate, true, &source->package_sections, NULL) &&
	    !section_load(candidate, ".debug_cu_index", &source->package_index, NULL))
		return true;
	dwarf_sections_release(&source->package_sections);
	return false;
}

// An item of an array in the index, which need not be aligned.
#define INDEX_ITEM(array, position, type)                                                          \
	({                                                                                         \
		type item_;                                                                        \
		memcpy(&item_, (array) + (position) * sizeof(type), sizeof(type));                 \
		item_;                                                                             \
	})

// Returns the unit's row, from 1, or 0.
static uint32_t find_row(const uint8_t *ids, const uint8_t *rows, uint32_t slot_count, uint64_t id)
{
	for (uint64_t i = 0; i < slot_count; i++) {
		size_t slot = (id + i * (id >> 32 | 1)) & (slot_count - 1);
		uint32_t row = INDEX_ITEM(rows, slot, uint32_t);

		if (!row || INDEX_ITEM(ids, slot, uint64_t) == id)
			return row;
	}
	return 0;
}

// The section that a column of the index is about, or -1.
static int column_section(uint32_t column, bool is_dwarf_5)
{
	switch (column) {
	case DW_SECT_INFO:
		return DEBUG_INFO;
	case DW_SECT_ABBREV:
		return DEBUG_ABBREV;
	case DW_SECT_STR_OFFSETS:
		return DEBUG_STR_OFFSETS;
	default:
		return is_dwarf_5 && column == DW_SECT_RNGLISTS ? DEBUG_RNGLISTS : -1;
	}
}

static bool open_in_package(const struct wanted *wanted)
{
	const struct split_source *source = wanted->source;
	struct cursor index = cursor_over(source->package_index.bytes, source->package_index.size);
	bool is_dwarf_5 = CURSOR_READ(&index, uint32_t) != 2;
	size_t column_count = CURSOR_READ(&index, uint32_t);
	size_t row_count = CURSOR_READ(&index, uint32_t);
	uint32_t slot_count = CURSOR_READ(&index, uint32_t);

	if (column_count > UINT8_MAX)
		return false;
	const uint8_t *ids = cursor_take(&index, slot_count * sizeof(uint64_t));
	const uint8_t *rows = cursor_take(&index, slot_count * sizeof(uint32_t));
	// Its row 0 says which section each column is about.
	const uint8_t *offsets =
		cursor_take(&index, (row_count + 1) * column_count * sizeof(uint32_t));
	const uint8_t *sizes = cursor_take(&index, row_count * column_count * sizeof(uint32_t));
	size_t row = index.failed ? 0 : find_row(ids, rows, slot_count, wanted->id);
	struct dwarf_sections sections = { .at[DEBUG_STR] =
						   source->package_sections.at[DEBUG_STR] };

	if (!row || row > row_count)
		return false;
	for (size_t column = 0; column < column_count; column++) {
		int which = column_section(INDEX_ITEM(offsets, column, uint32_t), is_dwarf_5);

		if (which >= 0)
			sections.at[which] = slice(
				&source->package_sections.at[which],
				INDEX_ITEM(offsets, row * column_count + column, uint32_t),
				INDEX_ITEM(sizes, (row - 1) * column_count + column, uint32_t));
	}
	return open_view(wanted, sections);
}

static int open_dwo(struct wanted *wanted, struct error *err)
{
	const struct debug_search *search = wanted->source->search;
	Dwarf_Die *skeleton = wanted->skeleton;
	const char *standard_name = die_string(skeleton, DW_AT_dwo_name);
	const char *name = standard_name ?: die_string(skeleton, DW_AT_GNU_dwo_name) ?: "";
	const char *folder = die_string(skeleton, DW_AT_comp_dir) ?: "";
	AUTO_FREE char *as_built =
		name[0] == '/' ? mem_strdup(name) : mem_printf("%s/%s", folder, name);
	AUTO_FREE char *beside = mem_printf(
		"%.*s%s", (int)(text_basename(search->binary_path) - search->binary_path),
		search->binary_path, text_basename(name));
	int ret = debug_file_find_named(as_built, search, accept_dwo, wanted, &wanted->out->file);

	if (!ret || !debug_file_find_named(beside, search, accept_dwo, wanted, &wanted->out->file))
		return 0;
	if (wanted->problem.message[0]) {
		*err = wanted->problem;
		return error_wrap(err, ret, "%s", as_built);
	}
	error_say(err, ret, "split DWARF: %s %s", as_built,
		  ret == -ESTALE ? "is from another build" : "is missing");
	return error_remedy(err, ret,
			    "Put the build's .dwo files, or its .dwp, beside the binary or in a "
			    "folder given by --debug-dir.");
}

int split_unit_open(struct split_source *source, Dwarf_Die *skeleton, struct split_unit *out,
		    struct error *err)
{
	struct wanted wanted = { .source = source, .skeleton = skeleton, .out = out };

	dwarf_cu_info(skeleton->cu, NULL, NULL, NULL, NULL, &wanted.id, NULL, NULL);
	if (!source->looked_for_package) {
		AUTO_FREE char *path = mem_printf("%s.dwp", source->search->binary_path);

		source->looked_for_package = true;
		debug_file_find_named(path, source->search, accept_package, source,
				      &source->package);
	}
	return open_in_package(&wanted) ? 0 : open_dwo(&wanted, err);
}

void split_unit_close(struct split_unit *unit)
{
	dwarf_view_close(&unit->view);
	dwarf_sections_release(&unit->file_sections);
	elf_file_destroy(unit->file.elf);
}

void split_source_close(struct split_source *source)
{
	section_release(&source->package_index);
	dwarf_sections_release(&source->package_sections);
	elf_file_destroy(source->package.elf);
}
