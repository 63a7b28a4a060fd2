// Drawing the live view. The terminal must be open.
#pragma once

#include "top/state.h"

// Also scrolls the page to its selected row, and notes how many rows fit.
void screen_draw(struct top *top);
