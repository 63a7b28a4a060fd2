// The socket that --listen asks for.
#pragma once

#include <netinet/in.h>
#include <stdbool.h>

#include "base/error.h"

union listen_address {
	struct sockaddr any;
	struct sockaddr_in v4;
	struct sockaddr_in6 v6;
};

struct listen_text {
	char text[INET6_ADDRSTRLEN + 16];
};

// "7071", ":7071" and "localhost:7071" are on loopback. Otherwise "10.0.0.1:7071" or "[::]:7071".
int listen_address_parse(const char *text, union listen_address *out, struct error *err);
bool listen_address_is_loopback(const union listen_address *address);
struct listen_text listen_address_text(const union listen_address *address);

// Returns the descriptor or -errno. A port of 0 is replaced by the one that the kernel chose.
int listener_open(union listen_address *address, struct error *err);
