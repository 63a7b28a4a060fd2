#include "capture/self_check.h"

#include <inttypes.h>
#include <math.h>

#include "base/clock.h"
#include "base/numbers.h"

// A sound capture is off by this many standard errors about once in 15,000.
#define STANDARD_ERRORS 4
// Interrupts, and time that a hypervisor takes, are charged by rules of their own.
#define ACCOUNTING_SLACK 0.03

static void compare(const struct capture_costs *costs, struct self_check *check)
{
	double period_s = (double)costs->plan.period_ns / NS_PER_SEC;
	double sampled_s = (double)costs->check.samples * period_s;
	double charged_s = (double)costs->check.charged.cpu_ns / NS_PER_SEC;
	double larger_s = MAX(sampled_s, charged_s);
	double allowed_s = STANDARD_ERRORS * period_s * sqrt(larger_s / period_s + 1) +
			   ACCOUNTING_SLACK * larger_s +
			   (double)costs->check.charged.error_ns / NS_PER_SEC;

	VEC_PUSH(&check->remarks.notes,
		 mem_printf("CPU time: %.3f s sampled, %.3f s charged by the kernel%s", sampled_s,
			    charged_s,
			    costs->check.is_final
				    ? ""
				    : ", up to the last moment that its account could be read"));
	if (sampled_s < charged_s - allowed_s)
		VEC_PUSH(
			&check->remarks.warnings,
			mem_printf(
				"the samples cover %.0f%% less CPU time than the kernel charged, "
				"which is more than sampling error. If the targets wake each other "
				"often, the samples are right: the kernel charges a task from its "
				"wake-up, before it runs. Or the kernel has throttled the timer "
				"(lower -F), or a target reaped an older child",
				100 * (1 - sampled_s / charged_s)));
	else if (sampled_s > charged_s + allowed_s)
		VEC_PUSH(&check->remarks.warnings,
			 mem_printf(
				 "the samples cover %.3f s more CPU time than the kernel charged, "
				 "which is more than sampling error. The kernel's account leaves "
				 "out children that no target waited for, and time that a "
				 "hypervisor took",
				 sampled_s - charged_s));
}

struct self_check self_check_make(const struct capture_result *result,
				  const struct capture_costs *costs)
{
	struct self_check check = { 0 };
	uint64_t samples = result->totals.samples;

	if (costs->check.is_known)
		compare(costs, &check);
	// Other events are measured one by one, so a few are enough.
	bool needs_many = event_list_is_cpu_alone(costs->events);

	if (needs_many && !samples)
		VEC_PUSH(
			&check.remarks.warnings,
			mem_strdup("there are no samples, too few to conclude anything: the target "
				   "hardly ran on a CPU. Record for longer, or raise -F"));
	else if (needs_many && samples < FEW_SAMPLES)
		VEC_PUSH(&check.remarks.warnings,
			 mem_printf("only %" PRIu64
				    " sample%s, too few to conclude anything. Record "
				    "for longer, or raise -F",
				    samples, samples == 1 ? "" : "s"));
	if (costs->event_losses.gaps &&
	    (costs->event_losses.records || result->totals.ends[END_UNKNOWN_MAPPING]))
		VEC_PUSH(&check.remarks.warnings,
			 mem_printf(
				 "the kernel dropped records of processes (it has counted %" PRIu64
				 "), so their code was looked up again in /proc. --map-size "
				 "events=4M makes more room",
				 costs->event_losses.records));
	return check;
}

void self_check_free(struct self_check *check)
{
	VEC_FOREACH(note, &check->remarks.notes)
		free(*note);
	VEC_FREE(&check->remarks.notes);
	VEC_FOREACH(warning, &check->remarks.warnings)
		free(*warning);
	VEC_FREE(&check->remarks.warnings);
}

void self_check_comment(const struct self_check *check, struct capture_result *result)
{
	const struct sample_totals *totals = &result->totals;
	struct profile *profile = result->profile;
	AUTO_FREE char *counts = mem_printf("Samples: %" PRIu64 " = %" PRIu64 " complete + %" PRIu64
					    " truncated + %" PRIu64 " lost",
					    totals->samples, totals_complete(totals),
					    totals_truncated(totals), totals_lost(totals));

	VEC_PUSH(&profile->comments, profile_add_string(profile, counts));
	VEC_FOREACH(note, &check->remarks.notes)
		VEC_PUSH(&profile->comments, profile_add_string(profile, *note));
	VEC_FOREACH(warning, &check->remarks.warnings) {
		AUTO_FREE char *text = mem_printf("Warning: %s", *warning);

		VEC_PUSH(&profile->comments, profile_add_string(profile, text));
	}
}
