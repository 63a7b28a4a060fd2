#include "agent/clients.h"

#include <stdlib.h>
#include <sys/socket.h>

#include "base/clock.h"
#include "base/memory.h"

// How long a reply is safe from making way for another.
#define REPLY_GRACE_NS (10 * NS_PER_SEC)

static struct client *client_at(struct list_link *link)
{
	return LIST_ITEM(link, struct client, link);
}

static void stop_counting(struct clients *clients, struct client *client)
{
	if (client->is_cut_off)
		return;
	list_remove(&clients->list, &client->link);
	clients->count--;
	clients->reply_bytes -= client->reply_bytes;
	client->is_cut_off = true;
}

// The library then finds the socket dead, and closes it.
static void cut_off(struct clients *clients, struct client *client)
{
	shutdown(client->fd, SHUT_RDWR);
	stop_counting(clients, client);
	clients->cut_off++;
}

struct client *clients_add(struct clients *clients, int fd)
{
	struct client *client = NEW(struct client);
	struct client *idlest = client_at(clients->list.first);

	while (idlest && idlest->is_waiting)
		idlest = client_at(idlest->link.next);
	if (idlest && clients->count >= MAX_CLIENTS)
		cut_off(clients, idlest);
	client->fd = fd;
	client->progress_ns = monotonic_ns();
	list_append(&clients->list, &client->link);
	clients->count++;
	return client;
}

void clients_remove(struct clients *clients, struct client *client)
{
	stop_counting(clients, client);
	free(client->query);
	free(client);
}

static bool has_room(const struct clients *clients, size_t bytes)
{
	return !clients->reply_bytes || clients->reply_bytes + bytes <= clients->max_reply_bytes;
}

bool clients_make_room(struct clients *clients, size_t bytes)
{
	for (struct client *client = client_at(clients->list.first), *next;
	     client && !has_room(clients, bytes); client = next) {
		next = client_at(client->link.next);
		if (client->reply_bytes && monotonic_ns() > client->progress_ns + REPLY_GRACE_NS)
			cut_off(clients, client);
	}
	return has_room(clients, bytes);
}

void clients_note_reply(struct clients *clients, struct client *client, size_t bytes)
{
	client->is_waiting = false;
	if (client->is_cut_off)
		return;
	clients->reply_bytes = clients->reply_bytes - client->reply_bytes + bytes;
	client->reply_bytes = bytes;
	client->progress_ns = monotonic_ns();
	list_remove(&clients->list, &client->link);
	list_append(&clients->list, &client->link);
}
