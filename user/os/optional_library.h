// Functions of libraries that may be absent when sonde runs. A static build has none of them.
#pragma once

#include <stddef.h>

#ifdef SONDE_STATIC
static inline void *optional_function(const char *library, const char *name)
{
	(void)library;
	(void)name;
	return NULL;
}
#else
#include <dlfcn.h>

// The library stays loaded.
static inline void *optional_function(const char *library, const char *name)
{
	void *handle = dlopen(library, RTLD_LAZY | RTLD_LOCAL);

	return handle ? dlsym(handle, name) : NULL;
}
#endif

// Sets the member of `table` that is named after the function, and is true if there is one.
#define LOAD_OPTIONAL(table, library, name)                                                        \
	(((table).name = (__typeof__((table).name))optional_function(library, #name)) != NULL)
