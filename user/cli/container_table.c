#include "cli/container_table.h"

#include "base/clock.h"
#include "base/log.h"
#include "base/numbers.h"
#include "format/quantity.h"

#define SHOWN_CONTAINERS 10
#define SHORT_ID_DIGITS 12

// Strings of the profile; 0 where a sample has no such label.
struct container_row {
	uint32_t id;
	uint32_t name;
	uint32_t pod;
	uint32_t namespace;
	int64_t value;
};

static struct container_row row_of(const struct profile *profile, uint32_t sample, size_t type)
{
	struct container_row row = { .value = profile_values(profile, sample)[type] };
	size_t count;
	const struct profile_label *label =
		profile_labels(profile, profile_sample(profile, sample)->labels, &count);

	for (; count; count--, label++) {
		const char *key = profile_string(profile, label->key);

		if (!strcmp(key, "container_id"))
			row.id = label->text;
		else if (!strcmp(key, "container"))
			row.name = label->text;
		else if (!strcmp(key, "pod"))
			row.pod = label->text;
		else if (!strcmp(key, "namespace"))
			row.namespace = label->text;
	}
	return row;
}

static int compare_rows(const void *a, const void *b)
{
	const struct container_row *left = a;
	const struct container_row *right = b;

	return COMPARE(right->value, left->value) ?: COMPARE(left->id, right->id);
}

static char *describe(const struct profile *profile, const struct container_row *row)
{
	const char *id = profile_string(profile, row->id);
	const char *name = profile_string(profile, row->name);

	if (!row->id)
		return mem_strdup("(no container)");
	if (row->pod)
		return mem_printf("%s/%s/%s (%.*s)", profile_string(profile, row->namespace),
				  profile_string(profile, row->pod), name, SHORT_ID_DIGITS, id);
	if (row->name && row->name != row->id)
		return mem_printf("%s (%.*s)", name, SHORT_ID_DIGITS, id);
	return row->name ? mem_strdup(name) : mem_printf("%.*s", SHORT_ID_DIGITS, id);
}

void container_table_print(const struct profile *profile, size_t type, const char *weight_title)
{
	AUTO_VEC VEC(struct container_row) rows = { 0 };
	AUTO(pool_free) struct pool ids = { 0 };
	uint64_t total = (uint64_t)profile_total(profile, type);
	size_t containers = 0;

	for (uint32_t sample = 0; sample < profile_sample_count(profile); sample++) {
		struct container_row row = row_of(profile, sample, type);
		uint32_t index = pool_add(&ids, &row.id, sizeof(row.id));

		if (index < rows.count) {
			rows.items[index].value += row.value;
			continue;
		}
		VEC_PUSH(&rows, row);
		containers += row.id != 0;
	}
	if (containers < 2)
		return;
	VEC_SORT(&rows, compare_rows);
	log_note("%s", "");
	log_note("  share %9s  container", weight_title);
	for (size_t i = 0; i < MIN(rows.count, SHOWN_CONTAINERS); i++) {
		AUTO_FREE char *text = describe(profile, &rows.items[i]);
		const char *unit = profile_string(profile, profile->sample_types.items[type].unit);
		struct quantity amount = quantity_of(rows.items[i].value, unit);

		if (quantity_is_time(unit))
			snprintf(amount.text, sizeof(amount.text), "%.2f s",
				 (double)rows.items[i].value / NS_PER_SEC);
		log_note("%6.1f%% %9s  %s", percent((uint64_t)rows.items[i].value, total),
			 amount.text, text);
	}
	if (rows.count > SHOWN_CONTAINERS)
		log_note("%19s%zu more", "", rows.count - SHOWN_CONTAINERS);
}
