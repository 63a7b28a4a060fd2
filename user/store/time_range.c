#include "store/time_range.h"

#include <time.h>

struct time_text time_text_of(int64_t time_ms)
{
	time_t seconds = (time_t)(time_ms / 1000);
	struct time_text out = { "" };
	struct tm parts;

	if (localtime_r(&seconds, &parts))
		strftime(out.text, sizeof(out.text), "%Y-%m-%d %H:%M:%S %Z", &parts);
	return out;
}
