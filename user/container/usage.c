#include "container/usage.h"

#include "base/numbers.h"
#include "base/scope.h"
#include "base/text.h"
#include "container/shortage.h"
#include "os/small_file.h"

// On a hybrid host a cgroup's tasks may be in either hierarchy, or in both.
enum {
	LEDGER_V2,
	LEDGER_CPUACCT,
	LEDGER_COUNT
};

struct reading {
	uint64_t id; // 0 if there is no such cgroup
	uint64_t cpu_ns;
	int shortage; // for which neither is known
};

struct usage_account {
	char *path;
	struct reading first[LEDGER_COUNT];
};

static struct reading read_ledger(const struct hierarchies *all, int ledger, const char *path)
{
	const struct hierarchy *hierarchy = ledger == LEDGER_V2
						    ? hierarchies_by_id(all, 0)
						    : hierarchies_by_controller(all, "cpuacct");
	AUTO_FREE char *folder = hierarchy ? hierarchy_folder(hierarchy, path) : NULL;
	char text[64];

	if (!folder)
		return (struct reading){ 0 };
	AUTO_FREE char *file =
		mem_printf("%s/%s", folder, ledger == LEDGER_V2 ? "cpu.stat" : "cpuacct.usage");

	int ret = small_file_read(file, text, sizeof(text));

	if (ret)
		return (struct reading){ .shortage = shortage_in(ret) };
	// The first line of cpu.stat is "usage_usec N".
	uint64_t number = strtoull(text + strcspn(text, "0123456789"), NULL, 10);

	return (struct reading){ hierarchy_id_of_path(hierarchy, path),
				 ledger == LEDGER_V2 ? number * 1000 : number, 0 };
}

void cgroup_usage_add(struct cgroup_usage *usage, const struct hierarchies *all, const char *path,
		      bool is_new)
{
	struct usage_account added = { 0 };
	size_t kept = 0;

	VEC_FOREACH(account, &usage->accounts) {
		if (text_path_within(path, account->path))
			return;
	}
	VEC_FOREACH(account, &usage->accounts) {
		if (text_path_within(account->path, path))
			free(account->path);
		else
			usage->accounts.items[kept++] = *account;
	}
	usage->accounts.count = kept;
	added.path = mem_strdup(path);
	for (int ledger = 0; ledger < LEDGER_COUNT && !is_new; ledger++)
		added.first[ledger] = read_ledger(all, ledger, path);
	VEC_PUSH(&usage->accounts, added);
}

bool cgroup_usage_read(struct cgroup_usage *usage, const struct hierarchies *all, uint64_t *cpu_ns)
{
	*cpu_ns = 0;
	VEC_FOREACH(account, &usage->accounts) {
		uint64_t used_ns = 0;
		bool is_there = false;

		for (int ledger = 0; ledger < LEDGER_COUNT; ledger++) {
			struct reading *first = &account->first[ledger];
			struct reading now = read_ledger(all, ledger, account->path);

			if (first->shortage || now.shortage || (first->id && first->id != now.id))
				return false;
			first->id = now.id;
			is_there |= now.id != 0;
			used_ns = MAX(used_ns, now.cpu_ns - MIN(now.cpu_ns, first->cpu_ns));
		}
		if (!is_there)
			return false;
		*cpu_ns += used_ns;
	}
	return usage->accounts.count > 0;
}

void cgroup_usage_free(struct cgroup_usage *usage)
{
	VEC_FOREACH(account, &usage->accounts)
		free(account->path);
	VEC_FREE(&usage->accounts);
}
