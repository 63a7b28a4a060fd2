// A thread's Ruby frames, and the names of their code.
#pragma once

#include "bpf/scripts.h"
#include "runtime/ruby/walk.h"

DEFINE_SCRIPT_READER(ruby)
