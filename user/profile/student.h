// How many standard errors chance gives.
#pragma once

#include <stddef.h>

// The value that Student's t exceeds with that probability, which is below a half. With 0 degrees
// of freedom the spread is taken as known, and the distribution is the normal one.
double student_limit(double probability, size_t freedom);
