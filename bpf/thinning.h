// Keeps a source whose events may come at any rate within a share of each CPU's time.
//
// An event is taken with a chance that is known when it comes, and then stands for those that were
// passed over, so totals are unbiased. Each event belongs to a site, such as one system call of one
// process. While samples are over their budget, each of them halves the chance of its own site. So
// the busy sites are thinned, and the rare ones stay exact. The halvings wear off with time.
#pragma once

#include "bpf/send.h"

#define SITE_BITS 6
#define MAX_SITE_HALVINGS 24
#define MAX_GRAIN (1ULL << 31)
// About what user space spends on a sample that comes through the ring.
#define RING_SAMPLE_NS 4000
// For each step of this length that samples are over their budget, a site is halved once more.
#define DEBT_STEP_SHIFT 25

struct site {
	__u32 halvings;
	__u32 since; // in steps of wearing off
};

struct thinning {
	__u64 random;
	__u64 busy_until_ns;
	struct site sites[1 << SITE_BITS];
};

DEFINE_MAP(thinnings, BPF_MAP_TYPE_PERCPU_ARRAY, __u32, struct thinning, 1, 0);

// An event that has been chosen.
struct choice {
	__u32 site;
	__u32 is_thinned;
	__u64 amount; // that it stands for, in the unit of its own amount; 0 if it was passed over
};

static __always_inline __u32 wear_step(void)
{
	return bpf_jiffies64() >> config.thinning.jiffies_shift;
}

static __always_inline __u32 halvings_now(const struct site *site, __u32 step)
{
	__u32 worn = step - site->since;

	return site->halvings > worn ? site->halvings - worn : 0;
}

// The chance is in proportion to the amount, such as 1 for a call, or a number of bytes.
static __always_inline struct choice choose_event(__u64 site_key, __u64 amount)
{
	struct thinning *thinning = array_at(&thinnings, 0);
	struct choice choice = { .site = site_key * 0x9e3779b97f4a7c15ULL >> (64 - SITE_BITS) };

	if (!thinning)
		return choice;
	__u32 halvings = halvings_now(&thinning->sites[choice.site], wear_step());
	__u64 grain = (__u64)config.thinning.period << halvings;

	grain = grain < MAX_GRAIN ? grain : MAX_GRAIN;
	thinning->random = thinning->random * 6364136223846793005ULL + (config.hash_seed | 1);
	if ((thinning->random >> 32) * grain >> 32 < amount) {
		choice.is_thinned = halvings && grain > amount;
		choice.amount = grain > amount ? grain : amount;
	}
	return choice;
}

// Accounts for the time that a chosen event has taken. Global, so that the verifier checks it once.
__noinline int charge_site(__u32 site_index, __u64 start_ns, __u64 spent_ns)
{
	struct thinning *thinning = array_at(&thinnings, 0);
	__u64 burst_ns = config.thinning.burst_ns * config.thinning.time_ratio;
	// Stacks are copied until their rules arrive. Fewer are better than ones that find no room.
	bool is_backed_up = !config.thinning.was_asked_for &&
			    bpf_ringbuf_query(&ring, BPF_RB_AVAIL_DATA) > config.ring_bytes / 16;

	if (!thinning)
		return 0;
	if (thinning->busy_until_ns < start_ns)
		thinning->busy_until_ns = start_ns;
	// A virtual CPU can be stopped for long in the middle of a run. That is no work of ours.
	thinning->busy_until_ns +=
		(spent_ns < 1000000 ? spent_ns : 1000000) * config.thinning.time_ratio;
	__s64 debt_ns = (__s64)(thinning->busy_until_ns - start_ns - burst_ns);

	if (debt_ns <= 0 && !is_backed_up)
		return 0;
	struct site *site = &thinning->sites[site_index % (1 << SITE_BITS)];
	__u32 step = wear_step();
	__u64 halvings =
		halvings_now(site, step) + 1 + (debt_ns > 0 ? debt_ns >> DEBT_STEP_SHIFT : 0);

	*site = (struct site){ halvings < MAX_SITE_HALVINGS ? halvings : MAX_SITE_HALVINGS, step };
	return 0;
}
