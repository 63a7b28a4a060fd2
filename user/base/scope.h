// Variables that release what they hold when their scope ends.
#pragma once

#include <dirent.h>
#include <errno.h>
#include <stdio.h>
#include <stdlib.h>
#include <unistd.h>

#define AUTO(release) __attribute__((cleanup(release)))
#define AUTO_FREE AUTO(scope_free)
#define AUTO_CLOSE AUTO(close_fd)
#define AUTO_FCLOSE AUTO(scope_fclose)
#define AUTO_CLOSEDIR AUTO(scope_closedir)

// After DEFINE_AUTO(symtab), write `AUTO_DESTROY(symtab) struct symtab *tab = NULL;`.
#define DEFINE_AUTO(type)                                                                          \
	static inline void type##_scope_end(struct type **object)                                  \
	{                                                                                          \
		if (*object)                                                                       \
			type##_destroy(*object);                                                   \
	}                                                                                          \
	struct type
#define AUTO_DESTROY(type) AUTO(type##_scope_end)

// Moves ownership out of a guarded pointer.
#define TAKE(pointer)                                                                              \
	({                                                                                         \
		__typeof__(pointer) taken_ = (pointer);                                            \
		(pointer) = NULL;                                                                  \
		taken_;                                                                            \
	})

static inline int take_fd(int *fd)
{
	int taken = *fd;

	*fd = -1;
	return taken;
}

// Closes `*fd` unless it is negative, and sets it to -1. Keeps errno.
static inline void close_fd(int *fd)
{
	int saved = errno;

	if (*fd >= 0)
		close(take_fd(fd));
	errno = saved;
}

static inline void scope_free(void *pointer)
{
	free(*(void **)pointer);
}

static inline void scope_fclose(FILE **file)
{
	if (*file)
		fclose(*file);
}

static inline void scope_closedir(DIR **dir)
{
	if (*dir)
		closedir(*dir);
}
