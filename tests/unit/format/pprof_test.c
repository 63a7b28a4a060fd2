#include "format/pprof.h"

#include "format/gzip.h"
#include "format/load.h"
#include "format/pprof_unpack.h"
#include "tests/unit/files.h"
#include "tests/unit/format/example.h"

#define BYTES(literal) literal, sizeof(literal) - 1

// Messages encoded by hand, in octal. TABLES has the strings "", "n" and "f", and one sample type.
#define TABLES "\62\0\62\1n\62\1f\12\4\10\1\20\1"
#define FUNCTION_9 "\52\4\10\11\20\2"
#define LOCATION_300 "\42\7\10\254\2\42\2\10\11"
#define WHOLE TABLES FUNCTION_9 LOCATION_300

static struct error err;

static uint32_t add_library(struct profile *profile, const char *path, uint64_t start)
{
	struct profile_mapping mapping = {
		start, start + 0x1000, 0x40, STRING(path), STRING("c0ffee"),
		true,  false,	       true, false
	};

	return profile_add_mapping(profile, &mapping);
}

// Has one sample, and beside what that uses a mapping, a location and a function called "idle".
static struct profile *rich_profile(void)
{
	struct profile *profile = cpu_profile();
	struct profile_function inner = { STRING("a::f(int)"), STRING("_ZN1a1fEi"), STRING("a.cc"),
					  3 };
	struct profile_function outer = { STRING("g<int>"), STRING("g<int>"), STRING("b.h"), 7 };
	struct profile_label labels[] = {
		{ .key = STRING("comm"), .text = STRING("app") },
		{ .key = STRING("pid"), .is_number = true },
		{ .key = STRING("size"), .number = -5, .unit = STRING("bytes"), .is_number = true },
	};

	add_library(profile, "/bin/main", 0x1000);
	profile_add_location(profile, add_library(profile, "idle", 0x2000), 0x2000);
	profile_add_marker(profile, "idle");

	uint64_t start = 0xffffffff81000000;
	uint32_t stack[] = { profile_add_location(profile, add_library(profile, "/k", start),
						  start + 1),
			     profile_add_location(profile, NO_MAPPING, 0x77) };
	struct profile_line lines[] = { { profile_add_function(profile, &inner), 4 },
					{ profile_add_function(profile, &outer), 8 } };
	struct profile_sample sample = { profile_add_stack(profile, stack, 2),
					 profile_add_labels(profile, labels, 3) };

	profile_set_lines(profile, stack[0], lines, 2);
	profile_add_sample(profile, sample, (int64_t[]){ 6, INT64_MAX });
	profile->default_sample_type = STRING("cpu");
	profile->time_ns = 1700000000000000000;
	profile->duration_ns = 42;
	VEC_PUSH(&profile->comments, STRING("a note"));
	return profile;
}

static struct buffer rich_file(void)
{
	AUTO_DESTROY(profile) struct profile *profile = rich_profile();
	struct buffer file = { 0 };

	assert_int_equal(pprof_write(profile, &file, &err), 0);
	return file;
}

static struct profile *must_read(const void *bytes, size_t size)
{
	struct profile *profile = NULL;

	if (pprof_read(bytes, size, &profile, &err))
		fail_msg("%s", err.message);
	return profile;
}

#define assert_text(string, expected) assert_string_equal(profile_string(profile, string), expected)

TEST(the_header_and_the_mappings_come_back)
{
	AUTO_BUFFER struct buffer file = rich_file();
	AUTO_DESTROY(profile) struct profile *profile = must_read(file.items, file.count);
	const struct profile_mapping *mapping = &profile->mappings.items[1];

	assert_int_equal(profile->sample_types.count, 2);
	assert_text(profile->sample_types.items[0].type, "samples");
	assert_text(profile->period_type.unit, "nanoseconds");
	assert_text(profile->default_sample_type, "cpu");
	assert_text(profile->comments.items[0], "a note");
	assert_int_equal(profile->period, 1000);
	assert_int_equal(profile->time_ns, 1700000000000000000);
	assert_int_equal(profile->duration_ns, 42);
	assert_int_equal(profile->mappings.count, 2);
	assert_text(profile->mappings.items[0].path, "/bin/main");
	assert_text(mapping->path, "/k");
	assert_text(mapping->build_id, "c0ffee");
	assert_int_equal(mapping->start, 0xffffffff81000000);
	assert_int_equal(mapping->limit, 0xffffffff81001000);
	assert_int_equal(mapping->file_offset, 0x40);
	assert_true(mapping->has_functions && mapping->has_line_numbers);
	assert_false(mapping->has_filenames || mapping->has_inline_frames);
}

TEST(a_sample_comes_back_with_its_frames_and_labels)
{
	AUTO_BUFFER struct buffer file = rich_file();
	AUTO_DESTROY(profile) struct profile *profile = must_read(file.items, file.count);
	const struct profile_sample *sample = profile_sample(profile, 0);
	size_t count;
	AUTO_FREE uint32_t *stack = profile_stack(profile, sample->stack, &count);

	assert_int_equal(count, 2);
	assert_memory_equal(profile_values(profile, 0), ((int64_t[]){ 6, INT64_MAX }), 16);
	assert_int_equal(profile->locations.items[stack[0]].address, 0xffffffff81000001);
	assert_int_equal(profile->locations.items[stack[0]].mapping, 1);
	assert_int_equal(profile->locations.items[stack[1]].mapping, NO_MAPPING);

	const struct profile_line *lines = profile_lines(profile, stack[0], &count);
	const struct profile_function *inner = profile_function(profile, lines[0].function);

	assert_int_equal(count, 2);
	assert_int_equal(lines[1].line, 8);
	assert_text(inner->name, "a::f(int)");
	assert_text(inner->system_name, "_ZN1a1fEi");
	assert_text(inner->filename, "a.cc");
	assert_int_equal(inner->start_line, 3);
	assert_text(profile_function(profile, lines[1].function)->system_name, "g<int>");

	const struct profile_label *labels = profile_labels(profile, sample->labels, &count);

	assert_int_equal(count, 3);
	assert_text(labels[0].text, "app");
	assert_true(labels[1].is_number && labels[1].number == 0);
	assert_int_equal(labels[2].number, -5);
	assert_text(labels[2].unit, "bytes");
}

TEST(writing_what_was_read_gives_the_same_bytes)
{
	AUTO_BUFFER struct buffer file = rich_file();
	AUTO_BUFFER struct buffer again = { 0 };
	AUTO_DESTROY(profile) struct profile *profile = must_read(file.items, file.count);

	assert_int_equal(pprof_write(profile, &again, &err), 0);
	assert_int_equal(again.count, file.count);
	assert_memory_equal(again.items, file.items, file.count);
}

TEST(the_file_suits_strict_readers)
{
	AUTO_BUFFER struct buffer file = rich_file();
	AUTO(pprof_file_free) struct pprof_file unpacked = { 0 };
	const Pprof__Sample *sample;

	assert_int_equal(pprof_unpack(file.items, file.count, &unpacked, &err), 0);
	assert_int_equal(pprof_unpack_sample(&unpacked, &sample, &err), 0);
	const Pprof__Profile *message = unpacked.message;

	assert_true(message->n_mapping == 2 && message->n_location == 2 &&
		    message->n_function == 2);
	for (size_t i = 0; i < 2; i++) {
		assert_int_equal(message->mapping[i]->id, i + 1);
		assert_int_equal(message->location[i]->id, i + 1);
		assert_int_equal(message->function[i]->id, i + 1);
	}
	for (size_t i = 1; i < message->n_string_table; i++)
		assert_null(memmem(message->string_table[i].data, message->string_table[i].len,
				   BYTES("idle")));
	assert_int_equal(message->function[1]->system_name, 0);
	assert_int_not_equal(sample->label[1]->num_unit, 0);
}

TEST(any_ids_any_order_packed_or_not_and_unknown_fields)
{
	AUTO_DESTROY(profile)
	struct profile *profile =
		must_read(BYTES("\22\5\10\254\2\20\3"	  // a sample with plain numbers
				"\22\7\12\2\254\2\22\1\4" // the same stack, packed
				"\370\1\1" LOCATION_300 FUNCTION_9 TABLES));
	size_t count;

	assert_int_equal(profile_sample_count(profile), 1);
	assert_int_equal(profile_total(profile, 0), 7);
	assert_text(profile_function(profile, profile_lines(profile, 0, &count)->function)->name,
		    "f");
}

TEST(zero_and_invalid_bytes_in_strings_are_replaced)
{
	AUTO_DESTROY(profile)
	struct profile *profile = must_read(BYTES(TABLES "\62\4a\0b\377\150\3"));

	assert_text(profile->comments.items[0], "a\357\277\275b\357\277\275");
}

static void refused(const void *bytes, size_t size, int code, const char *cause)
{
	struct profile *profile = NULL;

	assert_int_equal(pprof_read(bytes, size, &profile, &err), code);
	assert_contains(err.message, cause);
	assert_null(profile);
}

#define DAMAGED(literal, cause) refused(BYTES(literal), -EBADMSG, cause)

TEST(damage_is_named_with_its_place)
{
	DAMAGED(WHOLE "\22\4\10\5\20\1", "sample number 1 refers to location 5");
	DAMAGED(WHOLE "\22\3\10\254\2", "sample number 1 has 0 values for 1 sample types");
	DAMAGED(WHOLE "\22\6\20\1\32\2\10\3", "sample number 1 refers to string 3");
	DAMAGED(WHOLE "\42\4\10\1\20\6", "location number 2 refers to mapping 6");
	DAMAGED(TABLES LOCATION_300, "location number 1 refers to function 9");
	DAMAGED(WHOLE FUNCTION_9, "function number 2 repeats the id 9");
	DAMAGED(WHOLE "\32\0", "mapping number 1 has no id");
	DAMAGED(TABLES "\160\377\377\377\377\377\377\377\377\377\1", "it refers to string -1");
	DAMAGED("\62\0", "no sample types");
	DAMAGED("\62\1\1", "no string table that starts with the empty string");
	DAMAGED(TABLES "\22\5\10", "field at byte 14 runs past the end");
	DAMAGED(TABLES "\22\1\10" FUNCTION_9, "field at byte 14 cannot be decoded");
}

TEST(other_kinds_of_file_are_named)
{
	DAMAGED("", "empty");
	DAMAGED("main;work 3\n", "it is text");
	DAMAGED("\177ELF\2\1\1\0", "an ELF binary");
	DAMAGED("PERFILE2\150\0\0\0", "perf.data");
}

TEST(limits_are_enforced)
{
	AUTO_DESTROY(profile) struct profile *profile = cpu_profile();
	AUTO_FREE uint32_t *stack = mem_alloc(MAX_STACK_DEPTH + 1, sizeof(*stack));
	AUTO_BUFFER struct buffer file = { 0 };
	AUTO(pprof_file_free) struct pprof_file unpacked = { .arena.limit = MIB / 4 };
	const Pprof__Sample *first;

	profile_add_marker(profile, "deep");
	for (size_t depth = MAX_STACK_DEPTH; depth <= MAX_STACK_DEPTH + 1; depth++) {
		struct profile_sample sample = { profile_add_stack(profile, stack, depth), 0 };

		profile_add_sample(profile, sample, (int64_t[]){ 1, 1 });
	}
	assert_int_equal(pprof_write(profile, &file, &err), 0);
	refused(file.items, file.count, -EFBIG, "sample number 2 has 65537 frames");
	assert_int_equal(pprof_unpack(file.items, file.count, &unpacked, &err), 0);
	assert_int_equal(pprof_unpack_sample(&unpacked, &first, &err), -EFBIG);
	assert_contains(err.message, "decoding it takes more than the limit");
}

TEST(whatever_a_changed_byte_gives_can_be_written_and_read_again)
{
	AUTO_BUFFER struct buffer file = rich_file();
	AUTO_BUFFER struct buffer plain = { 0 };
	size_t accepted = 0;

	assert_int_equal(gzip_inflate(file.items, file.count, MIB, &plain, &err), 0);
	for (size_t bit = 0; bit < plain.count * 8; bit++) {
		AUTO_DESTROY(profile) struct profile *profile = NULL;

		plain.items[bit / 8] ^= 1U << bit % 8;
		int ret = pprof_read(plain.items, plain.count, &profile, &err);

		plain.items[bit / 8] ^= 1U << bit % 8;
		if (ret) {
			assert_int_equal(ret, -EBADMSG);
			continue;
		}
		file.count = 0;
		assert_int_equal(pprof_write(profile, &file, &err), 0);
		profile_destroy(must_read(file.items, file.count));
		accepted++;
	}
	assert_in_range(accepted, 1, plain.count * 8 - 1);
}

TEST(a_path_or_standard_input_is_loaded)
{
	AUTO_BUFFER struct buffer file = rich_file();
	AUTO_DESTROY(profile) struct profile *named = NULL;
	AUTO_DESTROY(profile) struct profile *piped = NULL;

	put_file("a", file.items, file.count);
	assert_non_null(freopen("a", "r", stdin));
	assert_false(profile_load("a", &named, &err) || profile_load("-", &piped, &err));
	assert_int_equal(profile_total(named, 0), 6);
	assert_int_equal(profile_total(piped, 0), 6);
}

TEST(errors_of_loading_name_the_file)
{
	struct profile *profile = NULL;

	assert_int_equal(profile_load("a", &profile, &err), -ENOENT);
	assert_string_equal(err.message, "cannot read a: No such file or directory");
	assert_int_equal(profile_load(".", &profile, &err), -EISDIR);
	put_text("a", "");
	assert_int_equal(profile_load("a", &profile, &err), -EBADMSG);
	assert_string_equal(err.message, "cannot read a: it is empty");
	assert_int_equal(truncate("a", MAX_FILE_SIZE + 1), 0);
	assert_int_equal(profile_load("a", &profile, &err), -EFBIG);
	assert_contains(err.message, "limit of 512 MiB");
}

int main(void)
{
	const struct CMUnitTest tests[] = {
		cmocka_unit_test(the_header_and_the_mappings_come_back),
		cmocka_unit_test(a_sample_comes_back_with_its_frames_and_labels),
		cmocka_unit_test(writing_what_was_read_gives_the_same_bytes),
		cmocka_unit_test(the_file_suits_strict_readers),
		cmocka_unit_test(any_ids_any_order_packed_or_not_and_unknown_fields),
		cmocka_unit_test(zero_and_invalid_bytes_in_strings_are_replaced),
		cmocka_unit_test(damage_is_named_with_its_place),
		cmocka_unit_test(other_kinds_of_file_are_named),
		cmocka_unit_test(limits_are_enforced),
		cmocka_unit_test(whatever_a_changed_byte_gives_can_be_written_and_read_again),
		folder_test(a_path_or_standard_input_is_loaded),
		folder_test(errors_of_loading_name_the_file),
	};

	return cmocka_run_group_tests(tests, NULL, NULL);
}
