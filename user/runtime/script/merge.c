#include "runtime/script/merge.h"

#include "base/numbers.h"

// What a native frame is to the interpreter.
enum role {
	FOREIGN,
	OWN,
	CALL, // of the evaluation function
	PHASE,
};

struct native_stack {
	__u64 frames[MAX_USER_FRAMES];
	uint8_t roles[MAX_USER_FRAMES];
	size_t count;
	size_t calls;
	bool has_idle_group; // the innermost group of script frames is to be left out
};

static bool is_of(const struct script_binary *binary, __u64 frame)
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

// The roles of the frames before it are known.
static enum role role_of(const struct script_binary *binary, const struct native_stack *native,
			 size_t depth)
{
	enum generated_code generated = binary->kind->generated_code;
	__u64 frame = native->frames[depth];

	// Until the file has been examined, any of its code may be the evaluation function.
	if (is_of(binary, frame) &&
	    (!binary->is_examined || is_in(binary->facts.evaluation, MAX_EVALUATION_RANGES, frame)))
		return CALL;
	if (is_of(binary, frame))
		return is_in(binary->facts.phases, MAX_PHASE_RANGES, frame) ? PHASE : OWN;
	if (frame_kind(frame) != FRAME_ANONYMOUS || depth + 1 == native->count ||
	    !is_of(binary, native->frames[depth + 1]))
		return FOREIGN;
	if (generated == GENERATES_TRAMPOLINES)
		return depth && native->roles[depth - 1] == CALL ? OWN : FOREIGN;
	return generated == GENERATES_EVALUATION ? CALL : OWN;
}

// The depth of the first frame from there that has one of those two roles, or the count.
static size_t find(const struct native_stack *native, size_t depth, enum role a, enum role b)
{
	while (depth < native->count && native->roles[depth] != a && native->roles[depth] != b)
		depth++;
	return depth;
}

static size_t find_last_call(const struct native_stack *native, size_t end)
{
	while (end && native->roles[--end] != CALL)
		continue;
	return end;
}

// Whether other code lies between the frames that may be running the script. Otherwise its frames
// have only one place to go.
static bool is_interleaved(const struct native_stack *native)
{
	size_t first = find(native, 0, OWN, CALL);

	return find(native, find(native, first, FOREIGN, FOREIGN), OWN, CALL) <
	       find(native, first, PHASE, PHASE);
}

// Whether it has a call for each entry frame, and beyond them only the interpreter's own code.
static bool ends_at_fiber(const struct native_stack *native, size_t entries)
{
	size_t last = find_last_call(native, native->count);

	return entries && entries <= native->calls && last + 1 < native->count &&
	       find(native, last, FOREIGN, PHASE) == native->count;
}

static void demote(struct native_stack *native, size_t depth)
{
	native->roles[depth] = OWN;
	native->calls--;
}

static void drop_spare_calls(struct native_stack *native, enum spare_calls spare, size_t groups)
{
	size_t last = find_last_call(native, native->count);

	if (spare == SPARE_SWITCHED &&
	    (native->calls != groups + 1 ||
	     find(native, find_last_call(native, last), FOREIGN, FOREIGN) < last))
		return;
	for (size_t i = 0; spare == SPARE_NESTED && i < last && native->calls > groups; i++) {
		if (native->roles[i] == CALL &&
		    native->roles[find(native, i + 1, CALL, FOREIGN)] == CALL)
			demote(native, i);
	}
	for (size_t i = 0; i < last && native->calls > groups; i++) {
		if (native->roles[i] == CALL)
			demote(native, i);
	}
}

// Leaves as many calls in a whole stack as it has groups of script frames, as far as it can.
// Returns how many groups the innermost call runs, or 0 if they do not fit.
static size_t match_calls(struct native_stack *native, enum spare_calls spare, size_t groups)
{
	if (groups <= native->calls) {
		if (groups < native->calls)
			drop_spare_calls(native, spare, groups);
		return native->calls != 0;
	}
	// Some interpreters link an entry frame in a little before they make its call, or keep it
	// between the calls that an extension makes. That frame has not called the extension.
	if (spare != SPARE_SWITCHED && groups == native->calls + 1) {
		native->has_idle_group =
			find(native, 0, FOREIGN, FOREIGN) < find(native, 0, CALL, CALL);
		return native->calls ? 2 - native->has_idle_group : 0;
	}
	size_t first_own = find(native, 0, OWN, OWN);

	if (is_interleaved(native))
		return 0;
	if (!native->calls && spare == SPARE_SWITCHED && first_own < native->count) {
		native->roles[first_own] = CALL;
		native->calls++;
	}
	return native->calls ? groups - native->calls + 1 : 0;
}

// Copies the frames of that many calls of the evaluation function.
static void take_groups(struct sample *sample, __u64 *frames, size_t *taken, size_t groups)
{
	size_t start = sample->user.count;

	while (groups && *taken < sample->interpreted.count) {
		__u64 frame = sample->interpreted.items[(*taken)++];

		// What an extension has called in the interpreter is not known to be on either side
		// of its native frames, so it is hidden as the interpreter's own code is.
		while (script_frame_position(frame) == SCRIPT_IN_EXTENSION &&
		       sample->user.count > start &&
		       script_frame_position(frames[sample->user.count - 1]) ==
			       SCRIPT_IN_INTERPRETER)
			sample->user.count--;
		groups -= frame & SCRIPT_IS_ENTRY;
		if (script_frame_code_id(frame))
			frames[sample->user.count++] = frame & ~SCRIPT_IS_ENTRY;
	}
}

static void interleave(struct native_stack *native, size_t first_groups, bool hides,
		       struct sample *sample, __u64 *frames)
{
	size_t script_count = sample->interpreted.count;
	bool is_cut = script_count == MAX_INTERPRETED_FRAMES;
	size_t groups = first_groups;
	size_t taken = 0;

	sample->user.count = 0;
	take_groups(sample, frames, &taken, native->has_idle_group);
	sample->user.count = 0;
	for (size_t i = 0; i < native->count && !(is_cut && taken == script_count); i++) {
		// Past the outermost script frame, only the calls that led straight to it are
		// hidden.
		hides &= taken < script_count || native->roles[i] == OWN;
		if (native->roles[i] == CALL) {
			bool takes_rest = !--native->calls && sample->end == END_COMPLETE;

			take_groups(sample, frames, &taken, takes_rest ? SIZE_MAX : groups);
			groups = 1;
		}
		if (!hides || native->roles[i] == FOREIGN)
			frames[sample->user.count++] = native->frames[i];
	}
	// The script's frames do not depend on the native walk, so they go on where that was cut.
	take_groups(sample, frames, &taken, SIZE_MAX);
	if (is_cut)
		sample->end = END_DEPTH_LIMIT;
}

// The position in the innermost script frame is an old one while generated code runs that frame.
static void forget_stale_position(const struct native_stack *native, size_t first_call,
				  const struct sample *sample, __u64 *frames)
{
	if (first_call == native->count ||
	    frame_kind(native->frames[first_call]) != FRAME_ANONYMOUS)
		return;
	for (size_t i = 0; i < sample->user.count; i++) {
		if (frames[i] == (sample->interpreted.items[0] & ~SCRIPT_IS_ENTRY)) {
			frames[i] |= SCRIPT_POSITION_UNKNOWN << 1;
			return;
		}
	}
}

bool script_merge(const struct script_binary *binary, bool keeps_native, struct sample *sample,
		  __u64 *frames)
{
	const struct frames script = sample->interpreted;
	struct native_stack native;
	size_t entries = 0;
	size_t shown = 0;

	native.count = MIN(sample->user.count, MAX_USER_FRAMES);
	native.calls = 0;
	native.has_idle_group = false;
	memcpy(native.frames, frames, native.count * sizeof(*frames));
	for (size_t i = 0; i < native.count; i++) {
		native.roles[i] = (uint8_t)role_of(binary, &native, i);
		native.calls += native.roles[i] == CALL;
	}
	for (size_t i = 0;
	     binary->is_examined && script.count <= MAX_INTERPRETED_FRAMES && i < script.count;
	     i++) {
		entries += script.items[i] & SCRIPT_IS_ENTRY;
		shown += script_frame_code_id(script.items[i]) != 0;
	}
	bool should_have =
		native.calls || (entries && shown && find(&native, 0, OWN, PHASE) < native.count);
	size_t first_call = find(&native, 0, CALL, CALL);
	size_t first_groups = shown != 0;

	if (binary->kind->has_rootless_fibers && sample->end == END_BAD_RETURN_ADDRESS &&
	    ends_at_fiber(&native, entries))
		sample->end = END_COMPLETE;
	if (shown && sample->end == END_COMPLETE && script.count < MAX_INTERPRETED_FRAMES) {
		// Frames beyond the outermost entry have a call of their own only if one is left.
		bool has_more = !(script.items[script.count - 1] & SCRIPT_IS_ENTRY);

		first_groups = match_calls(&native, binary->kind->spare_calls,
					   entries + (has_more && native.calls > entries));
	}
	if (!first_groups) {
		if (should_have && sample->end == END_COMPLETE)
			sample->end = END_NO_SCRIPT_FRAMES;
		return false;
	}
	interleave(&native, first_groups, !keeps_native, sample, frames);
	forget_stale_position(&native, first_call, sample, frames);
	return true;
}
