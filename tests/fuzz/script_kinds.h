// All the interpreters.
#pragma once

#include "runtime/script/scripts.h"

#define DECLARE_KIND(name) extern const struct script_kind name##_kind;
#define LIST_KIND(name) &name##_kind,

FOR_EACH_RUNTIME(DECLARE_KIND, SKIP_RUNTIME, SKIP_RUNTIME)

static const struct script_kind *const script_kinds[] = { FOR_EACH_RUNTIME(LIST_KIND, SKIP_RUNTIME,
									   SKIP_RUNTIME) };

#define SCRIPT_KIND_COUNT (sizeof(script_kinds) / sizeof(script_kinds[0]))
