#include "runtime/python/merge.h"

#include "base/numbers.h"
#include "runtime/python/records.h"

static bool is_of(const struct python_binary *binary, __u64 frame)
{
	return frame_kind(frame) == FRAME_FILE && frame_module_id(frame) == binary->module_id;
}

static bool is_in(const struct offset_range *ranges, size_t count, __u64 frame)
{
	for (size_t i = 0; i < count; i++) {
		if (frame_file_offset(frame) >= ranges[i].start &&
		    frame_file_offset(frame) < ranges[i].end)
			return true;
	}
	return false;
}

static bool evaluates(const struct python_binary *binary, __u64 frame)
{
	return is_of(binary, frame) &&
	       is_in(binary->facts.evaluation, MAX_EVALUATION_RANGES, frame);
}

// Copies the frames of one call of the evaluation function.
static void take_group(struct sample *sample, __u64 *frames, size_t *taken)
{
	for (bool is_last = false; !is_last && *taken < sample->interpreted.count;) {
		__u64 frame = sample->interpreted.items[(*taken)++];

		is_last = frame & PYTHON_IS_ENTRY;
		if (python_frame_code_id(frame))
			frames[sample->user.count++] = frame & ~PYTHON_IS_ENTRY;
	}
}

// The innermost call has no frames as it begins or ends, which shows in a whole stack as one call
// too many. But so does the call that started a greenlet or a subinterpreter, whose frames are on
// a chain of their own. That one is outermost, and goes through an extension.
static bool innermost_is_idle(const struct python_binary *binary, const struct sample *sample)
{
	const __u64 *frames = sample->user.items;
	bool has_left_interpreter = false;
	bool may_have_switched = false;
	size_t calls = 0;
	size_t groups = 0;

	for (size_t i = 0; i < sample->user.count; i++) {
		has_left_interpreter |= !is_of(binary, frames[i]);
		if (!evaluates(binary, frames[i]))
			continue;
		calls++;
		may_have_switched = has_left_interpreter;
		has_left_interpreter = false;
	}
	for (size_t i = 0; i < sample->interpreted.count; i++)
		groups += sample->interpreted.items[i] & PYTHON_IS_ENTRY;
	return sample->end == END_COMPLETE && calls == groups + 1 && !may_have_switched;
}

// False if Python's frames do not fit the native ones, which then stay as they were.
static bool merge(const struct python_binary *binary, bool keeps_native, struct sample *sample,
		  __u64 *frames)
{
	size_t python_count = sample->interpreted.count;
	bool is_cut = python_count == MAX_INTERPRETED_FRAMES;
	bool skips_call = !is_cut && innermost_is_idle(binary, sample);
	size_t native_count = MIN(sample->user.count, MAX_USER_FRAMES);
	bool hides = !keeps_native;
	__u64 native[MAX_USER_FRAMES];
	size_t taken = 0;

	// The thread was caught between two of the stores that link a new frame in.
	if (!python_count || python_count > MAX_INTERPRETED_FRAMES ||
	    (!is_cut && !(sample->interpreted.items[python_count - 1] & PYTHON_IS_ENTRY)))
		return false;
	memcpy(native, frames, native_count * sizeof(*native));
	sample->user.count = 0;
	for (size_t i = 0; i < native_count && !(is_cut && taken == python_count); i++) {
		bool is_call = evaluates(binary, native[i]);

		// Past the outermost Python frame, only the calls that led straight to it are
		// hidden.
		if (taken == python_count &&
		    (!is_of(binary, native[i]) || is_call ||
		     is_in(binary->facts.phases, MAX_PHASE_RANGES, native[i])))
			hides = false;
		if (is_call && !skips_call)
			take_group(sample, frames, &taken);
		skips_call &= !is_call;
		if (!hides || !is_of(binary, native[i]))
			frames[sample->user.count++] = native[i];
	}
	// Python's frames do not depend on the native walk, so they go on where that was cut.
	while (taken < python_count && sample->end != END_COMPLETE)
		take_group(sample, frames, &taken);
	if (is_cut)
		sample->end = END_DEPTH_LIMIT;
	// They are of some other call than these, as when the evaluation function was replaced.
	if (taken < python_count || !sample->user.count) {
		memcpy(frames, native, native_count * sizeof(*native));
		sample->user.count = native_count;
		return false;
	}
	return true;
}

// Until the file has been examined, any of its code may be the evaluation function.
static bool may_evaluate(const struct python_binary *binary, __u64 frame)
{
	return binary->is_examined ? evaluates(binary, frame) : is_of(binary, frame);
}

void python_merge(const struct python_binary *binary, bool keeps_native, struct sample *sample,
		  __u64 *frames)
{
	if (binary->is_examined && merge(binary, keeps_native, sample, frames))
		return;
	// The compiler may have inlined the evaluation function, which leaves no sign of it.
	for (size_t i = 0; i < sample->interpreted.count && sample->end == END_COMPLETE; i++) {
		if (python_frame_code_id(sample->interpreted.items[i]))
			sample->end = END_NO_SCRIPT_FRAMES;
	}
	for (size_t i = 0; i < sample->user.count && sample->end == END_COMPLETE; i++) {
		if (may_evaluate(binary, frames[i]))
			sample->end = END_NO_SCRIPT_FRAMES;
	}
}
