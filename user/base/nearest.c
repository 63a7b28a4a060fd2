#include "base/nearest.h"

#include <ctype.h>
#include <stdbool.h>
#include <string.h>

#include "base/memory.h"
#include "base/numbers.h"
#include "base/scope.h"

#define MAX_LENGTH 128

// In letters that are added, dropped, changed or swapped. Case does not count.
static size_t edit_distance(const char *a, size_t a_length, const char *b, size_t b_length)
{
	uint8_t rows[3][MAX_LENGTH + 1] = { 0 };

	for (size_t j = 0; j <= b_length; j++)
		rows[0][j] = (uint8_t)j;
	for (size_t i = 1; i <= a_length; i++) {
		uint8_t *row = rows[i % 3];
		const uint8_t *above = rows[(i - 1) % 3];

		row[0] = (uint8_t)i;
		for (size_t j = 1; j <= b_length; j++) {
			bool differs = tolower((uint8_t)a[i - 1]) != tolower((uint8_t)b[j - 1]);
			int least = MIN(MIN(above[j], row[j - 1]) + 1, above[j - 1] + differs);

			if (i > 1 && j > 1 && a[i - 1] == b[j - 2] && a[i - 2] == b[j - 1])
				least = MIN(least, rows[(i - 2) % 3][j - 2] + 1);
			row[j] = (uint8_t)least;
		}
	}
	return rows[a_length % 3][b_length];
}

void nearest_offer(struct nearest *nearest, const char *name)
{
	size_t wanted_length = strlen(nearest->wanted);
	size_t length = strlen(name);

	if (MAX(wanted_length, length) > MAX_LENGTH)
		return;
	size_t distance = edit_distance(nearest->wanted, wanted_length, name, length);
	size_t limit = MIN(1 + wanted_length / 4, 4);

	// A name that holds the wanted one comes after those that are a slip away.
	if (distance > limit && (wanted_length < 3 || !strstr(name, nearest->wanted)))
		return;
	char *moving = mem_strdup(name);

	for (size_t i = 0; i < NEAREST_NAMES && moving; i++) {
		char *there = nearest->names[i];
		size_t its_distance = nearest->distances[i];

		if (there && !strcmp(there, moving))
			break;
		if (there && its_distance <= distance)
			continue;
		nearest->names[i] = moving;
		nearest->distances[i] = distance;
		moving = there;
		distance = its_distance;
	}
	free(moving);
}

char *nearest_question(const struct nearest *nearest)
{
	char *const *names = nearest->names;

	if (names[2])
		return mem_printf("Did you mean %s, %s or %s? ", names[0], names[1], names[2]);
	if (names[1])
		return mem_printf("Did you mean %s or %s? ", names[0], names[1]);
	return names[0] ? mem_printf("Did you mean %s? ", names[0]) : mem_strdup("");
}

void nearest_free(struct nearest *nearest)
{
	for (size_t i = 0; i < NEAREST_NAMES; i++)
		free(TAKE(nearest->names[i]));
}
