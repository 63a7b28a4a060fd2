// Node.js, as a runtime whose names a worker reads.
#include "base/numbers.h"
#include "base/text.h"
#include "runtime/node/attach.h"
#include "runtime/node/copy.h"
#include "runtime/node/describe.h"
#include "runtime/vm/vms.h"

#define MIN_FILE_BYTES (16 * MIB)

// A program that has been packed with Node can have any name. Large libraries are others'.
static bool may_be_in(const struct mapped_file *file, bool has_generated_code)
{
	const char *name = text_basename(file->path);

	return (uint64_t)file->identity.size >= MIN_FILE_BYTES &&
	       (text_starts_with(name, "node") || text_starts_with(name, "libnode.so") ||
		(has_generated_code && !text_starts_with(name, "lib")));
}

// The interpreter's own frames are those of its entry, and of a bytecode's handler.
static void rewrite(const struct runtime_host *host, struct sample *sample, __u64 *frames,
		    bool *lacks __attribute__((unused)))
{
	size_t kept = 0;

	for (size_t i = 0; i < sample->user.count; i++) {
		__u64 frame = frames[i];
		bool hides = !host->keeps_native && vm_frame_is(frame, RUNTIME_node, VM_ADDRESS) &&
			     node_tier_of(frame) == NODE_INTERPRETED && i + 1 < sample->user.count;

		for (int own = hides ? 1 + !!(frame & NODE_IN_HANDLER) : 0;
		     own && kept && frame_runtime(frames[kept - 1]) != RUNTIME_node; own--)
			kept--;
		frames[kept++] = frame;
	}
	sample->user.count = kept;
}

static char *survey(const struct vm_facts *facts)
{
	return mem_printf("Node %s, whose JavaScript frames are read from its heap.",
			  facts->version);
}

STEP_INLINE int native_read(struct native_walk *walk, void *to, __u32 size, __u64 address)
{
	return vm_read_copy(walk, to, size, address);
}

static const char *const marks[] = {
	[NODE_REGEXP] = "[regular expression]", [NODE_WASM] = "[WebAssembly]"
};

static const struct vm_kind node_kind = {
	.runtime = RUNTIME_node,
	.role = "node",
	.title = "Node",
	.language = "JavaScript",
	.named = { "[node]", "V8's own heap", "" },
	.unnamed = { "[node]",
		     "Node had ended, or had moved or freed the function, before it could be read; "
		     "or there was no room for its name",
		     "" },
	.marks = marks,
	.mark_count = ARRAY_LEN(marks),
	.advice[MISSING_INLINING] =
		"were in optimized JavaScript where V8 does not know the inlined calls or the "
		"line, so their time goes to the enclosing function. "
		"That is so in slow paths, and in all of Maglev's code on early releases of Node "
		"24.",
	.steps_ruleless = true,
	.may_be_in = may_be_in,
	.rewrite = rewrite,
	.survey = survey,
	.attach = node_attach,
	.walk = node_walk_copy,
	.describe = node_describe,
};

DEFINE_VM_RUNTIME(node);
