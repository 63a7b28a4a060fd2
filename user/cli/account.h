// The user as whom a command is launched.
#pragma once

#include <sys/types.h>

#include "base/error.h"
#include "base/vec.h"

// All zeros is sonde's own.
struct account {
	char *name;
	char *home;
	char *shell;
	uid_t user;
	gid_t group;
	VEC(gid_t) groups;
};

// By name, or else by number. Fails with -EINVAL if there is none.
int account_find(struct account *account, const char *text, struct error *err);
void account_free(struct account *account);
// For the child, before its exec. Returns 0 or -errno.
int account_become(const struct account *account);
