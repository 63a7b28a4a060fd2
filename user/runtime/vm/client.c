#include "runtime/vm/client.h"

#include "base/clock.h"
#include "base/numbers.h"
#include "base/scope.h"
#include "base/text.h"
#include "proc/procfs.h"

#define MEMORY_LIMIT (48 * MIB)
#define TIMEOUT_NS (5 * NS_PER_SEC)

void vm_client_init(struct vm_client *client, const struct vm_kind *kind)
{
	*client = (struct vm_client){
		.worker = worker_create(&(struct worker_options){ .role = kind->role,
								  .memory_limit = MEMORY_LIMIT }),
	};
}

void vm_client_close(struct vm_client *client)
{
	process_memory_free(&client->memory);
	*client = (struct vm_client){ .worker = client->worker };
}

void vm_client_free(struct vm_client *client)
{
	vm_client_close(client);
	worker_destroy(client->worker);
}

// Opening a process's memory can stall, so that is done by a timed read.
static int open_memory(struct vm_client *client, const struct vm_address *address,
		       struct error *err)
{
	if (client->exec_id == address->exec_id)
		return 0;
	vm_client_close(client);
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
	if (error_is_shortage(client->memory.error))
		return error_set(err, client->memory.error, "open its memory");
	return error_say(err, -EACCES, "sonde cannot open its memory, which takes CAP_SYS_PTRACE");
}

static int call(struct vm_client *client, const struct vm_address *address, int library_fd,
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
							   .max_reply_size = VM_MAX_REPLY_BYTES },
				 message, err);
	if (ret)
		return ret;
	if (message->count < sizeof(*unloads))
		return error_set(err, -EBADMSG, "read the worker's reply");
	message->count -= sizeof(*unloads);
	memcpy(unloads, message->items + message->count, sizeof(*unloads));
	return 0;
}

int vm_client_call(struct vm_client *client, const struct vm_address *address,
		   struct buffer *message, uint32_t *unloads, struct error *err)
{
	return call(client, address, -1, message, unloads, err);
}

int vm_client_attach(struct vm_client *client, const struct vm_address *address,
		     struct vm_facts *facts, uint32_t *unloads, struct error *err)
{
	const struct vm_request request = { .kind = VM_ATTACH,
					    .process_addr = address->process_addr,
					    .file_offset = address->file_offset };
	AUTO_CLOSE int fd = mapped_file_open(address->library);
	AUTO_BUFFER struct buffer message = { 0 };

	if (fd < 0)
		return error_set(err, fd, "open %s", address->library->path);
	buffer_put(&message, &request, sizeof(request));
	int ret = call(client, address, fd, &message, unloads, err);

	if (ret || message.count != sizeof(*facts))
		return ret ?: error_set(err, -EBADMSG, "read the worker's reply");
	memcpy(facts, message.items, sizeof(*facts));
	facts->version[sizeof(facts->version) - 1] = '\0';
	return 0;
}
