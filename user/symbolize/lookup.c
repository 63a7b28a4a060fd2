#include "symbolize/lookup.h"

#include "elf/plt.h"
#include "elf/symtab.h"
#include "symbolize/demangle.h"

static void name_stub(void *context, size_t position, const char *target)
{
	struct frame_table *table = context;

	if (!target || table->spans[position].count)
		return;
	AUTO_FREE char *readable = readable_name(target);
	AUTO_FREE char *name = mem_printf("%s@plt", readable);
	AUTO_FREE char *system_name = mem_printf("%s@plt", target);

	frame_table_push(
		table, position,
		(struct pooled_frame){ .name = frame_table_string(table, name),
				       .system_name = frame_table_string(table, system_name) });
}

void lookup_run(struct sources *sources, struct address_batch batch, bool skip_dwarf,
		struct lookup *out)
{
	AUTO_DESTROY(symbol_matches) struct symbol_matches *matches = symbol_matches_create(batch);
	AUTO_DESTROY(fde_index)
	struct fde_index *functions = fde_index_create(sources->binary, FDE_EH_FRAME);
	struct frame_table *table = &out->table;
	struct symbol_table symbols;

	(void)skip_dwarf;
	frame_table_init(table, batch);
	out->function_starts = mem_alloc(batch.count, sizeof(*out->function_starts));
	sources_find_debug(sources);
	if (symbol_table_open(sources->binary, SHT_SYMTAB, &symbols) ||
	    (sources->debug.elf && symbol_table_open(sources->debug.elf, SHT_SYMTAB, &symbols))) {
		error_say(&out->origin, 0, "symbol table");
	} else {
		symbol_table_open(sources->binary, SHT_DYNSYM, &symbols);
		error_say(&out->origin, 0, "stripped; %s", sources->why_no_debug.message);
	}
	symbol_matches_add(matches, &symbols);
	plt_find_stubs(sources->binary, &symbols, batch, name_stub, table);
	for (size_t i = 0; i < batch.count; i++) {
		const struct symbol *symbol = symbol_matches_get(matches, i, functions);
		uint64_t end;

		if (!fde_index_find(functions, batch.elf_addrs[i], &out->function_starts[i], &end))
			out->function_starts[i] = batch.elf_addrs[i];
		if (!symbol || table->spans[i].count)
			continue;
		uint32_t raw = pool_add(&table->strings, symbol->alias.name,
					strcspn(symbol->alias.name, "@"));
		AUTO_FREE char *readable = readable_name(pool_get(&table->strings, raw));

		frame_table_push(table, i,
				 (struct pooled_frame){ .name = frame_table_string(table, readable),
							.system_name = raw });
	}
}

void lookup_free(struct lookup *lookup)
{
	frame_table_free(&lookup->table);
	free(lookup->function_starts);
}
