#include "symbolize/kernel.h"

#include <elf.h>
#include <fcntl.h>

#include "base/buffer.h"
#include "base/log.h"
#include "base/numbers.h"
#include "base/scope.h"
#include "elf/build_id.h"
#include "symbolize/demangle.h"
#include "symbolize/generated_code.h"
#include "symbolize/kallsyms.h"
#include "symbolize/module_history.h"

struct kernel {
	char *root;
	struct kallsyms table;
	bool table_is_current;
	struct error table_error; // its message is empty if the table could be read
	bool warned;
	struct module_history modules;
	struct generated_code *generated;
	bool generated_is_known;
};

// What an address belongs to.
struct place {
	const char *name; // NULL if unknown
	const char *owner;
	const struct kernel_symbol *symbol; // NULL unless it is in the kernel or a module
};

static bool update_modules(struct kernel *kernel)
{
	AUTO_FREE char *path = mem_printf("%s/proc/modules", kernel->root);

	return module_history_update(&kernel->modules, path);
}

struct kernel *kernel_create(const char *root)
{
	struct kernel *kernel = NEW(struct kernel);

	kernel->root = mem_strdup(root);
	kernel->generated = generated_code_create();
	update_modules(kernel);
	return kernel;
}

void kernel_destroy(struct kernel *kernel)
{
	if (!kernel)
		return;
	generated_code_destroy(kernel->generated);
	module_history_free(&kernel->modules);
	kallsyms_free(&kernel->table);
	free(kernel->root);
	free(kernel);
}

// Reading the table takes tens of milliseconds, so that is done only when it may have changed.
static void update(struct kernel *kernel)
{
	AUTO_FREE char *path = mem_printf("%s/proc/kallsyms", kernel->root);
	bool was_known = kernel->generated_is_known;
	bool modules_changed = update_modules(kernel);

	kernel->generated_is_known = generated_code_update(kernel->generated);
	if (kernel->table_is_current && !modules_changed && was_known == kernel->generated_is_known)
		return;
	kallsyms_free(&kernel->table);
	kernel->table_error = (struct error){ 0 };
	kernel->table_is_current = true;
	if (kallsyms_read(path, &kernel->table, &kernel->table_error) && !kernel->warned) {
		log_warning("kernel frames have no names: %s. %s", kernel->table_error.message,
			    kernel->table_error.remedy);
		kernel->warned = true;
	}
}

static struct place locate(const struct kernel *kernel, uint64_t addr)
{
	const struct kallsyms *table = &kernel->table;
	const struct kernel_symbol *symbol = kallsyms_find(table, addr);
	struct place nowhere = { .owner = table->symbols.count ? KERNEL_UNKNOWN : KERNEL_ITSELF };
	struct generated_function function;

	if (symbol && !symbol->owner)
		return (struct place){ kallsyms_name(table, symbol), KERNEL_ITSELF, symbol };
	if (generated_code_find(kernel->generated, addr, &function))
		return (struct place){ function.name, function.owner, NULL };
	if (!symbol || module_history_was_freed(&kernel->modules, addr))
		return nowhere;

	struct place place = { kallsyms_name(table, symbol),
			       pool_get(&table->owners, symbol->owner), symbol };

	if (!kallsyms_is_generated(table, symbol))
		return place;
	// Its size is known if it came or went, and that size has not reached the address.
	if (!kernel->generated_is_known ||
	    generated_code_find(kernel->generated, symbol->addr, &function))
		return nowhere;
	place.symbol = NULL;
	return place;
}

static void read_build_id(const char *notes_path, char text[BUILD_ID_TEXT_SIZE])
{
	AUTO_CLOSE int fd = open(notes_path, O_RDONLY | O_CLOEXEC);
	uint8_t bytes[4 * KIB];
	ssize_t size = fd < 0 ? 0 : read(fd, bytes, sizeof(bytes));
	struct cursor notes = cursor_over(bytes, (size_t)MAX(size, 0));

	text[0] = '\0';
	while (notes.left && !notes.failed) {
		Elf64_Nhdr note = CURSOR_READ(&notes, Elf64_Nhdr);
		const char *name = cursor_take(&notes, roundup((size_t)note.n_namesz, 4));
		const uint8_t *id = cursor_take(&notes, roundup((size_t)note.n_descsz, 4));

		if (name && id && note.n_type == NT_GNU_BUILD_ID &&
		    note.n_namesz == sizeof(ELF_NOTE_GNU) &&
		    !memcmp(name, ELF_NOTE_GNU, sizeof(ELF_NOTE_GNU)))
			build_id_format(id, note.n_descsz, text);
	}
}

static void read_owner_build_id(const struct kernel *kernel, const char *owner,
				char text[BUILD_ID_TEXT_SIZE])
{
	AUTO_FREE char *path =
		!strcmp(owner, KERNEL_ITSELF)
			? mem_printf("%s/sys/kernel/notes", kernel->root)
			: mem_printf("%s/sys/module/%.*s/notes/.note.gnu.build-id", kernel->root,
				     (int)strlen(owner) - 2, owner + 1);

	read_build_id(path, text);
}

// Returns the owner's index. Its range takes in `addr`.
static uint32_t add_owner(const struct kernel *kernel, const struct place *place, uint64_t addr,
			  struct names *out)
{
	struct kernel_module added = { names_keep(out, place->owner), "", addr, addr };
	uint32_t index = 0;

	while (index < out->kernel_modules.count &&
	       out->kernel_modules.items[index].name != added.name)
		index++;
	if (index == out->kernel_modules.count) {
		char build_id[BUILD_ID_TEXT_SIZE];

		read_owner_build_id(kernel, place->owner, build_id);
		added.build_id = names_keep(out, build_id);
		if (place->symbol && place->symbol->owner) {
			kallsyms_owner_range(&kernel->table, place->symbol->owner, &added.start,
					     &added.end);
		} else if (place->symbol) {
			added.start = kernel->table.text_start;
			added.end = kernel->table.text_end;
		}
		VEC_PUSH(&out->kernel_modules, added);
	}
	struct kernel_module *module = &out->kernel_modules.items[index];

	module->start = MIN(module->start, addr);
	module->end = MAX(module->end, addr + 1);
	return index;
}

static bool is_in_text(const struct kernel *kernel, uint64_t addr)
{
	return addr >= kernel->table.text_start && addr < kernel->table.text_end;
}

static void add_symbol(const char *symbol, struct names *out)
{
	AUTO_FREE char *readable = readable_name(symbol);

	names_add_address(out, &(struct source_frame){ readable, symbol, "", 0, 0 }, 1);
}

void kernel_name(struct kernel *kernel, const uint64_t *addrs, size_t count,
		 vmlinux_reader read_vmlinux, void *context, struct names *out)
{
	AUTO(names_free) struct names vmlinux = { 0 };
	AUTO_VEC VEC(uint64_t) text_offsets = { 0 };
	char build_id[BUILD_ID_TEXT_SIZE];

	if (count)
		update(kernel);
	read_owner_build_id(kernel, KERNEL_ITSELF, build_id);
	for (size_t i = 0; i < count; i++) {
		if (is_in_text(kernel, addrs[i]))
			VEC_PUSH(&text_offsets, addrs[i] - kernel->table.text_start);
	}
	if (text_offsets.count && *build_id)
		read_vmlinux(context, build_id, text_offsets.items, text_offsets.count, &vmlinux);

	for (size_t i = 0, in_text = 0; i < count; i++) {
		struct place place = locate(kernel, addrs[i]);
		const struct address_names *lines = NULL;

		if (is_in_text(kernel, addrs[i]) && in_text < vmlinux.addresses.count)
			lines = &vmlinux.addresses.items[in_text++];
		if (lines && lines->named)
			names_add_address(out, &vmlinux.frames.items[lines->first_frame],
					  lines->frame_count);
		else if (place.name)
			add_symbol(place.name, out);
		else
			names_add_unnamed(out, place.owner, addrs[i]);
		VEC_LAST(&out->addresses)->kernel_module = add_owner(kernel, &place, addrs[i], out);
	}
	bool has_vmlinux = vmlinux.origin && !vmlinux.unreadable;

	out->build_id = names_keep(out, build_id);
	out->origin = names_keep(out, has_vmlinux ? vmlinux.origin : "kallsyms");
	out->remedy = names_keep(out, has_vmlinux ? vmlinux.remedy : kernel->table_error.remedy);
	if (kernel->table_error.message[0])
		out->origin = names_keep(out, kernel->table_error.message);
}
