#include "http/listener.h"

#include <arpa/inet.h>
#include <stdint.h>
#include <string.h>
#include <sys/socket.h>

#include "base/memory.h"
#include "base/scope.h"

#define BACKLOG 128

static bool parse_host(char *host, uint16_t port, union listen_address *out)
{
	size_t length = strlen(host);

	if (*host == '[' && host[length - 1] == ']') {
		host[length - 1] = '\0';
		out->v6 =
			(struct sockaddr_in6){ .sin6_family = AF_INET6, .sin6_port = htons(port) };
		return inet_pton(AF_INET6, host + 1, &out->v6.sin6_addr) == 1;
	}
	out->v4 = (struct sockaddr_in){ .sin_family = AF_INET,
					.sin_port = htons(port),
					.sin_addr.s_addr = htonl(INADDR_LOOPBACK) };
	return !*host || !strcmp(host, "localhost") ||
	       inet_pton(AF_INET, host, &out->v4.sin_addr) == 1;
}

int listen_address_parse(const char *text, union listen_address *out, struct error *err)
{
	const char *colon = strrchr(text, ':');
	const char *digits = colon ? colon + 1 : text;
	AUTO_FREE char *host = mem_printf("%.*s", colon ? (int)(colon - text) : 0, text);
	unsigned long port = strtoul(digits, NULL, 10);

	if (*digits && !digits[strspn(digits, "0123456789")] && port <= UINT16_MAX &&
	    parse_host(host, (uint16_t)port, out))
		return 0;
	return error_say(err, -EINVAL,
			 "--listen takes a port, or an address and a port such as 0.0.0.0:7071 or "
			 "[::1]:7071, not '%s'",
			 text);
}

bool listen_address_is_loopback(const union listen_address *address)
{
	if (address->any.sa_family == AF_INET6)
		return IN6_IS_ADDR_LOOPBACK(&address->v6.sin6_addr);
	return ntohl(address->v4.sin_addr.s_addr) >> 24 == IN_LOOPBACKNET;
}

struct listen_text listen_address_text(const union listen_address *address)
{
	bool is_v6 = address->any.sa_family == AF_INET6;
	char host[INET6_ADDRSTRLEN] = "";
	struct listen_text out;

	inet_ntop(address->any.sa_family,
		  is_v6 ? (const void *)&address->v6.sin6_addr : &address->v4.sin_addr, host,
		  sizeof(host));
	snprintf(out.text, sizeof(out.text), is_v6 ? "[%s]:%u" : "%s:%u", host,
		 ntohs(is_v6 ? address->v6.sin6_port : address->v4.sin_port));
	return out;
}

static const char *remedy_for(int code)
{
	if (code == -EADDRINUSE)
		return "Stop what listens there, which `ss -ltnp` shows, or name another port.";
	if (code == -EACCES)
		return "Name a port from 1024 up.";
	return "Name one of this host's addresses, which `ip address` shows.";
}

int listener_open(union listen_address *address, struct error *err)
{
	AUTO_CLOSE int fd =
		socket(address->any.sa_family, SOCK_STREAM | SOCK_CLOEXEC | SOCK_NONBLOCK, 0);
	socklen_t size = sizeof(*address);

	if (fd >= 0 && !setsockopt(fd, SOL_SOCKET, SO_REUSEADDR, &(int){ 1 }, sizeof(int)) &&
	    !bind(fd, &address->any, size) && !listen(fd, BACKLOG) &&
	    !getsockname(fd, &address->any, &size))
		return take_fd(&fd);
	int code = -errno;

	error_set(err, code, "cannot listen on %s", listen_address_text(address).text);
	return error_remedy(err, code, "%s", remedy_for(code));
}
