#include "os/cpu_set.h"

#include <ctype.h>
#include <string.h>

#include "base/numbers.h"
#include "base/scope.h"
#include "os/small_file.h"

static bool take_cpu(const char **next, unsigned long *cpu)
{
	char *end;

	if (!isdigit((unsigned char)**next))
		return false;
	*cpu = strtoul(*next, &end, 10);
	*next = end;
	return *cpu < MAX_CPUS;
}

static bool take_range(const char **next, unsigned long *first, unsigned long *last)
{
	if (!take_cpu(next, first))
		return false;
	*last = *first;
	if (**next != '-')
		return true;
	++*next;
	return take_cpu(next, last) && *last >= *first;
}

int cpu_set_parse(struct cpu_set *set, const char *text, struct error *err)
{
	unsigned long first;
	unsigned long last;

	for (const char *next = text; take_range(&next, &first, &last); next++) {
		for (unsigned long cpu = first; cpu <= last; cpu++)
			set->words[cpu / 64] |= UINT64_C(1) << (cpu % 64);
		if (!*next)
			return 0;
		if (*next != ',')
			break;
	}
	error_say(err, -EINVAL, "'%s' is not a list of CPUs", text);
	return error_remedy(err, -EINVAL, "Write numbers and ranges, such as 0,2-3.");
}

static int read_list(struct cpu_set *set, const char *path, struct error *err)
{
	char text[4096];
	int ret = small_file_read(path, text, sizeof(text));

	memset(set, 0, sizeof(*set));
	if (ret) {
		error_set(err, ret, "read %s", path);
		return error_remedy(err, ret, "Mount sysfs on /sys.");
	}
	return cpu_set_parse(set, text, err);
}

int cpu_set_read_online(struct cpu_set *set, struct error *err)
{
	return read_list(set, "/sys/devices/system/cpu/online", err);
}

int cpu_set_read_possible(struct cpu_set *set, struct error *err)
{
	return read_list(set, "/sys/devices/system/cpu/possible", err);
}

void cpu_set_intersect(struct cpu_set *set, const struct cpu_set *other)
{
	for (size_t i = 0; i < ARRAY_LEN(set->words); i++)
		set->words[i] &= other->words[i];
}

uint32_t cpu_set_count(const struct cpu_set *set)
{
	uint32_t count = 0;

	for (size_t i = 0; i < ARRAY_LEN(set->words); i++)
		count += (uint32_t)__builtin_popcountll(set->words[i]);
	return count;
}

uint32_t cpu_set_next(const struct cpu_set *set, uint32_t cpu)
{
	for (; cpu < MAX_CPUS; cpu = (cpu / 64 + 1) * 64) {
		uint64_t rest = set->words[cpu / 64] >> (cpu % 64);

		if (rest)
			return cpu + (uint32_t)__builtin_ctzll(rest);
	}
	return MAX_CPUS;
}
