// What the kernel says of a system call.
#pragma once

// A sample's detail is the call's number, perhaps with this bit.
#define CALL_IS_32_BIT (1U << 31)
// Any higher number, or a negative one, is given as this.
#define CALL_INVALID 1023
