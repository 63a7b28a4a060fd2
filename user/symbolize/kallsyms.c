#include "symbolize/kallsyms.h"

#include "base/numbers.h"
#include "base/scope.h"
#include "base/text.h"
#include "elf/alias.h"

// A module's code is allocated in whole pages, and no page is smaller.
#define CODE_GRAIN (4 * KIB)
#define MAX_PADDING_BYTES 64

static bool is_code(const struct kernel_symbol *symbol)
{
	return strchr("tTwW", symbol->type) != NULL;
}

static void note_boundary(struct kallsyms *table, const char *name, uint64_t addr)
{
	if (!strcmp(name, "_stext"))
		table->text_start = addr;
	else if (!strcmp(name, "_etext"))
		table->text_end = addr;
	else if (!strcmp(name, "_sinittext"))
		table->init_start = addr;
	else if (!strcmp(name, "_einittext"))
		table->init_end = addr;
}

// Many kernels list the padding before each function as __pfx_NAME.
struct padding {
	uint64_t start;
	uint64_t function_addr; // 0 until the next line
};

// The padding counts as a part of its function, which halves the table.
static uint64_t take_in_padding(struct kallsyms *table, struct padding *padding, uint64_t addr)
{
	if (!padding->function_addr && addr - padding->start - 1 < MAX_PADDING_BYTES) {
		padding->function_addr = addr;
		// Labels at its start mark the end of what came before.
		while (table->symbols.count && VEC_LAST(&table->symbols)->addr == padding->start)
			table->symbols.count--;
	}
	return addr == padding->function_addr ? padding->start : addr;
}

// "ffffffffc0001000 t name\t[module]\n"
static void add_line(struct kallsyms *table, struct padding *padding, char *line)
{
	char *rest;
	uint64_t addr = strtoull(line, &rest, 16);

	if (!addr || rest[0] != ' ' || !rest[1] || rest[2] != ' ')
		return;
	char *name = rest + 3;
	size_t length = strcspn(name, "\t\n");
	const char *owner = name[length] == '\t' ? name + length + 1 : "";
	struct kernel_symbol symbol = { .addr = addr, .type = rest[1] };

	if (*owner)
		symbol.owner = (uint16_t)pool_add(&table->owners, owner, strcspn(owner, "\n"));
	name[length] = '\0';
	if (!symbol.owner && name[0] == '_')
		note_boundary(table, name, addr);
	// The kernel's own data bounds nothing, and the assembler's marks ($x, .L1) name nothing.
	if ((!symbol.owner && !is_code(&symbol)) || strchr("$.", name[0]))
		return;
	if (text_starts_with(name, "__pfx_")) {
		*padding = (struct padding){ .start = addr };
		return;
	}
	symbol.addr = take_in_padding(table, padding, addr);
	symbol.name = (uint32_t)table->names.count;
	VEC_APPEND(&table->names, name, length + 1);
	VEC_PUSH(&table->symbols, symbol);
}

static int compare_symbols(const void *a, const void *b)
{
	return COMPARE(((const struct kernel_symbol *)a)->addr,
		       ((const struct kernel_symbol *)b)->addr);
}

int kallsyms_read(const char *path, struct kallsyms *table, struct error *err)
{
	char buffer[16 * KIB]; // stdio would read /proc 1 KiB at a time
	AUTO_FCLOSE FILE *file = fopen(path, "re");
	AUTO_FREE char *line = NULL;
	struct padding padding = { 0 };
	size_t capacity = 0;

	pool_add(&table->owners, "", 0);
	if (!file)
		return error_set(err, -errno, "read %s", path);
	setvbuf(file, buffer, _IOFBF, sizeof(buffer));
	while (getline(&line, &capacity, file) > 0)
		add_line(table, &padding, line);
	if (!table->symbols.count) {
		error_say(err, -EACCES, "%s hides the kernel's addresses", path);
		return error_remedy(err, -EACCES,
				    "Run with CAP_SYSLOG, and with kernel.kptr_restrict below 2.");
	}
	VEC_SORT(&table->symbols, compare_symbols);
	return 0;
}

void kallsyms_free(struct kallsyms *table)
{
	VEC_FREE(&table->symbols);
	VEC_FREE(&table->names);
	pool_free(&table->owners);
	*table = (struct kallsyms){ 0 };
}

bool kallsyms_is_generated(const struct kallsyms *table, const struct kernel_symbol *symbol)
{
	const char *owner = pool_get(&table->owners, symbol->owner);

	return !strcmp(owner, "[bpf]") || text_starts_with(owner, "[__builtin__");
}

static struct alias as_alias(const struct kallsyms *table, const struct kernel_symbol *symbol)
{
	const char *name = kallsyms_name(table, symbol);

	return (struct alias){
		.name = name,
		// The linker's bounds of a group of functions, such as __sched_text_start.
		.is_marker = !strcmp(name, "_stext") || !strcmp(name, "_text") ||
			     text_ends_with(name, "_text_start") ||
			     text_ends_with(name, "_text_end"),
		.is_local = symbol->type == 't',
		.is_weak = symbol->type == 'w' || symbol->type == 'W',
	};
}

// `last` is the last of the symbols at its address.
static const struct kernel_symbol *best_alias(const struct kallsyms *table,
					      const struct kernel_symbol *last)
{
	const struct kernel_symbol *best = last;

	for (const struct kernel_symbol *at = last;
	     at > table->symbols.items && at[-1].addr == last->addr; at--) {
		struct alias candidate = as_alias(table, at - 1);
		struct alias current = as_alias(table, best);

		if (is_code(at - 1) && alias_is_better(&candidate, &current))
			best = at - 1;
	}
	return best;
}

static uint64_t end_of_page(uint64_t addr)
{
	return (addr | (CODE_GRAIN - 1)) + 1;
}

static bool reaches(const struct kallsyms *table, const struct kernel_symbol *symbol, uint64_t addr)
{
	const struct kernel_symbol *next = symbol + 1;

	if (!symbol->owner)
		return (addr >= table->text_start && addr < table->text_end) ||
		       (addr >= table->init_start && addr < table->init_end);
	if (kallsyms_is_generated(table, symbol))
		return true;
	// What follows the last function of a module may be code that is no longer listed.
	return addr < end_of_page(symbol->addr) ||
	       (next <= VEC_LAST(&table->symbols) && next->owner == symbol->owner && is_code(next));
}

const struct kernel_symbol *kallsyms_find(const struct kallsyms *table, uint64_t addr)
{
	size_t low = 0;
	size_t high = table->symbols.count;

	while (low < high) {
		size_t middle = low + (high - low) / 2;

		if (table->symbols.items[middle].addr <= addr)
			low = middle + 1;
		else
			high = middle;
	}
	if (!low || !reaches(table, &table->symbols.items[low - 1], addr))
		return NULL;
	const struct kernel_symbol *best = best_alias(table, &table->symbols.items[low - 1]);

	return is_code(best) ? best : NULL;
}

void kallsyms_owner_range(const struct kallsyms *table, uint16_t owner, uint64_t *start,
			  uint64_t *end)
{
	*start = *end = 0;
	VEC_FOREACH(symbol, &table->symbols) {
		if (symbol->owner != owner || !is_code(symbol))
			continue;
		*start = *start ? *start : symbol->addr;
		*end = end_of_page(symbol->addr);
	}
}
