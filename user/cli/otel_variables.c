#include "cli/otel_variables.h"

#include <ctype.h>
#include <strings.h>

#include "base/clock.h"
#include "base/scope.h"
#include "base/text.h"
#include "cli/arguments.h"

#define PREFIX "OTEL_EXPORTER_OTLP_"
#define ATTRIBUTES "OTEL_RESOURCE_ATTRIBUTES"
#define MAX_ATTRIBUTES 128

struct variable {
	const char *name;
	const char *value; // null if it is not set, or empty
	bool is_for_profiles;
};

// The variable for profiles wins over that for all signals.
#define VARIABLE(suffix) find_variable(PREFIX "PROFILES_" suffix, PREFIX suffix)

static const char *value_of(const char *name)
{
	const char *value = getenv(name);

	return value && *value ? value : NULL;
}

static struct variable find_variable(const char *own, const char *general)
{
	const char *name = value_of(own) ? own : general;

	return (struct variable){ name, value_of(name), name == own };
}

// Trims the text, and replaces each %XX in place. NULL if one is cut short or stands for a zero.
static char *decode(char *text)
{
	char *to = text += strspn(text, " \t");

	for (char *end = strchr(text, '\0'); end > text && isblank((unsigned char)end[-1]);)
		*--end = '\0';
	for (const char *from = text; *from; from++, to++) {
		*to = *from;
		if (*from != '%')
			continue;
		if (!isxdigit((unsigned char)from[1]) || !isxdigit((unsigned char)from[2]))
			return NULL;
		*to = (char)strtol((char[]){ from[1], from[2], '\0' }, NULL, 16);
		from += 2;
		if (!*to)
			return NULL;
	}
	*to = '\0';
	return text;
}

// The pairs point into `text`. No message quotes it, since it may hold credentials.
static int split_pairs(const char *name, char *text, struct label_pairs *out, struct error *err)
{
	int number = 0;

	for (char *value; (value = strsep(&text, ","));) {
		number++;
		if (!value[strspn(value, " \t")])
			continue;
		const char *key = decode(strsep(&value, "="));

		if (!key || !*key || !value || !(value = decode(value)) || !text_is_utf8(key) ||
		    !text_is_utf8(value)) {
			error_say(err, -EINVAL, "item %d of %s is not KEY=VALUE", number, name);
			return error_remedy(
				err, -EINVAL,
				"Put commas between the items. Within one, write %%2C for "
				"a comma and %%25 for a percent sign.");
		}
		VEC_PUSH(out, { key, value });
	}
	return 0;
}

static int read_endpoint(struct otel_variables *variables, struct exporter_options *exporter,
			 struct error *err)
{
	struct variable endpoint = VARIABLE("ENDPOINT");

	if (exporter->http.url || !endpoint.value)
		return 0;
	int ret = http_url_parse(exporter->http.option, endpoint.value,
				 endpoint.is_for_profiles ? NULL : exporter->ops->url_path,
				 &variables->url, err);

	exporter->http.url = variables->url;
	return ret ? error_wrap(err, ret, "%s", endpoint.name) : 0;
}

static int check_protocol(struct error *err)
{
	struct variable protocol = VARIABLE("PROTOCOL");

	if (!protocol.value || !strcasecmp(protocol.value, "http/protobuf"))
		return 0;
	error_say(err, -EINVAL, "%s is '%s', but sonde sends only http/protobuf", protocol.name,
		  protocol.value);
	return error_remedy(err, -EINVAL,
			    "Set " PREFIX
			    "PROFILES_PROTOCOL=http/protobuf, and give the URL of the "
			    "receiver's HTTP port, which is usually 4318.");
}

static int read_path(struct variable variable, const char **path, struct error *err)
{
	AUTO_FCLOSE FILE *file = variable.value ? fopen(variable.value, "re") : NULL;

	*path = variable.value;
	if (file || !variable.value)
		return 0;
	return error_remedy(
		err, error_set(err, -errno, "%s: cannot read %s", variable.name, variable.value),
		"Name a file in PEM format that the agent may read.");
}

static int read_certificates(struct http_client_options *http, struct error *err)
{
	struct variable key = VARIABLE("CLIENT_KEY");
	int ret = http->ca_path ? 0 : read_path(VARIABLE("CERTIFICATE"), &http->ca_path, err);

	ret = ret ?: read_path(VARIABLE("CLIENT_CERTIFICATE"), &http->certificate_path, err);
	if (!ret && key.value && !http->certificate_path)
		return error_say(err, -EINVAL, "%s goes with " PREFIX "CLIENT_CERTIFICATE",
				 key.name);
	return ret ?: read_path(key, &http->key_path, err);
}

static int read_compression(struct http_client_options *http, struct error *err)
{
	struct variable compression = VARIABLE("COMPRESSION");

	http->is_uncompressed = compression.value && !strcasecmp(compression.value, "none");
	if (!compression.value || http->is_uncompressed || !strcasecmp(compression.value, "gzip"))
		return 0;
	return error_say(err, -EINVAL, "%s takes gzip or none, not '%s'", compression.name,
			 compression.value);
}

static int read_timeout(struct http_client_options *http, struct error *err)
{
	struct variable timeout = VARIABLE("TIMEOUT");
	uint64_t ms = 0;

	if (http->timeout_ns || !timeout.value)
		return 0;
	int ret = parse_number(timeout.name, timeout.value, 0, INT32_MAX, &ms, err);

	// 0 stands for no limit.
	http->timeout_ns = (ms ?: INT32_MAX) * NS_PER_MS;
	return ret ? error_remedy(err, ret, "It is in milliseconds.") : 0;
}

static int read_headers(struct otel_variables *variables, struct http_client_options *http,
			struct error *err)
{
	struct variable headers = VARIABLE("HEADERS");

	if (http->headers_path || !headers.value)
		return 0;
	AUTO_FREE char *text = mem_strdup(headers.value);
	AUTO_VEC struct label_pairs pairs = { 0 };
	int ret = split_pairs(headers.name, text, &pairs, err);

	for (size_t i = 0; !ret && i < pairs.count; i++) {
		if (!header_lines_add(&variables->headers, pairs.items[i].key,
				      pairs.items[i].value))
			ret = error_remedy(err,
					   error_say(err, -EINVAL, "item %zu of %s is no header",
						     i + 1, headers.name),
					   "Write each as in `X-Scope-OrgID=tenant`.");
	}
	http->headers = &variables->headers;
	http->headers_source = headers.name;
	return ret;
}

static int read_attributes(struct otel_variables *variables, struct label_pairs *out,
			   struct error *err)
{
	AUTO_VEC struct label_pairs pairs = { 0 };

	variables->attributes = mem_strdup(value_of(ATTRIBUTES) ?: "");
	int ret = split_pairs(ATTRIBUTES, variables->attributes, &pairs, err);

	if (!ret && pairs.count > MAX_ATTRIBUTES)
		return error_say(err, -EINVAL, ATTRIBUTES " can have at most %d items",
				 MAX_ATTRIBUTES);
	// Of two with one key, the later counts.
	for (size_t i = pairs.count; i--;) {
		if (*pairs.items[i].value && !label_pairs_have(out, pairs.items[i].key))
			VEC_PUSH(out, pairs.items[i]);
	}
	return ret;
}

int otel_variables_read(struct otel_variables *variables, struct exporter_options *exporter,
			struct error *err)
{
	struct http_client_options *http = &exporter->http;
	int ret = read_endpoint(variables, exporter, err);

	if (ret || !http->url)
		return ret;
	if (text_starts_with(http->url, "https:"))
		ret = read_certificates(http, err);
	ret = ret ?: check_protocol(err) ?: read_compression(http, err) ?: read_timeout(http, err);
	ret = ret ?: read_headers(variables, http, err);
	return ret ?: read_attributes(variables, &exporter->labels, err);
}

void otel_variables_free(struct otel_variables *variables)
{
	free(variables->url);
	free(variables->attributes);
	header_lines_free(&variables->headers);
}
