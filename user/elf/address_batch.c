#include "elf/address_batch.h"

#include <stdbool.h>
#include <stdlib.h>

#include "base/numbers.h"

static int compare_addresses(const void *a, const void *b)
{
	return COMPARE(*(const uint64_t *)a, *(const uint64_t *)b);
}

struct address_batch batch_arrange(uint64_t *addrs, size_t count)
{
	bool is_sorted = true;
	size_t distinct = 0;

	for (size_t i = 1; i < count && is_sorted; i++)
		is_sorted = addrs[i - 1] <= addrs[i];
	if (!is_sorted)
		qsort(addrs, count, sizeof(*addrs), compare_addresses);
	for (size_t i = 0; i < count; i++) {
		if (!distinct || addrs[i] != addrs[distinct - 1])
			addrs[distinct++] = addrs[i];
	}
	return (struct address_batch){ addrs, distinct };
}
