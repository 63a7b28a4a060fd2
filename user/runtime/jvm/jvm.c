// HotSpot, as a runtime whose names a worker reads.
#include "base/numbers.h"
#include "base/text.h"
#include "runtime/jvm/attach.h"
#include "runtime/jvm/describe.h"
#include "runtime/jvm/step.h"
#include "runtime/jvm/target.h"
#include "runtime/vm/vms.h"

#define FLAG_ADVICE                                                                                \
	"For those, start it with -XX:+UnlockDiagnosticVMOptions -XX:+DebugNonSafepoints."

static bool may_be_in(const struct mapped_file *file,
		      bool has_generated_code __attribute__((unused)))
{
	return text_starts_with(text_basename(file->path), "libjvm.so");
}

static void rewrite(const struct runtime_host *host __attribute__((unused)), struct sample *sample,
		    __u64 *frames, bool lacks[MISSING_COUNT])
{
	for (size_t i = 0; i < sample->user.count; i++)
		lacks[MISSING_OLDER_FRAMES] |= frames[i] == jvm_unmounted_frame();
	if (lacks[MISSING_OLDER_FRAMES])
		sample->end = sample->end ?: END_UNMOUNTED_FRAMES;
}

static char *survey(const struct vm_facts *facts)
{
	return mem_printf(
		"HotSpot %s, whose Java frames are read from its tables. %s", facts->version,
		jvm_facts_of(facts).has_debug_non_safepoints
			? "DebugNonSafepoints is on."
			: "It knows inlined calls and lines only at safepoints. " FLAG_ADVICE);
}

STEP_INLINE int native_read(struct native_walk *walk, void *to, __u32 size, __u64 address)
{
	return vm_read_copy(walk, to, size, address);
}

static void walk_copy(struct vm_target *target, struct runtime_walk *walk,
		      struct vm_regions regions __attribute__((unused)))
{
	struct jvm_walk steps = { .reader = { .layout = jvm_facts_of(&target->facts).layout,
					      .memory = &target->memory } };

	while (walk->result == STEP_ON &&
	       jvm_is_code(&steps.reader.layout, native_lookup_addr(&walk->native)))
		walk->result = jvm_step(&steps, &walk->native, walk->frames, &walk->frame_count);
}

static const char *const marks[] = { "[unmounted frames]" };

static const struct vm_kind jvm_kind = {
	.runtime = RUNTIME_jvm,
	.role = "jvm",
	.title = "JVM",
	.language = "Java",
	.named = { "[jvm]", "the JVM's own tables", "" },
	.unnamed = { "[jvm]",
		     "the JVM had ended or freed the code before it could be read, or there was no "
		     "room for its names",
		     "" },
	.marks = marks,
	.mark_count = ARRAY_LEN(marks),
	.advice[MISSING_INLINING] =
		"were in compiled Java where the JVM does not know the inlined calls or the line. "
		"Their time goes to the enclosing method. " FLAG_ADVICE,
	.may_be_in = may_be_in,
	.rewrite = rewrite,
	.survey = survey,
	.attach = jvm_attach,
	.walk = walk_copy,
	.describe = jvm_describe,
};

DEFINE_VM_RUNTIME(jvm);
