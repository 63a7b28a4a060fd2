// Why a thread waited: the value of the label `wait`.
#pragma once

#include "profile/profile.h"
#include "source/off_cpu/records.h"

// Between a sleeper's stack and its waker's.
#define FRAME_WOKEN_BY "[woken by]"
#define LABEL_WAIT "wait"
#define LABEL_WAKER "waker"
// A wait for work to do, which holds nothing up, has this label and value.
#define LABEL_IDLE "idle"
#define IDLE_VALUE "true"

enum wait_cause {
	CAUSE_LOCK,
	CAUSE_DISK,
	CAUSE_NETWORK,
	CAUSE_PIPE,
	CAUSE_PAGE,
	CAUSE_CPU,
	CAUSE_OTHER,
	// From here on they are idle.
	CAUSE_SLEEP,
	CAUSE_POLL,
	CAUSE_CHILD,
	CAUSE_COUNT
};

const char *cause_name(enum wait_cause cause);
// Of a thread that is blocked, as far as the kernel can tell.
enum wait_cause cause_of_context(const struct wait_context *context);
// `is_unbroken` says that the thread has not run in all of the window.
bool cause_is_idle(enum wait_cause cause, bool is_unbroken);

// Whether it is the C library or one like it, which waits only on behalf of its callers.
bool path_is_system_library(const char *path);

// The same system calls serve locks and waits for work. This tells them apart by the names of the
// functions that made them, and corrects the labels.
void causes_relabel(struct profile *profile);
