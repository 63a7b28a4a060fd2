// The source of a script, in which classes are sought.
#include "runtime/node/classes.h"
#include "tests/fuzz/fuzz.h"

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size)
{
	AUTO_FREE uint8_t *text = memcpy(mem_alloc(size + 1, 1), data, size);
	struct node_members members = { 0 };

	node_members_find(&members, text, (uint32_t)size);
	VEC_FOREACH(member, &members.all) {
		REQUIRE(text[member->position] == '(');
		REQUIRE(member->class_position + member->class_length <= member->position);
		REQUIRE(node_members_at(&members, member->position) == member);
	}
	VEC_FREE(&members.all);
	return 0;
}
