// Stepping through a HotSpot JVM's code (see runtime/jvm/step.h).
#pragma once

#include "bpf/steppers.h"
#include "runtime/jvm/step.h"

DEFINE_MAP(stepper_jvm_walks, BPF_MAP_TYPE_PERCPU_ARRAY, __u32, struct jvm_walk, 1, 0);

// By a hash of the process and the address. Each is one word, so CPUs share them without locks.
#define JVM_HINTS 32768
DEFINE_MAP(stepper_jvm_hints, BPF_MAP_TYPE_ARRAY, __u32, __u64, JVM_HINTS, 0);

STEP_INLINE long jvm_read(struct jvm_reader *reader __attribute__((unused)), void *to, __u32 size,
			  __u64 address)
{
	return bpf_probe_read_user(to, size, (const void *)address);
}

static __always_inline void jvm_begin_walk(const struct jvm_layout *layout)
{
	struct jvm_walk *walk = array_at(&stepper_jvm_walks, 0);

	if (walk)
		walk->reader.layout = *layout;
}

static __always_inline int jvm_step_frame(struct workspace *space)
{
	struct jvm_walk *walk = array_at(&stepper_jvm_walks, 0);
	struct sample_record *record = &space->record;
	__u64 *hint = array_at(&stepper_jvm_hints,
			       mix(record->key.owner.exec_id, space->walk.native.registers.pc) %
				       JVM_HINTS);

	if (!walk || !hint)
		return END_NO_UNWIND_INFO;
	walk->reader.hint = *(volatile __u64 *)hint;
	// The last walk may have ended in Java.
	if (!space->walk.has_stepped)
		walk->callee_is_java = false;
	int result = jvm_step(walk, &space->walk.native, record->frames, &record->user_frame_count);

	if (vm_frame_type(walk->frames[0]) == VM_CODE && walk->frames[0]) {
		if (jvm_make_hint(&walk->reader) == walk->reader.hint)
			return result;
		*(volatile __u64 *)hint = jvm_make_hint(&walk->reader);
	}
	note_code(record, vm_code_key((struct vm_site){ walk->frames[1] ?: walk->frames[0], 0 }));
	return result;
}
