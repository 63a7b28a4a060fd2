// The worker's side of runtime/vm/protocol.h.
#include "worker/serve.h"
#include "base/scope.h"
#include "runtime/vm/protocol.h"
#include "unwind/evaluate.h"
#include "worker/channel.h"

struct copied_walk {
	struct runtime_walk walk; // first, so that vm_read_copy() can find the rest
	struct stack_copy stack;
};

int vm_read_copy(const struct native_walk *walk, void *to, size_t size, __u64 address)
{
	return stack_copy_read(&((const struct copied_walk *)walk)->stack, to, size, address);
}

static void walk_copy(const struct vm_kind *kind, struct vm_target *target, struct cursor *body,
		      struct buffer *reply)
{
	struct copied_walk copied = { 0 };
	struct runtime_walk *walk = &copied.walk;

	cursor_read(body, walk, offsetof(struct runtime_walk, frames));
	size_t region_count = CURSOR_READ(body, __u64);
	AUTO_FREE struct vm_region *regions = mem_alloc(region_count, sizeof(*regions));

	cursor_read(body, regions, region_count * sizeof(*regions));
	AUTO_FREE struct stack_page_record *pages = mem_copy(body->next, body->left);

	copied.stack = (struct stack_copy){ pages, body->left / sizeof(*pages), walk->copy_was_cut,
					    walk->copied };
	walk->result = END_COUNT;
	kind->walk(target, walk, (struct vm_regions){ regions, region_count });
	// In user space no rule knows more.
	if (walk->result > END_COUNT)
		walk->result = END_UNSUPPORTED_RULE;
	buffer_put(reply, walk, offsetof(struct runtime_walk, frames[walk->frame_count]));
}

// A mapping starts on a page boundary, which may lie before its segment.
static uint64_t find_bias(const struct elf_file *file, const struct vm_request *request)
{
	size_t count;
	const GElf_Phdr *segment = elf_file_segments(file, &count);

	for (; count; count--, segment++) {
		if (segment->p_type == PT_LOAD && (segment->p_flags & PF_X))
			return request->process_addr - request->file_offset + segment->p_offset -
			       segment->p_vaddr;
	}
	return 0;
}

static int attach(const struct vm_kind *kind, struct vm_target *target,
		  const struct vm_request *request, struct buffer *reply, struct error *err)
{
	AUTO_DESTROY(elf_file) struct elf_file *file = NULL;
	int fd = worker_open(FOLDER_BINARY, "");
	int ret = fd < 0 ? error_set(err, fd, "open its file") : elf_file_create(fd, &file, err);

	ret = ret ?: kind->attach(target, file, find_bias(file, request), err);
	buffer_put(reply, &target->facts, sizeof(target->facts));
	return ret;
}

static void describe(const struct vm_kind *kind, struct vm_target *target, struct vm_site site,
		     struct buffer *reply)
{
	AUTO(vm_table_free) struct vm_table table = { 0 };

	vm_memory_refresh(&target->memory);
	if (!kind->describe(target, site, &table))
		vm_table_free(&table);
	vm_table_put(&table, reply);
}

static int serve(void *kind, struct served_request *served, struct buffer *reply, struct error *err)
{
	const struct vm_request request = CURSOR_READ(&served->body, struct vm_request);
	static struct vm_target target;
	int ret = 0;

	target.exec_id = request.exec_id;
	target.facts = request.facts;
	target.memory.fd = served->fd;
	vm_memory_refresh(&target.memory);
	if (request.kind == VM_ATTACH)
		ret = attach(kind, &target, &request, reply, err);
	if (request.kind == VM_WALK)
		walk_copy(kind, &target, &served->body, reply);
	while (request.kind == VM_DESCRIBE && served->body.left && !served->body.failed &&
	       reply->count < VM_FULL_REPLY_BYTES)
		describe(kind, &target, CURSOR_READ(&served->body, struct vm_site), reply);
	vm_memory_refresh(&target.memory);
	buffer_put_u32(reply,
		       (uint32_t)vm_memory_word(&target.memory, target.facts.unload_counter));
	// What was read while the process went away may have stopped short. A table is checked.
	if (request.kind != VM_DESCRIBE &&
	    !vm_memory_read(&target.memory, &(char){ 0 }, 1, request.process_addr))
		return error_say(err, -ESRCH, "the process has ended");
	return ret;
}

void vm_worker_main(const struct vm_kind *kind, int argc, char **argv)
{
	worker_serve(argc, argv, serve, (void *)kind);
}
