#include "http/connections.h"

#include <stdlib.h>
#include <sys/socket.h>

#include "base/clock.h"
#include "base/memory.h"

// A connection is not cut off for the size of its reply before this time has passed.
#define REPLY_GRACE_NS (10 * NS_PER_SEC)

static struct connection *connection_at(struct list_link *link)
{
	return LIST_ITEM(link, struct connection, link);
}

static void stop_counting(struct connections *connections, struct connection *connection)
{
	if (connection->is_cut_off)
		return;
	list_remove(&connections->list, &connection->link);
	connections->count--;
	connections->reply_bytes -= connection->reply_bytes;
	connection->is_cut_off = true;
}

// libmicrohttpd then finds the socket dead, and closes it.
static void cut_off(struct connections *connections, struct connection *connection)
{
	shutdown(connection->fd, SHUT_RDWR);
	stop_counting(connections, connection);
	connections->cut_off++;
}

struct connection *connections_add(struct connections *connections, int fd)
{
	struct connection *connection = NEW(struct connection);
	struct connection *idlest = connection_at(connections->list.first);

	while (idlest && idlest->is_waiting)
		idlest = connection_at(idlest->link.next);
	if (idlest && connections->count >= MAX_CONNECTIONS)
		cut_off(connections, idlest);
	connection->fd = fd;
	connection->progress_ns = monotonic_ns();
	list_append(&connections->list, &connection->link);
	connections->count++;
	return connection;
}

void connections_remove(struct connections *connections, struct connection *connection)
{
	stop_counting(connections, connection);
	free(connection);
}

static bool has_room(const struct connections *connections, size_t bytes)
{
	return !connections->reply_bytes ||
	       connections->reply_bytes + bytes <= connections->max_reply_bytes;
}

bool connections_make_room(struct connections *connections, size_t bytes)
{
	for (struct connection *connection = connection_at(connections->list.first), *next;
	     connection && !has_room(connections, bytes); connection = next) {
		next = connection_at(connection->link.next);
		if (connection->reply_bytes &&
		    monotonic_ns() > connection->progress_ns + REPLY_GRACE_NS)
			cut_off(connections, connection);
	}
	return has_room(connections, bytes);
}

void connections_note_reply(struct connections *connections, struct connection *connection,
			    size_t bytes)
{
	connection->is_waiting = false;
	if (connection->is_cut_off)
		return;
	connections->reply_bytes = connections->reply_bytes - connection->reply_bytes + bytes;
	connection->reply_bytes = bytes;
	connection->progress_ns = monotonic_ns();
	list_remove(&connections->list, &connection->link);
	list_append(&connections->list, &connection->link);
}
