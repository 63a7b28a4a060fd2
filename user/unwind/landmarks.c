#include "unwind/landmarks.h"

#include "base/numbers.h"

#define CODE(bytes) bytes, sizeof(bytes) - 1
#define MAX_LANDMARK_BYTES 64

// Each is entered by a return, so its rule starts one byte early, where a caller is looked up.
static const struct landmark {
	const char *code;
	size_t code_size;
	size_t length; // of the code that gets the rule
	enum rule_kind kind;
} landmarks[] = {
	// mov $SYS_rt_sigreturn, %rax; syscall
	{ CODE("\x48\xc7\xc0\x0f\x00\x00\x00\x0f\x05"), 9, RULE_SIGNAL },
	// glibc's __start_context: mov %rbx, %rsp; mov (%rsp), %rdi; test %rdi, %rdi
	{ CODE("\x48\x89\xdc\x48\x8b\x3c\x24\x48\x85\xff"), 25, RULE_STOP },
};

static const char branch_target[] = "\xf3\x0f\x1e\xfa"; // endbr64

void landmarks_find(const struct elf_file *file, uint64_t start, uint64_t end,
		    struct rule_sink sink)
{
	uint64_t first = start - MIN(start, MAX_LANDMARK_BYTES);
	size_t size = 0;
	const uint8_t *bytes = elf_file_bytes_at(file, first, &size);
	struct frame_rule rule;

	if (!bytes || size <= start - first)
		bytes = elf_file_bytes_at(file, first = start, &size);
	if (!bytes)
		return;
	const uint8_t *limit = bytes + MIN(size, end - first + MAX_LANDMARK_BYTES);

	for (const struct landmark *mark = landmarks; mark < landmarks + ARRAY_LEN(landmarks);
	     mark++) {
		for (const uint8_t *at = bytes;
		     (at = memmem(at, (size_t)(limit - at), mark->code, mark->code_size)); at++) {
			uint64_t elf_addr = first + (uint64_t)(at - bytes);
			uint64_t entry = elf_addr;

			if (at - bytes >= 4 && !memcmp(at - 4, branch_target, 4))
				entry -= 4;
			frame_rule_reset(&rule, mark->kind);
			sink.set(sink.context, entry, elf_addr + mark->length, &rule);
			rule.flags = RULE_ENTERED_BY_RETURN;
			sink.set(sink.context, entry - 1, entry, &rule);
		}
	}
}
