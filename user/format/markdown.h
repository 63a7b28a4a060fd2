// Reports to paste into a review.
#pragma once

#include "format/text_page.h"

// The verdict and the table of a comparison of runs. They are laid out to be read as text too.
void markdown_print_gate(const struct text_page *page);
// That, or any other text report as a block of code.
int markdown_write(const struct presentation *shown, struct buffer *out, struct error *err);
