#include "capture/result.h"

void capture_result_destroy(struct capture_result *result)
{
	if (!result)
		return;
	profile_destroy(result->profile);
	VEC_FREE(&result->modules);
	free(result);
}

uint64_t totals_complete(const struct sample_totals *totals)
{
	return totals->ends[END_COMPLETE] + totals->ends[END_NO_USER_STACK];
}

uint64_t totals_lost(const struct sample_totals *totals)
{
	uint64_t lost = 0;

	for (int reason = 0; reason < LOST_REASON_COUNT; reason++)
		lost += totals->lost[reason];
	return lost;
}

uint64_t totals_truncated(const struct sample_totals *totals)
{
	return totals->samples - totals_complete(totals) - totals_lost(totals);
}

static const struct {
	const char *name;
	const char *meaning;
} ends[END_COUNT] = {
	[END_DEPTH_LIMIT] = { "depth_limit", "the stack is deeper than sonde or the kernel keeps" },
	[END_NO_UNWIND_INFO] = { "no_unwind_info",
				 "the last frame has neither unwind tables nor a frame pointer" },
	[END_NO_PROGRESS] = { "no_progress", "the next frame would not be above the last" },
	[END_BAD_RETURN_ADDRESS] = { "bad_return_address", "the last frame returns to no code" },
	[END_UNREADABLE_STACK] = { "unreadable_stack", "the stack is unmapped or swapped out" },
	[END_UNSUPPORTED_RULE] = { "unsupported_rule",
				   "the last frame's unwind rule needs a value that is not known" },
	[END_UNSUPPORTED_ABI] = { "32_bit_process",
				  "only the leaf of a 32-bit Arm process is taken" },
	[END_OUTSIDE_COPY] = { "outside_copy",
			       "the stack goes on beyond the part that was copied" },
	[END_COPY_BUDGET] = { "copy_budget", "there was no room to copy the stack; lower -F, or "
					     "raise --map-size ring" },
	[END_TIME_BUDGET] = { "time_budget", "walking took a quarter of a CPU's time; lower -F" },
	[END_UNKNOWN_MAPPING] = { "unknown_mapping",
				  "what the process had mapped there is not known" },
	[END_STALE_MAPPING] = { "stale_mapping", "the code had just been replaced by other code" },
	[END_UNREADABLE_FILE] = { "unreadable_file",
				  "the last frame's file is gone, changed or damaged" },
	[END_FRAME_POINTERS] = { "frame_pointers", "the chain of frame pointers broke off; "
						   "--unwind auto needs none" },
	[END_MEMORY_BUDGET] = { "memory_budget", "there were more stacks than fit; raise "
						 "--max-memory, or lower --interval" },
	[END_MOVED_ON] = { "moved_on", "the thread left its wait, or the ring was full, before its "
				       "stack could be sent" },
	[END_NO_SCRIPT_FRAMES] = { "no_script_frames", "the interpreter was running a script whose "
						       "frames could not be read" },
	[END_UNMOUNTED_FRAMES] = { "unmounted_frames",
				   "a virtual thread's older frames were still in the heap; its "
				   "carrier's frames are there" },
	[END_PROCESS_ENDED] = { "process_ended", "the process ended before the frames of its "
						 "language runtime could be read" },
	[END_RETURN_PROBE] = { "return_probe", "a uretprobe has replaced the last frame's return "
					       "address, and the true one was not found" },
};

const char *stack_end_name(enum stack_end end)
{
	return ends[end].name;
}

const char *stack_end_meaning(enum stack_end end)
{
	return ends[end].meaning;
}

const char *lost_reason_name(enum lost_reason reason)
{
	static const char *const names[LOST_REASON_COUNT] = {
		[LOST_COUNTS_FULL] = "counts_full",	[LOST_STACKS_FULL] = "stacks_full",
		[LOST_MEMORY_BUDGET] = "memory_budget", [LOST_RING_FULL] = "ring_full",
		[LOST_THREADS_FULL] = "threads_full",	[LOST_INTERRUPTED] = "interrupted",
		[LOST_BLOCKS_FULL] = "blocks_full",
	};

	return names[reason];
}
