#include "cli/account.h"

#include <errno.h>
#include <grp.h>
#include <pwd.h>
#include <unistd.h>

#include "cli/arguments.h"

#if defined(SONDE_STATIC) && defined(__GLIBC__)
#include <nss.h>
// For any other source glibc would load the host's modules, which can crash a static program.
#define USE_ONLY_FILES(database) __nss_configure_lookup(database, "files")
#else
#define USE_ONLY_FILES(database) (void)(database)
#endif

int account_find(struct account *account, const char *text, struct error *err)
{
	USE_ONLY_FILES("passwd");
	USE_ONLY_FILES("group");
	USE_ONLY_FILES("initgroups");
	const struct passwd *entry = getpwnam(text);
	uint64_t number;
	int count = 0;

	if (!entry && !parse_number("", text, 0, UINT32_MAX - 1, &number, NULL))
		entry = getpwuid((uid_t)number);
	if (!entry) {
		error_say(err, -EINVAL, "--run-as: there is no user '%s'", text);
		return error_remedy(err, -EINVAL, "`getent passwd` lists them.");
	}
	account_free(account);
	*account = (struct account){ mem_strdup(entry->pw_name), mem_strdup(entry->pw_dir),
				     mem_strdup(entry->pw_shell), entry->pw_uid,
				     .group = entry->pw_gid };
	getgrouplist(account->name, account->group, &(gid_t){ 0 }, &count);
	if (getgrouplist(account->name, account->group, VEC_GROW(&account->groups, (size_t)count),
			 &count) < 0)
		return error_say(err, -EINVAL, "--run-as: cannot list the groups of %s", text);
	account->groups.count = (size_t)count;
	return 0;
}

void account_free(struct account *account)
{
	free(account->name);
	free(account->home);
	free(account->shell);
	VEC_FREE(&account->groups);
}

int account_become(const struct account *account)
{
	if (!account->name)
		return 0;
	if (setgroups(account->groups.count, account->groups.items) || setgid(account->group) ||
	    setuid(account->user) || setenv("HOME", account->home, true) ||
	    setenv("SHELL", account->shell, true) || setenv("USER", account->name, true) ||
	    setenv("LOGNAME", account->name, true))
		return -errno;
	return 0;
}
