// Matches the processes of a comparison whose names differ, as those of two builds may.
#pragma once

#include "profile/view.h"

// A name that only one side has is paired with the one of the other side that spends its time in
// the most similar functions. Both then stand under one frame, "OLD → NEW".
void view_pair_processes(struct view *view);
