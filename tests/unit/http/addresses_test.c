#include "base/numbers.h"
#include "base/scope.h"
#include "http/client.h"
#include "http/listener.h"
#include "tests/unit/check.h"

#define API_PATH "/v1/push"

static void listens(const char *text, const char *expected, bool is_loopback)
{
	union listen_address address;

	assert_int_equal(listen_address_parse(text, &address, NULL), 0);
	assert_string_equal(listen_address_text(&address).text, expected);
	assert_int_equal(listen_address_is_loopback(&address), is_loopback);
}

TEST(a_port_alone_is_on_loopback)
{
	static const char *const bad[] = { "",	     ":",    "localhost", "65536",    "-1",
					   "::1:80", "[:80", "[]:80",	  "1.2.3:80", "1.2.3.4" };
	union listen_address address;

	listens("7071", "127.0.0.1:7071", true);
	listens(":7071", "127.0.0.1:7071", true);
	listens("localhost:1", "127.0.0.1:1", true);
	listens("[::1]:65535", "[::1]:65535", true);
	listens("0.0.0.0:80", "0.0.0.0:80", false);
	listens("[::]:80", "[::]:80", false);
	for (size_t i = 0; i < ARRAY_LEN(bad); i++)
		assert_int_equal(listen_address_parse(bad[i], &address, NULL), -EINVAL);
}

static void pushes(const char *text, const char *base, bool is_exposed)
{
	AUTO_FREE char *url = NULL;

	assert_int_equal(http_url_parse("push", text, API_PATH, &url, NULL), 0);
	assert_memory_equal(url, base, strlen(base));
	assert_string_equal(url + strlen(base), API_PATH);
	assert_int_equal(http_url_kind(url), is_exposed ? URL_EXPOSED : URL_PRIVATE);
}

TEST(the_url_gets_the_path_of_the_api_once)
{
	static const char *const bad[] = {
		"",	      "http://",     "http:///a",  "file:///a",	  "http://a:0",
		"http://a:b", "http://[::1", "http://a b", "http://a/\n", "http://a:65536"
	};
	char *url;

	if (http_url_kind("http://localhost") == URL_UNCHECKED)
		skip();
	pushes("http://localhost:4040", "http://localhost:4040", false);
	pushes("http://[::1]/x//", "http://[::1]/x", false);
	pushes("https://a.test" API_PATH, "https://a.test", false);
	pushes("http://127.0.0.1.test", "http://127.0.0.1.test", true);
	for (size_t i = 0; i < ARRAY_LEN(bad); i++)
		assert_int_equal(http_url_parse("push", bad[i], API_PATH, &url, NULL), -EINVAL);
}

int main(void)
{
	const struct CMUnitTest tests[] = {
		cmocka_unit_test(a_port_alone_is_on_loopback),
		cmocka_unit_test(the_url_gets_the_path_of_the_api_once),
	};

	return cmocka_run_group_tests(tests, NULL, NULL);
}
