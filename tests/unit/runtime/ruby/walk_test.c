// A made-up Ruby, whose addresses are offsets in an array.
#include "base/scope.h"
#include "runtime/ruby/layout.h"
#include "runtime/script/reader.h"
#include "tests/unit/check.h"

enum {
	VARIABLE = 8,
	CONTEXT = 64,
	THREAD = 128,
	STACK = 256,
	FRAME_BYTES = 56,
	OBJECTS = 1024,
};

extern const struct script_kind ruby_kind;
static __u64 words[512];

static __u64 *at(size_t address)
{
	return &words[address / sizeof(__u64)];
}

static bool read_words(void *context __attribute__((unused)), uint64_t address, void *to,
		       size_t size)
{
	if (address > sizeof(words) - size)
		return false;
	memcpy(to, (const char *)words + address, size);
	return true;
}

static void add_c_frame(size_t depth, __u64 serial, __u64 owner_addr)
{
	size_t environment = OBJECTS + 256 * depth + RUBY_ENVIRONMENT_BEFORE;
	size_t entry = environment + 64;
	size_t definition = entry + 64;

	*at(STACK + depth * FRAME_BYTES + RUBY_FRAME_ENVIRONMENT) = environment;
	*at(environment) = RUBY_C_METHOD | RUBY_IS_OUTERMOST;
	*at(environment - RUBY_ENVIRONMENT_BEFORE) = entry;
	*at(entry) = RUBY_METHOD_ENTRY;
	*at(entry + RUBY_ENTRY_DEFINITION) = definition;
	*at(entry + RUBY_ENTRY_OWNER) = owner_addr;
	*at(definition + RUBY_DEFINITION_SERIAL) = serial;
}

TEST(methods_whose_numbers_differ_as_their_classes_do_have_different_ids)
{
	const struct ruby_layout layout = { .tls = { TLS_FIXED, .bytes = 16 },
					    .frame_bytes = FRAME_BYTES,
					    .thread_context = 48 };
	AUTO(script_codes_free) struct script_codes codes = { 0 };
	struct script_process process = { 0 };
	const struct script_reader reader = { &ruby_kind, &process, &codes, read_words,
					      .host = &(struct runtime_host){ 0 } };
	__u64 frames[MAX_INTERPRETED_FRAMES];

	memcpy(process.layout, &layout, sizeof(layout));
	*at(VARIABLE) = *at(THREAD + 48) = CONTEXT;
	*at(CONTEXT + RUBY_CONTEXT_THREAD) = THREAD;
	*at(CONTEXT + RUBY_CONTEXT_STACK) = *at(CONTEXT + RUBY_CONTEXT_FRAME) = STACK;
	*at(CONTEXT + RUBY_CONTEXT_STACK_WORDS) = 3ULL * FRAME_BYTES / sizeof(__u64);
	add_c_frame(0, 0x001, 0x7000);
	add_c_frame(1, 0x0a1, 0x70a0);
	assert_int_equal(script_read_thread(&reader, frames), 2);
	assert_int_not_equal(script_frame_code_id(frames[0]), script_frame_code_id(frames[1]));
}

int main(void)
{
	const struct CMUnitTest tests[] = {
		cmocka_unit_test(
			methods_whose_numbers_differ_as_their_classes_do_have_different_ids),
	};

	return cmocka_run_group_tests(tests, NULL, NULL);
}
