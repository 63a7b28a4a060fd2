#include "export/throttle.h"

#include <stdlib.h>

#include "base/memory.h"

// Sending each new series alone is slow, so that ends this long after the last throttled request.
#define PROBE_NS (3600 * NS_PER_SEC)
// Beyond this many, all are forgotten, which costs one request for each series.
#define MAX_KNOWN_SERIES 4096

void throttle_free(struct throttle *throttle)
{
	HASHMAP_FOREACH(entry, &throttle->pauses)
		free(entry->value);
	hashmap_free(&throttle->pauses);
}

static struct retry_pause *pause_of(struct throttle *throttle, uint32_t series)
{
	struct retry_pause *pause = hashmap_get(&throttle->pauses, series);

	if (pause)
		return pause;
	if (throttle->pauses.count == MAX_KNOWN_SERIES)
		throttle_free(throttle);
	pause = NEW(struct retry_pause);
	hashmap_put(&throttle->pauses, series, pause);
	return pause;
}

void throttle_note_accepted(struct throttle *throttle, uint32_t series, uint64_t now_ns)
{
	if (now_ns < throttle->probe_until_ns)
		*pause_of(throttle, series) = (struct retry_pause){ 0 };
	else
		throttle_free(throttle);
}

void throttle_note_refused(struct throttle *throttle, uint32_t series, bool was_alone,
			   uint64_t now_ns)
{
	throttle->probe_until_ns = now_ns + PROBE_NS;
	if (was_alone)
		retry_pause_extend(pause_of(throttle, series), now_ns, LONGEST_DEFERRAL_NS);
	else
		free(hashmap_remove(&throttle->pauses, series));
}

bool throttle_may_share_request(const struct throttle *throttle, uint32_t series, uint64_t now_ns)
{
	const struct retry_pause *pause = hashmap_get(&throttle->pauses, series);

	return pause ? !pause->length_ns : now_ns >= throttle->probe_until_ns;
}

uint64_t throttle_retry_ns(const struct throttle *throttle, uint32_t series)
{
	const struct retry_pause *pause = hashmap_get(&throttle->pauses, series);

	return pause ? pause->until_ns : 0;
}
