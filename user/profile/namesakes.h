// Tells apart functions that have one name in different files, as static ones may, or the name of a
// process.
#pragma once

#include "profile/view.h"

// For each frame of the view, its name's text, or a new one such as "helper (a.c)". The caller
// frees it.
uint32_t *view_distinct_names(struct view *view);
