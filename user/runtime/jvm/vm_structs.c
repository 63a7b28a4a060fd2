#include "runtime/jvm/vm_structs.h"

#include "base/scope.h"
#include "base/text.h"

#define MAX_ENTRIES 8192
#define MAX_ENTRY_BYTES 128
#define MAX_NAME_BYTES 128

// A table, whose own layout is in variables that libjvm.so exports.
struct table {
	const struct jvm_target *target;
	const struct symbol_table *exports;
	uint64_t bias;
	const char *kind; // "Struct" in gHotSpotVMStructs and gHotSpotVMStructEntryArrayStride
	uint64_t next_addr;
	uint64_t stride;
	uint8_t entry[MAX_ENTRY_BYTES + sizeof(uint64_t)];
};

static uint64_t read_variable(const struct table *table, const char *suffix)
{
	AUTO_FREE char *name = mem_printf("gHotSpotVM%s%s", table->kind, suffix);
	uint64_t elf_addr = symbol_table_find(table->exports, name).st_value;

	return elf_addr ? vm_memory_word(table->target->memory, table->bias + elf_addr) : 0;
}

static void open_table(struct table *table, const char *kind)
{
	table->kind = kind;
	table->next_addr = read_variable(table, "s");
	table->stride = read_variable(table, "EntryArrayStride");
}

static uint64_t column(const struct table *table, uint64_t offset)
{
	uint64_t word = 0;

	if (offset < MAX_ENTRY_BYTES)
		memcpy(&word, table->entry + offset, sizeof(word));
	return word;
}

static const char *text_column(const struct table *table, uint64_t offset, char *to)
{
	return vm_memory_string(table->target->memory, to, MAX_NAME_BYTES, column(table, offset));
}

// The last entry has no name.
static bool next_entry(struct table *table, uint64_t name_offset, char *name)
{
	bool has_read = table->stride <= MAX_ENTRY_BYTES &&
			vm_memory_read(table->target->memory, table->entry, table->stride,
				       table->next_addr);

	table->next_addr += table->stride;
	return has_read && *text_column(table, name_offset, name);
}

static void add_entry(struct vm_structs *structs, const char *name, struct vm_entry entry)
{
	if (pool_add_string(&structs->names, name) == structs->entries.count)
		VEC_PUSH(&structs->entries, entry);
}

static const struct vm_entry *find_entry(const struct vm_structs *structs, const char *name,
					 size_t length)
{
	uint32_t id;

	return pool_find(&structs->names, name, length, &id) ? &structs->entries.items[id] : NULL;
}

static void read_numbers(struct vm_structs *structs, struct table *table, const char *name_column,
			 const char *value_column)
{
	uint64_t name_offset = read_variable(table, name_column);
	uint64_t value_offset = read_variable(table, value_column);
	char name[MAX_NAME_BYTES];

	for (int i = 0; i < MAX_ENTRIES && next_entry(table, name_offset, name); i++)
		add_entry(structs, name,
			  (struct vm_entry){ (uint32_t)column(table, value_offset), 0 });
}

// Pointers are not all listed as types.
static uint32_t size_of_type(const struct vm_structs *structs, const char *type)
{
	const char *plain = type + (text_starts_with(type, "volatile ") ? strlen("volatile ") : 0);
	const struct vm_entry *entry = find_entry(structs, plain, strlen(plain));

	return entry ? (uint32_t)entry->value : sizeof(void *);
}

static void read_fields(struct vm_structs *structs, struct table *table)
{
	uint64_t owner = read_variable(table, "EntryTypeNameOffset");
	uint64_t field = read_variable(table, "EntryFieldNameOffset");
	uint64_t type = read_variable(table, "EntryTypeStringOffset");
	uint64_t is_static = read_variable(table, "EntryIsStaticOffset");
	uint64_t offset = read_variable(table, "EntryOffsetOffset");
	uint64_t address = read_variable(table, "EntryAddressOffset");
	char owner_name[MAX_NAME_BYTES];
	char text[MAX_NAME_BYTES];

	for (int i = 0; i < MAX_ENTRIES && next_entry(table, owner, owner_name); i++) {
		AUTO_FREE char *name =
			mem_printf("%s::%s", owner_name, text_column(table, field, text));

		add_entry(structs, name,
			  (struct vm_entry){
				  column(table,
					 (uint32_t)column(table, is_static) ? address : offset),
				  size_of_type(structs, text_column(table, type, text)) });
	}
}

bool vm_structs_read(struct vm_structs *structs, const struct jvm_target *target,
		     const struct symbol_table *exports, uint64_t bias)
{
	struct table table = { .target = target, .exports = exports, .bias = bias };

	open_table(&table, "Type");
	read_numbers(structs, &table, "EntryTypeNameOffset", "EntrySizeOffset");
	open_table(&table, "IntConstant");
	read_numbers(structs, &table, "EntryNameOffset", "EntryValueOffset");
	open_table(&table, "Struct");
	read_fields(structs, &table);
	return structs->entries.count != 0;
}

void vm_structs_free(struct vm_structs *structs)
{
	pool_free(&structs->names);
	VEC_FREE(&structs->entries);
}

const struct vm_entry *vm_structs_find(const struct vm_structs *structs, const char *names)
{
	const struct vm_entry *entry = NULL;

	for (size_t length; *names && !entry; names += length + (names[length] == ' ')) {
		length = strcspn(names, " ");
		entry = find_entry(structs, names, length);
	}
	return entry;
}
