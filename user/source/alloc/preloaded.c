// The library that a launched command loads under -e alloc. It stands in front of the allocator,
// chooses calls by their bytes, and passes those to a function on which sonde has a probe.
//
// It is built apart from sonde, with no C library, so that one file serves glibc and musl.
#include <errno.h>
#include <stdbool.h>
#include <stddef.h>
#include <stdint.h>

#include "source/alloc/records.h"

#define EXPORTED __attribute__((visibility("default")))
#define INLINE static inline __attribute__((always_inline))
#define RARELY(condition) __builtin_expect(!!(condition), 0)

// Both C libraries have these as they are here.
#define NEXT_LIBRARY ((void *)-1)
#define ONLY_IF_LOADED 5
#define MONOTONIC_CLOCK 1
struct time {
	long seconds;
	long nanoseconds;
};
void *dlopen(const char *path, int flags);
void *dlsym(void *library, const char *name);
int clock_gettime(int clock, struct time *time);

#define MAX_PERIOD_BYTES (1ULL << 30)
// The period doubles for each step of this length that samples are over their budget.
#define DEBT_STEP_SHIFT 28

static const volatile struct library_settings settings = { SETTINGS_MARK, 1, 1, 1 };

// The allocations of one site are laid end to end and cut into periods. One random point of each
// period chooses the allocation that it falls in. One of a period or more stands for itself. So the
// total of a large site is right to within a few periods, and not only to their square root.
struct site {
	uint32_t until_point;
	uint32_t period; // that the point lies in; 0 before the first call
	uint32_t after_point;
};

// Sites share these by a hash of their address.
#define SITE_BITS 8

static __thread struct {
	struct site sites[1 << SITE_BITS];
	const void *caller; // of C++'s operator, while that calls malloc()
	size_t calls;	    // that have been accounted for
	uint64_t random;
	uint64_t busy_until_ns;
	unsigned halvings;
	bool is_looking_up;
} self;

// The sampled blocks that have not been freed. Most calls of free() need only the count.
#define BUCKET_BITS 16
#define BUCKET_SLOTS 16
static uint8_t counts[1 << BUCKET_BITS];
static void *buckets[1 << BUCKET_BITS][BUCKET_SLOTS];

EXPORTED void NOTE_FUNCTION(long note, const void *block, size_t bytes, size_t weight);
EXPORTED __attribute__((noinline, weak)) void NOTE_FUNCTION(long note, const void *block,
							    size_t bytes, size_t weight)
{
	// The kernel can emulate this instruction, which spares the probe a second trap.
	__asm__ volatile("nop" : : "r"(note), "r"(block), "r"(bytes), "r"(weight) : "memory");
}

INLINE size_t hash_of(const void *address, int bits)
{
	return (uintptr_t)address * 0x9e3779b97f4a7c15ULL >> (64 - bits);
}

INLINE size_t bucket_of(const void *block)
{
	return hash_of(block, BUCKET_BITS);
}

static bool swap_in_bucket(size_t bucket, void *from, void *to)
{
	for (void **slot = buckets[bucket]; slot < buckets[bucket] + BUCKET_SLOTS; slot++) {
		if (__atomic_load_n(slot, __ATOMIC_RELAXED) == from &&
		    __sync_bool_compare_and_swap(slot, from, to)) {
			__sync_fetch_and_add(&counts[bucket], to ? 1 : -1);
			return true;
		}
	}
	return false;
}

static __attribute__((noinline)) void forget_if_sampled(void *block)
{
	if (block && swap_in_bucket(bucket_of(block), block, NULL))
		NOTE_FUNCTION(NOTE_FREED, block, 0, 0);
}

// Before the block is freed, since another thread may get its address at once.
INLINE void forget(void *block)
{
	if (RARELY(__atomic_load_n(&counts[bucket_of(block)], __ATOMIC_RELAXED)))
		forget_if_sampled(block);
}

static uint64_t now_ns(void)
{
	struct time now = { 0 };

	clock_gettime(MONOTONIC_CLOCK, &now);
	return (uint64_t)now.seconds * 1000000000 + (uint64_t)now.nanoseconds;
}

static void draw_point(struct site *site)
{
	size_t period = settings.period_bytes << self.halvings;

	self.random = self.random * 6364136223846793005ULL + 1442695040888963407ULL;
	size_t offset = (self.random >> 32) * period >> 32;

	site->until_point += site->after_point + offset;
	site->after_point = period - offset;
	site->period = period;
}

// A site keeps its period until its next sample, so the period must follow the debt slowly. If it
// overshot, a site would be left with one so long that it was never sampled again.
static void charge(uint64_t start_ns)
{
	uint64_t spent_ns = now_ns() - start_ns;
	uint64_t allowed_ns = start_ns + settings.burst_ns * settings.time_ratio;

	if (self.busy_until_ns < start_ns)
		self.busy_until_ns = start_ns;
	// The thread may have been preempted. The note of the block being freed is still to come.
	self.busy_until_ns += (spent_ns < 100000 ? spent_ns + 1000 : 100000) * settings.time_ratio;
	uint64_t debt_ns = self.busy_until_ns > allowed_ns ? self.busy_until_ns - allowed_ns : 0;

	for (self.halvings = 0; self.halvings < debt_ns >> DEBT_STEP_SHIFT &&
				settings.period_bytes << self.halvings <= MAX_PERIOD_BYTES / 2;)
		self.halvings++;
}

static __attribute__((noinline)) void choose(struct site *site, void *block, size_t bytes)
{
	uint64_t start_ns = now_ns();
	size_t weight = bytes;

	self.random = self.random ?: start_ns ^ (uintptr_t)&self;
	// A site whose blocks all outgrow its period would otherwise never be thinned.
	if (bytes >= site->period && site->period < settings.period_bytes << self.halvings) {
		*site = (struct site){ 0 };
		draw_point(site);
	}
	long thinned =
		bytes < site->period && site->period > settings.period_bytes ? NOTE_THINNED : 0;

	if (bytes < site->period) {
		for (weight = 0; site->until_point < bytes; draw_point(site))
			weight += site->period;
		site->until_point -= bytes;
	}
	if (!weight)
		return;
	// A block that was freed in a way that is not seen here has left its entry.
	forget(block);
	NOTE_FUNCTION(
		(swap_in_bucket(bucket_of(block), NULL, block) ? NOTE_ALLOCATED : NOTE_UNTRACKED) |
			thinned,
		block, bytes, weight);
	charge(start_ns);
}

// `calls` is what it was before the allocator was called. Allocators call their own functions,
// which may lead back here, and the innermost call is the one that counts.
INLINE void *account(void *block, size_t bytes, size_t calls)
{
	struct site *site =
		&self.sites[hash_of(self.caller ?: __builtin_return_address(0), SITE_BITS)];

	self.caller = NULL;
	if (RARELY(!block) || self.calls != calls)
		return block;
	self.calls++;
	if (RARELY(bytes > site->until_point || bytes >= site->period))
		choose(site, block, bytes);
	else
		site->until_point -= bytes;
	return block;
}

// dlsym() may itself call the allocator, and copes if that fails.
static __attribute__((noinline)) void *look_up(void **next, const char *name, void *otherwise)
{
	if (self.is_looking_up)
		return NULL;
	self.is_looking_up = true;
	*next = dlsym(NEXT_LIBRARY, name) ?: otherwise;
	self.is_looking_up = false;
	return *next;
}

// The function that this one stands in front of.
#define NEXT(name, otherwise)                                                                      \
	({                                                                                         \
		static void *next;                                                                 \
		(__typeof__(name) *)(RARELY(!next) ? look_up(&next, #name, (void *)(otherwise))    \
						   : next);                                        \
	})

#define DEFINE_ALLOCATING(name, parameters, arguments, bytes, old_block, otherwise)                \
	EXPORTED void *name parameters;                                                            \
	void *name parameters                                                                      \
	{                                                                                          \
		__typeof__(name) *real = NEXT(name, otherwise);                                    \
		size_t calls = self.calls;                                                         \
                                                                                                   \
		if (#name[0] == '_' && !self.caller)                                               \
			self.caller = __builtin_return_address(0);                                 \
		if (old_block)                                                                     \
			forget(old_block);                                                         \
		return RARELY(!real) ? NULL : account(real arguments, bytes, calls);               \
	}

#define DEFINE_FREEING(name, parameters, arguments, otherwise)                                     \
	EXPORTED void name parameters;                                                             \
	void name parameters                                                                       \
	{                                                                                          \
		__typeof__(name) *real = NEXT(name, otherwise);                                    \
                                                                                                   \
		forget(block);                                                                     \
		if (!RARELY(!real))                                                                \
			real arguments;                                                            \
	}

DEFINE_ALLOCATING(malloc, (size_t bytes), (bytes), bytes, NULL, NULL)
DEFINE_ALLOCATING(calloc, (size_t count, size_t bytes), (count, bytes), (count * bytes), NULL, NULL)
DEFINE_ALLOCATING(realloc, (void *block, size_t bytes), (block, bytes), bytes, block, NULL)
DEFINE_ALLOCATING(memalign, (size_t alignment, size_t bytes), (alignment, bytes), bytes, NULL, NULL)
DEFINE_ALLOCATING(aligned_alloc, (size_t alignment, size_t bytes), (alignment, bytes), bytes, NULL,
		  NULL)
DEFINE_FREEING(free, (void *block), (block), NULL)
// These are jemalloc's. Libraries call them if they exist.
DEFINE_FREEING(dallocx, (void *block, int flags), (block, flags), free)
DEFINE_FREEING(sdallocx, (void *block, size_t bytes, int flags), (block, bytes, flags), free)

EXPORTED int posix_memalign(void **block, size_t alignment, size_t bytes);
int posix_memalign(void **block, size_t alignment, size_t bytes)
{
	__typeof__(posix_memalign) *real = NEXT(posix_memalign, NULL);
	size_t calls = self.calls;
	int error = RARELY(!real) ? ENOMEM : real(block, alignment, bytes);

	account(error ? NULL : *block, bytes, calls);
	return error;
}

// C++'s operators do not call malloc() in every allocator. A program in C that loads C++ later has
// none that come next from here. This stands in, and leaves failures to the real one, which throws.
static void *usual_new(size_t bytes)
{
	void *block = malloc(bytes ?: 1);

	if (block)
		return block;
	void *library =
		dlopen("libstdc++.so.6", ONLY_IF_LOADED) ?: dlopen("libc++.so.1", ONLY_IF_LOADED);
	void *(*real)(size_t) = library ? (void *(*)(size_t))dlsym(library, "_Znwm") : NULL;

	if (!real)
		__builtin_trap();
	return real(bytes);
}

// NOLINTBEGIN(bugprone-reserved-identifier): these are the operators' symbols
DEFINE_ALLOCATING(_Znwm, (size_t bytes), (bytes), bytes, NULL, usual_new)
DEFINE_ALLOCATING(_Znam, (size_t bytes), (bytes), bytes, NULL, _Znwm)
DEFINE_FREEING(_ZdlPv, (void *block), (block), free)
DEFINE_FREEING(_ZdaPv, (void *block), (block), _ZdlPv)
DEFINE_FREEING(_ZdlPvm, (void *block, size_t bytes), (block, bytes), _ZdlPv)
DEFINE_FREEING(_ZdaPvm, (void *block, size_t bytes), (block, bytes), _ZdaPv)
// NOLINTEND(bugprone-reserved-identifier)

// A program that has a malloc() of its own never reaches this one.
static __attribute__((constructor)) void announce(void)
{
	void *(*volatile first_malloc)(size_t) = malloc;
	void (*volatile first_free)(void *) = free;
	size_t calls = self.calls;

	first_free(first_malloc(0));
	NOTE_FUNCTION(NOTE_LOADED, (void *)(uintptr_t)(self.calls != calls), 0, 0);
}
