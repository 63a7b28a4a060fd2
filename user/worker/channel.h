// Messages over a stream socket: a type, some bytes and perhaps one open file.
#pragma once

#include <stdint.h>

#include "base/buffer.h"

// Between the parent and a worker.
enum message_type {
	MESSAGE_REQUEST, // to the worker: the binary's id and path, then the role's own bytes
	MESSAGE_REPLY,	 // from it: the role's own bytes
	MESSAGE_FAILURE, // from it: a negative errno, a message and a remedy
	MESSAGE_OPEN,	 // from it: a folder and a path
	MESSAGE_OPENED,	 // to it: 0 and a file, or a negative errno
};

// What MESSAGE_OPEN can name.
enum {
	FOLDER_BINARY,	    // the request's binary itself; the path is ignored
	FOLDER_TARGET_ROOT, // the root of the process that mapped it
	FOLDER_SERVERS,	    // whatever the request's `download` gives for the path
	FOLDER_HOST_DEBUG,  // plus N: the host's debug folder number N
};

// Where a worker finds its socket.
#define WORKER_SOCKET_FD 3

// `fd` may be negative. The caller keeps it.
int channel_send(int socket, uint32_t type, const struct buffer *body, int fd,
		 uint64_t deadline_ns);

// Replaces the contents of `body`. A file that came along is stored in `*fd` (else -1), or refused
// if `fd` is null. Fails with -EPIPE when the other side is gone, -ETIMEDOUT or -EMSGSIZE.
int channel_receive(int socket, uint32_t *type, struct buffer *body, size_t max_size, int *fd,
		    uint64_t deadline_ns);
