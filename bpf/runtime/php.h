// A thread's PHP frames, and the names of their code.
#pragma once

#include "bpf/scripts.h"
#include "runtime/php/walk.h"

static __always_inline void php_take_frames(struct workspace *space)
{
	const struct saved_registers *saved = (const void *)space->saved_registers;
	struct script_walk *walk = script_current_walk();

	if (!walk)
		return;
	begin_script_walk(walk, 0);
#ifdef SONDE_X86_64
	php_own(walk)->frame_register = saved->r14;
	php_own(walk)->instruction_register = saved->r15;
#else
	php_own(walk)->frame_register = saved->values[27];
	php_own(walk)->instruction_register = saved->values[28];
#endif
	end_script_walk(walk, php_walk(walk));
}
