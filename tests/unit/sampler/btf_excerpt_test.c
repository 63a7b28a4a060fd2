#include "sampler/btf_excerpt.h"

#include "tests/unit/check.h"

static const struct btf_type *member_type(const struct btf *btf, const struct btf_type *type,
					  int index)
{
	return btf__type_by_id(btf, btf_members(type)[index].type);
}

TEST(it_has_what_the_named_types_hold_and_not_what_they_point_to)
{
	struct btf *kernel = btf__new_empty();
	struct btf *object = btf__new_empty();
	int unused = btf__add_struct(kernel, "file", 0);
	int number = btf__add_int(kernel, "int", 4, BTF_INT_SIGNED);
	int numbers = btf__add_array(kernel, number, btf__add_typedef(kernel, "pid_t", number), 3);
	int pointer = btf__add_ptr(kernel, unused);
	int inner = btf__add_union(kernel, NULL, 12);

	btf__add_field(kernel, "ids", numbers, 0, 0);
	btf__add_struct(kernel, "task", 32);
	btf__add_field(kernel, "exe", pointer, 0, 0);
	btf__add_field(kernel, NULL, inner, 128, 0);
	btf__add_struct(object, "task___old", 0);
	struct btf *excerpt = btf_excerpt_create(kernel, (const struct btf *[]){ object }, 1);
	const struct btf_type *task = btf__type_by_id(excerpt, btf__find_by_name(excerpt, "task"));
	const struct btf_type *ids = member_type(excerpt, member_type(excerpt, task, 1), 0);

	assert_true(btf__find_by_name(excerpt, "file") < 0);
	assert_int_equal(task->size, 32);
	assert_true(btf_is_ptr(member_type(excerpt, task, 0)));
	assert_int_equal(btf_member_bit_offset(task, 1), 128);
	assert_int_equal(btf_array(ids)->nelems, 3);
	assert_int_equal(btf__resolve_type(excerpt, btf_array(ids)->type),
			 btf__find_by_name(excerpt, "int"));
	btf__free(excerpt);
	btf__free(object);
	btf__free(kernel);
}

int main(void)
{
	const struct CMUnitTest tests[] = {
		cmocka_unit_test(it_has_what_the_named_types_hold_and_not_what_they_point_to),
	};

	return cmocka_run_group_tests(tests, NULL, NULL);
}
