#include "agent/push_url.h"

#include <string.h>

#include "base/memory.h"
#include "base/scope.h"
#include "base/text.h"

#define API_PATH "/push.v1.PusherService/Push"
#define PLAIN "http://"
#define SECURE "https://"

static bool has_host_and_port(const char *url)
{
	const char *host = strstr(url, "//") + 2;
	const char *rest = *host == '[' ? strchr(host, ']') : host + strcspn(host, ":/");

	if (!rest || rest == host)
		return false;
	rest += *rest == ']';
	if (*rest == ':') {
		unsigned long port = strtoul(++rest, NULL, 10);

		if (!port || port > 65535)
			return false;
		rest += strspn(rest, "0123456789");
	}
	return !*rest || *rest == '/';
}

int push_url_parse(const char *text, char **out, struct error *err)
{
	AUTO_FREE char *printable = text_printable(text);
	size_t length = strlen(text);

	if (strpbrk(text, "@?#")) {
		error_say(err, -EINVAL, "the URL of --push can have no user, password or query");
		return error_remedy(
			err, -EINVAL,
			"Every user can read a command line: put an Authorization header "
			"in the file of --push-headers.");
	}
	if ((!text_starts_with(text, PLAIN) && !text_starts_with(text, SECURE)) ||
	    strchr(text, ' ') || strcmp(printable, text) != 0 || !has_host_and_port(text))
		return error_say(err, -EINVAL,
				 "--push takes a URL such as http://localhost:4040, not '%s'",
				 text);
	while (text[length - 1] == '/')
		length--;
	AUTO_FREE char *base = mem_printf("%.*s", (int)length, text);

	*out = mem_printf("%s%s", base, text_ends_with(base, API_PATH) ? "" : API_PATH);
	return 0;
}

bool push_url_is_exposed(const char *url)
{
	if (!text_starts_with(url, PLAIN))
		return false;
	const char *host = url + strlen(PLAIN);
	size_t length = strcspn(host, ":/");

	return !text_starts_with(host, "[::1]") &&
	       !(length == strlen("localhost") && text_starts_with(host, "localhost")) &&
	       !(text_starts_with(host, "127.") && strspn(host, "0123456789.") == length);
}
