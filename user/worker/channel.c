#include "worker/channel.h"

#include <errno.h>
#include <poll.h>
#include <sys/socket.h>

#include "base/clock.h"

struct header {
	uint32_t type;
	uint32_t size;
};

union fd_control {
	struct cmsghdr header;
	char bytes[CMSG_SPACE(sizeof(int))];
};

// Decides what a transfer that moved nothing means: 0 is "try again".
static int wait_after_stall(int socket, short event, ssize_t moved, uint64_t deadline_ns)
{
	struct pollfd waited = { .fd = socket, .events = event };

	if (moved == 0 || errno == ECONNRESET)
		return -EPIPE;
	if (errno != EAGAIN && errno != EINTR)
		return -errno;
	if (poll(&waited, 1, poll_timeout_ms(deadline_ns)) == 0 && monotonic_ns() >= deadline_ns)
		return -ETIMEDOUT;
	return 0;
}

static void skip_sent(struct msghdr *message, size_t sent)
{
	for (; message->msg_iovlen && sent >= message->msg_iov->iov_len; message->msg_iovlen--)
		sent -= message->msg_iov++->iov_len;
	if (message->msg_iovlen)
		*message->msg_iov = (struct iovec){ (char *)message->msg_iov->iov_base + sent,
						    message->msg_iov->iov_len - sent };
}

// Both parts go in one call if they fit, so that the other side wakes once.
static int send_all(int socket, struct iovec parts[2], int fd, uint64_t deadline_ns)
{
	struct msghdr message = { .msg_iov = parts, .msg_iovlen = 2 };
	union fd_control control = { .bytes = { 0 } };

	if (fd >= 0) {
		control.header.cmsg_level = SOL_SOCKET;
		control.header.cmsg_type = SCM_RIGHTS;
		control.header.cmsg_len = CMSG_LEN(sizeof(fd));
		memcpy(CMSG_DATA(&control.header), &fd, sizeof(fd));
		message.msg_control = &control;
		message.msg_controllen = sizeof(control);
	}
	while (message.msg_iovlen) {
		ssize_t sent = sendmsg(socket, &message, MSG_DONTWAIT | MSG_NOSIGNAL);

		if (sent <= 0) {
			int ret = wait_after_stall(socket, POLLOUT, sent, deadline_ns);

			if (ret)
				return ret;
			continue;
		}
		skip_sent(&message, (size_t)sent);
		message.msg_control = NULL;
		message.msg_controllen = 0;
	}
	return 0;
}

static int receive_all(int socket, void *bytes, size_t size, int *fd, uint64_t deadline_ns)
{
	struct iovec rest = { bytes, size };

	while (rest.iov_len) {
		struct msghdr message = { .msg_iov = &rest, .msg_iovlen = 1 };
		union fd_control control = { .bytes = { 0 } };

		if (fd && *fd < 0) {
			message.msg_control = &control;
			message.msg_controllen = sizeof(control);
		}
		ssize_t got = recvmsg(socket, &message, MSG_DONTWAIT | MSG_CMSG_CLOEXEC);

		if (got <= 0) {
			int ret = wait_after_stall(socket, POLLIN, got, deadline_ns);

			if (ret)
				return ret;
			continue;
		}
		if (fd && message.msg_controllen && control.header.cmsg_type == SCM_RIGHTS)
			memcpy(fd, CMSG_DATA(&control.header), sizeof(*fd));
		rest = (struct iovec){ (char *)rest.iov_base + got, rest.iov_len - (size_t)got };
	}
	return 0;
}

int channel_send(int socket, uint32_t type, const struct buffer *body, int fd, uint64_t deadline_ns)
{
	struct header header = { type, (uint32_t)body->count };

	if (body->count > UINT32_MAX)
		return -EMSGSIZE;
	struct iovec parts[] = { { &header, sizeof(header) }, { body->items, body->count } };

	return send_all(socket, parts, fd, deadline_ns);
}

int channel_receive(int socket, uint32_t *type, struct buffer *body, size_t max_size, int *fd,
		    uint64_t deadline_ns)
{
	struct header header = { 0 };

	if (fd)
		*fd = -1;
	int ret = receive_all(socket, &header, sizeof(header), fd, deadline_ns);

	if (ret)
		return ret;
	if (header.size > max_size)
		return -EMSGSIZE;
	*type = header.type;
	body->count = 0;
	return receive_all(socket, VEC_GROW(body, header.size), header.size, NULL, deadline_ns);
}
