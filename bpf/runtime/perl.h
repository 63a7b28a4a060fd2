// A thread's Perl frames, and the names of their code.
#pragma once

#include "bpf/scripts.h"
#include "runtime/perl/walk.h"

DEFINE_SCRIPT_READER(perl)
