// For sources whose samples are counted in the maps.
#pragma once

#include "bpf/event.h"
#include "bpf/store.h"

static __always_inline void count_event(const struct event *event, struct program program,
					bool in_kernel)
{
	if (!begin_event(event, program))
		return;
	store_or_send(program.ctx, in_kernel && !config.user_only);
	end_event(event->choice.site, event->choice.is_thinned, false);
}
