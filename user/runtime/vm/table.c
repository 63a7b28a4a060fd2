#include "runtime/vm/table.h"

void vm_table_free(struct vm_table *table)
{
	VEC_FREE(&table->points);
	pool_free(&table->scopes);
	VEC_FREE(&table->functions);
	VEC_FREE(&table->text);
	table->header = (struct vm_table_header){ 0 };
}

uint16_t vm_table_add_function(struct vm_table *table, const char *name, const char *file,
			       uint32_t start_line)
{
	uint32_t name_offset = (uint32_t)table->text.count;

	buffer_put_string(&table->text, name);
	VEC_PUSH(&table->functions, { name_offset, (uint32_t)table->text.count, start_line });
	buffer_put_string(&table->text, file);
	return (uint16_t)(table->functions.count - 1);
}

uint32_t vm_table_add_scope(struct vm_table *table, struct vm_scope scope)
{
	return pool_add(&table->scopes, &scope, sizeof(scope));
}

void vm_table_put(const struct vm_table *table, struct buffer *out)
{
	struct vm_table_header header = table->header;

	header.point_count = (uint32_t)table->points.count;
	header.scope_count = pool_count(&table->scopes);
	header.function_count = (uint32_t)table->functions.count;
	header.text_bytes = (uint32_t)table->text.count;
	buffer_put(out, &header, sizeof(header));
	buffer_put(out, table->points.items, table->points.count * sizeof(struct vm_point));
	for (uint32_t i = 0; i < header.scope_count; i++)
		buffer_put(out, pool_get(&table->scopes, i), sizeof(struct vm_scope));
	buffer_put(out, table->functions.items,
		   table->functions.count * sizeof(struct vm_function));
	buffer_put(out, table->text.items, table->text.count);
}
