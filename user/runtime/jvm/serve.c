// The worker's side of runtime/jvm/protocol.h.
#include "worker/serve.h"
#include "runtime/jvm/attach.h"
#include "runtime/jvm/describe.h"
#include "runtime/jvm/protocol.h"
#include "runtime/jvm/step.h"
#include "unwind/evaluate.h"
#include "worker/channel.h"

struct copied_walk {
	struct runtime_walk walk; // first, so that native_read() can find the rest
	struct stack_copy stack;
};

STEP_INLINE int native_read(struct native_walk *walk, void *to, __u32 size, __u64 address)
{
	return stack_copy_read(&((struct copied_walk *)walk)->stack, to, size, address);
}

static void walk_copy(struct jvm_walk *steps, struct cursor *body, struct buffer *reply)
{
	struct copied_walk copied = { 0 };
	struct runtime_walk *walk = &copied.walk;

	cursor_read(body, walk, offsetof(struct runtime_walk, frames));
	AUTO_FREE struct stack_page_record *pages = mem_copy(body->next, body->left);

	copied.stack =
		(struct stack_copy){ pages, body->left / sizeof(*pages), walk->copy_was_cut };
	walk->result = STEP_ON;
	while (walk->result == STEP_ON &&
	       jvm_is_code(&steps->reader.layout, native_lookup_addr(&walk->native)))
		walk->result = jvm_step(steps, &walk->native, walk->frames, &walk->frame_count);
	// In user space no rule knows more.
	if (walk->result > STEP_ON)
		walk->result = END_UNSUPPORTED_RULE;
	buffer_put(reply, walk, offsetof(struct runtime_walk, frames[walk->frame_count]));
}

static int attach(struct jvm_target *target, const struct jvm_request *request,
		  struct buffer *reply, struct error *err)
{
	AUTO_DESTROY(elf_file) struct elf_file *file = NULL;
	int fd = worker_open(FOLDER_BINARY, "");
	int ret = fd < 0 ? error_set(err, fd, "open libjvm.so") : elf_file_create(fd, &file, err);

	ret = ret ?: jvm_attach(target, file, request->process_addr, request->file_offset, err);
	buffer_put(reply, &target->vm, sizeof(target->vm));
	return ret;
}

static int serve(void *context __attribute__((unused)), struct served_request *served,
		 struct buffer *reply, struct error *err)
{
	const struct jvm_request request = CURSOR_READ(&served->body, struct jvm_request);
	struct jvm_walk walk = { .reader = { .layout = request.vm.layout, .fd = served->fd } };
	struct jvm_target target = { &walk.reader, request.vm };
	int ret = 0;

	if (request.kind == JVM_ATTACH)
		ret = attach(&target, &request, reply, err);
	if (request.kind == JVM_WALK)
		walk_copy(&walk, &served->body, reply);
	while (request.kind == JVM_DESCRIBE && served->body.left && !served->body.failed &&
	       reply->count < JVM_FULL_REPLY_BYTES) {
		struct jvm_wanted wanted = CURSOR_READ(&served->body, struct jvm_wanted);

		jvm_describe(&target, wanted.frame, wanted.method_addr, reply);
	}
	buffer_put_u32(reply, (uint32_t)jvm_target_word(&target, target.vm.unload_counter));
	// What was read while the process went away may have stopped short. A table is checked.
	if (request.kind != JVM_DESCRIBE &&
	    !jvm_target_read(&target, &(char){ 0 }, 1, request.process_addr))
		return error_say(err, -ESRCH, "the process has ended");
	return ret;
}

void jvm_worker_main(int argc, char **argv)
{
	worker_serve(argc, argv, serve, NULL);
}
