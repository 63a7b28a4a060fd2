// An OTLP request that is being read: its dictionary, with every index checked, and its first
// fault. After a fault every look-up gives an empty entry, so the caller need check only now and
// then.
#pragma once

#include "base/error.h"
#include "format/arena.h"
#include "otlp.pb-c.h"
#include "profile/profile.h"

struct otlp_source {
	const Otlp__Request *request;
	const Otlp__Dictionary *dictionary;
	struct profile *profile; // which is being made
	struct arena arena;	 // has the messages

	// Each turns an index of the dictionary into one of the profile plus 1, or holds 0 until
	// that is needed.
	uint32_t *strings, *mappings, *functions, *locations, *stacks;
	VEC(size_t) depths;		  // of the profile's stacks, with inlined frames
	struct profile_label *attributes; // with the key 0 until needed

	int status;
	struct error *err;
};

// It has to be freed whatever the result.
int otlp_source_open(struct otlp_source *source, const void *bytes, size_t size, struct error *err);
void otlp_source_free(struct otlp_source *source);
// The text follows "it".
void otlp_fault(struct otlp_source *source, int code, const char *format, ...) PRINTF_LIKE(3);

// Never NULL.
const void *otlp_unpack(struct otlp_source *source, const ProtobufCMessageDescriptor *type,
			ProtobufCBinaryData bytes);
const Otlp__Link *otlp_get_link(struct otlp_source *source, int32_t index);
// These two give an index of the profile.
uint32_t otlp_get_string(struct otlp_source *source, int32_t index);
uint32_t otlp_get_stack(struct otlp_source *source, int32_t index);

// Attributes become labels with the same keys. A value that is no whole number becomes text, and a
// list has commas between its items. A map, or a list within a list, becomes "".
struct profile_label otlp_get_attribute(struct otlp_source *source, int32_t index);
struct profile_label otlp_get_pair(struct otlp_source *source, const Otlp__KeyValue *pair);
// Makes a comment of each text in the attribute's list.
void otlp_get_comments(struct otlp_source *source, int32_t index);
// A string of the profile, with the bytes in hexadecimal.
uint32_t otlp_get_hex(struct otlp_source *source, ProtobufCBinaryData bytes);
