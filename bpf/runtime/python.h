// A thread's Python frames, and the names of their code.
#pragma once

#include "bpf/scripts.h"
#include "runtime/python/walk.h"

DEFINE_SCRIPT_READER(python)
