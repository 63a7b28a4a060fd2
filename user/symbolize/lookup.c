#include "symbolize/lookup.h"

#include "base/numbers.h"
#include "dwarf/frames.h"
#include "elf/go_table.h"
#include "elf/plt.h"
#include "elf/symbol_matches.h"
#include "elf/v8.h"
#include "elf/vdso.h"
#include "symbolize/demangle.h"
#include "symbolize/origin.h"
#include "symbolize/shared_code.h"

// The work on one batch.
struct job {
	struct sources *sources;
	struct lookup *out;
	struct frame_table *table;
	struct fde_index *unwind_tables[3]; // .eh_frame, then each .debug_frame once it is needed
	struct symbol_matches *matches;
	struct symbol_table fullest;
	struct shared_code shared_code;
	struct findings findings;
};

static void job_free(struct job *job)
{
	for (size_t i = 0; i < ARRAY_LEN(job->unwind_tables); i++)
		fde_index_destroy(job->unwind_tables[i]);
	shared_code_free(&job->shared_code);
	symbol_matches_destroy(job->matches);
}

static size_t count_unnamed(const struct frame_table *table)
{
	size_t count = 0;

	for (size_t i = 0; i < table->batch.count; i++)
		count += !table->spans[i].count;
	return count;
}

// The table comes before DWARF: it has the names that Go's own tools use, and it is always there.
static void read_go_table(struct job *job)
{
	AUTO_DESTROY(go_table) struct go_table *go = go_table_create(job->sources->binary);
	struct frame_table *table = job->table;
	struct go_frame frames[MAX_FRAMES_PER_ADDRESS];

	job->findings.has_go_table = go != NULL;
	for (size_t i = 0; go && i < table->batch.count; i++) {
		uint64_t elf_addr = table->batch.elf_addrs[i];
		struct go_function function;

		if (!go_table_find(go, elf_addr, &function))
			continue;
		size_t count = go_table_frames(go, &function, elf_addr, frames, ARRAY_LEN(frames));

		for (const struct go_frame *frame = frames; frame < frames + count; frame++) {
			uint32_t name = frame_table_string(table, frame->name);

			frame_table_push(table, i,
					 (struct pooled_frame){
						 name, name, frame_table_string(table, frame->file),
						 frame->line, frame->start_line });
		}
	}
}

static void match_symbols(struct job *job)
{
	const struct sources *sources = job->sources;
	struct symbol_table more;

	job->matches = symbol_matches_create(job->table->batch);
	if (sources->debug.elf && symbol_table_open(sources->debug.elf, SHT_SYMTAB, &job->fullest))
		job->findings.symbols = SYMBOLS_IN_DEBUG_FILE;
	else if (symbol_table_open(sources->binary, SHT_SYMTAB, &job->fullest))
		job->findings.symbols = SYMBOLS_IN_BINARY;
	else
		symbol_table_open(sources->binary, SHT_DYNSYM, &job->fullest);
	symbol_matches_add(job->matches, &job->fullest);

	if (!job->fullest.is_complete) {
		vdso_name_jump_targets(&job->fullest, job->unwind_tables[0], job->matches);
		v8_name_builtins(sources->binary, job->unwind_tables[0], job->table->batch,
				 job->matches);
	}
	// Some tools leave only a part of .symtab, and MiniDebugInfo lacks what .dynsym has.
	if (job->fullest.is_complete && symbol_table_open(sources->binary, SHT_DYNSYM, &more) &&
	    more.count > job->fullest.count)
		symbol_matches_add(job->matches, &more);
	if (sources->mini && symbol_table_open(sources->mini, SHT_SYMTAB, &more)) {
		symbol_matches_add(job->matches, &more);
		job->findings.symbols = SYMBOLS_IN_MINI_DEBUG_INFO;
	}
}

static void name_stub(void *context, size_t position, const char *target)
{
	struct frame_table *table = context;

	if (!target || table->spans[position].count)
		return;
	AUTO_FREE char *bare = mem_printf("%.*s", (int)strcspn(target, "@"), target);
	AUTO_FREE char *readable = readable_name(bare);
	AUTO_FREE char *name = mem_printf("%s@plt", readable);
	AUTO_FREE char *system_name = mem_printf("%s@plt", bare);

	frame_table_push(
		table, position,
		(struct pooled_frame){ .name = frame_table_string(table, name),
				       .system_name = frame_table_string(table, system_name) });
}

static void read_dwarf(struct job *job, const bool *is_code)
{
	struct findings *findings = &job->findings;
	struct debug_file shared = { 0 };
	struct error no_shared = { 0 };
	int shared_ret = sources_find_shared(job->sources, &shared, &no_shared);
	struct dwarf_input input = { sources_dwarf_file(job->sources), shared.elf,
				     &job->sources->search, is_code, &job->shared_code.search };

	findings->has_dwarf = true;
	if (!dwarf_find_frames(&input, job->table, &findings->dwarf_problem) && shared_ret &&
	    shared_ret != -ENODATA) {
		error_say(&findings->dwarf_problem, 0, "its dwz file is missing: %s",
			  no_shared.message);
		error_remedy(
			&findings->dwarf_problem, 0,
			"Install the whole debug package, or give its folder with --debug-dir.");
	}
	elf_file_destroy(shared.elf);
}

// The symbol has the last word on the outermost frame, so that a function has one name with and
// without DWARF.
static void apply_symbol(struct frame_table *table, size_t position, const struct symbol *symbol)
{
	struct frame_span *span = &table->spans[position];

	if (!span->count && symbol)
		frame_table_push(table, position, (struct pooled_frame){ 0 });
	if (!span->count)
		return;
	struct pooled_frame *outermost = frame_table_outermost(table, position);

	if (symbol) {
		const char *name = symbol->alias.name;

		outermost->system_name = pool_add(&table->strings, name, strcspn(name, "@"));
		if (is_mangled(name))
			outermost->name = 0;
	}
	if (!outermost->system_name)
		span->count = 0;
}

static void make_names_readable(struct frame_table *table)
{
	AUTO_FREE uint32_t *readable = mem_alloc(pool_count(&table->strings), sizeof(*readable));

	VEC_FOREACH(frame, &table->frames) {
		if (frame->name || !frame->system_name)
			continue;
		if (!readable[frame->system_name]) {
			AUTO_FREE char *name =
				readable_name(pool_get(&table->strings, frame->system_name));

			readable[frame->system_name] = frame_table_string(table, name);
		}
		frame->name = readable[frame->system_name];
	}
}

static void add_shared_code_sign(struct frame_table *table, struct pooled_frame *frame)
{
	AUTO_FREE char *name = mem_printf("%s" SHARED_CODE_SIGN,
					  (const char *)pool_get(&table->strings, frame->name));

	frame->name = frame_table_string(table, name);
}

// An address that no table describes stands for itself.
static uint64_t find_function_start(struct job *job, uint64_t elf_addr)
{
	const struct sources *sources = job->sources;
	uint64_t start;
	uint64_t end;

	for (size_t i = 0; i < ARRAY_LEN(job->unwind_tables); i++) {
		const struct elf_file *file = i == 2 ? sources->debug.elf : sources->binary;

		if (!job->unwind_tables[i] && file)
			job->unwind_tables[i] = fde_index_create(file, FDE_DEBUG_FRAME);
		if (job->unwind_tables[i] &&
		    fde_index_find(job->unwind_tables[i], elf_addr, &start, &end))
			return start;
	}
	return elf_addr;
}

static void read_native_code(struct job *job, bool skip_dwarf)
{
	struct frame_table *table = job->table;
	size_t count = table->batch.count;
	AUTO_FREE const struct symbol **symbols = mem_alloc(count, sizeof(void *));
	AUTO_FREE bool *is_code = mem_alloc(count, sizeof(*is_code));
	AUTO_FREE bool *is_shared = mem_alloc(count, sizeof(*is_shared));

	job->findings.needed_more_than_go = true;
	sources_find_debug(job->sources);
	job->unwind_tables[0] = fde_index_create(job->sources->binary, FDE_EH_FRAME);
	match_symbols(job);
	plt_find_stubs(job->sources->binary, &job->fullest, table->batch, name_stub, table);
	for (size_t i = 0; i < count; i++) {
		if (!table->spans[i].count)
			symbols[i] = symbol_matches_get(job->matches, i, job->unwind_tables[0]);
		is_code[i] = symbols[i] || !job->fullest.is_complete;
	}
	shared_code_find(job->matches, symbols, count,
			 MAX(linker_of(job->sources->binary), linker_of(job->sources->debug.elf)),
			 &job->shared_code);
	if (sources_dwarf_file(job->sources) && skip_dwarf) {
		error_say(&job->findings.dwarf_problem, 0,
			  "reading it took too long, too much memory, or crashed a worker");
		error_remedy(&job->findings.dwarf_problem, 0,
			     "Run with -v to see which; the file may be damaged.");
	} else if (sources_dwarf_file(job->sources)) {
		read_dwarf(job, is_code);
	}
	shared_code_settle(&job->shared_code, table, symbols, is_shared);
	for (size_t i = 0; i < count; i++) {
		apply_symbol(table, i, symbols[i]);
		if (!table->spans[i].count)
			job->out->function_starts[i] =
				find_function_start(job, table->batch.elf_addrs[i]);
	}
	make_names_readable(table);
	for (size_t i = 0; i < count; i++) {
		if (is_shared[i] && table->spans[i].count)
			add_shared_code_sign(table, frame_table_outermost(table, i));
	}
}

void lookup_run(struct sources *sources, struct address_batch batch, bool skip_dwarf,
		struct lookup *out)
{
	AUTO(job_free) struct job job = { .sources = sources, .out = out, .table = &out->table };

	frame_table_init(&out->table, batch);
	out->function_starts = mem_alloc(batch.count, sizeof(*out->function_starts));
	read_go_table(&job);
	if (count_unnamed(&out->table))
		read_native_code(&job, skip_dwarf);
	out->is_degraded = job.findings.dwarf_problem.message[0] != '\0';
	describe_origin(sources, &job.findings, &out->origin);
}

void lookup_free(struct lookup *lookup)
{
	frame_table_free(&lookup->table);
	free(lookup->function_starts);
}
