#include "runtime/jvm/client.h"

#include "base/clock.h"
#include "base/numbers.h"
#include "base/scope.h"
#include "base/text.h"
#include "proc/procfs.h"

#define MEMORY_LIMIT (48 * MIB)
#define TIMEOUT_NS (5 * NS_PER_SEC)

void jvm_client_init(struct jvm_client *client)
{
	*client = (struct jvm_client){
		.worker = worker_create(&(struct worker_options){ .role = JVM_WORKER_ROLE,
								  .memory_limit = MEMORY_LIMIT }),
	};
}

void jvm_client_close(struct jvm_client *client)
{
	process_memory_free(&client->memory);
	*client = (struct jvm_client){ .worker = client->worker };
}

void jvm_client_free(struct jvm_client *client)
{
	jvm_client_close(client);
	worker_destroy(client->worker);
}

// Opening a process's memory can stall, so that is done by a timed read.
static int open_memory(struct jvm_client *client, const struct jvm_address *address,
		       struct error *err)
{
	if (client->exec_id == address->exec_id)
		return 0;
	jvm_client_close(client);
	uint32_t tid = procfs_find_live_thread(address->pid);

	if (!tid)
		return error_say(err, -ESRCH, "the process has ended");
	process_memory_choose(&client->memory, address->pid, tid);
	if (process_memory_read(&client->memory, address->process_addr, &(char){ 0 }, 1)) {
		client->exec_id = address->exec_id;
		return 0;
	}
	if (client->memory.has_stalled)
		return error_say(err, -ETIMEDOUT, "its memory does not answer");
	if (client->memory.fd >= 0 || !procfs_find_live_thread(address->pid))
		return error_say(err, -ESRCH, "the process has ended");
	return error_say(
		err, -EACCES,
		"sonde cannot open its memory, which takes CAP_SYS_PTRACE and a descriptor");
}

static int call(struct jvm_client *client, const struct jvm_address *address, int library_fd,
		struct buffer *message, uint32_t *unloads, struct error *err)
{
	const struct binary library = { address->library->module_id, library_fd, -1,
					address->library->path };
	AUTO_BUFFER struct buffer sent = *message;
	int ret = open_memory(client, address, err);

	*message = (struct buffer){ 0 };
	ret = ret
		      ?: worker_call(
				 client->worker,
				 &(struct worker_request){ .binary = &library,
							   .bytes = sent.items,
							   .size = sent.count,
							   .fd = &client->memory.fd,
							   .timeout_ns = TIMEOUT_NS,
							   .max_reply_size = JVM_MAX_REPLY_BYTES },
				 message, err);
	if (ret)
		return ret;
	if (message->count < sizeof(*unloads))
		return error_set(err, -EBADMSG, "read the worker's reply");
	message->count -= sizeof(*unloads);
	memcpy(unloads, message->items + message->count, sizeof(*unloads));
	return 0;
}

int jvm_client_call(struct jvm_client *client, const struct jvm_address *address,
		    struct buffer *message, uint32_t *unloads, struct error *err)
{
	return call(client, address, -1, message, unloads, err);
}

int jvm_client_attach(struct jvm_client *client, const struct jvm_address *address,
		      struct jvm_vm *vm, uint32_t *unloads, struct error *err)
{
	const struct jvm_request request = { .kind = JVM_ATTACH,
					     .process_addr = address->process_addr,
					     .file_offset = address->file_offset };
	AUTO_CLOSE int fd = mapped_file_open(address->library);
	AUTO_BUFFER struct buffer message = { 0 };

	if (fd < 0)
		return error_set(err, fd, "open %s", address->library->path);
	buffer_put(&message, &request, sizeof(request));
	int ret = call(client, address, fd, &message, unloads, err);

	if (ret || message.count != sizeof(*vm))
		return ret ?: error_set(err, -EBADMSG, "read the worker's reply");
	memcpy(vm, message.items, sizeof(*vm));
	vm->version[sizeof(vm->version) - 1] = '\0';
	return 0;
}

bool jvm_is_library(const struct mapped_file *file)
{
	return text_starts_with(text_basename(file->path), "libjvm.so");
}
