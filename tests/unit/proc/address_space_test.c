#include "proc/address_space.h"

#include "tests/unit/check.h"

#define NOTHING 999

static struct code_region file(uint64_t inode, uint64_t start, uint64_t end)
{
	return (struct code_region){ start, end, 0x1000, 8, inode, .path = inode ? "/lib" : "" };
}

static bool map(struct address_space **space, uint64_t inode, uint64_t start, uint64_t end,
		uint64_t time_ns)
{
	struct code_region region = file(inode, start, end);

	return address_space_map(space, &region, time_ns);
}

static uint64_t inode_at(const struct address_space *space, uint64_t address, uint64_t time_ns)
{
	const struct mapping *mapping = address_space_find(space, address, time_ns);

	return !mapping ? NOTHING : mapping->source ? mapping->source->region.inode : 0;
}

TEST(a_sample_sees_what_was_there_at_its_time)
{
	struct address_space *space = address_space_create();

	map(&space, 1, 100, 400, 10);
	map(&space, 2, 200, 300, 20);
	map(&space, 3, 250, 500, 30);
	assert_int_equal(inode_at(space, 260, 9), NOTHING);
	assert_int_equal(inode_at(space, 260, 19), 1);
	assert_int_equal(inode_at(space, 260, 20), 2);
	assert_int_equal(inode_at(space, 260, 30), 3);
	assert_int_equal(inode_at(space, 249, 30), 2);
	assert_int_equal(inode_at(space, 199, 30), 1);
	assert_int_equal(inode_at(space, 450, 29), NOTHING);
	assert_int_equal(inode_at(space, 500, 30), NOTHING);
	assert_int_equal(inode_at(space, UINT64_MAX, 30), NOTHING);
	assert_int_equal(mapping_file_offset(address_space_find(space, 350, 25), 350),
			 0x1000 + 250);
	address_space_forget(space, 25);
	assert_int_equal(inode_at(space, 260, 19), NOTHING);
	assert_int_equal(inode_at(space, 260, 25), 2);
	address_space_release(space);
}

TEST(a_child_and_its_parent_part_at_the_first_change)
{
	struct address_space *parent = address_space_create();

	map(&parent, 1, 100, 200, 10);
	struct address_space *child = address_space_hold(parent);

	map(&child, 2, 100, 200, 20);
	assert_int_equal(inode_at(parent, 150, 30), 1);
	address_space_release(parent);
	assert_int_equal(inode_at(child, 150, 15), 1);
	assert_int_equal(inode_at(child, 150, 30), 2);
	address_space_release(child);
}

TEST(generated_code_over_generated_code_is_no_change)
{
	struct address_space *space = address_space_create();

	assert_true(map(&space, 0, 100, 400, 10));
	assert_false(map(&space, 0, 200, 300, 20));
	assert_true(map(&space, 0, 300, 500, 30));
	address_space_release(space);
}

TEST(a_listing_fills_gaps_and_leaves_doubt_where_it_disagrees)
{
	struct address_space *space = address_space_create();
	struct code_region listed = file(7, 100, 600);

	map(&space, 1, 200, 300, 10);
	map(&space, 2, 400, 500, 60);
	assert_true(address_space_reconcile(&space, &listed, 20, 50));
	assert_int_equal(inode_at(space, 150, 20), 7);
	assert_int_equal(inode_at(space, 550, 20), 7);
	assert_int_equal(inode_at(space, 250, 19), 1);
	assert_int_equal(inode_at(space, 250, 35), NOTHING);
	assert_int_equal(inode_at(space, 250, 50), 7);
	assert_int_equal(inode_at(space, 450, 70), 2);
	assert_false(address_space_reconcile(&space, &listed, 20, 50));
	address_space_release(space);
}

int main(void)
{
	const struct CMUnitTest tests[] = {
		cmocka_unit_test(a_sample_sees_what_was_there_at_its_time),
		cmocka_unit_test(a_child_and_its_parent_part_at_the_first_change),
		cmocka_unit_test(generated_code_over_generated_code_is_no_change),
		cmocka_unit_test(a_listing_fills_gaps_and_leaves_doubt_where_it_disagrees),
	};

	return cmocka_run_group_tests(tests, NULL, NULL);
}
