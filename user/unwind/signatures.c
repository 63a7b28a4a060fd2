#include "unwind/signatures.h"

#include "base/numbers.h"
#include "unwind/frame_shape.h"

#define CODE(bytes) bytes, sizeof(bytes) - 1
#define MAX_SIGNATURE_BYTES 64

static const struct signature {
	const char *code;
	size_t code_size;
	size_t length; // of the code that gets the rule
	enum rule_kind kind;
	enum rule_flag flag;
	size_t lead; // bytes of `code` that come before that
} signatures[] = {
#ifdef SONDE_X86_64
	// mov $SYS_rt_sigreturn, %rax; syscall
	{ CODE("\x48\xc7\xc0\x0f\x00\x00\x00\x0f\x05"), 9, RULE_SIGNAL, RULE_ENTERED_BY_RETURN, 0 },
	// glibc's __start_context: mov %rbx, %rsp; mov (%rsp), %rdi; test %rdi, %rdi
	{ CODE("\x48\x89\xdc\x48\x8b\x3c\x24\x48\x85\xff"), 25, RULE_STOP, RULE_ENTERED_BY_RETURN,
	  0 },
	// Where a fiber of Boost.Context returns to, also with landing pads and with a shadow
	// stack:
	// push %rbp; jmp *%rbx; xor %rdi, %rdi; call _exit
	{ CODE("\x55\xff\xe3\x48\x31\xff\xe8"), 8, RULE_STOP, RULE_ENTERED_BY_RETURN, 3 },
	{ CODE("\x55\xff\xe3\xf3\x0f\x1e\xfa\x48\x31\xff\xe8"), 8, RULE_STOP,
	  RULE_ENTERED_BY_RETURN, 7 },
	{ CODE("\xe8\x02\x00\x00\x00\xff\xe5\xff\xe3"), 2, RULE_STOP, RULE_ENTERED_BY_RETURN, 5 },
	// The system call of glibc's clone and clone3, whose tables end just before it:
	// syscall; test %rax, %rax; jl error; jz child; ret
	{ CODE("\x0f\x05\x48\x85\xc0\x7c?\x74\x01\xc3"), 10, RULE_OFFSET, RULE_ENDS_IN_CHILD, 0 },
	// musl's: syscall; test %eax, %eax; jnz parent; xor %ebp, %ebp; pop %rdi
	{ CODE("\x0f\x05\x85\xc0\x75?\x31\xed\x5f"), 8, RULE_OFFSET, RULE_ENDS_IN_CHILD, 0 },
#else
	// mov x8, #SYS_rt_sigreturn; svc #0
	{ CODE("\x68\x11\x80\xd2\x01\x00\x00\xd4"), 12, RULE_SIGNAL, RULE_ENTERED_BY_RETURN, 0 },
	// Where a fiber of Boost.Context returns to: str x1, [x0, #0x98]; ret; mov x0, #0
	{ CODE("\x01\x4c\x00\xf9\xc0\x03\x5f\xd6\x00\x00\x80\xd2"), 8, RULE_STOP,
	  RULE_ENTERED_BY_RETURN, 8 },
	// glibc's clone and clone3: mov x8, #SYS_clone; svc #0; cmp x0, #0; b.eq child
	{ CODE("\x88\x1b\x80\xd2\x01\x00\x00\xd4\x1f\x00\x00\xf1"), 16, RULE_OFFSET,
	  RULE_ENDS_IN_CHILD, 0 },
	{ CODE("\x68\x36\x80\xd2\x01\x00\x00\xd4\x1f\x00\x00\xf1"), 16, RULE_OFFSET,
	  RULE_ENDS_IN_CHILD, 0 },
#endif
};

// In 32-bit x86, the start-up files bring __x86.get_pc_thunk.bx without a table, and the linker
// keeps that copy for the whole program: mov (%esp), %ebx; ret
static const struct signature pc_thunk = { CODE("\x8b\x1c\x24\xc3"), 4, RULE_OFFSET, 0, 0 };

static const char branch_target[] = "\xf3\x0f\x1e\xfa"; // x86's endbr64

// A question mark stands for any byte.
static const uint8_t *find_code(const uint8_t *at, const uint8_t *limit,
				const struct signature *known)
{
	size_t before = MIN(strcspn(known->code, "?"), known->code_size);
	bool has_hole = known->code[before] == '?';
	size_t after = has_hole ? known->code_size - before - 1 : 0;

	for (; (at = memmem(at, (size_t)(limit - at), known->code,
			    has_hole ? before : known->code_size));
	     at++) {
		if (!has_hole || ((size_t)(limit - at) >= known->code_size &&
				  !memcmp(at + before + 1, known->code + before + 1, after)))
			return at;
	}
	return NULL;
}

static void give_rules(const struct signature *known, uint64_t elf_addr, bool follows_branch_target,
		       struct rule_sink sink)
{
	uint64_t entry = elf_addr - (follows_branch_target ? strlen(branch_target) : 0);
	struct frame_rule rule;

	if (known->kind == RULE_OFFSET) {
		frame_shape_rule(&(struct frame_shape){ 0 }, &rule);
		rule.flags = known->flag;
		sink.set(sink.context, elf_addr, elf_addr + known->length, &rule);
		return;
	}
	frame_rule_reset(&rule, known->kind);
	sink.set(sink.context, entry, elf_addr + known->length, &rule);
	// A caller is looked up one byte before its return address.
	rule.flags = known->flag;
	sink.set(sink.context, entry - 1, entry, &rule);
}

static void find_pc_thunks(const uint8_t *bytes, const uint8_t *limit, uint64_t elf_addr,
			   struct rule_sink sink)
{
	struct frame_rule rule;

	frame_rule_reset(&rule, RULE_OFFSET);
	rule.cfa = (struct register_location){ .base = REGISTER_SP, .offset = sizeof(uint32_t) };
	rule.return_address = location_in_slot(REGISTER_RA, -(int32_t)sizeof(uint32_t));
	for (const uint8_t *at = bytes; (at = find_code(at, limit, &pc_thunk)); at++) {
		uint64_t start = elf_addr + (uint64_t)(at - bytes);

		sink.set(sink.context, start, start + pc_thunk.length, &rule);
	}
}

void signatures_find(const struct elf_file *file, uint64_t start, uint64_t end,
		     struct rule_sink sink)
{
	uint64_t first = start - MIN(start, MAX_SIGNATURE_BYTES);
	size_t size = 0;
	const uint8_t *bytes = elf_file_bytes_at(file, first, &size);

	if (!bytes || size <= start - first)
		bytes = elf_file_bytes_at(file, first = start, &size);
	if (!bytes)
		return;
	const uint8_t *limit = bytes + MIN(size, end - first + MAX_SIGNATURE_BYTES);

	if (elf_file_is_32_bit(file)) {
		find_pc_thunks(bytes, limit, first, sink);
		return;
	}
	for (size_t i = 0; i < ARRAY_LEN(signatures); i++) {
		for (const uint8_t *at = bytes; (at = find_code(at, limit, &signatures[i])); at++) {
			const uint8_t *code = at + signatures[i].lead;

			give_rules(&signatures[i], first + (uint64_t)(code - bytes),
				   code - bytes >= 4 && !memcmp(code - 4, branch_target, 4), sink);
		}
	}
}
