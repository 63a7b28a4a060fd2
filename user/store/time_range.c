#include "store/time_range.h"

#include <stdio.h>
#include <time.h>

struct time_text time_text_of(int64_t time_ms)
{
	time_t seconds = (time_t)(time_ms / 1000);
	struct time_text out = { "" };
	struct tm parts;

	if (!localtime_r(&seconds, &parts))
		return out;
	size_t length = strftime(out.text, sizeof(out.text), "%Y-%m-%d %H:%M:%S", &parts);

	if (time_ms % 1000 > 0)
		length += (size_t)snprintf(out.text + length, sizeof(out.text) - length, ".%03d",
					   (int)(time_ms % 1000));
	strftime(out.text + length, sizeof(out.text) - length, " %Z", &parts);
	return out;
}
