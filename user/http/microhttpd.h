// The server's thread and the protocol itself, by libmicrohttpd.
#pragma once

#include "http/server.h"

// Loads the library and listens on the server's address. Each request goes to server_dispatch().
int microhttpd_start(struct http_server *server, struct error *err);
// Does nothing for a server that was not started.
void microhttpd_stop(struct http_server *server);
// Sends the reply that the request now holds. Any thread may call it.
void microhttpd_resume(struct http_request *request);
