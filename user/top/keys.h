// What each key does in the live view.
#pragma once

#include "top/state.h"

// `key` is a byte, or one of ncurses's codes.
void keys_take(struct top *top, int key);
