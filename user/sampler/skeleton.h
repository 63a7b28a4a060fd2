// The generated skeleton, after the types that it mentions.
#pragma once

#include "include/config.h"

#include "sonde.skel.h"
