// The dictionary of an OTLP request that is being written. It holds each entry once, and only those
// that were asked for.
#pragma once

#include "base/buffer.h"
#include "format/arena.h"
#include "otlp.pb-c.h"
#include "profile/profile.h"

struct otlp_tables {
	const struct profile *profile;
	struct pool mappings, locations, functions, links, strings, attributes, stacks; // encoded
	// Each turns an index of the profile into one of its table, or holds 0 until that is
	// needed.
	int32_t *mapping_indexes, *location_indexes, *stack_indexes;
	struct buffer scratch;
};

void otlp_tables_init(struct otlp_tables *tables, const struct profile *profile);
void otlp_tables_free(struct otlp_tables *tables);

// Each of these returns the index of the entry.
int32_t otlp_put_message(struct otlp_tables *tables, struct pool *table,
			 const ProtobufCMessage *message);
int32_t otlp_put_string(struct otlp_tables *tables, const char *text);
int32_t otlp_put_attribute(struct otlp_tables *tables, const char *key, Otlp__Value value,
			   const char *unit);
int32_t otlp_put_stack(struct otlp_tables *tables, uint32_t stack);

// Appends a request that has only the dictionary. Requests that are joined end to end make one.
void otlp_tables_write(const struct otlp_tables *tables, struct buffer *out);
void otlp_append_message(const ProtobufCMessage *message, struct buffer *out);

// The values point to their texts. A list is made in `arena`.
Otlp__Value otlp_text(const char *text);
Otlp__Value otlp_number(int64_t number);
Otlp__Value otlp_true(void);
Otlp__Value otlp_list(const char *const *texts, size_t count, struct arena *arena);

static inline ProtobufCBinaryData otlp_bytes(const char *text)
{
	return (ProtobufCBinaryData){ strlen(text), (uint8_t *)text };
}

static inline ProtobufCBinaryData otlp_entry(const struct pool *table, uint32_t index)
{
	return (ProtobufCBinaryData){ pool_size(table, index), (uint8_t *)pool_get(table, index) };
}
